import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import churnlens as cl
from churnlens.errors import ChurnlensError
from tests.support import public, reference

R = reference("survival")
CURVE = {"time": "time", "at_risk": "at_risk", "events": "n_event", "censored": "n_censored", "survival": "survival"}
CURVE |= {"std_error": "se", "low": "loglog_low", "high": "loglog_high"}
GROUP = {"customers": "n", "events": "events", "median": "median", "median_low": "median_loglog_low"}
GROUP |= {"median_high": "median_loglog_high", "restricted_mean": "restricted_mean_72"}
GROUP |= {"restricted_mean_se": "restricted_mean_72_se"}


@pytest.mark.parametrize("by", [None, "Contract"])
def test_curves_match_r(by):
    result = cl.survival(public("telco.csv"), "tenure", "Churn", by=by)
    groups = R["kaplan_meier"]["groups"] if by else {"all": R["kaplan_meier"]["overall"]}
    assert result.groups["group"].to_list() == list(groups)
    for group, expected in groups.items():
        for frame, names in ((result.curves, CURVE), (result.groups, GROUP)):
            for ours, theirs in names.items():
                assert_allclose(frame.filter(group=group)[ours], np.array(expected[theirs], float), rtol=1e-8)


def test_log_rank_matches_r():
    result, expected = cl.survival(public("telco.csv"), "tenure", "Churn", by="Contract"), R["log_rank"]
    assert (result.log_rank.chi2, result.log_rank.df) == (pytest.approx(expected["chi2"], rel=1e-8), 2)
    assert_allclose(result.log_rank.expected, expected["expected"], rtol=1e-8)
    for ours, theirs in (("chi2", "chi2"), ("p_value", "p")):
        assert_allclose(result.pairwise()[ours], [pair[theirs] for pair in expected["pairwise"]], rtol=1e-8)


def test_blanks_and_groups_without_events():
    table = {"t": [1, 2, None, 4, 5], "churn": ["no", "no", "yes", None, "no"], "plan": ["a", None, "a", "b", "b"]}
    result = cl.survival(table, "t", "churn", by="plan")
    assert result.groups["group"].to_list() == ["a", "b", "(blank)"]
    assert np.isnan(result.log_rank.p_value) and result.to_dict()["log_rank"]["chi2"] is None
    assert {finding.code: finding.details for finding in result.findings}["rows_unusable"] == {"rows": 2}
    assert result.at(3)["survival"].is_nan().to_list() == [True, False, True]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"t": [-1, 2], "churn": [0, 1], "g": [1, 1]}, "cannot be negative"),
        ({"t": ["2024-01-01", "2024-02-01"], "churn": [0, 1], "g": [1, 1]}, "should hold numbers"),
        ({"t": list(range(60)), "churn": [0, 1] * 30, "g": list(range(60))}, "the limit is 50"),
    ],
)
def test_bad_input_names_the_cause(table, message):
    with pytest.raises(ChurnlensError, match=message):
        cl.survival(table, "t", "churn", by="g")


def test_lifetimes_in_a_log_end_at_the_first_silent_window():
    days = {"A": [0, 8, 30, 38], "B": [2, 9, 18, 27, 36], "C": [5], "D": [35], "E": [40]}
    orders = pl.DataFrame([(who, day) for who in days for day in days[who]], ["who", "day"], orient="row")
    curve = cl.OrderLog(orders.cast({"day": pl.Date}), id="who", time="day").survival("10d").curves
    assert curve.select("time", "events", "censored").rows() == [(0, 1, 0), (8, 1, 0), (28, 0, 1)]
