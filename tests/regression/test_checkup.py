"""The section for results.json, on the untidy samples that a study has, and the printed summary."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit

import churnlens as cl
from churnlens.regression.checkup import checkup
from churnlens.regression.formula_factors import FactorSpec
from churnlens.regression.learning import Pooling
from churnlens.regression.options import FitOptions
from churnlens.regression.regress import regress
from churnlens.regression.sample import Sample
from churnlens.tables import ColumnType
from tests.regression.invented import FORMULA, customers
from tests.support import CASES

OPTIONS = [{}, {}, {"class_weight": "balanced"}, {"base_rate": 0.02}, {"penalty": "lasso"}, {"select": "bic"}]


def untidy(seed):
    """Some of: blanks, rare and pure levels, twins, constants, extremes, a leak, weights and clusters."""
    rng = np.random.default_rng(seed)
    rows = rng.choice([12, 40, 300, 2500])
    a = rng.normal(size=rows)
    events = np.append([True, False], rng.random(rows - 2) < expit(a[2:] + rng.choice([-3, 0])))
    numbers = {
        "a": a,
        "twin": 2 * a + 1,
        "gappy": np.where(rng.random(rows) < 0.3, np.nan, rng.poisson(2, rows)),
        "constant": np.ones(rows),
        "empty": np.full(rows, np.nan),
        "sentinel": np.where(rng.random(rows) < 0.02, 999_999_999, rng.lognormal(size=rows)),
        "flag": (events & (rng.random(rows) < 0.2)) * 1.0,
        "leak": events + rng.random(rows) / 2,
    }
    levels = {
        "plan": rng.integers(-1, 3, rows),
        "town": np.minimum(rng.zipf(1.3, rows), 59),
        "one": np.zeros(rows, int),
    }
    columns = {
        name: values for name, values in (numbers | levels).items() if rng.random() < (0.1 if name == "leak" else 0.55)
    }
    category = ColumnType("category", tuple(f"level {j}" for j in range(60)))
    types = {name: category if name in levels else ColumnType("number") for name in columns}
    weights = [None, None, rng.integers(1, 9, rows) * 1.0, rng.random(rows) + 0.1][rng.integers(4)]
    return Sample(
        columns, types, events, weights, rng.integers(0, rng.choice([1, 3, rows]), rows) if seed % 5 == 0 else None
    )


def fitted(sample, **options):
    return regress(
        [(FactorSpec.of(name),) for name in sample.types], sample, Pooling.suited_to(sample), FitOptions(**options)
    )


@pytest.mark.parametrize("seed", [*range(36), 79, 189, 241, 273, 324])
def test_any_untidy_sample_gives_strict_json_and_true_probabilities(seed):
    sample, options = untidy(seed), OPTIONS[seed % len(OPTIONS)]
    regression = fitted(sample, **options)
    section = json.loads(json.dumps(checkup(regression), allow_nan=False))
    for test in section["goodness_of_fit"]["rows"]:
        assert test["note"] if test["p_value"] is None else 0 <= test["p_value"] <= 1
    assert {row["column"] for row in section["associations"]["rows"]} == set(sample.types)
    assert all(abs(row["effect"]) <= 1 for row in section["marginal_effects"]["rows"] if " vs " in row["change"])
    if regression.method != "Firth" and "base_rate" not in options:
        scores = expit(regression.equation.logits(sample.columns, len(sample)))
        assert np.average(scores, weights=sample.weights) == approx(sample.event_size / sample.size, rel=1e-6)


@pytest.mark.parametrize("options", OPTIONS[1:])
def test_no_terms_give_the_event_rate(options):
    regression = fitted(Sample({}, {}, np.arange(40) < 10), **options)
    assert expit(regression.equation.intercept) == approx(options.get("base_rate", 0.25))
    assert checkup(regression)["verdict"]["form"] == "untested"


def test_a_wide_long_table_gives_a_bounded_section_that_names_its_shortcuts():
    rng = np.random.default_rng(0)
    columns = {f"x{j}": values for j, values in enumerate(rng.normal(size=(150, 25_000)))}
    events = rng.random(25_000) < expit(columns["x149"] + 0.4 * columns["x140"] ** 2)
    section = checkup(fitted(Sample(columns, dict.fromkeys(columns, ColumnType("number")), events)))
    assert len(json.dumps(section)) < 150_000
    terms = [row["term"] for row in section["coefficients"]["rows"]]
    assert (terms[0], terms[-1], section["coefficients"]["left_out"]) == ("(Intercept)", "x149", 51)
    assert {row["basis"] for row in section["drop_one"]["rows"]} == {"Wald"}
    assert section["form_advice"]["suggestions"] == ["spline(x140)"]
    assert all("sample of" in section[part]["note"] for part in ("form_advice", "marginal_effects", "associations"))


def test_a_pure_level_of_a_large_table_gets_the_profile_test():
    table = customers(60_000).with_columns(
        plan=pl.when((pl.int_range(pl.len()) < 30) & (pl.col("churned") == 0)).then(pl.lit("staff")).otherwise("plan")
    )
    rows = {row["term"]: row for row in cl.logistic(table, FORMULA).checkup()["coefficients"]["rows"]}
    staff = rows["plan[staff]"]
    assert (staff["basis"], rows["a"]["basis"]) == ("penalised likelihood ratio", "Wald")
    assert staff["z"] < 1.2 * staff["estimate"] / staff["std_error"]


def test_influential_rows_are_numbered_as_in_the_table():
    table = customers(300)
    table[0, "b"], table[99, "a"], table[99, "churned"] = None, 9.0, 0
    assert cl.logistic(table, FORMULA).checkup()["influential_rows"]["rows"][0]["row"] == 100


def test_the_checkup_does_not_load_scipy_stats():
    code = (
        f"import sys, churnlens; churnlens.logistic({str(CASES / 'scoring_train.csv')!r}, 'churned ~ .').checkup();"
        "sys.exit('scipy.stats' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_summary_names_the_class_and_the_method():
    text = repr(cl.logistic(CASES / "text_labels.csv", "status ~ monthly_plan"))
    assert "the probability that status is 'churned'" in text
    assert "Method: maximum likelihood" in text
    assert next(line for line in text.splitlines() if line.startswith("monthly_plan")).split()[1::4] == ["1.386", "4"]
    assert "Method: Firth" in repr(cl.logistic(CASES / "separation.csv", "churned ~ card_expired"))
    assert "p-value" not in repr(cl.logistic(customers(200), FORMULA, penalty="ridge")).split("\n\n")[1]


def test_users_text_stays_text_in_the_summary():
    model = cl.logistic(customers(200).with_columns(pl.col("plan").replace("plus", "z<b>\x1b[2J")), FORMULA)
    assert "z&lt;b&gt;" in model._repr_html_()
    assert "<b>" not in model._repr_html_()
    assert "\x1b" not in repr(model)
