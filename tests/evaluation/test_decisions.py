"""Where the line goes, and what it is said to earn."""

import json

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import churnlens as cl
from churnlens.evaluation import Evaluation, Goal, judge
from tests.evaluation.samples import calibrated, leaves

CAMPAIGN = cl.Payoff.campaign(value=200, offer_cost=15, save_rate=0.3)
ACTUAL, SCORES, RULE = calibrated(2000)
VALUES = np.random.default_rng(1).lognormal(5.3, 0.8, 2000)
JUDGED = cl.evaluate(ACTUAL, SCORES)


@pytest.mark.parametrize(
    "scores",
    [SCORES, SCORES.astype(np.float32), 0.5 + SCORES * 1e-13, SCORES * 1e-30, -1e9 * SCORES, RULE],
    ids=["plain", "single", "crowded", "tiny", "negative", "whole"],
)
@pytest.mark.parametrize("options", [{"youden": True}, {"recall": 0.77}, {"false_alarm": 0.2}, {"precision": 0.25}])
def test_a_printed_threshold_flags_the_same_customers(scores, options):
    review = cl.compare(ACTUAL, {"model": scores}, **options)
    chosen = review.decision
    shown = [repr(chosen).split("threshold")[1].split()[0], json.dumps(review.results()["decision"]["threshold"])]
    if chosen.contacted:
        shown.append(review.verdict.split("score >= ")[1].split(")")[0])
    for text in shown:
        typed = float(text.strip('"'))
        assert review.evaluation.at(typed).flagged == np.count_nonzero(scores >= typed) == chosen.contacted


def test_single_precision_scores_meet_their_own_threshold():
    assert cl.evaluate([1, 0], np.array([0.7, 0.1], dtype=np.float32)).at(0.7).tp == 1


def test_wanted_rates_are_met_by_the_best_threshold_that_meets_them():
    table = JUDGED.thresholds(np.sort(SCORES)[::-1])
    assert JUDGED.decide(recall=0.8).contacted == table["flagged"].filter(table["recall"] >= 0.8).min()
    assert JUDGED.decide(precision="60%").contacted == table["flagged"].filter(table["precision"] >= 0.6).max()
    assert JUDGED.decide(false_alarm=0.05).contacted == table["flagged"].filter(table["false_alarm"] <= 0.05).max()


def test_limits_cap_the_list_but_never_lengthen_it():
    worthwhile = np.count_nonzero(SCORES >= 0.25)
    cases = [
        ({}, "break_even", worthwhile),
        ({"capacity": 50}, "capacity", 50),
        ({"capacity": "90%"}, "break_even", worthwhile),
        ({"capacity": 50, "budget": 310}, "budget", 20),
        ({"budget": 0}, "budget", 0),
    ]
    for options, rule, size in cases:
        chosen = JUDGED.decide(CAMPAIGN, **options)
        assert (chosen.rule, chosen.contacted) == (rule, size)
    assert JUDGED.decide(capacity=10**6).contacted == 2000
    assert JUDGED.decide(budget=0.3, offer_cost=0.1).contacted == 3


def test_no_money_is_invented():
    section = judge(JUDGED, Goal.of()).sections["decision"]
    assert (section["rule"], section["contacted"], section["payoff"]) == ("default", 200, None)
    assert not section["alternatives"]


def test_values_rank_by_expected_money():
    gains = SCORES * VALUES * 0.3 - 15
    best = np.argsort(-gains)[:100]
    chosen = JUDGED.decide(cl.Payoff.campaign(VALUES, 15, 0.3), capacity=100)
    assert chosen.ranked_by == "expected_gain"
    assert chosen.payoff == approx((ACTUAL * VALUES * 0.3 - 15)[best].sum())
    assert chosen.payoff > JUDGED.payoff(cl.Payoff.campaign(VALUES, 15, 0.3), JUDGED.top(100).threshold)
    assert JUDGED.decide(cl.Payoff.campaign(VALUES, 15, 0.3)).contacted == np.count_nonzero(gains >= 0)


@pytest.mark.parametrize("value", [200, VALUES])
def test_nothing_is_earned_at_the_break_even_save_rate(value):
    rate = JUDGED.decide(cl.Payoff.campaign(value, 15, 0.3), threshold=0.4).break_even_save_rate
    assert JUDGED.payoff(cl.Payoff.campaign(value, 15, rate), 0.4) == approx(0, abs=1e-6)


def test_a_blank_value_is_the_median_and_is_reported():
    values = np.where(np.arange(2000) < 3, np.nan, VALUES)
    review = cl.compare(ACTUAL, {"model": SCORES}, payoff=cl.Payoff.campaign(values, 15, 0.3))
    filled = np.nan_to_num(values, nan=np.nanmedian(values))
    assert review.decision.payoff == approx(JUDGED.payoff(cl.Payoff.campaign(filled, 15, 0.3)))
    assert "value_filled" in {finding.code for finding in review.findings}


