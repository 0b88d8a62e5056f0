"""Every formula feature against R and statsmodels, and any text at all against a crash."""

import random

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from pytest import approx

import churnlens as cl
from churnlens.errors import ChurnlensError, FormulaError, LimitError
from churnlens.regression.learning import default_knots
from tests.regression.invented import customers
from tests.regression.r_models import keyed
from tests.support import public, reference

SPLINES = {
    "spline_plus_interaction": (
        "S(tenure) + MonthlyCharges * Contract + InternetService",
        {"tenure_nonlinear": "tenure + MonthlyCharges * Contract + InternetService"},
    ),
    "spline_by_factor": (
        "S(tenure) * InternetService + S(MonthlyCharges) + Contract",
        {
            "tenure_nonlinear": "tenure * InternetService + S(MonthlyCharges) + Contract",
            "tenure_with_interaction": "InternetService + S(MonthlyCharges) + Contract",
        },
    ),
}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(5)
    return customers(600).with_columns(
        spend=rng.lognormal(3, 1, 600), tier=rng.integers(1, 4, 600), **{"Total ($)": rng.gamma(2, 9, 600)}
    )


@pytest.mark.parametrize("case", SPLINES)
def test_splines_match_r(case):
    r, (template, reduced) = reference("splines")["models"][case], SPLINES[case]

    def fit(text):
        for column, knots in r["knots"].items():
            text = text.replace(f"S({column})", f"spline({column}, knots={knots})")
        return cl.logistic(public("telco.csv"), f"Churn ~ {text}")

    model = fit(template)
    assert (model.fit_statistics().log_likelihood, model.fit_statistics().aic) == approx(
        (r["loglik"], r["aic"]), rel=1e-11
    )
    for ours, theirs in (("estimate", "estimate"), ("std_error", "se")):
        assert model.coefficients()[ours].to_list() == approx(
            [t[theirs] for t in r["rcs_basis"]["terms"].values()], rel=1e-8
        )
    new = pl.DataFrame(r["new_rows"])
    assert model.predict(new) == approx(new["p"].to_numpy(), rel=1e-8)
    for ours, theirs in zip(model.drop_one().to_dicts(), r["type2_tests"]["terms"].values(), strict=True):
        assert (ours["statistic"], ours["df"]) == approx((theirs["chi2"], theirs["df"]), rel=1e-8)
    for name, text in reduced.items():
        test, theirs = model.compare(fit(text)), r["lr_tests"][name]
        assert (test.lr_chi2, test.df, test.p_value) == approx((theirs["chi2"], theirs["df"], theirs["p"]), rel=1e-8)


def test_default_knots_match_hmisc():
    telco = pl.read_csv(public("telco.csv"))
    for column, by_count in reference("splines")["default_knots"]["variables"].items():
        for count, knots in by_count.items():
            assert default_knots(telco[column].to_numpy() * 1.0, None, int(count)) == approx(knots)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("a + C(tier)", None),
        ("a + I(a**2)", None),
        ("a + I(a^2) + I(-b / 2 + 1)", "a + I(a**2) + I(-b / 2 + 1)"),
        ("log(spend) + sqrt(`Total ($)`)", "np.log(spend) + np.sqrt(Q('Total ($)'))"),
        ("poly(spend, 3)", "scale(spend) + I(scale(spend)**2) + I(scale(spend)**3)"),
        (
            "spline(a, knots=[-1, 0, 0.5, 1.2])",
            "cr(a, knots=[0, 0.5], lower_bound=-1, upper_bound=1.2, constraints='center')",
        ),
        ("a:b", None),
        ("a*plan", None),
        ("a:plan", None),
        ("plan*C(tier)", None),
        ("plan:C(tier)", None),
        ("plan/a", None),
        ("(a + b + plan)**2 - a:b", None),
        ("a*plan*C(tier)", None),
        ("I(spend > 20) + b", None),
        ("C(plan, baseline='plus') * b", "C(plan, Treatment('plus')) * b"),
        (". - spend - `Total ($)` - tier", "a + b + c + plan"),
        ("1", None),
    ],
)
def test_formulas_match_statsmodels_and_can_be_written_back(table, ours, theirs):
    model = cl.logistic(table, f"churned ~ {ours}")
    peer = smf.logit(f"churned ~ {theirs or ours}", table.to_pandas()).fit(disp=0, tol=1e-12)
    assert model.fit_statistics().df == peer.df_model
    assert model.predict(table) == approx(peer.predict(), rel=1e-7)
    assert model.predict(table[:3]) == approx(peer.predict()[:3], rel=1e-7)  # knots and levels are not learnt anew
    assert cl.logistic(table, model.formula).predict(table) == approx(peer.predict(), rel=1e-7)


