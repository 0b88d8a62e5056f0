import json
import sys

import polars as pl
import pytest
from numpy.testing import assert_allclose

import churnlens as cl
from churnlens.history import delivery_company
from churnlens.spark import sampling
from tests.models.invented import customers
from tests.spark.frames import collected, on_spark


def sample_finding(study):
    (finding,) = (finding for finding in study.findings if finding.code == "spark_sample")
    assert finding.message in study.verdict
    return finding


def test_a_table_is_studied_on_a_stated_sample_whatever_the_partitions(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_CUSTOMERS", 1000)
    frames = (on_spark(spark, customers(4000), tmp_path, partitions) for partitions in (1, 3))
    one, other = (cl.study(frame, "churn", id="customer_id", model="linear") for frame in frames)
    assert "random 25% of the customers" in sample_finding(one).message
    assert 900 < one.scores.height == sample_finding(one).details["rows"] < 1100
    assert set(one.scores["customer_id"]) == set(other.scores["customer_id"])


def test_fit_on_a_small_csv_file_gives_the_local_figures(spark, tmp_path, churnlens):
    customers(600).write_csv(tmp_path / "table.csv")
    command = "fit", tmp_path / "table.csv", "--target", "churn", "--model", "linear", "--json"
    local, remote = (
        json.loads(churnlens(*command, *more).out) for more in ((), ("--spark", spark.sparkContext.master))
    )
    assert remote["evaluation"] == local["evaluation"]
    assert "All 600 rows were brought from Spark" in remote["verdict"]["sentences"][0]


def test_a_log_is_studied_on_whole_customers_and_then_everyone_is_scored(spark, tmp_path, monkeypatch, far_time_zone):
    given = delivery_company(customers=800).arguments()
    orders, columns = given["orders"], {name: given[name] for name in ("id", "time", "amount", "order_id")}
    name, events = next((name, table) for name, table in given["events"].items() if given["id"] not in table.columns)
    monkeypatch.setattr(sampling, "MOST_ORDER_ROWS", orders.height // 2)
    sides = {"events": {name: on_spark(spark, events, tmp_path, 1)}}
    study = cl.OrderLog(on_spark(spark, orders, tmp_path, 2), **columns, **sides).study("30d", model="linear")
    assert sample_finding(study).details["share"] == pytest.approx(0.5, abs=0.001)
    assert "rows_unmatched" not in {finding.code for finding in study.findings}

    # As text, and spelled in another way than in training.
    texts = orders.with_columns(pl.col(given["time"], given["amount"]).cast(pl.String))
    texts = texts.with_columns(
        pl.selectors.string(include_categorical=True).exclude(*columns.values()).cast(pl.String).str.to_uppercase()
    )
    everyone = collected(study.model.predict(on_spark(spark, texts, tmp_path, 2), **sides), given["id"])
    assert_allclose(everyone["probability"], study.model.predict(orders, events={name: events}), rtol=0, atol=1e-12)
    both = study.scores.join(everyone, on=given["id"])
    assert 0.35 * everyone.height < both.height == study.scores.height < 0.65 * everyone.height


def test_orders_on_a_parquet_file_gives_the_local_figures(spark, tmp_path, churnlens):
    given = delivery_company(customers=400).arguments()
    given["orders"].select(given["id"], given["time"]).write_parquet(tmp_path / "orders.parquet")
    command = "orders", tmp_path / "orders.parquet", "--id", given["id"], "--time", given["time"], "--window", "30d"
    command += "--model", "linear", "--json"
    local, remote = (
        json.loads(churnlens(*command, *more).out) for more in ((), ("--spark", spark.sparkContext.master))
    )
    assert remote["evaluation"] == local["evaluation"]
    assert "brought from Spark" in remote["verdict"]["sentences"][0]


def test_a_missing_java_or_pyspark_is_named(tmp_path, churnlens, monkeypatch):
    pytest.importorskip("pyspark")
    command = "fit", tmp_path / "table.csv", "--target", "churn", "--spark", "local"
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    assert "needs Java" in churnlens(*command).err
    monkeypatch.setitem(sys.modules, "pyspark", None)
    assert "pip install '.[spark]'" in churnlens(*command).err
