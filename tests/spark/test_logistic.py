import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import churnlens as cl
from benchmarks.customers import customer_table
from churnlens.errors import ColumnError, DataError, FormulaError, LabelError, OptionError
from churnlens.spark import start
from churnlens.spark.parcels import Parcels
from tests.models.invented import FORMULA, customers
from tests.spark.frames import on_spark

ROW = pl.int_range(pl.len())


def assert_same_fit(remote, local):
    ours, theirs = remote.coefficients(interval="wald"), local.coefficients(interval="wald")
    assert ours["term"].to_list() == theirs["term"].to_list()
    assert_allclose(ours["estimate"], theirs["estimate"], rtol=1e-8, atol=1e-10)
    assert_allclose(ours["std_error"], theirs["std_error"], rtol=1e-8)
    assert_frame_equal(remote.fit_statistics().to_frame(), local.fit_statistics().to_frame(), rel_tol=1e-8, abs_tol=0)
    assert set(remote.findings) == set(local.findings)


def test_a_messy_sorted_table_gives_the_local_fit(spark, tmp_path, far_time_zone):
    table = customers(12_000).with_columns(
        pl.when(ROW % 7 == 0).then(pl.col("plan").str.to_uppercase() + " ").otherwise("plan").alias("plan"),
        pl.col("joined").cast(pl.Datetime("us", "UTC")),
        pl.when(ROW % 500 == 0).then(pl.lit("ask")).otherwise(pl.col("spend").cast(pl.String)).alias("spend"),
        (pl.col("tenure") * 2).alias("half.years"),
        pl.Series("usage", np.random.default_rng(1).lognormal(3, 1, 12_000)),
        pl.Series("score", np.random.default_rng(2).normal(700, 50, 12_000)),
    )
    formula = f"{FORMULA} + half.years + spline(usage) + poly(score, 3)"
    # One class in each partition, and one that is empty.
    frame = on_spark(spark, table, tmp_path, 1)
    frame = frame.where("churn = 'Yes'").union(frame.where("tenure < 0")).union(frame.where("churn = 'No'"))
    remote, local = cl.logistic(frame, formula), cl.logistic(table, formula)
    assert_same_fit(remote, local)
    assert {"collinear", "spellings_merged", "stray_values", "incomplete_rows"} <= {f.code for f in remote.findings}

    remote.save(tmp_path / "model.json")
    loaded, new = cl.load(tmp_path / "model.json"), table.head(4000).drop_nulls().filter(pl.col("spend") != "ask")
    assert_allclose(loaded.predict(new), local.predict(new), atol=1e-10)
    assert not loaded.drift(new).moved
    assert "usage" in loaded.drift(new.with_columns(pl.col("usage") * 3)).moved
    for job in (remote.goodness_of_fit, remote.checkup, remote.vif, lambda: local.compare(remote)):
        with pytest.raises(DataError, match="not supported on Spark"):
            job()


def test_a_few_rows_that_are_read_apart_need_not_show_their_columns_kind(spark, tmp_path):
    spend = pl.col("spend").fill_null(1.25).round(2).cast(pl.String)
    table = customers(600).select("churn", "tenure", spend).drop_nulls()
    # Rows with a null are kept apart from the others, and so is each partition.
    stray = table.head(1).with_columns(spend=pl.lit("ask"))
    holed = stray.with_columns(pl.lit(None, table["tenure"].dtype).alias("tenure"))
    parts = pl.concat([table] * 4 + [holed] * 1100), stray
    frame = on_spark(spark, parts[0], tmp_path, 1).union(on_spark(spark, stray, tmp_path, 1))
    assert_same_fit(*(cl.logistic(data, "churn ~ tenure + spend") for data in (frame, pl.concat(parts))))
    with pytest.raises(DataError, match="No row is left"):
        cl.logistic(frame.selectExpr("churn", "spend", "double(null) AS tenure"), "churn ~ tenure + spend")


def test_a_dot_sampling_weights_and_robust_errors(spark, tmp_path):
    table = customers(1500).with_columns(weight=(ROW % 5) / 7, same=pl.lit(1))
    remote = cl.logistic(on_spark(spark, table, tmp_path, 2), "churn ~ .", weights="weight")
    assert_same_fit(remote, cl.logistic(table, "churn ~ .", weights="weight"))
    assert "robust errors" in repr(remote)


