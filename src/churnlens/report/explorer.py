"""What the slider needs: exact counts at each of its stops, and the options that draw the line there."""

import math
from bisect import bisect_left
from typing import Any

from churnlens.evaluation.confusion import typed
from churnlens.evaluation.payoff import CELLS
from churnlens.report.command import LIMITS, LINES, Spelling
from churnlens.report.formats import Section, finite, noun, number, real
from churnlens.report.shapes import HEIGHT, WIDTH
from churnlens.wording import money, percent

_CELL_LABELS = "Caught", "False alarm", "Missed", "Left alone"


def explorer(results: Section) -> dict[str, Any]:
    """Read by the template for the first state, and by the script for every other."""
    decision, spelling = results["decision"], Spelling(results)
    fields = _fields(decision["goal"])
    stops, start = _stops(results, spelling)
    editable = [field["name"] for field in fields if not field["fixed"]]
    replaced = [*LIMITS, *LINES, *(["payoff"] if editable == list(CELLS) else editable)]
    return {
        "stops": stops,
        "start": start,
        "fields": fields,
        "noun": noun(results),
        "plot": {"width": WIDTH, "height": HEIGHT},
        "command": {
            "as_run": spelling.as_run(),
            "around": spelling.around(replaced),
            "prefixes": {name: spelling.prefix(name) for name in ("payoff", "value", "offer_cost", "save_rate")},
            "quote": "" if spelling.in_shell else "'",
        },
    }


def _fields(goal: Section) -> list[dict[str, Any]]:
    terms = goal["payoff"] or {"value": None, "save_rate": None}

    def field(name: str, label: str, value: float | None, **limits: float) -> dict[str, Any]:
        shown = "" if value is None else f"{value:.15g}"
        return {"name": name, "label": label, "value": shown, "fixed": False, "limits": limits}

    if goal["payoff"] and terms["save_rate"] is None:
        return [field(cell, label, terms[cell]) for cell, label in zip(CELLS, _CELL_LABELS, strict=True)]
    if goal["payoff"] and not isinstance(terms["value"], float):
        worth = field("value", "Customer value", None) | {"value": "each their own", "fixed": True}
    else:
        worth = field("value", "Customer value", terms["value"], min=0)
    rate = None if terms["save_rate"] is None else 100 * terms["save_rate"]
    cost = field("offer_cost", "Offer cost", goal["offer_cost"], min=0)
    return [worth, cost, field("save_rate", "Save rate, %", rate, min=0, max=100)]


def _stops(results: Section, spelling: Spelling) -> tuple[list[dict[str, Any]], int]:
    """The points of the curve, with the chosen line among them, and its position."""
    decision, curve = results["decision"], results["decision"]["curve"]
    values = curve.get("value_reached") or [None] * len(curve["tp"])
    points = [(*point, False) for point in zip(curve["threshold"], curve["tp"], curve["fp"], values, strict=True)]
    start = bisect_left(curve["flagged"], decision["contacted"] * (1 - 1e-12))
    counts, parts_a_tie = decision["confusion"], not math.isclose(curve["flagged"][start], decision["contacted"])
    chosen = decision["threshold"], counts["tp"], counts["fp"], decision["value_reached"], parts_a_tie
    points[start : start + (not parts_a_tie)] = [chosen]

    stops = []
    for threshold, tp, fp, value, tied in points:
        label, options = _line(results, real(threshold), (tp + fp) / curve["flagged"][-1], tied)
        stops.append({"tp": tp, "fp": fp, "value": value, "line": label, "options": spelling.options(options)})
    return stops, start


def _line(results: Section, threshold: float, share: float, tied: bool) -> tuple[str, dict[str, Any]]:
    decision, judged = results["decision"], results["evaluation"]
    # Rounded up at a digit beyond one customer, because a capacity is rounded down.
    scale = 10 ** len(str(round(judged["customers"])))
    capacity = {"capacity": f"{typed(math.ceil(round(100 * share * scale, 6)) / scale)}%"}
    if not share:
        return "nobody", {"capacity": 0}
    if decision["ranked_by"] != "score":
        # No option names a line in expected gain, so the list is cut by its length.
        goal = decision["goal"]
        line = {name: goal[name] for name in LINES if goal[name]} or {"threshold": 0}
        if share > 1 - 1e-12:
            return "everybody", {"threshold": 0}
        return f"the top {percent(share)} by risk times value", line | capacity
    if not finite(threshold):
        return "everybody", {"threshold": real(decision["curve"]["threshold"][-1])}
    shown = f"a risk of {percent(threshold)}" if judged["is_probability"] else f"a score of {number(threshold, 4)}"
    return f"{shown} or more{', sharing a tie' * tied}", {"threshold": threshold} | (capacity if tied else {})


def first_figures(results: Section) -> dict[str, str]:
    """The library's own figures for the chosen line, which the page shows without its script."""
    decision = results["decision"]
    return {
        **{name: f"{decision['confusion'][name]:,.0f}" for name in (*CELLS, "flagged")},
        "precision": percent(decision["precision"]),
        "recall": percent(decision["recall"]),
        "payoff": money(decision["payoff_in_sample"]),
    }
