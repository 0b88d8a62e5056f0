"""Every statistic of the check-up against R's answers."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import churnlens as cl
from tests.regression.r_models import CASES, by_r_name, data_of, fitted, keyed
from tests.support import public, reference


@pytest.mark.parametrize("case", CASES)
def test_goodness_of_fit(case):
    r, model = fitted(case)
    ours = {
        row["test"]: (row["statistic"], row["df"] or 0, row["p_value"]) for row in model.goodness_of_fit().to_dicts()
    }
    pearson, link = r["osius_rojek"]["by_row"], r["link_test"]["terms"]["hatsq"]
    chi_squared = {
        "hosmer_lemeshow": r["hosmer_lemeshow"]["quantile7"]["10"],
        "stukel": r["stukel"]["score"],
        "information_matrix": r["information_matrix"],
    }
    expected = {name: (test["chi2"], test["df"], test["p"]) for name, test in chi_squared.items()} | {
        "osius_rojek": (pearson["z_centred_on_units"], 0, pearson["p_centred_on_units"]),
        "le_cessie": (r["le_cessie"]["z"], 0, r["le_cessie"]["p"]),
        "link": (link["z"], 0, link["p"]),
    }
    assert set(ours) == set(expected)
    for name, (statistic, df, p_value) in expected.items():
        assert ours[name][:2] == approx((statistic, df), rel=1e-8), name
        # A relative error in z is z² times as large in its p-value.
        assert ours[name][2] == approx(p_value, rel=1e-8 * (1 if df else max(statistic**2, 1)), abs=0), name


@pytest.mark.parametrize("case", CASES)
def test_hosmer_lemeshow_at_each_grouping(case):
    r, model = fitted(case)
    ours = keyed(model.hosmer_lemeshow(), "groups")
    for groups, test in r["hosmer_lemeshow"]["quantile7"].items():
        row = ours[int(groups)]
        assert (row["statistic"], row["df"], row["p_value"]) == approx((test["chi2"], test["df"], test["p"]), rel=1e-8)


@pytest.mark.parametrize("case", CASES)
def test_profile_intervals(case):
    r, model = fitted(case)
    ours = by_r_name(model.coefficients(interval="profile"))
    for term, limits in r["profile_intervals"]["terms"].items():
        assert np.log([ours[term]["low"], ours[term]["high"]]) == approx([limits["low"], limits["high"]], rel=1e-8)


@pytest.mark.parametrize("case", CASES[:4] + CASES[5:])
def test_drop_one_and_variance_inflation(case):
    r, model = fitted(case)
    drops, inflation = keyed(model.drop_one()), keyed(model.vif())
    assert list(drops) == list(r["drop_one"]["terms"])
    for term, test in r["drop_one"]["terms"].items():
        assert (drops[term]["df"], drops[term]["aic"]) == approx((test["df"], test["aic"]), rel=1e-11)
        assert drops[term]["statistic"] == approx(test["chi2"], rel=1e-8, abs=1e-9)
        assert drops[term]["p_value"] == approx(test["p"], rel=1e-7, abs=0)
    for term, gvif in r["gvif"]["terms"].items():
        row = inflation[term]
        assert (row["df"], row["gvif"], row["adjusted"]) == approx(
            (gvif["df"], gvif["gvif"], gvif["gvif_adjusted"]), rel=1e-8
        )


def test_dropping_a_term_frees_the_columns_that_were_collinear_with_it():
    r, model = fitted("telco_all_columns")
    drops, walds = keyed(model.drop_one()), keyed(cl.logistic(data_of(r), r["formula"], errors="robust").drop_one())
    assert drops["PhoneService"]["df"] == 0
    assert np.isnan(drops["PhoneService"]["p_value"])
    for term in ("InternetService", "MultipleLines", "TechSupport", "Contract"):
        test = model.compare(cl.logistic(data_of(r), f"{r['formula']} - {term}"))
        assert (drops[term]["statistic"], drops[term]["df"]) == approx((test.lr_chi2, test.df), rel=1e-8)
        assert (walds[term]["statistic"], walds[term]["df"]) == approx((test.lr_chi2, test.df), rel=0.2)


@pytest.mark.parametrize("case", CASES[:4] + CASES[5:])
def test_marginal_effects(case):
    r, model = fitted(case)
    theirs = r["marginal_effects"]["terms"].values()
    ours = model.marginal_effects()
    assert ours["effect"].to_list() == approx([term["estimate"] for term in theirs], rel=1e-8)
    assert ours["std_error"].to_list() == approx([term["se"] for term in theirs], rel=1e-8)
    assert (ours["change"] == "per unit").to_list() == [term["kind"] == "derivative" for term in theirs]


@pytest.mark.parametrize("case", CASES)
def test_influence(case):
    r, model = fitted(case)
    cooks, leverage = r["influence"]["cooks_distance"], r["influence"]["leverage"]
    assert model.influence(5)["row"].to_list() == cooks["rows"]
    assert model.influence(5)["cooks_distance"].to_list() == approx(cooks["values"], rel=1e-8)
    every = model.influence(None)
    assert every.filter(pl.col("row").is_in(leverage["rows"]))["leverage"].sort(descending=True).to_list() == approx(
        leverage["values"], rel=1e-8
    )
    assert every["leverage"].sum() == approx(r["fit"]["k"])


@pytest.mark.parametrize(("criterion", "key"), [("aic", "both"), ("bic", "backward_bic")])
def test_stepwise_follows_the_path_of_r(criterion, key):
    r = reference("return_customers")["step_aic"]
    formula = r["full_formula"].replace("websiteDesign", "C(websiteDesign)")
    model = cl.logistic(public("return_customers.csv"), formula, positive=1, select=criterion)
    path = model.selection()
    assert path["move"].to_list() == [step["step"] for step in r[key]["path"]]
    assert path["criterion"].to_list() == approx([step["criterion"] for step in r[key]["path"]], rel=1e-11)
    assert model.drop_one()["term"].to_list() == r[key]["selected_terms"]
    assert set(model.coefficients()["basis"]) == {"Wald, after selection"}
    assert "post_selection" in [finding.code for finding in model.findings]


@pytest.mark.parametrize("case", ["separation_quasi", "separation_sex2", "separation_complete"])
def test_firth(case):
    r = reference(case)
    model = cl.logistic(data_of(r), r["formula"], positive=1)
    assert model.method == "Firth"
    ours = by_r_name(model.coefficients())
    for term, theirs in r["firth"]["terms"].items():
        row = ours[term]
        assert (row["estimate"], row["std_error"]) == approx((theirs["estimate"], theirs["se_fisher"]), rel=1e-8)
        assert (row["z"] ** 2, row["p_value"]) == approx((theirs["chi2"], theirs["p"]), rel=1e-8), term
        assert np.log([row["low"], row["high"]]) == approx([theirs["low"], theirs["high"]], rel=1e-8), term
    fit, overall = model.fit_statistics(), r["firth"]["lr"]
    assert (fit.lr_chi2, fit.df, fit.p_value) == approx((overall["chi2"], overall["df"], overall["p"]), rel=1e-8)
    assert fit.log_likelihood == approx(r["firth"]["loglik"], rel=1e-8)
    assert np.isnan(fit.aic)
    for row in model.drop_one().filter(pl.col("df") == 1).to_dicts():
        assert row["statistic"] == approx(r["firth"]["terms"][row["term"]]["chi2"], rel=1e-8)


@pytest.mark.parametrize(
    ("options", "block", "key"),
    [
        ({"weights": "freq"}, ["frequency"], "se"),
        ({"weights": "freq", "errors": "robust"}, ["frequency", "robust_expanded"], "se_hc0"),
        ({"weights": "weight"}, ["sampling"], "se_hc0"),
        ({"weights": "weight", "cluster": "account"}, ["sampling"], "se_cluster"),
        ({"errors": "robust"}, ["robust"], "se_hc0"),
        ({"cluster": "account"}, ["cluster"], "se_cluster"),
    ],
)
def test_weights_and_robust_errors(options, block, key):
    r = reference("weights")
    terms = r[block[0]][block[1] if block[1:] else "terms"]
    ours = by_r_name(cl.logistic(data_of(r), r["formula"], **options).coefficients())
    for term, theirs in terms.items():
        assert (ours[term]["estimate"], ours[term]["std_error"]) == approx((theirs["estimate"], theirs[key]), rel=1e-8)


@pytest.mark.parametrize("fit", [fit for fit in reference("penalised")["penalised"]["fits"] if fit["standardize"]])
def test_penalised_fits_match_glmnet(fit):
    r = reference("penalised")
    model = cl.logistic(data_of(r), r["formula"], penalty=fit["penalty"], strength=fit["lambda"])
    ours = by_r_name(model.coefficients())
    for term, spread in r["penalised"]["column_sd"].items():
        assert ours[term]["estimate"] * spread == approx(fit["coefficients"][term] * spread, abs=1e-5)
        assert np.isnan([ours[term][key] for key in ("std_error", "z", "p_value", "low", "high")]).all()
    statistics = model.fit_statistics()
    assert (statistics.df, statistics.log_likelihood) == approx((fit["n_nonzero"], fit["loglik"]), rel=1e-6)
    assert np.isnan([statistics.p_value, statistics.aic]).all()
