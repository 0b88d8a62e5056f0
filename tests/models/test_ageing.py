"""How much later than training's a table was exported, told from its dates."""

import json

import numpy as np
import polars as pl
import pytest

import churnlens as cl
from churnlens.models.ageing import aged, day_counts, recent_dates
from churnlens.tables import ColumnType
from tests.models.exports import awkward_exports, day, export, model_on, with_some

EXPORTS = awkward_exports()


def days_found(model, table):
    (finding,) = [each for each in model.score(table, capacity=0).findings if each.code.startswith("dates_")]
    return finding.details.get("days", 0)


@pytest.mark.parametrize("name", EXPORTS)
def test_the_gap_is_found_or_asked_for(name):
    model, (table, days) = model_on("joined", "seen"), EXPORTS[name]
    if days is None:
        with pytest.raises(cl.ChurnlensError, match="days_later="):
            model.predict(table)
    else:
        assert days_found(model, table) == pytest.approx(days, abs=1)


@pytest.mark.parametrize("name", ["the same day", "a year later", "many joined yesterday", "some start next year"])
def test_the_day_of_joining_is_enough(name):
    table, days = EXPORTS[name]
    assert days_found(model_on("joined"), table) == pytest.approx(days, abs=2)


def test_stray_dates_in_training_do_no_harm():
    table = with_some(export(seed=0), 50, joined=200, seen=30000)
    for formula in ("joined", "joined + seen"):
        model = cl.study(table, "churn", formula=formula).model
        assert (days_found(model, table), days_found(model, export(31))) == pytest.approx((0, 31), abs=2)


def test_a_second_clock_dates_the_idle_or_objects():
    later = export(31)
    assert days_found(model_on("seen", "billed"), later.filter(pl.col("seen") <= day(0))) == pytest.approx(31, abs=1)
    with pytest.raises(cl.ChurnlensError, match="disagree"):
        model_on("seen", "billed").predict(later.with_columns(export(61)["billed"]))


@pytest.mark.parametrize("rows", [5, 20, 60, 500])
def test_a_sample_of_the_same_export_is_neither_aged_nor_refused(rows):
    model = model_on("joined", "seen", "billed")
    for seed in range(2, 22):
        table = export(0, rows, seed)
        assert (model.predict(table) == model.predict(table, days_later=0)).all()


def test_drift_quotes_the_tables_own_dates():
    table = export(365).filter(pl.col("joined") > day(-300))
    (shift,) = [each for each in model_on("joined", "seen").drift(table).columns if each.moved]
    assert f"the median is {table['joined'].median():%Y-%m}" in shift.change


def test_a_file_with_only_the_first_two_figures_is_still_aged(tmp_path):
    model_on("seen").save(path := tmp_path / "model.json")
    content = json.loads(path.read_text())
    latest = content["model"]["recent_dates"]["seen"][1]
    content["model"]["recent_dates"]["seen"] = [latest, latest]
    path.write_text(json.dumps(content))
    assert days_found(cl.load(path), export(31)) == 31


def days_between(training, now):
    types = dict.fromkeys(training, ColumnType("date"))
    moved, _ = aged({name: day_counts(days) for name, days in now.items()}, types, recent_dates(training, types))
    return moved["seen"].days_back


@pytest.mark.parametrize("seed", range(12))
def test_dates_that_peter_out_do_not_age_a_part_of_the_training_table(seed):
    rng = np.random.default_rng(seed)
    table = {"seen": -rng.exponential(18, 5000), "born": -365 * np.maximum(rng.normal(45, 13, 5000), 18)}
    assert days_between(table, {name: days[:500] for name, days in table.items()}) == 0


@pytest.mark.parametrize("later", [0, 7, 20, 45])
def test_a_monthly_invoice_does_not_contradict_the_last_visit(later):
    def on(today):
        rng = np.random.default_rng(today)
        months = today // 30 - rng.choice(4, 2000, p=[0.85, 0.05, 0.05, 0.05])
        return {"invoiced": 30.0 * months, "seen": today - rng.exponential(18, 2000)}

    assert days_between(on(25), on(25 + later)) == pytest.approx(later, abs=1)
