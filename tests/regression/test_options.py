"""Weights, clusters, class weights, the base rate, penalties and selection."""

import math

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import churnlens as cl
from churnlens.errors import OptionError
from tests.regression.invented import FORMULA, codes, customers
from tests.regression.r_models import keyed
from tests.support import CASES


def test_count_weights():
    model = cl.logistic(CASES / "count_weights.csv", "churned ~ monthly_plan", weights="customers")
    slope, fit = model.coefficients().row(1, named=True), model.fit_statistics()
    assert (fit.n, slope["odds_ratio"], slope["std_error"]) == approx((200, 6, 0.322749), abs=1e-6)
    assert (fit.lr_chi2, fit.mcfadden, fit.cox_snell) == approx((34.521849, 0.128236, 0.158534), abs=1e-6)


def test_frequency_weights_equal_repeated_rows_throughout():
    counts = np.random.default_rng(0).integers(1, 5, 300)
    table, formula = customers(300).with_columns(n=counts), "churned ~ spline(a) + b + plan"
    weighted = cl.logistic(table, formula, weights="n")
    repeated = cl.logistic(table[np.repeat(np.arange(300), counts)], formula)
    for view in ("coefficients", "goodness_of_fit", "drop_one", "marginal_effects", "vif", "associations", "rates"):
        assert_frame_equal(getattr(weighted, view)(), getattr(repeated, view)(), rel_tol=1e-7, abs_tol=1e-10)
    assert_frame_equal(weighted.form_advice().tests, repeated.form_advice().tests, rel_tol=1e-7)


def test_copies_within_clusters_add_no_evidence():
    table = customers(600).with_row_index("who")
    once, copied = (
        cl.logistic(table, FORMULA, errors="robust"),
        cl.logistic(pl.concat([table] * 4), FORMULA, cluster="who"),
    )
    assert copied.drop_one()["statistic"].to_numpy() == approx(once.drop_one()["statistic"].to_numpy() * 599 / 600)
    assert copied.goodness_of_fit()["p_value"].to_list() == approx(once.goodness_of_fit()["p_value"].to_list())
    assert copied.associations()["p_value"].to_list() == approx(once.associations()["p_value"].to_list(), rel=1e-6)
    assert "few_clusters" in codes(cl.logistic(table, "churned ~ a", cluster="plan"))


def test_the_scale_of_sampling_weights_is_irrelevant():
    table = customers(500).with_columns(w=pl.col("c").abs() + 0.1).with_columns(big=pl.col("w") * 1000)
    small, big = (cl.logistic(table, FORMULA, weights=name) for name in ("w", "big"))
    for view in ("coefficients", "drop_one", "marginal_effects"):
        assert_frame_equal(getattr(small, view)(), getattr(big, view)())
    assert small.associations()["p_value"].to_list() == approx(big.associations()["p_value"].to_list())
    assert np.isnan([big.fit_statistics().lr_chi2, big.fit_statistics().aic]).all()
    assert "sampling_weights" in codes(big)


def test_robust_errors_of_a_separated_level_are_not_falsely_small():
    usual, robust = (
        cl.logistic(CASES / "separation.csv", "churned ~ card_expired", errors=kind).coefficients()["std_error"]
        for kind in ("model", "robust")
    )
    assert (robust >= usual * (1 - 1e-9)).all()


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_rare_churn_keeps_its_true_probabilities(class_weight):
    model = cl.logistic(CASES / "rare_churn.csv", "churned ~ paid_late", class_weight=class_weight)
    scores = model.predict(CASES / "rare_churn.csv")
    assert (*np.unique(scores.round(9)), scores.sum()) == approx((0.05, 0.2, 15))
    assert model.fit_statistics().log_likelihood == approx(
        5 * math.log(0.05) + 95 * math.log(0.95) + 10 * math.log(0.2) + 40 * math.log(0.8)
    )
    assert model.coefficients()["std_error"][1] == approx(math.sqrt(1 / 5 + 1 / 95 + 1 / 10 + 1 / 40))


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_the_base_rate_undoes_oversampling(class_weight):
    table = pl.read_csv(CASES / "rare_churn.csv")
    oversampled = pl.concat([table, *[table.filter(churned=1)] * 4])
    model = cl.logistic(oversampled, "churned ~ paid_late", base_rate=0.1, class_weight=class_weight)
    assert np.unique(model.predict(table).round(9)) == approx([0.05, 0.2])
    assert model.marginal_effects()["effect"].to_list() == approx([0.15])
    assert model.fit_statistics().tjur == approx(cl.logistic(oversampled, "churned ~ paid_late").fit_statistics().tjur)


