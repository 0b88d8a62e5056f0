import numpy as np
import polars as pl
import pytest

import churnlens as cl
from tests.models.invented import KINDS, customers, model_of
from tests.support import public

ROW = pl.int_range(pl.len())


def shift_of(drift, column):
    return next(shift for shift in drift.columns if shift.column == column)


@pytest.mark.parametrize("kind", KINDS)
def test_quiet_on_half_of_the_training_table_and_on_new_customers_like_it(kind):
    for new in (customers().sample(fraction=0.5, seed=1), customers(5000, seed=7)):
        assert model_of(kind).drift(new).findings == ()


@pytest.mark.parametrize("rows", [1, 5, 20, 80])
def test_small_files_rarely_raise_a_false_alarm(rows):
    pool, model = customers(40 * rows, seed=3), model_of("flexible")
    assert sum(bool(model.drift(part).findings) for part in pool.iter_slices(rows)) <= 1


@pytest.mark.parametrize(
    ("column", "changed", "words"),
    [
        ("spend", pl.col("spend") * 1.8, "the median rose from 5"),
        ("tenure", pl.col("tenure") // 2, "the median fell from 3"),
        ("tenure", (pl.col("tenure") - 36) * 3 + 36, "more spread out"),
        ("tenure", (pl.col("tenure") - 36) / 3 + 36, "less spread out"),
        ("joined", pl.col("joined").dt.offset_by("-2y"), "the median fell from 2022-"),
        ("plan", pl.when(ROW % 2 == 0).then(pl.lit("Two year")).otherwise("plan"), "'Two year' rose from"),
        ("region", pl.col("region").replace("East", "West"), "are at new levels, 'West'"),
        ("calls", pl.when(ROW % 10 > 0).then("calls"), "blanks rose from 0.0% to 10.0%"),
        ("spend", pl.when(ROW % 10 > 0).then("spend"), "blanks rose from"),
    ],
)
def test_the_shifted_column_is_named_with_its_direction(column, changed, words):
    drift = model_of("flexible").drift(customers(1000, seed=2).with_columns(changed.alias(column)))
    assert drift.moved == (column,)
    assert words in shift_of(drift, column).change
    assert drift.to_frame().filter("moved")["column"].to_list() == [column]
    assert column in repr(drift)


def test_a_large_shift_shows_in_a_small_file_and_in_the_scores():
    drift = model_of("boosted").drift(customers(30, seed=2).with_columns(tenure=2))
    assert drift.moved == ("tenure",)
    assert drift.scores.change.startswith("the mean rose")


def test_psi_is_the_textbook_sum():
    new = pl.DataFrame({"plan": ["Monthly"] * 20 + ["One year"] * 30 + ["Two year"] * 50})
    p, q = customers()["plan"].value_counts().sort("plan")["count"].to_numpy() / 3000, np.array([0.2, 0.3, 0.5])
    (shift,) = cl.logistic(customers(), "churn ~ plan").drift(new).columns
    assert shift.psi == pytest.approx(((p - q) * np.log(p / q)).sum())
    assert shift.noise == pytest.approx(2 * (1 / 3000 + 1 / 100))


@pytest.mark.parametrize("common", [0, 1])
def test_a_rare_flag_that_becomes_common(common):
    def flagged(every):
        return customers().with_columns(flag=pl.when(ROW % every == 0).then(1 - common).otherwise(common))

    assert cl.logistic(flagged(25), "churn ~ flag").drift(flagged(3)).moved == ("flag",)


def test_hundreds_of_levels_are_quiet_until_their_mix_changes():
    def with_shops(seed, shops):
        return customers(seed=seed).with_columns(shop=pl.format("s{}", ROW.shuffle(seed) % shops))

    model = cl.logistic(with_shops(0, 150), "churn ~ shop")
    assert model.drift(with_shops(1, 150).head(200)).moved == ()
    assert model.drift(with_shops(1, 10).head(200)).moved == ("shop",)


def test_rows_that_a_regression_left_out_are_no_drift():
    gappy = customers().with_columns(pl.when(ROW % 4 > 0).then("tenure"))
    model = cl.logistic(gappy, "churn ~ tenure + plan")
    assert model.drift(gappy.sample(fraction=0.5, seed=0)).findings == ()
    assert model.drift(gappy.with_columns(pl.when(ROW % 2 > 0).then("tenure"))).moved == ("tenure",)


def test_weights_count_as_customers():
    counted = customers().group_by("plan", "calls", "churn").len()
    assert cl.logistic(counted, "churn ~ plan + calls", weights="len").drift(customers()).findings == ()


def test_telco():
    telco = pl.read_csv(public("telco.csv"), infer_schema=False)
    model = cl.logistic(telco, "Churn ~ tenure + MonthlyCharges + TotalCharges + Contract + SeniorCitizen")
    half = telco.sample(fraction=0.5, seed=0)
    assert model.drift(half).findings == ()
    assert model.drift(half.with_columns(pl.col("MonthlyCharges").cast(float) + 10)).moved == ("MonthlyCharges",)
