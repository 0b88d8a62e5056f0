"""Advice, the verdict, tests that cannot apply, and the one-column tests."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pytest import approx

import churnlens as cl
from churnlens.errors import DataError
from churnlens.regression.diagnostics.associations import associations
from churnlens.regression.diagnostics.one_column_tests import benjamini_hochberg, fisher, level_tests
from churnlens.regression.sample import Sample
from churnlens.tables import ReadOptions, open_table
from tests.regression.invented import FORMULA, customers
from tests.regression.r_models import keyed
from tests.support import CASES, public, reference


@pytest.mark.parametrize(
    ("term", "extra"),
    [
        ("spline(b)", lambda x: 0.3 * x["b"] ** 2),
        ("a:c", lambda x: 0.4 * x["a"] * x["c"]),
        ("b:plan", lambda x: 0.9 * x["b"] * (x["plan"] == "plus")),
    ],
)
def test_advice_finds_what_was_planted_and_its_formula_mends_it(term, extra):
    table = customers(3000, extra=extra)
    model = cl.logistic(table, FORMULA)
    assert model.form_advice().suggestions == (term,)
    assert (model.verdict().form, term in repr(model.verdict())) == ("misfit", True)
    assert cl.logistic(table, model.form_advice().formula).verdict().form == "no sign of misfit"


def test_advice_gives_the_score_test_of_statsmodels():
    table = customers()
    x = table.select("a", "b").to_numpy()
    peer = sm.GLM(table["churned"].to_numpy(), sm.add_constant(x), sm.families.Binomial()).fit(tol=1e-13)
    ours = keyed(cl.logistic(table, "churned ~ a + b").form_advice().tests)["a:b"]
    assert ours["statistic"] == approx(peer.score_test(exog_extra=x.prod(axis=1)[:, None])[0].item(), rel=1e-7)


def test_an_interaction_of_idle_columns_is_found_among_many():
    table = customers(3000, extra=lambda x: 0.5 * x["c"] * np.sin(np.arange(3000)))
    noise = np.random.default_rng(1).normal(size=(60, 3000))
    table = table.with_columns(d=np.sin(np.arange(3000)), **{f"n{j}": values for j, values in enumerate(noise)})
    assert cl.logistic(table, "churned ~ .").form_advice().suggestions == ("c:d",)


def test_a_slight_misfit_in_a_huge_table_is_called_trivial():
    rng = np.random.default_rng(0)
    a = np.linspace(-2, 2, 200)
    events = rng.binomial(5000, 1 / (1 + np.exp(1 - a - 0.03 * a**2)))
    table = pl.DataFrame({"a": np.tile(a, 2), "churned": np.repeat([1, 0], 200), "n": np.append(events, 5000 - events)})
    model = cl.logistic(table, "churned ~ a", weights="n")
    assert model.goodness_of_fit()["p_value"].min() < 1e-10
    assert (model.verdict().form, model.verdict().odds_error) == ("trivial misfit", approx(0.035, abs=0.01))


def test_power_and_form_are_judged_apart():
    weak = cl.logistic(customers(), "churned ~ c").verdict()
    strong = cl.logistic(customers(extra=lambda x: 4 * x["a"] + x["b"] ** 2), FORMULA).verdict()
    assert [(weak.power, weak.form), (strong.power, strong.form)] == [
        ("weak", "no sign of misfit"),
        ("very good", "misfit"),
    ]


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("churned ~ 1", {}, "distinct probabilities"),
        ("churned ~ I(a > 0)", {}, "distinct probabilities"),
        ("churned ~ plan", {}, "saturated"),
        ("churned ~ plan * I(a > 0)", {}, "saturated"),
        (FORMULA, {"penalty": "ridge"}, "penalised"),
        (FORMULA, {"class_weight": "balanced"}, "class weights"),
    ],
)
def test_a_test_that_cannot_apply_says_so_and_gives_no_number(formula, options, reason):
    model = cl.logistic(customers(500), formula, **options)
    for tests in (model.goodness_of_fit(), model.hosmer_lemeshow()):
        assert tests["statistic"].is_nan().all()
        assert tests["p_value"].is_nan().all()
        assert tests["note"].str.contains(reason).all()
    assert model.verdict().form == "untested"


def test_firth_is_tested_for_form_only_where_the_separation_is_a_small_corner():
    table = customers()
    corner = table.with_columns(flag=(pl.int_range(pl.len()) < 12) & (pl.col("churned") == 0))
    firth, rest = cl.logistic(corner, f"{FORMULA} + flag"), cl.logistic(corner.filter(~pl.col("flag")), FORMULA)
    assert firth.method == "Firth"
    assert keyed(firth.goodness_of_fit(), "test")["stukel"]["statistic"] == approx(
        keyed(rest.goodness_of_fit(), "test")["stukel"]["statistic"], abs=0.1
    )
    small = cl.logistic(CASES / "separation.csv", "churned ~ card_expired").goodness_of_fit()
    assert small["p_value"].is_nan().all()


def test_marginal_effects_pass_through_curves_steps_and_interactions():
    table = customers(800).with_columns(calls=(pl.col("c").abs() * 2).floor(), spend=pl.col("b").exp())
    model = cl.logistic(table, "churned ~ spline(a) * plan + log(spend) + a:spend + sqrt(calls) + I(calls > 2)")
    ours = {(row["column"], row["change"]): row["effect"] for row in model.marginal_effects().to_dicts()}

    def mean(**changed):
        return model.predict(table.with_columns(**changed)).mean()

    expected = {
        (n, "per unit"): (mean(**{n: pl.col(n) + 1e-6}) - mean(**{n: pl.col(n) - 1e-6})) / 2e-6 for n in ("a", "spend")
    }
    expected["calls", "one more vs now"] = mean(calls=pl.col("calls") + 1) - mean()
    expected |= {
        ("plan", f"{level} vs basic"): mean(plan=pl.lit(level)) - mean(plan=pl.lit("basic"))
        for level in ("gold", "plus")
    }
    assert ours == approx(expected, rel=1e-6)


def test_models_are_tested_against_each_other_only_if_nested_and_on_the_same_rows():
    table = customers()
    larger, other = cl.logistic(table, "churned ~ a + b"), cl.logistic(table, "churned ~ c")
    apart = larger.compare(other)
    assert np.isnan(apart.p_value)
    assert (apart.aic_smaller, apart.aic_larger) == (other.fit_statistics().aic, larger.fit_statistics().aic)
    with pytest.raises(DataError, match="same rows"):
        larger.compare(cl.logistic(table[1:], "churned ~ a"))


@pytest.fixture(scope="module")
def telco():
    raw = open_table(public("telco.csv"), ReadOptions())
    names = [name for name in raw.columns if name not in ("customerID", "Churn")]
    table = raw.typed([*names, "Churn"], {})
    events = (table.frame["Churn"] == "Yes").to_numpy()
    return associations(Sample(table.arrays(names), {name: table.types[name] for name in names}, events))


def test_one_column_tests_match_r(telco):
    r, ours = reference("association"), keyed(telco.tests, "column")
    blocks = {
        "chi_squared": {"statistic": "chi2", "df": "df", "p_value": "p", "cramers_v": "cramers_v"},
        "mann_whitney": {"statistic": "u", "p_value": "p", "auc": "auc"},
        "welch": {"welch_t": "t", "welch_df": "df", "welch_p": "p", "mean_events": "mean_positive", "n": "n"},
        "point_biserial": {"point_biserial": "r"},
    }
    for block, keys in blocks.items():
        for column, theirs in r[block]["variables"].items():
            assert [ours[column][key] for key in keys] == approx(
                [theirs[key] for key in keys.values()], rel=1e-8, abs=0
            )
    for column, theirs in r["benjamini_hochberg"]["chi_squared_and_mann_whitney"].items():
        assert ours[column]["p_adjusted"] == approx(theirs["adjusted"], rel=1e-8, abs=0)
    small = r["benjamini_hochberg"]["small_example"]
    assert benjamini_hochberg(np.array(small["p"])) == approx(small["adjusted"])


def test_rates_per_level_match_r(telco):
    ours = {(row["column"], row["level"]): row for row in telco.rates.to_dicts()}
    for column, levels in reference("association")["wilson"]["variables"].items():
        for level, theirs in levels.items():
            assert {key: ours[column, level][key] for key in theirs} == approx(theirs, rel=1e-8)
    assert ours["TotalCharges", "(blank)"]["n"] == 11
    assert set(telco.rates.group_by("column").agg(pl.sum("n"))["n"]) == {7043}


def test_fishers_test_matches_r_and_takes_over_in_small_tables():
    r = reference("association")["fisher"]
    for case in [*r["variables"].values(), r["partner_first_40_rows"]]:
        table = np.array(case["table"], float)
        assert fisher(table.sum(axis=1), table[:, 1]) == approx(case["p"], rel=1e-8, abs=0)
    # Of the 20 ways to place three events in three pairs, 12 fill one pair and leave another empty.
    small = level_tests(np.full(3, 2.0), np.array([2.0, 1, 0]))
    assert (small["test"], small["p_value"]) == ("Fisher", approx(0.6))


def test_many_rare_levels_are_merged_so_that_the_test_keeps_its_size():
    rng = np.random.default_rng(0)
    sizes = np.append(rng.integers(1, 6, 150), 900)
    tests = [level_tests(sizes * 1.0, rng.binomial(sizes, 0.05) * 1.0) for _ in range(400)]
    assert {test["test"] for test in tests} == {"chi-squared, rare levels merged"}
    assert 0.02 < np.mean([test["p_value"] < 0.05 for test in tests]) < 0.09
