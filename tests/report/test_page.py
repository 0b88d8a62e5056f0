"""What the page holds, for ordinary results and for those with parts missing."""

import copy
import html
import re

import numpy as np
import polars as pl
import pytest

import churnlens as cl
from churnlens.report import linear_tables
from churnlens.report.blocks import Code
from churnlens.report.charts import charts_of
from churnlens.report.formats import Names
from churnlens.report.miniatures import miniatures
from churnlens.report.opening import opening
from churnlens.report.questions import questions
from tests.report import samples


def visible(page):
    return html.unescape(re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", page, flags=re.DOTALL))


def assert_clean(page):
    assert not re.findall(r"\b(?:None|nan|NaN|null|Infinity)\b", visible(page))
    assert "NaN" not in page


def test_sections_come_in_order(reports):
    assert re.findall(r'<section id="(\w+)"', reports["fit"]) == ["verdict", "line", "who", "questions", "receipt"]
    assert reports["fit"].count('data-test="question"') == 5


def test_no_report_holds_an_id_or_a_raw_missing_value(reports):
    for page in reports.values():
        assert "CUST-" not in page
        assert_clean(page)


def test_write_saves_the_same_bytes_again(jobs, reports, tmp_path):
    assert "report.html" in jobs["campaign"].write(tmp_path)
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == reports["campaign"]


def test_every_finding_is_in_the_receipt(jobs, reports):
    receipt = visible(reports["fit"].partition('<section id="receipt"')[2])
    assert all(finding.message in receipt for finding in jobs["fit"].findings)


def test_every_chart_has_a_title_and_labelled_axes(jobs):
    for job in jobs.values():
        for chart in charts_of(job.results()).values():
            axes = [chart.spec["encoding"][name]["axis"] for name in "xy"]
            assert chart.title and chart.note
            assert axes[0] and all(axis["title"] for axis in axes if axis)


def test_every_column_has_its_effect_drawn():
    random = np.random.default_rng(0)
    columns = {f"x{n}": random.normal(size=3000) for n in range(8)} | {"plan": random.choice(["a", "b"], 3000)}
    odds = sum(size * columns[f"x{n}"] for n, size in enumerate([1, 1, 1, 1, 0.5, -0.5])) + 0.8 * (
        columns["plan"] == "a"
    )
    study = cl.study(columns | {"churned": random.logistic(size=3000) < odds}, "churned", model="linear")
    unfolded, _, folded = study.report().partition("The remaining columns")
    named = r'data-test="miniature"><h5 title="(\w+)"'
    assert set(re.findall(named, unfolded)) == {"x4", "x5", "plan"}
    assert set(re.findall(named, folded)) == {"x6", "x7"}


def test_miniatures_share_a_scale_and_keep_the_spacing_of_values():
    def driver(kind, curve):
        points = [{"value": value, "points": change} for value, change in curve.items()]
        return {"column": "c", "kind": kind, "importance": 1, "curve": points}

    drivers = [
        driver("date", {"2024-01-01": -2, "2024-01-02": 0, "2024-01-05": 3, None: 1}),
        driver("category", {"a": 8, "b": -1}),
    ]
    curve, levels = miniatures(drivers, Names({}))
    assert (curve.line, curve.zero) == ("0.0,100.0 25.0,80.0 100.0,50.0", 80)
    assert curve.detail.endswith("from -2.0 to +3.0, and +1.0 for a blank")
    assert [(bar.left, bar.width, bar.rises) for bar in levels.bars] == [(20, 80, True), (10, 10, False)]


def test_an_objection_is_the_headline_in_the_verdicts_own_words():
    results = cl.study(noise(), "churned", model="linear").results()
    objection = results["verdict"]["objection"]
    assert results["verdict"]["headline"] == f"Not ready: {objection}."
    assert opening(results).headline.lower() == objection


def test_a_payoff_of_nothing_is_not_shown_as_a_remainder(jobs):
    for job in (jobs["fit"], jobs["orders"]):
        assert "against 0 (" in job.results()["comparisons"][-1]["sentence"]


def test_a_log_is_not_offered_a_formula_which_it_does_not_take(jobs):
    results = copy.deepcopy(jobs["orders"].results())
    results["linear"]["form_advice"] |= {"suggestions": ["spline(orders)"], "formula": "churned ~ spline(orders)"}
    assert not any(isinstance(block, Code) for each in questions(results, {}) for block in each.evidence)


def test_the_effect_of_one_unit_of_a_large_amount_is_not_rounded_away():
    results = cl.study(samples.table().with_columns(pl.col("tenure") * 1000), "churned", model="linear").results()
    coefficients, _, effects, *_ = linear_tables.full(results["linear"], Names(results))
    (ratio,), (change,) = ([row for row in each.rows if row[0] == "tenure"] for each in (coefficients, effects))
    assert 0.9999 < float(ratio[-2]) < 1
    assert -0.01 < float(change[2]) < 0


def test_a_levels_odds_ratio_names_its_baseline(reports):
    assert "plan: gold vs basic" in visible(reports["fit"])


def test_biased_probabilities_are_named_in_the_answer():
    scored = samples.customers()
    page = visible(cl.compare(scored["churned"], {"risk": scored["risk"] ** 0.5}).report())
    assert "Its probabilities are too high" in page


def test_a_logs_features_go_by_their_meaning(jobs):
    names = Names(jobs["orders"].results())
    assert names.term("log1p(recency_days)") == "days since the last order (log)"
    assert names.sentence("Is 'recency_days' high?") == "Is “days since the last order” high?"


def test_size_does_not_grow_with_the_rows():
    random = np.random.default_rng(0)
    risk = random.random(1_000_000)
    assert len(cl.compare(random.random(len(risk)) < risk, {"risk": risk}, **samples.MONEY).report()) < 200_000


def noise():
    return samples.table().with_columns(pl.col("churned").shuffle(1))


def separated():
    return samples.table().with_columns(churned=pl.col("churned") * (pl.col("plan") != "gold"))


def dated():
    return samples.table().with_columns((pl.col("tenure") * 30 + 17_000).cast(pl.Int32).cast(pl.Date))


STUDIES = {
    "nothing to find": (noise, {}, "Not ready"),
    "nobody pays": (samples.table, {"value": 10, "offer_cost": 15, "save_rate": 0.3}, "Contact nobody"),
    "one predictor": (lambda: samples.table().select("tenure", "churned"), {}, "Not ready"),
    "penalised": (samples.table, {"penalty": "lasso", "strength": 0.02, "payoff": "tp=4,fp=-2"}, "Ready to act on"),
    "Firth": (separated, {"value": "worth", "offer_cost": 15, "save_rate": 0.3, "capacity": 50}, None),
    "dates": (dated, {"select": "aic", "budget": 300, "offer_cost": 5, "test_share": 0.3}, None),
}


@pytest.mark.parametrize("case", STUDIES)
def test_studies_with_parts_missing(case):
    data, options, status = STUDIES[case]
    study = cl.study(data(), "churned", model="linear", **options)
    assert_clean(study.report())
    assert status in (None, opening(study.results()).status)


@pytest.mark.parametrize(
    ("outcomes", "scores", "options", "status"),
    [
        ([0, 0, 0, 0], [0.1, 0.2, 0.3, 0.4], {"positive": 1, **samples.MONEY}, "Cannot be judged"),
        ([0, 1, 0, 1], [0.5, 0.5, 0.5, 0.5], {}, "Not ready"),
        ([0, 1, 0, 1], [1, 0, 0, 1], {"threshold": 2}, "Contact nobody"),
        ([0, 1] * 50, [-30, 70] * 50, samples.MONEY, "Beats random targeting"),
    ],
)
def test_scores_with_parts_missing(outcomes, scores, options, status):
    review = cl.compare(outcomes, {"score": scores}, **options)
    assert_clean(review.report())
    assert opening(review.results()).status == status


def test_a_log_without_amounts():
    page = cl.OrderLog(samples.orders().select("who", "day"), "who", "day").study("30d", model="linear").report()
    assert_clean(page)
    assert "Drop-off is highest after" in page


@pytest.mark.parametrize(("effect", "status"), [(0.5, "It worked"), (0, "No clear effect"), (-0.5, "It did harm")])
def test_a_campaigns_status(effect, status):
    result = cl.campaign(samples.campaign(effect), outcome="churned")
    assert opening(result.results()).status == status
    assert_clean(result.report())
