"""Published examples, R's answers and cases worked by hand."""

import polars as pl
import pytest
from pytest import approx

import churnlens as cl
from tests.evaluation.samples import from_counts
from tests.support import CASES, REFERENCE, public, reference

R = reference("tied_scores")
TIED = pl.read_csv(REFERENCE / "tied_scores.csv")


@pytest.mark.parametrize("name", ["score_a", "score_b"])
def test_measures_match_r(name):
    judged, r = cl.evaluate(TIED["label"], TIED[name]), R[name]
    area, fit, terms = judged.auc_interval(), judged.calibration(), r["calibration"]["terms"]
    pairs = [
        (area.estimate, r["auc"]["auc"]),
        (area.low, r["auc"]["low"]),
        (area.high, r["auc"]["high"]),
        (judged.average_precision, r["average_precision"]["value"]),
        (judged.ks, r["ks"]["value"]),
        (judged.brier, r["scores"]["brier"]),
        (judged.log_loss, r["scores"]["log_loss"]),
        (fit.spiegelhalter_z, r["spiegelhalter"]["z"]),
        (fit.spiegelhalter_p, r["spiegelhalter"]["p"]),
    ]
    for ours, theirs in [("intercept", "intercept"), ("slope", "slope"), ("in_the_large", "intercept_slope_fixed")]:
        ends = {"": "estimate", "_low": "wald_low", "_high": "wald_high"}
        pairs += [(getattr(fit, ours + end), terms[theirs][key]) for end, key in ends.items()]
    assert [ours for ours, _ in pairs] == approx([theirs for _, theirs in pairs], rel=1e-8)


@pytest.mark.parametrize("name", ["score_a", "score_b"])
def test_counts_and_youden_match_r(name):
    judged, r = cl.evaluate(TIED["label"], TIED[name]), R[name]
    assert judged.thresholds().select("threshold", "tp", "fp").to_dict(as_series=False) == {
        key: r["curve"][key] for key in ("threshold", "tp", "fp")
    }
    assert all(getattr(judged.at(0.5), cell) == r["confusion"][cell] for cell in ("tp", "fp", "fn", "tn"))
    youden = judged.decide(youden=True)
    assert youden.threshold == r["youden"]["threshold"]
    assert (youden.recall, youden.confusion.specificity) == approx(
        [r["youden"][k] for k in ("sensitivity", "specificity")]
    )


def test_paired_delong_matches_r():
    found = cl.compare(TIED["label"], {"a": TIED["score_a"], "b": TIED["score_b"]}).comparisons["b"]
    ours = [found.auc_difference, found.auc_z, found.auc_p_value, found.auc_low, found.auc_high]
    assert ours == approx([R["paired_delong"][key] for key in ("difference", "z", "p", "low", "high")], rel=1e-8)
    assert found.auc_verdict == "no clear difference"


def test_returning_customers():
    path = public("return_customers.csv")
    formula = (
        "returnCustomer ~ title + newsletter + C(websiteDesign) + paymentMethod + couponDiscount + purchaseValue"
        " + throughAffiliate + shippingFees + dvd + blueray + vinyl + videogame + videogameDownload + prodRemitted"
    )
    model = cl.logistic(path, formula, positive=1)
    fit, scores = model.fit_statistics(), model.predict(path)
    assert (fit.lr_chi2, fit.df) == approx((1321.717, 19), abs=5e-4)
    assert (fit.cox_snell, fit.nagelkerke, fit.mcfadden) == approx((0.02879553, 0.0469131, 0.03071032), abs=5e-8)
    assert scores[-6:] == approx([0.2843944, 0.1552756, 0.2522597, 0.1454276, 0.2698819, 0.2886988], abs=5e-8)
    judged = cl.evaluate(pl.read_csv(path, columns=["returnCustomer"]).to_series(), scores)
    half, payoff, grid = judged.at(0.5), cl.Payoff(tn=5, fn=-15), [0.5, 0.4, 0.3, 0.2, 0.1]
    assert (half.tn, half.fn, half.fp, half.tp) == (36921, 8242, 43, 30)
    assert half.accuracy == approx(0.8168494, abs=5e-8)
    assert judged.thresholds(grid)["accuracy"].round(3).to_list() == [0.817, 0.815, 0.794, 0.668, 0.241]
    assert [judged.payoff(payoff, threshold) for threshold in grid] == [60975, 62180, 65740, 65670, 10550]
    chosen = judged.decide(payoff)
    assert (chosen.rule, chosen.threshold, chosen.payoff, judged.payoff(payoff)) == ("break_even", 0.25, 68105, 68105)


