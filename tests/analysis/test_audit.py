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
    "a reason that some who came back have too": pl.when(pl.when(LEFT).then(0.7).otherwise(0.008) > NOISE).then(1),
    "a date that a fifth of them have": pl.when(LEFT & (NOISE < 0.2)).then(pl.date(2024, 1, 1)),
    "an invoice that most of them lack": pl.when(pl.when(LEFT).then(0.7).otherwise(0.005) < NOISE).then(NOISE),
    "a status with errors": pl.when(LEFT ^ (NOISE < 0.04)).then(pl.lit("Closed")).otherwise(pl.lit("Open")),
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


def test_a_clock_that_stops_for_leavers_is_left_out():
    months = (NOISE * 60).round() + 12
    table = customers().with_columns(since_signup=months, tenure=months - LEFT * (1 + NOISE.shuffle(1) * 10).round())
    study = linear(table)
    assert "keeps in step with 'since_signup'" in study.excluded["tenure"]
    assert study.evaluation.auc < 0.85


def test_a_leak_that_takes_several_columns_is_too_good_to_be_true():
    study = linear(customers().with_columns(extra=pl.col("c") + 5 * NOISE + 0.1 * LEFT, other=NOISE))
    assert study.verdict.startswith("Not ready: the model is too good to be true")


def test_a_complaint_that_few_stayers_make_is_no_leak():
    complained = pl.when(LEFT).then(0.4).otherwise(0.02) > NOISE
    table = customers().with_columns(complained=complained, topic=pl.when(complained).then((NOISE * 100).round() % 3))
    assert set(linear(table).excluded) == {"customer_id"}


def test_a_repeating_address_keeps_a_customer_together_though_rows_have_their_own_id():
    panel = pl.concat([customers(400, logit=lambda a, *_: 0 * a)] * 4).with_columns(
        pl.col("a") + NOISE.head(1600) / 1e6
    )
    panel = panel.with_columns(email=pl.col("customer_id") + "@example.org", customer_id=pl.int_range(1600) * 7 + 100)
    assert cl.study(panel, "churn", model="boosted").evaluation.auc < 0.58


def test_a_common_stand_in_is_an_outlier():
    assert "outliers" in codes(linear(customers().with_columns(c=pl.when(NOISE < 0.05).then(-9999).otherwise("c"))))


def test_what_only_stayers_have_is_a_leak_if_it_is_named_for_the_future():
    only_stayers = pl.when(LEFT | (NOISE < 0.4)).then(0).otherwise(50)
    assert "next_invoice" in linear(customers().with_columns(next_invoice=only_stayers)).excluded
    assert "lock_in_fee" not in linear(customers().with_columns(lock_in_fee=only_stayers)).excluded


def test_columns_that_nearly_add_up_are_pointed_out():
    table = customers().with_columns(bill=pl.col("a") + pl.col("b") + NOISE / 10)
    assert "entangled_columns" in codes(linear(table)) - codes(linear(customers()))


@pytest.mark.parametrize(
    ("name", "never", "options"),
    [("canceled_date", None, {}), ("Ende", None, {"churned": "a date"})]
    + [("churned_on", never, {}) for never in ("9999-12-31", "2099-12-31", "4712-12-31")],
)
def test_the_date_of_leaving_can_be_the_outcome(name, never, options):
    table = customers()
    day = pl.format("2024-03-{}", pl.int_range(pl.len()) % 19 + 10)
    dated = table.with_columns(pl.when(churn="Yes").then(day).otherwise(pl.lit(never)).alias(name)).drop("churn")
    study = cl.study(dated, name, model="linear", **options)
    assert study.evaluation.auc == linear(table).evaluation.auc
    listed = study.model.score(dated).contacts["customer_id"]
    assert len(listed) and table.filter(pl.col("customer_id").is_in(listed.implode()), churn="Yes").is_empty()
    if options:
        with pytest.raises(cl.ChurnlensError, match="'a date'"):
            cl.study(dated, name)


@pytest.mark.parametrize(("form", "never"), [("2024-03-{}", "active"), ("202403{}", "0")])
def test_dates_of_leaving_beside_a_word_for_staying_are_offered_as_the_outcome(form, never):
    day = pl.format(form, pl.int_range(pl.len()) % 19 + 10)
    table = customers().with_columns(churn=pl.when(churn="Yes").then(day).otherwise(pl.lit(never)))
    with pytest.raises(cl.ChurnlensError, match="'a date'"):
        linear(table)
    assert (
        cl.study(table, "churn", model="linear", churned="a date").evaluation.auc == linear(customers()).evaluation.auc
    )
