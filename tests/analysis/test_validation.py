"""Every way to validate keeps what is judged apart from what was learnt."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import churnlens as cl
from churnlens.analysis.validation import k_fold
from churnlens.evaluation.folds import deal, draw
from churnlens.regression.sample import Sample
from tests.analysis.tables import codes, customers
from tests.support import CASES, public


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(20, 400), st.integers(2, 10), st.floats(0.05, 0.9), st.integers(0, 99))
def test_folds_are_even_and_never_part_a_group(rows, folds, rate, seed):
    rng = np.random.default_rng(seed)
    events, groups = rng.random(rows) < rate, rng.integers(0, rows // 2, rows)
    dealt = deal(events, None, folds, rng)
    assert np.ptp(np.bincount(dealt, minlength=folds)) <= 1
    assert np.ptp(np.bincount(dealt, events, folds)) <= 1
    assert abs(events[draw(events, None, 0.3, rng)].sum() - 0.3 * events.sum()) <= 1
    for parts in deal(events, groups, folds, rng), draw(events, groups, 0.3, rng):
        assert len(set(zip(groups, parts, strict=True))) == len(set(groups))


def test_out_of_fold_scores_equal_scikit_learns_on_the_same_folds():
    table = customers().drop("plan")
    x, y = table["a", "b", "c"].to_numpy(), (table["churn"] == "Yes").to_numpy()
    expected = np.empty(len(y))
    for split in k_fold(Sample({}, {}, y), 5, 1, seed=3).judging:
        train, test = split.train.positions, split.test.positions
        peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(x[train], y[train])
        expected[test] = peer.predict_proba(x[test])[:, 1]
    study = cl.study(table, "churn", model="linear", seed=3)
    assert study.scores["probability"].to_numpy() == pytest.approx(expected, abs=1e-8)
    assert study.evaluation.auc == pytest.approx(roc_auc_score(y, expected))


def test_telco_keeps_every_customer():
    study = cl.study(public("telco.csv"), "Churn", model="linear")
    assert study.scores["probability"].is_not_nan().sum() == study.evaluation.n == 7043
    assert study.evaluation.auc == pytest.approx(0.845, abs=0.002)


def test_a_held_out_share_is_judged_alone():
    study = cl.study(customers(), "churn", model="linear", test_share="25%")
    tested = study.scores.filter(basis="out of sample")
    assert tested.height == study.evaluation.n == 500
    assert study.evaluation.auc == pytest.approx(roc_auc_score(tested["churn"] == "Yes", tested["probability"]))


def test_a_test_file_is_scored_by_the_final_model_and_plays_no_part_in_choosing():
    test = customers(700, seed=1)
    study = cl.study(customers(), "churn", test=test)
    assert study.evaluation.auc == pytest.approx(roc_auc_score(test["churn"] == "Yes", study.model.predict(test)))
    assert study.ladder.equals(cl.study(customers(), "churn", test=customers(700, seed=2)).ladder)
    assert "test_overlap" in codes(cl.study(customers(), "churn", model="linear", test=customers(700))) - codes(study)


def test_out_of_time_shows_a_relation_that_has_turned():
    early, late = customers(1600), customers(400, 1, lambda a, b, *_: -1 - a + b)
    table = pl.concat([early, late]).with_columns(
        joined=pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(2000) // 5)
    )
    study = cl.study(table.sample(fraction=1, shuffle=True, seed=0), "churn", model="linear", time="joined")
    assert (study.evaluation.n, study.ready) == (400, False)
    assert study.evaluation.auc < 0.35
    assert "joined" not in study.model.columns


def test_by_group_a_branchs_own_rate_cannot_be_learnt():
    rng = np.random.default_rng(0)
    branch = rng.integers(0, 60, 2000)
    table = customers(logit=lambda *_: rng.normal(0, 2, 60)[branch]).with_columns(branch=branch, rent=branch * 10.0)
    assert cl.study(table.drop("branch"), "churn", model="boosted").evaluation.auc > 0.75
    assert cl.study(table, "churn", model="boosted", group="branch").evaluation.auc < 0.62


def test_repeats_count_each_customer_once():
    once, thrice = (cl.study(customers(), "churn", model="linear", repeats=n).evaluation for n in (1, 3))
    assert thrice.n == pytest.approx(2000)
    assert thrice.auc_interval().high - thrice.auc == pytest.approx(once.auc_interval().high - once.auc, rel=0.05)


def test_rows_that_stand_for_many_customers_are_split_by_customer():
    study = cl.study(CASES / "count_weights.csv", "churned", weights="customers", model="linear")
    assert study.evaluation.n == 200
    assert study.evaluation.auc == pytest.approx(17 / 24, abs=0.07)
    assert study.linear.coefficients()["odds_ratio"][1] == pytest.approx(6)


@pytest.mark.parametrize("model", ["linear", "flexible", "boosted"])
def test_class_weights_and_base_rate_give_true_probabilities(model):
    table = customers(3000)
    rate = (table["churn"] == "Yes").mean()
    weighted = cl.study(table, "churn", model=model, class_weight="balanced")
    assert weighted.scores["probability"].mean() == pytest.approx(rate, abs=0.01)
    stayers = table.filter(churn="No")
    oversampled = pl.concat([table.filter(churn="Yes"), stayers.head(stayers.height // 3)])
    corrected = cl.study(oversampled, "churn", model=model, base_rate=rate)
    assert corrected.evaluation.base_rate == pytest.approx(rate)
    assert corrected.model.predict(customers(3000, seed=1)).mean() == pytest.approx(rate, abs=0.025)