def test_the_accuracy_trap():
    actual, scores = from_counts((0.7, 19, 88), (0.5, 26, 260), (0.3, 15, 295), (0.1, 9, 288))
    table = cl.evaluate(actual, scores).thresholds([0.3, 0.5, 0.7])
    assert table.select("tp", "fp", pl.col("precision", "recall", "accuracy").round(3)).rows() == [
        (60, 643, 0.085, 0.870, 0.348),
        (45, 348, 0.115, 0.652, 0.628),
        (19, 88, 0.178, 0.275, 0.862),
    ]
    review = cl.compare(actual, {"model": scores}, threshold=0.7)
    majority = review.comparisons["majority rule"]
    assert (majority.ours, majority.theirs, majority.verdict) == (approx(0.862), approx(0.931), "worse")
    assert "93.1%" in review.verdict


def test_gains_for_both_classes():
    judged = cl.evaluate(*from_counts((0.9, 411, 101), (0.6, 187, 69), (0.3, 248, 264)))
    assert (judged.n, judged.positives) == (1280, 846)
    top, bottom = judged.top(share=0.4), judged.bottom(share=0.4)
    assert (top.customers, top.positives, round(top.gain, 4)) == (512, 411, 0.4858)
    assert (bottom.customers, bottom.positives, round(bottom.gain, 4), bottom.threshold) == (512, 264, 0.6083, 0.3)
    assert judged.gains().filter(share=0.4).select("gain", "negative_gain").row(0) == approx((top.gain, bottom.gain))
    assert judged.deciles()["gain"][3] == approx(top.gain)


@pytest.mark.parametrize("step", [1, -1])
def test_a_tie_across_the_cut_is_shared(step):
    table = pl.read_csv(CASES / "tied_scores.csv")[::step]
    judged = cl.evaluate(table["churned"], table["score"])
    top, chosen = judged.top(5), judged.decide(capacity=5)
    assert (top.positives, top.precision, top.gain, top.lift) == approx((3.5, 0.7, 0.4375, 1.75))
    assert (top.precision_worst, top.precision_best, top.tied, top.tied_share) == (0.4, 1.0, 8, 3 / 8)
    assert (judged.auc, judged.average_precision) == approx((0.75, 0.65))
    assert (chosen.contacted, chosen.confusion.tp, chosen.tied_share, chosen.lift) == approx((5, 3.5, 3 / 8, 1.75))


def test_a_score_on_the_threshold_is_flagged():
    table = pl.read_csv(CASES / "score_on_threshold.csv")
    judged, payoff = cl.evaluate(table["churned"], table["score"]), cl.Payoff(tp=20, fp=-20)
    half, best = judged.at(0.5), judged.best(payoff)
    assert (half.tp, half.fp, half.fn, half.tn) == (5, 1, 1, 5)
    assert [judged.payoff(payoff, threshold) for threshold in (0.8, 0.5, 0.3, 0.1)] == [40, 80, 60, 0]
    assert judged.payoff_curve(payoff)["payoff"].to_list() == [0, 40, 80, 60, 0]
    assert (best.threshold, best.payoff_in_sample, judged.at(best.threshold).flagged) == (0.5, 80, 6)
    assert (judged.decide(payoff).threshold, judged.decide(payoff).payoff) == (0.5, 80)


@pytest.mark.parametrize(("column", "event"), [("status", "churned"), ("churn", "Yes")])
def test_the_event_is_chosen_by_meaning(column, event):
    table = pl.read_csv(CASES / "text_labels.csv")
    judged = cl.evaluate(table[column], table["score"])
    assert (judged.auc, judged.positive) == (approx(121 / 182), event)


def test_count_weights():
    table = pl.read_csv(CASES / "count_weights.csv")
    judged = cl.evaluate(table["churned"], table["monthly_plan"], weights=table["customers"])
    assert (judged.n, judged.auc) == approx((200, 17 / 24))
