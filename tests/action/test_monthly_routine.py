"""Fit, score a month later, and read the campaign out, through the folders that the jobs leave."""

import json
import math
import shutil
from datetime import datetime, timedelta
from functools import cache

import duckdb
import numpy as np
import polars as pl
import pytest

import churnlens as cl
from churnlens.api.outputs import JobResult
from churnlens.cli.main import main
from churnlens.errors import DataError, FileError, OptionError
from tests.models.invented import customers

MONEY = {"offer_cost": 1.25, "save_rate": 0.3}
START = datetime(2024, 1, 1)


@pytest.fixture(autouse=True)
def plain_report(monkeypatch):
    """Drawing the charts would take most of the time."""
    monkeypatch.setattr(JobResult, "report", lambda result: result.verdict)


def codes(result):
    return {finding.code for finding in result.findings}


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code or 0


@cache
def orders(days):
    rng, rows = np.random.default_rng(0), []
    for customer in range(1500):
        day, gap = rng.uniform(0, 400), rng.uniform(5, 20)
        while day < 400:
            rows.append((f"C{customer}", START + timedelta(minutes=round(day * 1440)), round(rng.uniform(20, 60), 2)))
            day += rng.gamma(3, gap / 3) if rng.random() > 0.06 else math.inf
    log = pl.DataFrame(rows, ["who", "time", "amount"], orient="row")
    return log.filter(pl.col("time") < START + timedelta(days))


def log_of(days):
    return cl.OrderLog(orders(days), id="who", time="time", amount="amount")


@cache
def log_study(window="30d"):
    return log_of(240).study(window=window, model="linear", margin=0.3, **MONEY)


@cache
def table_study(seed=0):
    return cl.study(customers(1500), "churn", formula="tenure + plan + calls", value=33.333, seed=seed, **MONEY)


def test_a_second_fit_keeps_a_different_assignment_and_no_other(tmp_path):
    names = table_study().write(tmp_path)
    first = (tmp_path / "assignment.csv").read_bytes()
    assert table_study().write(tmp_path) == names
    table_study(seed=1).write(tmp_path)
    kept, results = sorted(path for path in tmp_path.iterdir() if path.name not in names)
    assert (kept.read_bytes(), json.loads(results.read_text())["seed"]) == (first, 0)


def test_an_earlier_list_is_read_out_over_its_own_window(tmp_path):
    log_study().write(tmp_path)
    expected = cl.campaign(tmp_path, outcomes=orders(400), model=tmp_path).effects
    shutil.copy(tmp_path / "assignment.csv", copy := tmp_path / "assignment-2024.csv")
    assert cl.campaign(copy, outcomes=orders(400), model=tmp_path).effects.equals(expected)
    log_study("45d").write(tmp_path)
    (kept,) = tmp_path.glob("assignment-*-*.csv")
    cl.load(tmp_path).score(orders(270), **MONEY).write(tmp_path)
    assert cl.campaign(kept, outcomes=orders(400), model=tmp_path).effects.equals(expected)
    with pytest.raises(OptionError, match="listed_on="):
        cl.campaign(copy, outcomes=orders(400), model=tmp_path)


def test_the_start_that_a_read_out_prints_gives_the_same_read_out(tmp_path):
    log_study().write(tmp_path)
    found = cl.campaign(tmp_path, outcomes=orders(400), model=tmp_path)
    (said,) = [each for each in found.findings if each.code == "outcomes_from_log"]
    start = said.details["from"]
    assert f"listed_on={start!r}" in said.message
    assert cl.campaign(tmp_path, outcomes=orders(400), model=tmp_path, listed_on=start[:10]).effects.equals(
        found.effects
    )


def test_a_read_out_never_replaces_the_results_of_its_list(tmp_path):
    table_study().write(tmp_path)
    with pytest.raises(FileError, match="another output folder"):
        cl.campaign(tmp_path, outcomes=customers(1500), target="churn").write(tmp_path)


def test_the_read_out_recalls_the_cost_and_takes_a_list_of_leavers(tmp_path, capsys):
    table_study().write(out := tmp_path / "out")
    later = customers(1500, seed=1).select("customer_id", "churn")
    whole = cl.campaign(out, outcomes=later, target="churn")
    assert whole.effects.equals(cl.campaign(out, outcomes=later, outcome="churn", offer_cost=1.25).effects)
    assert whole.effect().spend == 1.25 * whole.effect().contacted
    leavers = later.filter(churn="Yes")
    with pytest.raises(DataError, match="leavers_only=True"):
        cl.campaign(out, outcomes=leavers, target="churn")
    for table, target in [(leavers, "churn"), (leavers.drop("churn"), None)]:
        assert cl.campaign(out, outcomes=table, target=target, leavers_only=True).effects.equals(whole.effects)
    with pytest.raises(DataError, match="lists every customer"):
        cl.campaign(out, outcomes=later, leavers_only=True)
    renewals = leavers.select("customer_id", renewed=False)
    assert cl.campaign(out, outcomes=renewals, target="renewed", leavers_only=True).effect().saved == pytest.approx(
        whole.effect().saved
    )
    leavers.write_csv(file := tmp_path / "left.csv")
    for name in ("--target", "--outcome"):
        assert run("campaign", out, "--outcomes", file, name, "churn", "--leavers-only") == 0
        assert "spent on offers" in capsys.readouterr().out


