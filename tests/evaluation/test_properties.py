"""What must hold for every measure: agreement with peers, and indifference to row order and to how rows are counted."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

import churnlens as cl
from churnlens.evaluation import Evaluation, Goal, judge
from churnlens.evaluation.confusion import PROPORTIONS, RATES
from churnlens.records import plain
from tests.evaluation.samples import calibrated, leaves

MONEY = {"value": 200, "offer_cost": 15, "save_rate": 0.3}
GOALS = [
    {},
    MONEY,
    MONEY | {"value": "worth", "capacity": 40},
    MONEY | {"value": "worth", "recall": 0.8, "budget": 600},
    {"payoff": "tn=5,fn=-15", "precision": 0.5},
    {"youden": True},
    {"false_alarm": "10%"},
]
PEERS = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "specificity": lambda y, flags, **rest: metrics.recall_score(y, flags, pos_label=0, **rest),
    "false_alarm": lambda y, flags, **rest: 1 - metrics.recall_score(y, flags, pos_label=0, **rest),
    "npv": lambda y, flags, **rest: metrics.precision_score(y, flags, pos_label=0, **rest),
    "f1": metrics.f1_score,
    "mcc": metrics.matthews_corrcoef,
    "kappa": metrics.cohen_kappa_score,
    "lift": lambda y, flags, sample_weight: (
        metrics.precision_score(y, flags, sample_weight=sample_weight) / np.average(y, weights=sample_weight)
    ),
}


def everything(options, actual, scores, rule, values, weights=None, clusters=None):
    judged, rival = (Evaluation(actual, column, weights, clusters) for column in (scores, rule))
    sections = judge(judged, Goal.of(**options), {"rule": rival}, values=values, segments=rule > 0).sections
    others = [judged.thresholds(), judged.bottom(33), judged.bootstrap(20, threshold=0.3)]
    return leaves(sections | {"others": plain(others)})


def columns(decimals):
    return *calibrated(300, decimals=decimals), np.random.default_rng(1).integers(1, 6, 300) * 100.0


@pytest.mark.parametrize("decimals", [None, 1])
@pytest.mark.parametrize("options", GOALS)
def test_row_order_is_irrelevant(options, decimals):
    given, order = columns(decimals), np.random.default_rng(2).permutation(300)
    assert everything(options, *(column[order] for column in given)) == approx(everything(options, *given), abs=1e-7)


@pytest.mark.parametrize("decimals", [None, 1])
@pytest.mark.parametrize("options", GOALS)
def test_weights_equal_repeated_rows(options, decimals):
    given, weights = columns(decimals), np.random.default_rng(3).integers(0, 4, 300)
    repeated = everything(options, *(column.repeat(weights) for column in given))
    assert everything(options, *given, weights=weights.astype(float)) == approx(repeated, abs=1e-6)


@pytest.mark.parametrize(("rows", "decimals"), [(50, None), (2000, 2), (400_000, 6)])
@pytest.mark.parametrize("weighted", [False, True])
def test_summaries_match_scikit_learn(rows, decimals, weighted):
    actual, scores, _ = calibrated(rows, decimals=decimals)
    weights = np.random.default_rng(4).random(rows) * 3 if weighted else None
    judged = cl.evaluate(actual, scores, weights=weights)
    peers = metrics.roc_auc_score, metrics.average_precision_score, metrics.brier_score_loss, metrics.log_loss
    expected = [peer(actual, scores, sample_weight=weights) for peer in peers]
    assert [judged.auc, judged.average_precision, judged.brier, judged.log_loss] == approx(expected, rel=1e-10)


@pytest.mark.parametrize("name", RATES)
def test_rates_match_scikit_learn(name):
    actual, scores, _ = calibrated(500, decimals=1)
    for weights in (None, np.random.default_rng(5).random(500)):
        ours = getattr(cl.evaluate(actual, scores, weights=weights).at(0.3), name)
        assert ours == approx(PEERS[name](actual, scores >= 0.3, sample_weight=weights))


@pytest.mark.parametrize("sign", [1, -1])
def test_curves_and_tests_match_peers(sign):
    actual, _, rule = calibrated(500)
    scores = sign * rule
    judged = cl.evaluate(actual, scores)
    alarms, recall, thresholds = metrics.roc_curve(actual, scores, drop_intermediate=False)
    assert judged.roc().to_numpy() == approx(np.column_stack([thresholds, alarms, recall]))
    precision, recall, thresholds = metrics.precision_recall_curve(actual, scores)
    assert judged.precision_recall().to_numpy()[::-1] == approx(
        np.column_stack([thresholds, recall[:-1], precision[:-1]])
    )
    assert judged.ks == approx(stats.ks_2samp(scores[actual], scores[~actual]).statistic)
    line = judged.at(3)
    test = stats.chi2_contingency([[line.tp, line.fp], [line.fn, line.tn]], correction=False)
    assert (line.chi2, line.p_value) == approx((test.statistic, test.pvalue), rel=1e-9)
    assert line.f_beta(2) == approx(metrics.fbeta_score(actual, scores >= 3, beta=2))
    for name, _, *limits in line.intervals().iter_rows():
        assert limits == approx(
            proportion_confint(*PROPORTIONS[name](line.tp, line.fp, line.fn, line.tn), method="wilson")
        )


def test_reliability_matches_scikit_learn():
    from sklearn.calibration import calibration_curve

    actual, scores, _ = calibrated(1000)
    observed, predicted = calibration_curve(actual, scores, n_bins=10, strategy="quantile")
    table = cl.evaluate(actual, scores).reliability()
    assert table.select("observed", "predicted").to_numpy() == approx(np.column_stack([observed, predicted]))


def test_copies_of_a_customer_do_not_narrow_the_intervals():
    actual, scores, rule = calibrated(2000)

    def widths(copies, clusters):
        judged, rival = (Evaluation(actual.repeat(copies), x.repeat(copies), clusters=clusters) for x in (scores, rule))
        found = judge(judged, Goal.of(**MONEY, threshold=0.25), {"rule": rival})
        section, chosen, gap = found.sections, found.decision, found.comparisons[0]
        curve, fit = section["decision"]["curve"], judged.calibration()
        tables = [chosen.confusion.intervals(), judged.reliability()]
        exact = [
            section["evaluation"]["auc_high"] - section["evaluation"]["auc_low"],
            gap.auc_high - gap.auc_low,
            chosen.lift_high - chosen.lift_low,
            (chosen.payoff_high - chosen.payoff_low) / copies,
            (curve["high"][90] - curve["low"][90]) / copies,
            *pl.concat(table["high"] - table["low"] for table in tables),
        ]
        resampled = judged.bootstrap(400).select(pl.col("high") - pl.col("low")).to_series()
        return exact, [(gap.high - gap.low) / copies, fit.slope_high - fit.slope_low, *resampled]

    single, tripled = widths(1, None), widths(3, np.char.add("c", np.arange(2000).repeat(3).astype(str)))
    assert tripled[0] == approx(single[0], rel=0.005)
    assert tripled[1] == approx(single[1], rel=0.2)


@pytest.mark.parametrize("clustered", [False, True])
def test_the_payoff_band_is_the_interval_at_each_threshold(clustered):
    actual, scores, _ = calibrated(600, decimals=2)
    rng = np.random.default_rng(6)
    judged = Evaluation(actual, scores, rng.integers(1, 4, 600) * 1.0, rng.integers(0, 150, 600) if clustered else None)
    for payoff in (cl.Payoff(3, -2, -15, 5), cl.Payoff.campaign(rng.random(600) * 400, 15, 0.3)):
        for row in judged.payoff_curve(payoff, 12).to_dicts():
            chosen = judged.decide(payoff, threshold=row["threshold"])
            expected = chosen.contacted, chosen.payoff, chosen.payoff_low, chosen.payoff_high
            assert (row["flagged"], row["payoff"], row["low"], row["high"]) == approx(expected, abs=1e-6)


@pytest.mark.parametrize("decimals", [None, 3, 1])
def test_the_bootstrap_matches_plain_resampling(decimals):
    actual, scores, _ = calibrated(1500, decimals=decimals)
    rng, samples = np.random.default_rng(7), []
    for _ in range(600):
        rows = rng.integers(0, 1500, 1500)
        part = Evaluation(actual[rows], scores[rows])
        samples.append([part.auc, part.average_precision, part.ks, part.top().lift, part.brier, part.log_loss])
    low, high = np.quantile(samples, [0.025, 0.975], axis=0)
    judged = cl.evaluate(actual, scores)
    table = judged.bootstrap(seed=1)
    assert table["metric"].to_list() == ["auc", "average_precision", "ks", "top_decile_lift", "brier", "log_loss"]
    assert (np.abs(table.select("low", "high").to_numpy().T - [low, high]) < 0.12 * (high - low)).all()
    assert judged.bootstrap(50, seed=1).equals(judged.bootstrap(50, seed=1))
    assert not judged.bootstrap(50, seed=1).equals(judged.bootstrap(50, seed=2))


def test_the_paired_interval_matches_cutting_each_resample_afresh():
    actual, scores, rule = calibrated(3000)
    rng, gaps = np.random.default_rng(8), []
    for _ in range(600):
        rows = rng.integers(0, 3000, 3000)
        ours, theirs = (Evaluation(actual[rows], column[rows]).top(300).positives for column in (scores, rule))
        gaps.append(ours - theirs)
    low, high = np.quantile(gaps, [0.025, 0.975])
    found = cl.compare(actual, {"model": scores, "rule": rule}, capacity=300).comparisons["rule"]
    assert (found.low, found.high) == approx((low, high), abs=0.15 * (high - low))
