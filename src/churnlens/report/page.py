"""One offline HTML file from a job's results."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from churnlens.report.blocks import Block, Table, table, words
from churnlens.report.charts import charts_of
from churnlens.report.charts.drivers import drivers_of, effect
from churnlens.report.command import Spelling
from churnlens.report.drawing import Chart
from churnlens.report.explorer import explorer, first_figures
from churnlens.report.formats import Names, Section, brief
from churnlens.report.miniatures import Miniature, miniatures
from churnlens.report.opening import leak_question, opening
from churnlens.report.questions import questions
from churnlens.report.tables import full_tables
from churnlens.report.worker import draw
from churnlens.wording import count, money, printable

_EFFECTS_DRAWN, _MOST_UNFOLDED = 4, 16
_MATTERS = 0.1  # of the top column's typical effect
_WARNINGS_UP_FRONT = 2
_MOST_FINDINGS = 200
_SUBJECTS = {"evaluate": "Scores judged", "campaign": "Campaign read-out", "orders": "Churn in an order log"}


def render(results: Section) -> str:
    charts, decides = charts_of(results), "decision" in results
    first = charts.get("alternatives") or charts.get("rates")
    story, asked = _story(results, charts), questions(results, charts)
    blocks = [first, charts.get("payoff"), *(block for _, part in story for block in part)]
    blocks += [block for question in asked for block in question.evidence]
    # The templates are compiled while the worker draws.
    drawn = {id(block): draw(block.spec) for block in blocks if isinstance(block, Chart)}
    serious, warnings = (_messages(results, severity) for severity in ("serious", "warning"))
    names = Names(results)
    lesser, least = _other_effects(results, names)
    page = _templates().get_template("page.html")
    return page.render(
        results=results,
        subject=_SUBJECTS.get(results["kind"]) or f"Churn in {results['data']['name']}",
        opening=opening(results),
        first_chart=first,
        serious=serious[:_MOST_FINDINGS],
        warnings=warnings[:_WARNINGS_UP_FRONT],
        more_warnings=len(warnings) - _WARNINGS_UP_FRONT,
        leak_question=leak_question(results),
        explorer=explorer(results) if decides else None,
        figures=first_figures(results) if decides else None,
        payoff_chart=charts.get("payoff"),
        story=story,
        lesser_effects=lesser,
        least_effects=least,
        patterns=[names.sentence(each) for each in results.get("model", {}).get("interactions", [])],
        questions=asked,
        receipt=_receipt(results),
        tables=full_tables(results),
        command=Spelling(results).as_run(),
        svg=lambda chart: Markup(drawn[id(chart)].result()),
    )


def draw_ahead(sections: Section) -> None:
    """Starts on the charts of these parts of the results, while the others are still being worked out."""
    for chart in filter(None, [*charts_of(sections).values(), *_effects(sections)]):
        draw(chart.spec)


def summary(results: Section) -> str:
    """The first screen's words and figures, for a notebook."""
    return _templates().get_template("summary.html").render(opening=opening(results), verdict=results["verdict"])


def table_html(shown: Table | None) -> str:
    return _templates().get_template("table.html").render(table=shown)


def _messages(results: Section, severity: str) -> list[str]:
    return [finding["message"] for finding in results["findings"] if finding["severity"] == severity]


def _story(results: Section, charts: dict[str, Chart]) -> list[tuple[str, list[Block]]]:
    """Who leaves, when and why, under headings. Parts that the results do not have are left out."""
    parts: dict[str, list[Block]] = {
        "When they leave": [charts.get(name) for name in ("drop_off", "survival", "cohorts")],
        "What they went through first": [charts.get("paths"), charts.get("flow")],
        "What moves the risk": [charts.get("importance"), charts.get("odds_ratios")],
        "Which way, and how far": [*_effects(results)],
        "The effect of contact": [charts.get("uplift"), charts.get("bands")],
    }
    return [(heading, blocks) for heading, blocks in parts.items() if any(blocks)]


def _effects(results: Section) -> list[Chart | None]:
    return [effect(results, each["column"]) for each in drivers_of(results)[:_EFFECTS_DRAWN]]


def _other_effects(results: Section, names: Names) -> tuple[list[Miniature], list[Miniature]]:
    """Of the columns without a chart of their own: first those that matter, then the rest."""
    drivers = drivers_of(results)
    others = [each for each in drivers[_EFFECTS_DRAWN:] if each["curve"]]
    matter = sum(each["importance"] > _MATTERS * drivers[0]["importance"] for each in others[:_MOST_UNFOLDED])
    # The rest are drawn on the scale of all, so that they look no larger than those that matter.
    return miniatures(others[:matter], names), miniatures(others, names)[matter:]


def _receipt(results: Section) -> list[Block]:
    blocks: list[Block] = []
    if history := results.get("history"):
        spend = "" if history["spend"] is None else f", worth {money(history['spend'])}"
        blocks.append(
            f"The log holds {count(history['orders'], 'order')} by {count(history['customers'], 'customer')} from "
            f"{history['first_day'][:10]} to {history['last_day'][:10]}{spend}. The model learnt from "
            f"{count(results['data']['rows'], 'case')}, each a customer as they stood on one past date, and "
            f"{count(len(results['data']['columns']), 'column')}."
        )
    elif data := results.get("data"):
        blocks.append(
            f"Read from {data['name']}: {count(data['rows'], 'row')}, {data['rows_with_outcome']:,} with an outcome. "
            f"{count(len(data['columns']), 'column')} went into the model, and {len(data['excluded']):,} stayed out."
        )
    columns = words("Kind", "severity", str.capitalize), words("What was dropped, repaired or assumed", "message")
    left_out = [{"column": name, "why": why} for name, why in results.get("data", {}).get("excluded", {}).items()]
    return [
        *blocks,
        table("Findings", results["findings"], *columns) or "Nothing was dropped, repaired or assumed.",
        table("Columns left out", left_out, words("Column", "column"), words("Why", "why")),
    ]


def _runs(blocks: Iterable[Block]) -> list[tuple[str, Sequence[Block]]]:
    """Neighbours of one kind, which share a row where the page is wide."""
    return [(kind.__name__, list(run)) for kind, run in groupby(filter(None, blocks), type)]


def _as_text(value: Any) -> Any:
    return printable(value) if type(value) is str else value


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
    )
    templates.filters |= {"runs": _runs, "brief": brief}
    templates.globals["source"] = lambda name: Markup(PackageLoader(__package__).get_source(templates, name)[0])
    return templates