def test_a_gap_between_groups_of_our_own_drawing_is_called_chance(tmp_path):
    table_study().write(tmp_path)
    table = pl.read_csv(tmp_path / "assignment.csv", schema_overrides={"customer_id": pl.String})
    table = table.with_columns(age=pl.int_range(pl.len()) % 9 + 9 * (pl.col("group") == "control"))
    table.write_csv(tmp_path / "assignment.csv")
    for results, words in [(tmp_path, "that is chance"), (table, "may not have been random")]:
        found = cl.campaign(results, outcomes=customers(1500, seed=1), target="churn")
        assert any(words in each.message for each in found.findings)


def test_an_unclear_effect_suggests_no_save_rate():
    found = cl.campaign(
        {"group": ["offer"] * 100 + ["control"] * 100, "churn": np.arange(200) % 100 < 30 + np.arange(200) // 50},
        target="churn",
    )
    assert found.effect().save_rate > 0
    assert "save_rate=" not in found.verdict
    assert found.results()["campaign"]["effects"][0]["next_save_rate"] is None


def test_the_holdout_that_is_advised_is_enough():
    model, new = table_study().model, customers(1500, seed=1)
    terms = {"value": 200, "offer_cost": 1, "save_rate": 0.35, "threshold": 0.25}
    share = float(model.score(new, **terms, holdout=0.03).verdict.partition("holdout=")[2].split()[0])
    assert "could go unseen" not in model.score(new, **terms, holdout=share).verdict
    assert "so short a list" in model.score(new[:100], **terms).verdict


def test_money_is_in_cents_for_people_and_exact_for_sums(tmp_path):
    table_study().write(tmp_path)
    contacts, assignment = (pl.read_csv(tmp_path / name) for name in ("contacts.csv", "assignment.csv"))
    assert (contacts["value"][0], assignment["value"][0]) == (33.33, 33.333)
    assert contacts["expected_gain"].equals(table_study().contacts()["expected_gain"].round(2))


def test_scoring_repeats_that_the_model_was_not_ready(tmp_path, capsys):
    noise = customers(400).with_columns(pl.col("churn").shuffle(1))
    study = cl.study(noise, "churn", formula="tenure + calls")
    study.write(tmp_path)
    assert not study.ready
    for model in (study.model, cl.load(tmp_path)):
        assert model.score(customers(100)).verdict.splitlines()[1].startswith("Not ready")
    assert run("sql", tmp_path, "--table", "t") == 0
    assert "Not ready" in capsys.readouterr().err
    sound = cl.study(customers(), "churn", formula="log(tenure) + plan + calls")
    assert sound.ready
    assert "not_ready" not in codes(sound.model.score(customers(100)))


def test_an_ordinary_later_log_raises_no_warning_but_a_change_of_units_does():
    model = log_study().model
    scoring = model.score(orders(330))
    assert [each for each in scoring.findings if each.severity != "note" and each.code != "not_ready"] == []
    assert "tenure_days" in scoring.drift.grown
    assert scoring.scores["note"].is_null().all()
    in_cents = model.score(orders(270).with_columns(pl.col("amount") * 100))
    assert any("'spend per order' has moved" in each.message for each in in_cents.findings)


def test_an_order_log_is_scored_as_its_orders_are():
    model = log_study().model
    assert model.score(log_of(270)).scores.equals(model.score(orders(270)).scores)
    cut = cl.OrderLog(orders(400), id="who", time="time", amount="amount", observed_until="2024-09-01")
    assert (model.predict(cut) == model.predict(orders(400), observed_until="2024-09-01")).all()


def test_a_logs_reasons_read_as_phrases():
    reasons = log_study().model.explain(orders(270)).select("^reason_.$").unpivot()["value"]
    assert reasons.str.contains(r"^(first|last) order \d+ days ago: [+-]").any()
    assert not reasons.str.contains(r"blank|(^| )1 (days|orders)|\d\d\.\d+ days").any()


def test_sql_says_what_table_a_logs_model_needs(tmp_path, capsys):
    model, log = log_study().model, log_of(270)
    model.save(tmp_path / "model.json")
    assert run("sql", tmp_path, "--table", "features", "--dialect", "duckdb") == 0
    query, said = capsys.readouterr()
    assert "log.snapshots(log.plan('30d').today, window='30d')" in said
    database = duckdb.connect()
    database.register("features", log.snapshots(log.plan("30d").today, window="30d"))
    assert database.sql(query).pl()["probability"].to_numpy() == pytest.approx(model.predict(log), abs=1e-9)
