"""`.plot()` and the views for a notebook."""

import pytest

import churnlens as cl
from churnlens.report.charts import charts_of
from tests.report import samples


def values(chart, layer):
    spec = chart.to_dict()
    data = spec["layer"][layer].get("data") or spec["data"]
    return data.get("values") or spec["datasets"][data["name"]]


def test_the_reports_charts_are_valid_altair_charts(jobs):
    seen = set()
    for job in (jobs["orders"], jobs["campaign"]):
        for name, chart in charts_of(job.results()).items():
            assert " ".join(job.plot(name).to_dict()["title"]["text"]).split() == chart.title.split()
            seen.add(name)
    assert seen >= {"alternatives", "payoff", "effect", "odds_ratios", "roc", "drop_off", "cohorts", "uplift"}


def test_charts_save_as_png_and_svg_whatever_the_names(jobs, tmp_path):
    chart = jobs["odd names"].plot(column=samples.ODD_NAME)
    chart.save(tmp_path / "effect.png")
    chart.save(tmp_path / "effect.svg")
    assert (tmp_path / "effect.png").read_bytes().startswith(b"\x89PNG")
    assert "Change in risk" in (tmp_path / "effect.svg").read_text(encoding="utf-8")


def test_an_evaluation_draws_its_own_curve(jobs):
    judged = cl.evaluate([0, 1, 0, 1], [0.2, 0.9, 0.7, 0.6])
    assert [(point["x"], point["y"]) for point in values(judged.plot(), 1)] == judged.roc().drop("threshold").rows()
    study = jobs["fit"]
    assert values(study.evaluation.plot("payoff", **samples.MONEY), 2) == values(study.plot("payoff"), 2)


def test_other_results_draw_themselves():
    table, log = samples.table(), cl.OrderLog(samples.orders(), "who", "day")
    model = cl.logistic(table, "churned ~ calls")
    assert values(model.plot(), 3)[0]["x"] == model.coefficients()["odds_ratio"][1]
    curves = values(cl.survival(table, "tenure", "churned", by="plan").plot(), 0)
    assert {point["detail"] for point in curves} == {0, 1, 2}
    assert values(log.plot(window="30d"), 0)[0]["y"] == log.drop_off("30d")["drop_off"][0]
    assert values(log.survival("30d").plot("days"), 0)


def test_an_unknown_chart_or_column_names_the_choices(jobs):
    with pytest.raises(cl.ChurnlensError, match=r"no chart 'cohorts'.*'roc'"):
        jobs["fit"].plot("cohorts")
    with pytest.raises(cl.ChurnlensError, match=r"no effect curve for 'age'.*'tenure'"):
        jobs["fit"].plot(column="age")


def test_notebook_views_are_tables_that_escape_names(jobs):
    assert f"{jobs['fit'].evaluation.auc:.3f}" in jobs["fit"].evaluation._repr_html_()
    for job in jobs.values():
        assert "<table" in job._repr_html_()
        assert "<img" not in job._repr_html_()
