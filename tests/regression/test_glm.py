"""`cl.logistic` against R's glm, published figures and closed forms."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import churnlens as cl
from tests.regression.r_models import CASES as R_CASES
from tests.regression.r_models import by_r_name, fitted
from tests.support import CASES, public


def finding(model, code):
    (found,) = [finding for finding in model.findings if finding.code == code]
    return found


@pytest.mark.parametrize("case", R_CASES)
def test_coefficients_match_r(case):
    answers, model = fitted(case)
    ours, theirs = by_r_name(model.coefficients()), answers["coefficients"]["terms"]
    assert list(ours) == list(theirs)
    for term, r in theirs.items():
        row = ours[term]
        assert [row["estimate"], row["std_error"], row["z"]] == approx([r["estimate"], r["se"], r["z"]], rel=1e-8)
        assert row["p_value"] == approx(r["p"], rel=1e-8, abs=0)
        assert np.log([row["low"], row["high"]]) == approx([r["wald_low"], r["wald_high"]], rel=1e-8)


@pytest.mark.parametrize("case", R_CASES)
def test_fit_statistics_match_r(case):
    answers, model = fitted(case)
    ours, r = model.fit_statistics(), answers["fit"]
    assert (ours.n, ours.df) == (r["n"], r["lr_df"])
    assert [ours.log_likelihood, ours.null_log_likelihood] == approx([r["loglik"], r["null_loglik"]], rel=1e-10)
    assert [ours.aic, ours.bic, ours.lr_chi2] == approx([r["aic"], r["bic"], r["lr_chi2"]], rel=1e-10)
    assert ours.p_value == approx(r["lr_p"], rel=1e-8, abs=0)
    for name in ("mcfadden", "cox_snell", "nagelkerke", "tjur"):
        assert getattr(ours, name) == approx(answers["pseudo_r2"][name], rel=1e-8)


def test_returning_customers_to_every_printed_digit():
    _, model = fitted("return_customers")
    fit = model.fit_statistics()
    assert (round(fit.lr_chi2, 3), fit.df) == (1321.717, 19)
    assert (round(fit.cox_snell, 8), round(fit.nagelkerke, 7), round(fit.mcfadden, 8)) == (
        0.02879553,
        0.0469131,
        0.03071032,
    )
    last = model.predict(public("return_customers.csv"))[-6:]
    assert last.round(7).tolist() == [0.2843944, 0.1552756, 0.2522597, 0.1454276, 0.2698819, 0.2886988]


def test_a_dot_leaves_out_the_id_and_drops_what_r_drops():
    answers, spelled_out = fitted("telco_all_columns")
    model = cl.logistic(public("telco.csv"), "Churn ~ .")
    assert model.coefficients().equals(spelled_out.coefficients())
    dropped = [name for found in model.findings if found.code == "collinear" for name in found.details["dropped"]]
    assert [name.replace("[", "").rstrip("]") for name in dropped] == answers["aliasing"]["aliased_columns"]


@pytest.mark.parametrize(("target", "event"), [("status", "churned"), ("churn", "Yes")])
def test_the_event_is_chosen_by_meaning(target, event):
    model = cl.logistic(CASES / "text_labels.csv", f"{target} ~ monthly_plan")
    assert model.positive == event
    assert model.coefficients()["odds_ratio"][1] == approx(4)


def test_collinear_flags_are_named_and_the_last_is_dropped():
    model = cl.logistic(CASES / "collinear.csv", "churned ~ plan_annual + plan_quarterly + plan_monthly")
    found = finding(model, "collinear")
    assert (found.column, found.details["follows_from"]) == ("plan_monthly", ["plan_annual", "plan_quarterly"])
    fit = model.fit_statistics()
    assert (fit.log_likelihood, fit.lr_chi2, fit.df) == approx((-35.117695, 12.875593, 2))
    assert np.unique(model.predict(CASES / "collinear.csv").round(9)).tolist() == [0.2, 0.5, 0.75]


@pytest.mark.parametrize("written", ["Total Charges ($)", "`Total Charges ($)`", "total  charges ($)"])
def test_blank_numbers_are_left_out_and_counted(written):
    model = cl.logistic(CASES / "blank_numbers.csv", f"churned ~ {written}")
    assert model.coefficients()["estimate"].to_list() == approx([math.log(9), -math.log(3) / 100])
    assert finding(model, "incomplete_rows").details["rows"] == 4
    assert np.isfinite(model.predict(CASES / "blank_numbers.csv")).sum() == 64


def test_scoring_matches_columns_by_name_and_averages_an_unseen_level():
    model = cl.logistic(CASES / "scoring_train.csv", "churned ~ called_support + paid_late + region")
    south = (pl.read_csv(CASES / "scoring_train.csv")["region"] == "south").mean()
    odds = 2**south / 4
    assert model.predict(CASES / "scoring_new.csv") == approx([1 / 3, 0.5, 0.8, odds / (1 + odds)])
    assert model.predict({"region": "south", "paid_late": 1, "called_support": "1"}) == approx([0.8])


def test_separation_is_named_and_firth_takes_over():
    model = cl.logistic(CASES / "separation.csv", "churned ~ card_expired")
    found = finding(model, "separation")
    assert found.column == "card_expired"
    assert "6 of 6" in found.message
    assert model.coefficients()["estimate"].to_list() == approx([-0.663294, 3.228244], abs=1e-6)


def test_two_near_copies_of_the_outcome_are_named_as_separation():
    model = cl.logistic(public("card_churn.csv"), "Attrition_Flag ~ .", positive="Attrited Customer")
    assert finding(model, "separation").column.startswith("Naive_Bayes")


def test_every_kind_of_table_gives_the_same_fit(tmp_path):
    frame = pl.read_csv(CASES / "scoring_train.csv")
    frame.write_parquet(tmp_path / "t.parquet")
    frame.write_excel(tmp_path / "t.xlsx")
    expected = cl.logistic(CASES / "scoring_train.csv", "churned ~ .").coefficients()
    others = [frame, frame.to_arrow(), pd.read_csv(CASES / "scoring_train.csv"), *sorted(tmp_path.iterdir())]
    for source in others:
        assert cl.logistic(source, "churned ~ .").coefficients().equals(expected)


def test_a_column_that_blanks_out_one_class_is_named():
    table = pl.read_csv(CASES / "scoring_train.csv").with_columns(reason=pl.when(churned=1).then(pl.lit("price")))
    with pytest.raises(cl.ChurnlensError, match="Leave out 'reason'"):
        cl.logistic(table, "churned ~ paid_late + reason")


def far_from_zero(rows=3000):
    rng = np.random.default_rng(4)
    a, b, year = rng.normal(size=rows), rng.normal(size=rows), rng.integers(-12, 13, rows)
    plan = rng.choice(["x", "y"], rows)
    log_odds = 0.5 * a * b + a * (plan == "y") + (year / 10) ** 4 - 1
    near = pl.DataFrame({"a": a, "b": b, "year": year, "plan": plan, "y": rng.logistic(size=rows) < log_odds})
    return near, near.with_columns(pl.col("a") + 1e6, pl.col("b") - 1e6, pl.col("year") + 2012)


@pytest.mark.parametrize(
    "terms", ["a*b", "a*plan", "a + b + I(a*b)", "year + I(year**2) + I(year**3) + I(year**4)", "a*spline(year)"]
)
def test_columns_far_from_zero_lose_no_terms(terms, tmp_path):
    near, far = far_from_zero()
    reference, model = cl.logistic(near, f"y ~ {terms}"), cl.logistic(far, f"y ~ {terms}")
    assert {each.code for each in model.findings} == {"event_chosen", "origin_moved"}
    assert model.coefficients().row(-1)[1:] == approx(reference.coefficients().row(-1)[1:], rel=1e-6)
    model.save(tmp_path / "model.json")
    for same in (model, cl.load(tmp_path / "model.json"), cl.logistic(far, model.formula)):
        assert same.predict(far) == approx(reference.predict(near), abs=1e-7)


@pytest.mark.parametrize("terms", ["year + I(year**2)", "year*plan", "a + a:plan"])
def test_origins_stay_where_nothing_is_lost_or_the_model_would_change(terms):
    model = cl.logistic(far_from_zero()[1], f"y ~ {terms}")
    assert [each.code for each in model.findings] == ["event_chosen"]


def test_a_combination_that_training_lacked_is_marked(tmp_path):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"g": rng.choice(["a", "b"], 600), "h": rng.choice(["u", "v", "w"], 600)})
    table = table.with_columns(y=rng.random(600) < 0.4).filter((pl.col("g") != "a") | (pl.col("h") != "u"))
    cl.logistic(table, "y ~ g*h").save(tmp_path / "model.json")
    new = pl.DataFrame({"g": ["a", "a", "b", "c"], "h": ["u", "v", "u", "u"]})
    scoring = cl.load(tmp_path / "model.json").score(new)
    assert scoring.scores["note"].to_list() == ["unseen combination of g:h", None, None, "unseen g: c"]
    assert finding(scoring, "unseen_combinations").details["rows"] == 1
    assert cl.logistic(table, "y ~ g + h").score(new).scores["note"][0] is None


@pytest.mark.parametrize("rows", [500, 60_000])
@pytest.mark.parametrize("extreme", [1e30, -3.4028235e38, 1e100, 1.7976931348623157e308])
def test_a_value_too_far_out_to_fit_is_refused_by_name(rows, extreme):
    rng = np.random.default_rng(0)
    table = {"age": rng.normal(size=rows), "spend": rng.normal(size=rows), "churn": rng.integers(0, 2, rows)}
    table["spend"][rows // 3] = extreme
    with pytest.raises(cl.ChurnlensError) as refusal:
        cl.logistic(table, "churn ~ age + spend")
    assert f"'spend' holds {extreme:g}" in str(refusal.value)