def test_a_chosen_baseline_is_what_the_other_levels_are_measured_from(table):
    usual, chosen = (keyed(cl.logistic(table, f"churned ~ {t}").coefficients()) for t in ("plan", "C(plan, 'gold')"))
    assert list(chosen) == ["(Intercept)", "plan[basic]", "plan[plus]"]
    assert chosen["plan[basic]"]["estimate"] == approx(-usual["plan[gold]"]["estimate"])


def test_poly_has_the_orthonormal_columns_of_r(table):
    basis, upper = np.linalg.qr(np.vander(table["a"].to_numpy(), 3, increasing=True))
    p1, p2 = (basis * np.sign(upper.diagonal())).T[1:]
    expected = cl.logistic(table.with_columns(p1=p1, p2=p2), "churned ~ p1 + p2").coefficients()["estimate"]
    assert cl.logistic(table, "churned ~ poly(a, 2)").coefficients()["estimate"].to_list() == approx(expected.to_list())


@pytest.mark.parametrize(
    ("text", "error", "said"),
    [
        ("churned ~ spnd", ChurnlensError, "spend"),
        ("churned ~ log(a)", FormulaError, "no finite value"),
        ("churned ~ log(plan)", FormulaError, "is a category"),
        ("churned ~ a - 1", FormulaError, "intercept"),
        ("churned ~ a + churned", FormulaError, "is the outcome"),
        ("churned ~ C(plan, baseline='tin')", FormulaError, "'gold'"),
        ("churned ~ open('x')", FormulaError, "not known"),
        ("a + b", FormulaError, "no outcome"),
        ("churned ~ .**9", LimitError, "terms"),
    ],
)
def test_a_bad_formula_says_what_is_wrong(table, text, error, said):
    with pytest.raises(error, match=said):
        cl.logistic(table, text)


def random_formula(rng):
    def term(depth):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice(["a", "b", "plan", "tier", "spend", "`Total ($)`", "a", "spend", ".", "2", "1e200"])
        shapes = ["{} + {}", "{}:{}", "({})*{}", "{} - {}", "I({} / {})", "I({}**{})", "I({} > {})", "({})**2"]
        shapes += ["C({})", "log({})", "exp({})", "poly({}, 3)", "spline({})", "spline({}, knots=[0, 1, 1e9])"]
        return rng.choice(shapes).format(term(depth - 1), term(depth - 1))

    text = list(f"churned ~ {term(rng.randint(1, 3))}")
    for _ in range(rng.choice([0, 0, 1, 3])):
        text.insert(rng.randrange(len(text) + 1), rng.choice([*"~+-*/:^()[]{}`'\",=.|%\\#_0 é\n\0", "_1", "in", "0x"]))
    return "".join(text)


def test_any_formula_gives_a_model_or_a_churnlens_error(table):
    rng, small, fitted = random.Random(0), table[:120], 0
    for _ in range(500):
        text = random_formula(rng)
        try:
            model = cl.logistic(small, text)
        except ChurnlensError:
            continue
        fitted += 1
        assert np.isfinite(model.predict(small)).all(), text
    assert fitted > 80
