"""What a campaign changed and earned."""

import json

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep, proportions_ztest

import churnlens as cl
from churnlens.action import contact_list
from churnlens.action.effect import Trial, effect
from churnlens.cli.main import main
from churnlens.evaluation import Goal
from churnlens.tables import write_outputs
from tests.support import public


def results(left, contacted, control_left, control, **columns):
    sizes = [left, contacted - left, control_left, control - control_left]
    groups = np.repeat(["offer", "offer", "holdout", "holdout"], sizes)
    return pl.DataFrame({"arm": groups, "churned": np.repeat([1, 0, 1, 0], sizes), **columns})


def codes(result):
    return {finding.code for finding in result.findings}


def test_hillstrom():
    found = cl.campaign(public("hillstrom_email.csv"), group="segment", control="No E-Mail", outcome="visit")
    mens = found.effect("Mens E-Mail")
    assert (round(mens.contacted_rate, 4), round(mens.control_rate, 4)) == (0.1828, 0.1062)
    assert (mens.low, mens.high) == approx(confint_proportions_2indep(3894, 21307, 2262, 21306), rel=1e-9)
    assert found.effects["group"].to_list() == ["Mens E-Mail", "Womens E-Mail"]
    assert found.balance["balanced"].all()
    before = ["recency", "history_segment", "history", "mens", "womens", "zip_code", "newbie", "channel"]
    assert found.balance["column"].unique(maintain_order=True).to_list() == before
    assert "worked: it raised the rate of 'visit'" in found.verdict


@pytest.mark.parametrize("counts", [(180, 900, 30, 100), (0, 40, 5, 20), (50, 100, 20, 100)])
def test_intervals_match_statsmodels(counts):
    found = cl.campaign(results(*counts), group="arm", control="holdout", outcome="churned", value=200, offer_cost=15)
    each, (low, high) = found.effect(), confint_proportions_2indep(*counts)
    assert (each.low, each.high) == approx((low, high))
    assert each.p_value == approx(proportions_ztest(counts[::2], counts[1::2])[1])
    assert each.save_rate == approx(1 - counts[0] / counts[1] / (counts[2] / counts[3]))
    assert each.save_rate_low == approx(1 - confint_proportions_2indep(*counts, compare="ratio")[1])
    money = [(-gap * 200 - 15) * counts[1] for gap in (each.difference, high, low)]
    assert [each.gain, each.gain_low, each.gain_high] == approx(money)


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        ((180, 900, 30, 100), "Next time use save_rate=0.33."),
        ((50, 100, 20, 100), "backfired: it raised churn"),
        ((28, 100, 30, 100), "no clear difference"),
        ((0, 10, 0, 10), "could not have shown"),
    ],
)
def test_verdicts(counts, words):
    assert words in cl.campaign(results(*counts), group="arm", outcome="churned").verdict


def test_staying_is_the_mirror_of_leaving():
    table = results(180, 900, 30, 100)
    table = table.with_columns(renewed=1 - pl.col("churned"), y=1 - pl.col("churned"))
    table = table.with_columns(renewal=pl.col("churned").replace_strict({1: "cancelled", 0: "active"}))
    ways = [{"outcome": name} for name in ("churned", "renewed", "renewal")]
    for way in [*ways, {"outcome": "y", "positive": 1}, {"outcome": "y", "churned": 0}]:
        each = cl.campaign(table.select("arm", way["outcome"]), group="arm", value=10, **way).effect()
        assert (each.save_rate, each.saved, each.value_kept) == approx((1 / 3, 90, 900))


def test_the_promise_is_within_the_interval_95_times_in_100():
    rng, held, errors = np.random.default_rng(0), [], []
    for seed in range(400):
        risks, values = rng.beta(2, 5, 3000), rng.lognormal(5.3, 0.6, 3000)
        goal = Goal.of(value=values, offer_cost=15, save_rate=0.3)
        chosen = contact_list(pl.Series("id", np.arange(3000)), risks, goal, seed=seed)
        _, groups, chances, worth, _ = (column.to_numpy() for column in chosen.assignment)
        left = rng.random(len(groups)) < chances * np.where(groups == "contacted", 0.7, 1)
        earned = effect(Trial(left, groups == "contacted", values=worth, offer_cost=15), "contacted")
        held.append(earned.gain_low <= chosen.summary.expected_gain <= earned.gain_high)
        errors.append(earned.gain - chosen.summary.expected_gain)
    assert 0.92 <= np.mean(held) <= 0.98
    assert stats.ttest_1samp(errors, 0).pvalue > 0.01


