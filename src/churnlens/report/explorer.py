"""What the slider needs: exact counts at each of its stops, and the options that draw the line there."""

import math
from bisect import bisect_left
from typing import Any

from churnlens.evaluation.confusion import typed
from churnlens.evaluation.goal import LINES
from churnlens.evaluation.intervals import Z
from churnlens.evaluation.payoff import CELLS
from churnlens.report.charts.decision import payoff_words, tested
from churnlens.report.command import LIMITS, Spelling
from churnlens.report.formats import Section, finite, noun, number, real
from churnlens.report.shapes import HEIGHT, WIDTH
from churnlens.wording import money, percent

_CELL_LABELS = "Caught", "False alarm", "Missed", "Left alone"


def explorer(results: Section) -> dict[str, Any]:
    """Read by the template for the first state, and by the script for every other."""
    decision, spelling = results["decision"], Spelling(results)
    fields = _fields(decision["goal"])
    stops, start = _stops(results, spelling)
    own_values = _has_own_values(decision["goal"])
    replaced = [*LIMITS, *LINES, "payoff", "offer_cost", "save_rate", *([] if own_values else ["value"])]
    return {
        "stops": stops,
        "start": start,
        "fields": fields,
        "covariance": decision["curve"]["covariance"],
        "z": Z,
        "noun": noun(results),
        "plot": {
            "width": WIDTH,
            "height": HEIGHT,
            "everybody": tested(results),
            "with_money": payoff_words(results, priced=True),
            "without_money": payoff_words(results, priced=False),
        },
        "command": {
            "as_run": spelling.as_run(),
            "around": spelling.around(replaced),
            "prefixes": {name: spelling.prefix(name) for name in ("payoff", "value", "offer_cost", "save_rate")},
            "quote": "" if spelling.in_shell else "'",
            "needs_money": own_values,
        },
    }


def _has_own_values(goal: Section) -> bool:
    terms = goal["payoff"]
    return bool(terms) and terms["save_rate"] is not None and not isinstance(terms["value"], float)


def _fields(goal: Section) -> list[dict[str, Any]]:
    terms = goal["payoff"] or {"value": None, "save_rate": None}

    def field(name: str, label: str, value: float | None, **limits: float) -> dict[str, Any]:
        shown = "" if value is None else f"{value:.15g}"
        return {"name": name, "label": label, "value": shown, "fixed": False, "limits": limits}

    if goal["payoff"] and terms["save_rate"] is None:
        return [field(cell, label, terms[cell]) for cell, label in zip(CELLS, _CELL_LABELS, strict=True)]
    if _has_own_values(goal):
        worth = field("value", "Customer value", None) | {"value": "each their own", "fixed": True}
    else:
        worth = field("value", "Customer value", terms["value"], min=0)
    rate = None if terms["save_rate"] is None else 100 * terms["save_rate"]
    cost = field("offer_cost", "Offer cost", goal["offer_cost"], min=0)
    return [worth, cost, field("save_rate", "Save rate, %", rate, min=0, max=100)]


def _stops(results: Section, spelling: Spelling) -> tuple[list[dict[str, Any]], int]:
    """The points of the curve, with the chosen line among them, and its position.

    A chosen line that parts a tie lies between two points, and so has no `point` of its own.
    """
    decision, curve = results["decision"], results["decision"]["curve"]
    own_values = _has_own_values(decision["goal"])

    def stop(point: int | None, threshold: Any, tp: float, fp: float, value: float | None) -> dict[str, Any]:
        label, options = _line(results, real(threshold), (tp + fp) / curve["flagged"][-1], tied=point is None)
        counts = {"tp": tp, "fp": fp, "reached": value if own_values else tp}
        return {"point": point, **counts, "line": label, "options": spelling.options(options)}

    values = curve.get("value_reached", curve["tp"])
    stops = [stop(n, curve["threshold"][n], curve["tp"][n], curve["fp"][n], value) for n, value in enumerate(values)]
    start = bisect_left(curve["flagged"], decision["contacted"] * (1 - 1e-12))
    if not math.isclose(curve["flagged"][start], decision["contacted"]):
        stops.insert(start, {"point": None})
    counts = decision["confusion"]
    stops[start] = stop(
        stops[start]["point"], decision["threshold"], counts["tp"], counts["fp"], decision["value_reached"]
    )
    return stops, start


def _line(results: Section, threshold: float, share: float, tied: bool) -> tuple[str, dict[str, Any]]:
    """A line in words, and the options that draw it."""
    decision, judged = results["decision"], results["evaluation"]
    # Rounded up at a digit beyond one customer, because a capacity is rounded down.
    scale = 10 ** len(str(round(judged["customers"])))
    capacity = {"capacity": f"{typed(math.ceil(round(100 * share * scale, 6)) / scale)}%"}
    if not share:
        return "nobody", {"capacity": 0}
    if decision["ranked_by"] != "score":
        if share > 1 - 1e-12:
            return "everybody", {"threshold": 0}
        # No option names a line in expected gain, so the list is cut by its length.
        goal = decision["goal"]
        line = {name: goal[name] for name in LINES if goal[name]} or {"threshold": 0}
        return f"the top {percent(share)} by risk times value", line | capacity
    if not finite(threshold):
        return "everybody", {"threshold": real(decision["curve"]["threshold"][-1])}
    shown = f"a risk of {percent(threshold)}" if judged["is_probability"] else f"a score of {number(threshold, 4)}"
    if tied:
        return f"{shown} or more, sharing a tie", {"threshold": threshold} | capacity
    return f"{shown} or more", {"threshold": threshold}


def chosen_line(results: Section) -> str:
    decision = results["decision"]
    return _line(results, real(decision["threshold"]), decision["share"], decision["tied_share"] < 1)[0]


def first_figures(results: Section) -> dict[str, str]:
    """The library's own figures for the chosen line, which the page shows without its script."""
    decision = results["decision"]
    return {
        **{name: f"{decision['confusion'][name]:,.0f}" for name in (*CELLS, "flagged")},
        "precision": percent(decision["precision"]),
        "recall": percent(decision["recall"]),
        "payoff": money(decision["payoff_in_sample"]),
    }
