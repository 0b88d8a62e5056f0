"""Columns that come typed, or spelled in several ways."""

from datetime import timedelta

import duckdb
import numpy as np
import polars as pl
import pytest

import churnlens as cl
from churnlens.regression.formula_factors import FactorSpec
from churnlens.regression.learning import Pooling
from churnlens.regression.regress import regress
from churnlens.regression.sample import Sample
from churnlens.tables import ColumnType
from tests.analysis.tables import codes, customers


@pytest.mark.parametrize("as_pandas", [False, True])
def test_a_declared_order_sets_the_baseline(as_pandas):
    table = customers().with_columns(pl.col("plan").cast(pl.Enum(["unused", "pro", "basic", "plus"])))
    model = cl.logistic(table.to_pandas() if as_pandas else table, "churn ~ plan")
    assert model.coefficients()["term"].to_list() == ["(Intercept)", "plan[basic]", "plan[plus]"]
    assert model.predict(customers()) == pytest.approx(cl.logistic(customers(), "churn ~ plan").predict(customers()))


def test_sql_knows_the_spellings_that_were_merged():
    spellings = pl.Series(["Acme Inc", "Acme Inc.", "Pro", "Pro\t", "Straße", "STRASSE", "Acme  Inc"])
    table = customers().with_columns(firm=spellings.gather((customers()["a"].rank() * 6.99 / 2000).cast(int)))
    model = cl.logistic(table, "churn ~ firm")
    assert model.coefficients().height == 3
    scored = duckdb.sql(model.to_sql("t", "duckdb"), connection=duckdb.connect().register("t", table)).pl()
    assert scored["probability"].to_numpy() == pytest.approx(model.predict(table), abs=1e-9)


def test_a_duration_scores_from_a_dict():
    table = customers().with_columns(idle=pl.duration(hours=(pl.col("a") * 50 + 300).round()))
    model = cl.logistic(table, "churn ~ idle")
    assert model.predict({"idle": timedelta(5)}) == model.predict(pl.DataFrame({"idle": [timedelta(5)]}))


def test_mixed_currencies_are_refused():
    def priced(other):
        return customers(100).with_columns(bill=pl.Series([f"{('$', other)[i % 2]}{30 + i % 9}" for i in range(100)]))

    assert cl.logistic(priced("USD "), "churn ~ bill").coefficients().height == 2
    with pytest.raises(cl.ChurnlensError, match="'bill' mixes currencies"):
        cl.logistic(priced("¥"), "churn ~ bill")


def test_a_level_that_is_a_cluster_has_no_clustered_error():
    table = customers().with_columns(store=pl.int_range(2000) % 40)
    model = cl.logistic(table, "churn ~ a + C(store)", cluster="store")
    assert np.isfinite(model.coefficients()["std_error"].to_numpy()).tolist() == [False, True, *[False] * 39]
    assert "one_cluster_level" in codes(model)


@pytest.mark.parametrize("levels", [125, 126, 127, 128, 256, 257])
def test_codes_do_not_overflow_at_the_edge_of_a_narrow_integer(levels):
    rng = np.random.default_rng(levels)
    shops = np.arange(60 * levels) % levels
    churn = rng.random(len(shops)) < 0.5
    table = pl.DataFrame({"shop": [f"s{shop:03}" for shop in shops], "churn": churn})
    model = cl.logistic(table, "churn ~ shop")
    rates = np.bincount(shops, churn) / 60
    assert model.predict(table) == pytest.approx(rates[shops])
    assert model.predict({"shop": f"s{levels - 1}"}) == pytest.approx(rates[-1])


@pytest.mark.parametrize("trained_as", [pl.Float32, pl.Float64])
def test_a_32_bit_level_is_the_same_however_it_arrives(trained_as):
    levels = pl.Series("rate", [0.1, 0.7, 2.5], dtype=pl.Float32)
    table = customers().with_columns(levels.gather(np.arange(2000) % 3).cast(trained_as))
    model = cl.logistic(table, "churn ~ C(rate)")
    expected = model.predict(table.head(3))
    assert len(set(expected)) == 3
    for cells in (levels, levels.cast(pl.Float64), levels.cast(pl.String)):
        assert model.predict(cells.to_frame()) == pytest.approx(expected)
    for cells in (levels.to_numpy(), levels.to_list(), [0.1, 0.7, 2.5]):
        assert [model.predict({"rate": cell})[0] for cell in cells] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("blank_for_leavers", "words"), [(True, "where gap is blank"), (False, "where gap is filled in")]
)
def test_separation_by_a_blank_is_put_in_words(blank_for_leavers, words):
    rng = np.random.default_rng(0)
    events = np.arange(400) % 2 == 0
    marked = events & (rng.random(400) < 0.3)
    gap = np.where(marked == blank_for_leavers, np.nan, rng.normal(size=400))
    sample = Sample({"gap": gap}, {"gap": ColumnType("number")}, events)
    (said,) = regress([(FactorSpec.of("gap"),)], sample, Pooling(5)).findings
    assert f"{marked.sum()} of {marked.sum()} rows {words} have the event" in said.message