def test_an_assignment_joins_to_later_outcomes(tmp_path, capsys):
    rng = np.random.default_rng(1)
    ids = pl.Series("Customer", [f"{('=', '+x', '@', '00')[row % 4]}{row}" for row in range(6000)])
    risks = rng.beta(2, 4, 6000)
    chosen = contact_list(ids, risks, Goal.of(value=200, offer_cost=15, save_rate=0.3), holdout="20%")
    write_outputs(tmp_path, {"assignment.csv": chosen.assignment})
    risks[chosen.rows] *= 0.7
    later = pl.DataFrame({"account_id": ids, "Churn": np.where(rng.random(6000) < risks, "Yes", "No")})
    expected = cl.campaign(chosen.assignment.join(later, left_on="Customer", right_on="account_id"), outcome="Churn")
    later.with_columns(pl.col("account_id").str.strip_prefix("00")).reverse().write_csv(tmp_path / "later.csv")

    arguments = [tmp_path / "assignment.csv", "--outcomes", tmp_path / "later.csv", "--outcome", "churn"]
    with pytest.raises(SystemExit) as stopped:
        main(["campaign", *map(str, arguments), "--offer-cost", "15", "--json"])
    found = json.loads(capsys.readouterr().out)
    (each,), bands = found["campaign"]["effects"], found["campaign"]["bands"]
    assert stopped.value.code == 0
    assert (each["contacted"], each["control"]) == (chosen.summary.contacted, chosen.summary.control)
    assert each["difference"] == approx(expected.effect().difference)
    assert each["gain_low"] < each["promised_gain"] == approx(chosen.summary.expected_gain)
    assert each["gain_high"] > each["promised_gain"]
    assert [band["band"] for band in bands] == ["higher", "middle", "lower"]
    assert sum(band["contacted"] for band in bands) == each["contacted"]
    assert "balanced" in found["verdict"]["sentences"][-1]


def test_groups_that_differ_beforehand_are_named():
    rng = np.random.default_rng(2)
    tenure = rng.normal(size=1000) + (np.arange(1000) < 800)
    plan = np.where(rng.random(1000) < np.where(np.arange(1000) < 800, 0.3, 0.6), "annual", "monthly")
    table = results(100, 800, 50, 200, tenure=tenure, plan=plan, age=rng.normal(size=1000), constant=np.ones(1000))
    found = cl.campaign(table, group="arm", outcome="churned")
    assert dict(found.balance.select("column", "balanced").rows()) == {"tenure": False, "plan": False, "age": True}
    crossed = stats.contingency.crosstab(plan, table["arm"].to_numpy()).count
    assert found.balance["p_value"][1] == approx(stats.chi2_contingency(crossed, correction=False).pvalue, rel=1e-6)
    assert "groups_unbalanced" in codes(found)
    assert "'tenure' and 'plan'" in found.verdict


def test_what_was_measured_afterwards_is_not_checked_for_balance():
    rng, left = np.random.default_rng(3), pl.col("churned") == 1
    table = results(100, 800, 50, 200).with_columns(
        billed=pl.when(left).then(0).otherwise(rng.gamma(4, 5, 1000)),
        reason=pl.when(left).then(pl.Series(rng.choice(["price", "moved"], 1000))),
        logins_after=rng.poisson(3, 1000),
        clicked=rng.random(1000) < 0.2,
        prior_orders=rng.poisson(3, 1000),
        vip=pl.int_range(pl.len()).is_in([500, 501, 990]),
    )
    found = cl.campaign(table, group="arm", outcome="churned")
    (note,) = [finding for finding in found.findings if finding.code == "balance_not_checked"]
    assert note.details["columns"] == ["billed", "reason", "logins_after", "clicked"]


ASSIGNED = {"id": ["a", "b", "c", "d"], "group": ["contacted", "contacted", "control", "control"]}


def test_customers_without_an_outcome_are_counted():
    found = cl.campaign(ASSIGNED, outcomes={"id": ["a", "a", "c", "d", "z"], "left": [0, 0, 1, 0, 1]}, outcome="left")
    assert (found.effect().contacted, found.effect().control) == (1, 2)
    assert "outcomes_absent" in codes(found)


def test_a_customer_counted_twice_is_reported():
    twice = ASSIGNED | {"id": ["a", "a", "c", "d"]}
    assert "campaign_repeated_id" in codes(cl.campaign(twice | {"left": [0, 0, 1, 0]}, outcome="left"))
    with pytest.raises(cl.ChurnlensError, match="repeats an ID"):
        cl.campaign(twice, outcomes={"id": ["a", "c", "d"], "left": [0, 1, 0]}, outcome="left")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcomes": {"id": ["x", "y"], "left": [0, 1]}}, "No ID in 'id'"),
        ({"outcomes": {"id": ["a", "a", "c"], "left": [0, 1, 1]}}, "both outcomes"),
        ({"outcomes": {"id": ["a", "c"], "left": [1, 1]}}, "only one outcome"),
        ({"outcomes": {"id": ["a", "b"], "left": [0, 1]}}, "anyone in 'control'"),
        ({"outcomes": {"left": [0, 1]}}, "id="),
        ({"control": "none"}, "never holds 'none'"),
        ({"group": "id"}, "control="),
        ({"churned": 1, "positive": 0}, "not both"),
        ({"offer_cost": 5}, "value="),
    ],
)
def test_bad_input_names_the_remedy(options, message):
    with pytest.raises(cl.ChurnlensError, match=message):
        cl.campaign(ASSIGNED | {"left": [0, 1, 0, 1]}, outcome="left", **options)