def test_miscalibrated_scores_get_a_tuned_line():
    inflated = 4 * SCORES / (1 + 3 * SCORES)
    review = cl.compare(ACTUAL, {"model": inflated}, payoff=CAMPAIGN)
    assert review.decision.rule == "tuned"
    assert review.evaluation.payoff(CAMPAIGN) < review.decision.payoff <= review.decision.payoff_in_sample
    assert "too high" in review.verdict
    assert "threshold_tuned" in {finding.code for finding in review.findings}
    assert judge(review.evaluation, Goal.of(CAMPAIGN), calibrated=True).decision.rule == "break_even"


@pytest.mark.parametrize("options", [{}, {"precision": 0.5}, {"youden": True}])
def test_a_tuned_payoff_is_what_new_customers_yield(options):
    actual, scores, _ = calibrated(100_000, seed=999)
    others, errors = Evaluation(actual, 100 * scores), []
    for seed in range(150):
        rows = slice(300 * seed, 300 * (seed + 1))
        chosen = Evaluation(actual[rows], 100 * scores[rows]).decide(CAMPAIGN, **options)
        line = others.at(chosen.threshold)
        errors.append(chosen.payoff - (45 * line.tp - 15 * line.fp) * 300 / others.n)
    assert stats.ttest_1samp(errors, 0).pvalue > 0.01


def test_tuning_does_not_set_equal_rules_apart():
    verdicts = []
    for seed in range(150):
        actual, scores, _ = calibrated(400, seed)
        first, second = 100 * scores + np.random.default_rng(seed + 1000).normal(0, 20, (2, 400))
        verdicts.append(cl.compare(actual, {"a": first, "b": second}, payoff=CAMPAIGN).comparisons["b"].verdict)
    assert verdicts.count("no clear difference") >= 0.92 * len(verdicts)


def test_tuning_on_noise_promises_nothing_on_average():
    rng, payoff = np.random.default_rng(2), cl.Payoff(tp=1, fp=-1)
    runs = [Evaluation(rng.random(200) < 0.5, rng.normal(size=200)).best(payoff) for _ in range(400)]
    assert np.mean([run.payoff_in_sample for run in runs]) > 9
    assert np.mean([run.payoff for run in runs]) == approx(0, abs=2.5)


@pytest.mark.parametrize(
    "options", [{}, {"payoff": CAMPAIGN}, {"threshold": 0.4}, {"youden": True}, {"precision": 0.5}]
)
def test_verdicts(options):
    noise = np.random.default_rng(3).normal(size=2000)
    found = cl.compare(ACTUAL, {"model": SCORES, "twin": SCORES, "noise": noise, "oracle": ACTUAL}, **options)
    for name, verdict in {"twin": "no clear difference", "noise": "better", "oracle": "worse"}.items():
        assert (found.comparisons[name].verdict, found.comparisons[name].auc_verdict) == (verdict, verdict)
    assert found.to_frame()["rival"].to_list() == ["twin", "noise", "oracle", "random targeting", "majority rule"]


def test_the_curve_holds_exact_counts_and_the_chosen_line():
    section = judge(JUDGED, Goal.of(CAMPAIGN)).sections["decision"]
    curve = section["curve"]
    for threshold, tp, fp in zip(curve["threshold"], curve["tp"], curve["fp"], strict=True):
        flagged = np.greater_equal(SCORES, float(threshold))
        assert (tp, fp) == (np.count_nonzero(flagged & ACTUAL), np.count_nonzero(flagged & ~ACTUAL))
    assert curve["payoff"][curve["flagged"].index(section["contacted"])] == section["payoff"]
    assert [each["name"] for each in section["alternatives"]] == ["nobody", "everybody", "random targeting"]


def test_the_sections_do_not_grow_with_the_rows():
    small, large = (judge(Evaluation(*calibrated(rows)[:2]), Goal.of(CAMPAIGN)).sections for rows in (5000, 100_000))
    assert len(leaves(large)) < 1.1 * len(leaves(small)) < 5000


def test_a_wanted_recall_is_settled_as_a_threshold():
    settled = judge(JUDGED, Goal.of(recall=0.8, capacity=10)).goal
    assert (settled.line, settled.capacity) == ("threshold", 10)
    assert settled.threshold == JUDGED.decide(recall=0.8).threshold


def test_segments_are_judged_alone():
    table = JUDGED.by(np.where(RULE > 0, "high", None), threshold=0.3)
    part = cl.evaluate(ACTUAL[RULE > 0], SCORES[RULE > 0])
    assert table["segment"].to_list() == ["high", None]
    assert table.select("customers", "auc", "recall").row(0) == approx((part.n, part.auc, part.at(0.3).recall))