def test_separation_gives_firths_fit(spark, tmp_path):
    table = customers(2000).with_columns(
        pl.when(ROW < 200, pl.col("churn") == "Yes").then(pl.lit("Gone")).otherwise("region").alias("region"),
        count=1 + ROW % 3,
    )
    frame, formula = on_spark(spark, table, tmp_path, 2), "churn ~ tenure + region"
    remote, local = (cl.logistic(data, formula, weights="count") for data in (frame, table))
    assert remote.method == "Firth"
    assert_same_fit(remote, local)
    assert set(remote.coefficients()["basis"]) == {"Wald"}


def test_drop_one_tests_and_profile_intervals_are_the_local_ones(spark, tmp_path):
    table, formula = customers(400), "churn ~ tenure"
    remote, local = (cl.logistic(data, formula) for data in (on_spark(spark, table, tmp_path, 1), table))
    assert_frame_equal(remote.drop_one(), local.drop_one(), rel_tol=1e-6)
    assert_frame_equal(*(model.coefficients(interval="profile") for model in (remote, local)), rel_tol=1e-6)


def test_bad_input_gets_the_local_messages(spark, tmp_path):
    frame = on_spark(spark, customers(200), tmp_path, 1)
    with pytest.raises(OptionError, match="penalty= is not supported on Spark"):
        cl.logistic(frame, "churn ~ tenure", penalty="lasso")
    with pytest.raises(ColumnError, match="Did you mean 'tenure'"):
        cl.logistic(frame, "churn ~ tenur")
    with pytest.raises(FormulaError, match=r"one part of the table.*no finite value"):
        cl.logistic(frame, "churn ~ log(calls)")
    with pytest.raises(LabelError, match="only one class"):
        cl.logistic(frame.where("churn = 'No'"), "churn ~ tenure")
    with pytest.raises(DataError, match="no rows"):
        cl.logistic(frame.where("tenure < 0"), "churn ~ tenure")


@pytest.fixture
def passes(monkeypatch):
    """What each pass over the cache sent the driver. The starting sample is made small."""
    sent, summed = [], Parcels.summed
    monkeypatch.setattr(Parcels, "summed", lambda *given, **how: sent.append(summed(*given, **how)) or sent[-1])
    monkeypatch.setattr(start, "_CELLS_TO_START_FROM", 0)
    return sent


def test_a_start_from_a_sample_gives_the_exact_fit_in_few_passes(spark, tmp_path, monkeypatch, passes):
    monkeypatch.setattr("churnlens.spark.parcels._CELLS_IN_A_PARCEL", 50_000)
    settings = spark.conf.getAll
    monkeypatch.setattr("churnlens.spark.parcels._MOST_SUMS_TO_THE_DRIVER", 1)
    table, formula = customers(100_000), "churn ~ tenure + spend + plan"
    remote = cl.logistic(on_spark(spark, table, tmp_path, 2), formula)
    assert len(passes) <= 5
    assert spark.conf.getAll == settings
    assert len(pickle.dumps(passes)) < 200_000
    assert_same_fit(remote, cl.logistic(table, formula))


def test_what_the_starting_sample_misses_costs_no_digits_and_few_passes(spark, tmp_path, monkeypatch, passes):
    monkeypatch.setattr(start, "_FEWEST_OF_A_CLASS", 300)
    table = customer_table(60_000, 2, [3], intercept=-4.0).with_columns(
        x0=pl.when(ROW % 20_003 == 7).then(999_999_999).otherwise("x0"),
        c0=pl.when(ROW % 5003 == 3).then(pl.lit("rare")).otherwise("c0"),
        churned=pl.when(ROW % 5003 == 3, ROW > 3).then(1).otherwise("churned"),
    )
    formula = "churned ~ x0 + x1 + c0"
    remote = cl.logistic(on_spark(spark, table, tmp_path, 1), formula)
    assert len(passes) < 30
    assert_same_fit(remote, cl.logistic(table, formula))


def test_each_model_has_its_own_cache_and_knows_which_combinations_it_lacked(spark, tmp_path):
    table = customers(600).drop_nulls()
    known = table.filter((pl.col("plan") != table["plan"][0]) | (pl.col("region") != table["region"][0]))
    frame, formula = on_spark(spark, known, tmp_path, 1), "churn ~ plan * region"
    first, second = cl.logistic(frame, formula), cl.logistic(frame, formula)
    first._regression.design.rows.parcels._frame.unpersist()
    assert second._regression.design.rows.parcels._frame.storageLevel.useMemory
    notes = second.score(table).scores["note"]
    assert notes.count() and notes.equals(cl.logistic(known, formula).score(table).scores["note"])
