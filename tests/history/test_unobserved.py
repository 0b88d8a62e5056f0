"""Time that a log does not cover becomes neither churn, nor today, nor a customer's history."""

import datetime as dt
import json

import numpy as np
import polars as pl
import pytest

import churnlens as cl
from churnlens.errors import ChurnlensError
from tests.history.shops import ORDER, log_of, said, shop, study_of

ORDERS, DATE = shop().select(ORDER), pl.col("date")


def without(first, days):
    start = dt.datetime.fromisoformat(first)
    return ORDERS.filter(~DATE.is_between(start, start + dt.timedelta(days=days)))


@pytest.mark.parametrize(("rows", "days"), [(80, 75), (8, 10), (200, 400)])
def test_pre_orders_do_not_extend_the_log(rows, days):
    ahead = pl.Series(np.random.default_rng(rows).integers(0, days, rows))
    future = ORDERS.sample(rows, seed=0).with_columns(date=pl.datetime(2024, 12, 31, 12) + pl.duration(days=ahead))
    log = log_of(pl.concat([ORDERS, future]))
    assert log.plan("60d") == log_of(ORDERS).plan("60d") and said(log, "stray_times")


@pytest.mark.parametrize("strays", [0, 15])
def test_a_hole_makes_no_churn(strays):
    inside = ORDERS.filter(DATE.is_between(dt.date(2024, 1, 10), dt.date(2024, 3, 20))).sample(strays, seed=0)
    log, whole = log_of(pl.concat([without("2024-01-10", 72), inside])), log_of(ORDERS)
    labels = log.snapshots(["2023-11-01", "2023-12-01"], "60d").group_by("cutoff").agg(pl.col("churned").count())
    assert (labels.sort("cutoff")["churned"] > 0).to_list() == [True, False] and said(log, "hole_in_log")
    assert not [day for day in log.plan("60d").cutoffs if dt.date(2023, 11, 12) < day < dt.date(2024, 4, 20)]
    ours, true = (each.drop_off("60d", 4)["drop_off"].mean() for each in (log, whole))
    assert ours == pytest.approx(true, abs=0.02)
    assert log.study("60d", model="linear").results()["history"]["flow"]


def test_a_hole_that_leaves_no_test_or_no_today_is_refused():
    with pytest.raises(ChurnlensError, match=r"no orders from 2024-06-25 to 2024-11-04.*observed_until"):
        study_of(without("2024-06-25", 133))
    with pytest.raises(ChurnlensError, match="cannot show who is active"):
        study_of(without("2024-11-10", 40))
    for until in (None, "2024-08-24"):
        assert study_of(without("2024-08-25", 72), observed_until=until).evaluation.base_rate < 0.4


def test_a_holiday_is_no_hole_but_nor_is_it_a_weeks_churn():
    log = log_of(without("2024-12-07", 16))
    assert log.plan("60d") == log_of(ORDERS).plan("60d") and not said(log, "hole_in_log")
    assert dt.date(2024, 12, 9) in set(log_of(ORDERS).plan("7d").cutoffs) - set(log.plan("7d").cutoffs)


@pytest.mark.parametrize("seed", range(5))
def test_sparse_monthly_and_fading_logs_are_whole(seed):
    random = np.random.default_rng(seed)
    lumpy = np.repeat(random.integers(0, 900, 120), 20)
    for days in (
        lumpy,
        random.integers(0, 900, 250),
        30 * random.integers(0, 24, 5000),
        random.triangular(0, 0, 700, 9000),
    ):
        dates = np.datetime64("2023-01-01") + days.astype(int)
        span = cl.OrderLog({"who": np.arange(len(days)) % 90, "day": dates}, "who", "day").log.span
        assert not span.holes and span.days >= 0.9 * np.ptp(days)


@pytest.fixture(scope="module")
def earlier():
    return study_of(ORDERS, observed_until="2024-08-31")


def test_a_newer_log_needs_as_much_history_as_the_model_had(earlier):
    with pytest.raises(ChurnlensError, match="Export the orders from 2023-01-0"):
        earlier.model.score(ORDERS.filter(dt.date(2024, 9, 1) <= DATE))
    rolling = earlier.model.score(ORDERS.filter(dt.date(2023, 5, 1) <= DATE))
    assert rolling.scores["customer"].equals(earlier.model.score(ORDERS).scores["customer"])
    few = ORDERS.filter(DATE.min().over("customer") >= dt.date(2024, 11, 15))
    assert said(earlier.model.score(few), "short_history")


def churn_by_hand(folder, first):
    start = dt.datetime.fromisoformat(first)
    buyers = ORDERS.filter(DATE.is_between(start, start + dt.timedelta(days=60), closed="left"))["customer"]
    listed = pl.read_csv(folder / "assignment.csv")
    return listed.with_columns(churned=~pl.col("customer").is_in(buyers.implode()))


def test_a_campaign_is_read_out_from_a_newer_log(earlier, churnlens, tmp_path):
    earlier.model.save(model := tmp_path / "model.json")
    ORDERS.write_csv(newer := tmp_path / "orders.csv")
    earlier.model.score(ORDERS, observed_until="2024-10-14", capacity=150).write(folder := tmp_path / "scored")
    command = "campaign", folder / "assignment.csv", "--outcomes", newer, "--model", model
    for more, first in (((), "2024-10-15"), (("--listed-on", "2024-10-20"), "2024-10-20")):
        expected = cl.campaign(churn_by_hand(folder, first), outcome="churned").results()["campaign"]["effects"]
        assert json.loads(churnlens(*command, *more, "--json").out)["campaign"]["effects"] == expected
    assert "Wait for a later export" in churnlens(*command, "--listed-on", "2024-11-15").err
    assert "do not mix" in churnlens(*command, "--outcome", "amount").err
    assert churnlens(*command, "-o", folder).status != 0
    for log, message in ((without("2024-11-01", 30), "missing"), (without("2022-01-01", 1030), "begins on")):
        with pytest.raises(ChurnlensError, match=message):
            cl.campaign(folder / "assignment.csv", outcomes=log, model=earlier.model)
    with pytest.raises(ChurnlensError, match="listed_on"):
        cl.campaign(earlier.assignment(), outcomes=ORDERS, model=earlier.model)