@pytest.mark.parametrize("options", [{}, {"penalty": "lasso"}, {"select": "aic"}])
def test_class_weights_leave_the_mean_right_even_when_the_form_is_wrong(options):
    table = customers(extra=lambda x: x["a"] ** 2 - 3)
    model = cl.logistic(table, FORMULA, class_weight="balanced", **options)
    assert model.predict(table).mean() == approx(table["churned"].mean())


@pytest.mark.parametrize("penalty", ["ridge", "lasso", "elastic-net"])
def test_cross_validation_finds_a_penalty_that_helps_on_new_customers(penalty):
    def noisy(rows, seed):
        noise = np.random.default_rng(seed + 9).normal(size=(50, rows))
        return customers(rows, seed).with_columns(**{f"n{j}": values for j, values in enumerate(noise)})

    def log_loss(model):
        return -np.log(np.abs(1 - new["churned"].to_numpy() - model.predict(new))).mean()

    table, new = noisy(300, 0), noisy(3000, 1)
    model = cl.logistic(table, "churned ~ .", penalty=penalty)
    others = [cl.logistic(table, "churned ~ .", penalty=penalty, strength=model.strength * f) for f in (0.01, 100)]
    assert log_loss(model) < min(map(log_loss, others)) - 0.01
    assert cl.logistic(table, "churned ~ .", penalty=penalty).strength == model.strength


def test_cross_validation_splits_rows_that_count_many_customers():
    model = cl.logistic(CASES / "count_weights.csv", "churned ~ monthly_plan", weights="customers", penalty="ridge")
    assert 4 < model.coefficients()["odds_ratio"][1] < 6


@pytest.mark.parametrize("seed", range(6))
def test_selection_ends_where_no_single_move_helps_and_keeps_what_interactions_contain(seed):
    table = customers(250, seed, lambda x: 0.6 * x["b"] * x["c"]).with_columns(
        twin=pl.col("a") + pl.col("b"),
        near=pl.col("a") + 0.3 * pl.col("c").sin(),
        pure=pl.col("churned") * (pl.col("c") > 1.8),
    )
    every = ["a", "b", "c", "plan", "twin", "near", *["pure"] * (seed % 2), "b:c", "a:plan"]
    model = cl.logistic(table, "churned ~ " + " + ".join(every), select="aic")
    kept = set(keyed(model.drop_one()))
    assert all(set(term.split(":")) <= kept for term in kept)
    if seed % 2:
        assert ("pure" in kept, model.method) == (True, "Firth")
        return
    for term in every:
        terms = kept ^ {term}
        if all(set(other.split(":")) <= terms for other in terms):
            aic = cl.logistic(table, "churned ~ " + " + ".join(sorted(terms))).fit_statistics().aic
            assert aic > model.fit_statistics().aic - 1e-6


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": "l3"},
        {"strength": 0.1},
        {"penalty": "ridge", "strength": -1},
        {"penalty": "ridge", "select": "aic"},
        {"penalty": "ridge", "errors": "robust"},
        {"base_rate": 5},
        {"base_rate": "five"},
        {"class_weight": {0: 1, 1: 5}},
        {"seed": -1},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(OptionError, match=list(options)[-1]):
        cl.logistic(customers(50), FORMULA, **options)


@pytest.mark.parametrize("errors", ["model", "robust"])
def test_a_near_copy_of_one_column_does_not_stand_in_for_another(errors):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        a, b, noise = rng.normal(size=(3, 400))
        table = {"a": a, "copy": a + 1e-6 * noise, "b": b, "y": rng.logistic(size=400) < 12 * a + b}
        both, one = (cl.logistic(table, formula, errors=errors).drop_one() for formula in ("y~a+copy+b", "y~a+b"))
        assert both["df"].to_list() == [0, 0, 1]
        assert both["statistic"][2] == approx(one["statistic"][1], rel=1e-4)
