"""Which columns move the risk, and which way."""

import math
from datetime import UTC, datetime

from churnlens.evaluation.intervals import Z
from churnlens.report.drawing import BLUE, GREY, MUTED, ORANGE, Chart
from churnlens.report.formats import Names, Section, finite, fixed, level, odds_ratio, real
from churnlens.report.miniatures import as_bars
from churnlens.report.shapes import Row, axis, dots, layer, line, plane, rows

_MOST_ROWS = 8
_WIDEST_ODDS = 1000
_FEW_BLANKS = 0.01
_CHANGE = "Change in risk, points"


def drivers_of(results: Section) -> list[Section]:
    return results["drivers"]["columns"] if "drivers" in results else []


def importance(results: Section) -> Chart | None:
    found, names = drivers_of(results), Names(results)
    if not found:
        return None
    entries = [Row(names.label(d["column"]), d["importance"], fixed(d["importance"], 1)) for d in found[:_MOST_ROWS]]
    some = f"The top {len(entries)} of {len(found):,} columns. " if len(found) > len(entries) else ""
    return Chart(
        f"“{entries[0].label}” moves the risk most",
        f"{some}A bar is how far a column typically moves a customer’s risk, up or down.",
        rows(entries, axis("Typical effect on a customer’s risk, percentage points", nice=True)),
    )


def effect(results: Section, column: str | None = None) -> Chart | None:
    """Of `column`, or of the one that matters most."""
    driver = next((each for each in drivers_of(results) if column in (None, each["column"])), None)
    if not driver or not driver["curve"]:
        return None
    names, curve = Names(results), driver["curve"]
    title = names.sentence(driver["sentence"]) or f"The effect of {names.label(driver['column'])}"
    known = [point for point in curve if point["value"] is not None]
    note = "The change in average risk if every customer had this value."
    if as_bars(driver):
        entries = [
            Row(level(p["value"]), p["points"], f"{p['points']:+z.1f}", colour=ORANGE if p["points"] > 0 else BLUE)
            for p in curve
        ]
        return Chart(title, note, rows(entries, axis(_CHANGE, nice=True)))
    x, values = axis(names.label(driver["column"]), zero=False, nice=False), [point["value"] for point in known]
    if driver["kind"] == "date":
        x = axis(names.label(driver["column"]), "%Y-%m-%d", type="utc") | {"type": "temporal"}
        values = [datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp() * 1000 for day in values]
    elif values[-1] - values[0] < _MOST_ROWS and all(float(value).is_integer() for value in values):
        x["axis"] |= {"values": values, "tickCount": len(values)}
    changes, across = [point["points"] for point in known], {"x": values[0], "x2": values[-1]}
    layers = [
        layer("rule", [across | {"y": 0}], color=MUTED, strokeDash=[4, 4]),
        line(values, changes),
        dots(({"x": x, "y": y} for x, y in zip(values, changes, strict=True)), size=28),
    ]
    if (blank := curve[-1])["value"] is None:
        note += f" For a blank: {blank['points']:+z.1f}."
        if blank["share"] >= _FEW_BLANKS:
            note += " That is the orange line."
            layers.append(layer("rule", [across | {"y": blank["points"]}], color=ORANGE, strokeWidth=2))
    return Chart(title, note, plane(x, axis(_CHANGE), *layers, height=190))


def odds_ratios(results: Section) -> Chart | None:
    """The clearest terms."""
    terms = list(filter(_stands_alone, map(_by_step, results["linear"]["coefficients"]["rows"])))
    if not terms:
        return None
    terms = sorted(terms, key=lambda term: -abs(term["z"] if finite(term["z"]) else term["estimate"]))[:_MOST_ROWS]
    names, entries = Names(results), []
    for term in sorted(terms, key=lambda term: -term["odds_ratio"]):
        ratio, low, high = (_within_reach(term[key]) for key in ("odds_ratio", "low", "high"))
        colour = GREY if low <= 1 <= high else ORANGE if ratio > 1 else BLUE
        entries.append(
            Row(names.term(term["term"]) + term["per"], ratio, odds_ratio(term["odds_ratio"]), low, high, colour)
        )
    ends = [1.0, *(end for row in entries for end in (row.value, row.low, row.high) if finite(end))]
    reach = max(max(ends), 1 / min(ends), 1.1) * 1.05
    steps = (1.05, 1.1) if reach < 1.25 else (1.25, 2) if reach < 2.5 else (2, 5, 10) if reach < 40 else (10, 100, 1000)
    ticks = sorted({1, *(tick for step in steps if step <= reach for tick in (step, 1 / step))})
    x = axis("Odds ratio (1 is no effect)", ".3~r", ticks, type="log", domain=[1 / reach, reach], nice=False)
    clearest = terms[0]
    title = (
        f"“{names.term(clearest['term'])}” multiplies the odds by {odds_ratio(clearest['odds_ratio'])}{clearest['per']}"
    )
    note = (
        "Odds are the chance of the outcome over the chance against it. A ratio is for one more of a number, or the "
        "step shown, or against a category’s baseline. The linear model holds the other columns fixed, so columns "
        "that overlap can point opposite ways."
    )
    if finite(entries[0].low):
        note += " Lines are 95% ranges."
    return Chart(title, note, rows(entries, x, origin=1, bars=False))


def _stands_alone(term: Section) -> bool:
    """One piece of a curve means nothing alone, so those are left to the table."""
    if term["term"] == "(Intercept)" or "spline(" in term["term"] or "poly(" in term["term"]:
        return False
    return bool(term["estimate"]) and 0 < real(term["odds_ratio"]) < math.inf


def _by_step(term: Section) -> Section:
    """One more unit of income moves nothing, and one more of a tiny share moves everything."""
    step = term.get("step", 1)
    if step == 1:
        return {**term, "per": f" vs {term['baseline']}" if term.get("baseline") else ""}

    def ratio(log_odds: float) -> float:
        return math.exp(min(max(log_odds * step, -700), 700))

    estimate, margin = real(term["estimate"]), Z * real(term["std_error"])
    ends = {"low": ratio(estimate - margin), "high": ratio(estimate + margin)} if finite(margin) else {}
    return {**term, "odds_ratio": ratio(estimate), **ends, "per": f" per {step:,g}"}


def _within_reach(ratio: float | str | None) -> float:
    return math.nan if ratio is None else min(max(real(ratio), 1 / _WIDEST_ODDS), _WIDEST_ODDS)
