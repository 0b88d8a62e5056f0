"""What was rewritten after the fact must not reach a model, and what is honest must, however strong."""

import polars as pl
import pytest

from churnlens.errors import ChurnlensError
from tests.history.shops import ORDER, log_of, people, said, shop, study_of

ORDERS, PEOPLE = shop(), people(shop())
TIER = pl.format("tier {}", pl.col("total").log(3).floor())
SPEND = pl.col("amount").sum().over("customer")
SOME = ORDERS.sample(fraction=0.5, seed=0)


def events(rows=SOME, **columns):
    return {"log": rows.select("customer", at=pl.col("date") + pl.duration(hours=1), **columns)}


def either(condition):
    return pl.when(condition).then(pl.lit("x")).otherwise(pl.lit("y"))


LEAKS = {
    "a tier on the orders": {"added": {"tier": TIER}},
    "two tiers by orders": {"added": {"tier": either(pl.col("total") > 2)}},
    "two tiers by spend": {"added": {"tier": either(SPEND > 400)}},
    "today's segment": {"added": {"segment": either(pl.col("last") < pl.datetime(2024, 11, 15))}},
    "a share of lifetime spend": {"added": {"part": pl.col("amount") / SPEND}},
    "orders to come": {"added": {"n": pl.col("total") - pl.int_range(pl.len()).over("customer")}},
    "only current customers": {"customers": PEOPLE.filter(~pl.col("gone")).select("customer", "joined")},
    "purged events": {"events": events(SOME.filter(~pl.col("gone")))},
    "a tier on events": {"events": events(tier=TIER)},
    "a total on events": {"events": events(n="total")},
    "a total on a single event": {"events": {"crm": PEOPLE.select("customer", "joined", n="total")}},
    "a total in context": {"context": events(n="total")},
}


@pytest.fixture(scope="module")
def honest():
    return study_of(ORDERS)


@pytest.mark.parametrize("leak", LEAKS)
def test_a_leak_is_left_out_with_a_finding(honest, leak):
    study = study_of(ORDERS, **LEAKS[leak])
    assert study.evaluation.auc == pytest.approx(honest.evaluation.auc, abs=0.012)
    assert said(study.model, "leak") or said(study.model, "history_column_left_out")


@pytest.mark.parametrize("leak", ["two tiers by orders", "today's segment", "orders to come", "purged events"])
def test_a_leak_is_in_no_chart_and_is_not_asked_for_again(honest, leak):
    study = study_of(ORDERS, **LEAKS[leak])
    shown, expected = (each.results()["history"] for each in (study, honest))
    for chart in ("survival", "paths", "flow"):
        assert shown[chart] == expected[chart]
    scores = study.model.score(ORDERS.select(ORDER)).scores
    assert scores["probability"].to_numpy() == pytest.approx(study.scores["probability"].to_numpy())


def test_a_table_without_features_is_still_needed_to_show_who_has_left():
    closures = PEOPLE.filter("gone")[:50].select("customer", at=pl.col("last") + pl.duration(days=1))
    log = log_of(ORDERS, events={"account_closed": closures, **events()})
    features = [each.name for each in log.recipe("2024-07-01", "60d").features if each.table != "orders"]
    model = log.study("60d", model="linear", drop=features).model
    with pytest.raises(ChurnlensError, match=r"also reads 'account_closed'\."):
        model.score(ORDERS)


@pytest.mark.parametrize(
    ("column", "truth"), [("plan", {"risks": (0.02, 0.3)}), ("stars", {"risks": (0.02, 0.02), "one_star": 0.8})]
)
def test_a_strong_honest_column_stays(column, truth):
    orders = shop(**truth)
    study = study_of(orders, column)
    assert f"last_{column}" in study.model.columns and not said(study.model, "leak")
    assert study.evaluation.auc > study_of(orders).evaluation.auc + 0.04


def test_a_rating_that_each_customer_gives_once_stays():
    orders = shop(risks=(0.02, 0.3))
    survey = events(orders.unique("customer", keep="first"), score=(pl.col("plan") == "a") * 5 + pl.col("stars"))
    assert "log_score_mean" in study_of(orders, events=survey).model.columns


@pytest.mark.parametrize("name", ["tier", "last_tier"])
def test_keep_takes_a_column_or_its_feature(name):
    study = log_of(ORDERS, added={"tier": TIER}).study("60d", model="linear", keep=name)
    assert "last_tier" in study.model.columns and said(study.model, "leak_kept")


def test_keep_restores_a_twin():
    twice = {"double": 2 * pl.col("stars")}
    assert "twin" in study_of(ORDERS, "stars", added=twice).excluded["last_double"]
    assert "last_double" in study_of(ORDERS, "stars", added=twice, keep="last_double").model.columns


def test_a_margin_is_read_alike_everywhere(honest):
    log = log_of(ORDERS)
    assert log.drop_off_worth("60d", margin="25%").equals(log.drop_off_worth("60d", margin=0.25))
    for job in (log.value, log.study, lambda margin: honest.model.score(ORDERS, margin=margin)):
        with pytest.raises(ChurnlensError, match="share of spend"):
            job(margin=0)


def test_drop_takes_columns_and_features():
    log = log_of(ORDERS, "stars", "plan", drop="overdue")
    study = log.study("2m", model="linear", margin=0.3, drop=["stars", "recency_days", "mean_order_value"])
    assert not {"last_stars", "overdue", "recency_days", "mean_order_value"} & set(study.model.columns)
    assert "last_plan" in study.model.columns and "60 days" in study.verdict
    assert {"overdue", "last_stars"} & set(log.snapshots("2024-01-01", "1y").columns) == {"last_stars"}
    with pytest.raises(ChurnlensError, match="no feature is so named"):
        log.study("60d", drop="nothing")
