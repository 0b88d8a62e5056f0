"""Leaks, twins and repeats: what goes, and what must stay."""

import numpy as np
import polars as pl
import pytest

import churnlens as cl
from tests.analysis.tables import codes, customers
from tests.support import public

LEFT = pl.col("churn") == "Yes"
NOISE = pl.Series(np.random.default_rng(5).random(2000))
LEAKS = {
    "a copy": LEFT.cast(pl.Int8),
    "a date that only churners have": pl.when(LEFT).then(
        pl.date(2024, 1, 1) + pl.duration(days=(NOISE * 90).cast(int))
    ),
    "a date that only stayers have": pl.when(~LEFT).then(pl.date(2024, 1, 1) + pl.duration(days=(NOISE * 9).cast(int))),
    "a reason that half of them gave": pl.when(LEFT & (NOISE < 0.5)).then(
        pl.when(NOISE < 0.2).then(pl.lit("price")).otherwise(pl.lit("moved"))
    ),
    "a fee that some were charged": pl.when(LEFT & (NOISE < 0.6)).then(NOISE * 50 + 1).otherwise(0),
    "an overlapping score": LEFT * 0.65 + NOISE,
    "a status, sometimes late": pl.when(LEFT & (NOISE < 0.9)).then(pl.lit("closed")).otherwise(pl.lit("open")),
}


def linear(table, **options):
    return cl.study(table, "churn", model="linear", **options)


@pytest.mark.parametrize("leak", LEAKS)
def test_a_leak_is_left_out(leak):
    study = linear(customers().with_columns(extra=LEAKS[leak]))
    assert "gives away" in study.excluded["extra"]
    assert study.evaluation.auc == pytest.approx(linear(customers()).evaluation.auc)


@pytest.mark.parametrize("options", [{"keep": ["extra"]}, {"formula": "a + extra"}])
def test_a_leak_asked_for_is_used_and_the_verdict_says_so(options):
    study = linear(customers().with_columns(extra=LEAKS["an overlapping score"]), **options)
    assert "extra" in study.model.columns
    assert "give away the outcome" in study.verdict


def test_a_dot_in_a_formula_does_not_ask_for_a_leak():
    study = linear(customers().with_columns(extra=LEAKS["a copy"]), formula="churn ~ . + a:b")
    assert study.model.columns == ("a", "b", "c", "plan")


@pytest.mark.parametrize(("slope", "intercept", "rows"), [(2.5, -2, 2000), (3, 0, 5000), (2.2, -7, 30_000), (2, 0, 80)])
def test_a_strong_honest_column_stays(slope, intercept, rows):
    study = linear(customers(rows, logit=lambda a, *_: intercept + slope * a))
    assert set(study.excluded) == {"customer_id"}
    assert study.evaluation.auc > 0.82


def test_twins_go_but_a_shared_stand_in_makes_none():
    stand_in = pl.int_range(pl.len()) % 50 == 0
    table = customers().with_columns(
        a_in_cents=(pl.col("a") * 100).round(2),
        plan_code=pl.col("plan").replace({"basic": "Z", "plus": "Y", "pro": "X"}),
        b=pl.when(stand_in).then(999_999).otherwise("b"),
        c=pl.when(stand_in).then(999_999).otherwise("c"),
    )
    assert set(linear(table).excluded) == {"customer_id", "a_in_cents", "plan_code"}


def test_outliers_and_few_churners_are_pointed_out():
    table = customers(60).with_columns(**{f"n{i}": NOISE.shuffle(i).head(60) for i in range(4)})
    assert "few_churners" in codes(linear(table))
    extreme = customers().with_columns(pl.col("c").replace(customers()["c"][0], 9999))
    assert "outliers" in codes(linear(extreme)) - codes(linear(customers()))


@pytest.mark.parametrize("same_id", [True, False])
def test_copies_do_not_flatter_a_model_that_can_memorise(same_id):
    noise = customers(400, logit=lambda a, *_: 0 * a)
    table = pl.concat([noise] * 4)
    table = table.with_columns(pl.col("a") + NOISE.head(1600) / 1e6) if same_id else table.drop("customer_id")
    study = cl.study(table, "churn", model="boosted")
    assert ("repeated_customers" if same_id else "repeated_rows") in codes(study)
    assert study.evaluation.auc < 0.58


def test_rows_alike_by_chance_are_not_grouped():
    table = customers(4000).select("plan", "churn", (pl.col("a", "b") > 0).cast(pl.String))
    study = linear(table)
    assert "repeated_rows" not in codes(study)
    assert study.evaluation.auc == pytest.approx(study.results()["validation"]["in_sample"]["auc"], abs=0.012)


NOT_PREDICTORS = {
    "telco.csv": ("Churn", {"customerID"}),
    "bank_churn.csv": ("Exited", {"RowNumber", "CustomerId", "Surname"}),
    "iranian_churn.csv": ("Churn", set()),
    "ecommerce_churn.xlsx": ("Churn", {"CustomerID"}),
    "bank_marketing_additional.csv": ("y", set()),
    "telecom_3333.csv": ("churn", {"phone number", *(f"total {t} charge" for t in ("day", "eve", "night", "intl"))}),
    "telco_extended.xlsx": (
        "Churn Value",
        {"CustomerID", "Count", "Country", "State", "Lat Long", "Churn Label", "Churn Score", "Churn Reason"},
    ),
}


@pytest.mark.parametrize("name", NOT_PREDICTORS)
def test_public_tables_lose_no_honest_column(name):
    target, expected = NOT_PREDICTORS[name]
    assert set(cl.study(public(name), target, model="linear").excluded) == expected


def test_card_churn_without_its_leaks():
    study = cl.study(public("card_churn.csv"), "Attrition_Flag", model="flexible")
    assert [name[:11] for name in study.excluded] == ["CLIENTNUM", "Naive_Bayes", "Naive_Bayes"]
    assert 0.985 < study.evaluation.auc < 0.997
