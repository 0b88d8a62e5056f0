"""Customers who are known to have left are neither listed nor counted as caught."""

import polars as pl
import pytest

import churnlens as cl
from tests.history.shops import ORDER, people, said, shop, study_of

ORDERS, PEOPLE = shop(), people(shop())
GONE = PEOPLE.filter("gone").with_columns(at=pl.col("last") + pl.duration(days=1))
CLOSURES = {"events": {"log": GONE.select("customer", "at", type=pl.lit("account_closed"))}}
STATUS = {"customers": PEOPLE.select("customer", status=pl.when("gone").then(pl.lit("Closed")).otherwise(pl.lit("ok")))}
DATED = {
    "customers": PEOPLE.select("customer").join(GONE.select("customer", closed_on="at"), on="customer", how="left")
}


@pytest.fixture(scope="module")
def plain():
    return study_of(ORDERS)


@pytest.mark.parametrize("tables", [CLOSURES, STATUS, DATED])
def test_neither_a_study_nor_a_score_lists_them(plain, tables, tmp_path):
    here = set(plain.scores["customer"]) - set(GONE["customer"])
    study = study_of(ORDERS, **tables)
    study.model.save(tmp_path / "model.json")
    models = cl.load(tmp_path / "model.json"), plain.model
    for result in (study, *(model.score(ORDERS.select(ORDER), **tables) for model in models)):
        assert set(result.scores["customer"]) == here
        assert said(result, "already_left")[0].details == {"customers": plain.scores.height - len(here)}
    assert study.evaluation.positives < 0.6 * plain.evaluation.positives and study.evaluation.auc < 0.8


@pytest.mark.parametrize("delay", [1, 30, 90])
def test_a_status_gives_about_the_backtest_that_its_dates_would(delay):
    closed_on = pl.col("last") + pl.duration(days=delay)
    dated = PEOPLE.select("customer", closed_on=pl.when("gone", closed_on < ORDERS["date"].max()).then(closed_on))
    undated = dated.select("customer", is_active=pl.col("closed_on").is_null())
    ours, true = (study_of(ORDERS, customers=table).evaluation for table in (undated, dated))
    assert (ours.base_rate, ours.auc) == pytest.approx((true.base_rate, true.auc), abs=0.04)


def is_active(cutoff="2024-02-01", **tables):
    orders = {"who": ["A", "B", "B"], "day": ["2024-01-10 09:00", "2024-01-05 09:00", "2024-03-01 09:00"]}
    return "A" in cl.OrderLog(orders, "who", "day", **tables).snapshots(cutoff, "90d")["who"]


@pytest.mark.parametrize(
    ("table", "type", "day", "stays"),
    [
        ("events", "Account Closed", 20, False),
        ("events", "cancel_subscription", 20, False),
        ("events", "customer.subscription.deleted", 20, False),
        ("events", "churned", 10, False),
        ("events", "deleted", 20, False),
        ("subscriptions", "cancelled", 20, False),
        ("account_closures", "too dear", 20, False),
        ("events", "account_closed", 9, True),
        ("events", "order_cancelled", 20, True),
        ("events", "cancelled", 20, True),
        ("events", "ticket_closed", 20, True),
        ("events", "viewed_cancel_subscription_page", 20, True),
        ("tickets", "closed", 20, True),
    ],
)
def test_which_events_end_an_account(table, type, day, stays):
    rows = {"who": ["A", "B"], "at": [f"2024-01-{day:02}", "2024-01-06"], "type": [type, "login"]}
    assert is_active(events={table: rows}) == stays
    assert is_active("2024-01-10 12:00", events={table: rows}) == (day != 10)


@pytest.mark.parametrize(
    ("column", "values", "stays"),
    [
        ("AccountStatus", ["cancelled", "active"], False),
        ("is_active", [False, True], False),
        ("churned", [1, 0], False),
        ("closed_on", ["9999-12-31", "2024-03-01"], True),
        ("deleted", ["no", "yes"], True),
        ("status", ["gold", "closed"], True),
        ("last_order_status", ["cancelled", "paid"], True),
    ],
)
def test_a_status_counts_only_as_the_log_ends(column, values, stays):
    customers = {"who": ["A", "B"], column: values}
    assert is_active("2024-03-02", customers=customers) == stays
    assert is_active(customers=customers) and is_active("2024-03-02", customers=customers, drop=column)


def test_a_kind_of_closure_that_is_new_since_training_counts(plain):
    logins = ORDERS.select("customer", at="date", type=pl.format("seen {}", pl.col("stars") % 2))
    model = study_of(ORDERS, events={"log": logins}).model
    scores = model.score(ORDERS.select(ORDER), events={"log": pl.concat([logins, CLOSURES["events"]["log"]])}).scores
    assert set(scores["customer"]) == set(plain.scores["customer"]) - set(GONE["customer"])
