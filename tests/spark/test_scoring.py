import json

import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import churnlens as cl
from churnlens.errors import ColumnError, DataError, OptionError
from churnlens.spark import sampling
from tests.models.exports import awkward_exports, model_on
from tests.models.invented import KINDS, awkward_customers, customers, model_of
from tests.spark.frames import collected, on_spark


@pytest.mark.parametrize("kind", KINDS)
def test_scores_equal_the_local_ones(spark, tmp_path, far_time_zone, kind):
    new = awkward_customers().with_columns(pl.col("joined").cast(pl.Datetime("us", "UTC")), probability=0.5)
    new = new.rename({"tenure": "Tenure", "customer_id": "customer.id"})
    frame = on_spark(spark, new, tmp_path, 1).repartition(4, "autopay")
    scores = collected(model_of(kind).predict(frame), "customer.id")
    assert_allclose(scores["probability"], model_of(kind).predict(new), rtol=0, atol=1e-12)
    kept = scores.drop("probability").with_columns(pl.col("joined").dt.convert_time_zone("UTC"))
    assert_frame_equal(kept, new.rename({"probability": "probability_given"}))


def test_the_dates_of_a_later_export_are_aged_as_they_are_locally(spark, tmp_path):
    model = cl.study(customers(600), "churn", formula="joined + tenure").model
    new = customers(300, seed=1)
    new = new.with_columns(pl.col("joined").cast(pl.Datetime) + pl.duration(days=900, hours=pl.col("tenure")))
    assert "dates_aged" in {finding.code for finding in model.score(new).findings}
    scores = collected(model.predict(on_spark(spark, new, tmp_path, 2)), "customer_id")
    assert_allclose(scores["probability"], model.predict(new), rtol=0, atol=1e-12)
    with pytest.raises(OptionError, match="days_later"):
        model.predict(on_spark(spark, new.sort("joined").tail(3), tmp_path, 1))


@pytest.mark.parametrize("name", ["some start next year", "no day of joining", "only the idle"])
def test_an_awkward_export_is_aged_or_refused_as_it_is_locally(spark, tmp_path, name):
    model, (table, days) = model_on("joined", "seen"), awkward_exports(400)[name]
    frame = on_spark(spark, table.with_columns(place=pl.int_range(pl.len())), tmp_path, 2)
    if days is None:
        with pytest.raises(OptionError, match="days_later"):
            model.predict(frame)
    else:
        assert_allclose(collected(model.predict(frame), "place")["probability"], model.predict(table), atol=1e-12)


def test_text_is_read_as_in_the_whole_table(spark, tmp_path):
    new = customers(3).with_columns(
        joined=pl.Series(["03/04/2021", "25/04/2021", "05/06/2021"]), spend=pl.Series(["1,234", "2,5", "7"])
    )
    frame = on_spark(spark, new, tmp_path, 1).repartitionByRange(3, "customer_id")
    scores = collected(model_of("linear").predict(frame), "customer_id")
    assert_allclose(scores["probability"], model_of("linear").predict(new), rtol=0, atol=1e-12)


def test_what_is_unsupported_says_so(spark, tmp_path):
    frame, model = on_spark(spark, customers(20), tmp_path), model_of("linear")
    jobs = (
        lambda: model.explain(frame),
        lambda: model.drift(frame),
        lambda: model.score(frame),
        lambda: cl.evaluate(frame.select("churn"), frame.select("tenure")),
        lambda: cl.evaluate([0, 1], frame["tenure"]),
        lambda: cl.survival(frame, "tenure", "churn"),
        lambda: cl.campaign(frame, group="plan", outcome="churn"),
    )
    for job in jobs:
        with pytest.raises(DataError, match="Spark input is not supported here"):
            job()
    with pytest.raises(ColumnError, match="needs 'calls'"):
        model.predict(frame.drop("calls"))


def test_the_command_writes_every_score_and_replaces_nothing(spark, tmp_path, churnlens):
    model_of("flexible").save(tmp_path / "model.json")
    awkward_customers().write_csv(tmp_path / "new.csv")
    command = "score", tmp_path / "model.json", tmp_path / "new.csv", "--spark", spark.sparkContext.master
    ran = churnlens(*command, "-o", tmp_path / "out", "--json")
    results, local = json.loads(ran.out), model_of("flexible").score(tmp_path / "new.csv")
    assert (ran.status, results["scores"]["rows"]) == (0, 40)
    assert (results["drift"], results["contacts"]) == (local.results()["drift"], local.results()["contacts"])
    scores = pl.read_parquet(tmp_path / "out" / "scores" / "*.parquet").sort("customer_id")
    assert_frame_equal(scores, local.scores.drop("note"), rel_tol=1e-12)
    assert "already holds 'scores'" in churnlens(*command, "-o", tmp_path / "out").err
    (tmp_path / "new.csv").unlink()
    ran = churnlens(*command)
    assert ran.status == 2 and "does not exist" in ran.err


def test_a_table_too_long_to_collect_gives_the_local_list_or_says_why_not(spark, tmp_path, churnlens, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_CUSTOMERS", 600)
    model, new = model_of("linear"), customers(3000, seed=1).with_columns(pl.col("spend") * 3)
    # The riskiest customer who stayed has another row, of low risk, which says that they left.
    top = new.filter(customer_id=model.score(new).contacts["customer_id"][0])
    new = pl.concat([new, new[int(model.predict(new).argmin())].with_columns(top["customer_id"], churn=pl.lit("Yes"))])
    model.save(tmp_path / "model.json")
    new.write_parquet(tmp_path / "new.parquet")
    command = "score", tmp_path / "model.json", tmp_path / "new.parquet", "--spark", spark.sparkContext.master
    ran = churnlens(*command, "--capacity", "40", "-o", tmp_path / "out")
    assert "Drift since training: 'spend'" in ran.out
    model.score(new, capacity=40).write(tmp_path / "local")
    for name in ("contacts.csv", "assignment.csv"):
        assert_frame_equal(pl.read_csv(tmp_path / "out" / name), pl.read_csv(tmp_path / "local" / name))
    assert "as a number well under that" in churnlens(*command, "--capacity", "1000").err
    assert "There is no contact list" in churnlens(*command).out
