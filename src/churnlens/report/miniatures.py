"""Effect curves small enough to set side by side. The template draws them, which takes no time worth measuring."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from churnlens.report.formats import Names, Section, fixed, level, shortened


@dataclass(frozen=True)
class Bar:
    label: str
    shown: str
    left: float
    width: float
    rises: bool


@dataclass(frozen=True)
class Miniature:
    """Bars for a category, or else a line. Places are percentages of the picture's width or height."""

    name: str
    detail: str
    bars: Sequence[Bar] = ()
    line: str = ""
    zero: float = 0
    ends: tuple[str, str] = ("", "")


def as_bars(driver: Section) -> bool:
    """Whether a column's effect is drawn level by level, rather than as a line."""
    return driver["kind"] == "category" or sum(point["value"] is not None for point in driver["curve"]) < 3


def miniatures(drivers: Sequence[Section], names: Names) -> list[Miniature]:
    """All on one scale, so that a small effect looks small."""
    changes = [0, *(point["points"] for driver in drivers for point in driver["curve"])]
    lowest, reach = min(changes), max(changes) - min(changes) or 1

    def place(change: float) -> float:
        return round(100 * (change - lowest) / reach, 1)

    def bar(point: Section) -> Bar:
        change = point["points"]
        left, right = sorted([place(0), place(change)])
        return Bar(shortened(level(point["value"]), 40), f"{change:+z.1f}", left, round(right - left, 1), change > 0)

    def miniature(driver: Section) -> Miniature:
        name, curve = names.label(driver["column"]), driver["curve"]
        detail = f"Typically {fixed(driver['importance'], 1)} points"
        if as_bars(driver):
            return Miniature(name, detail, [bar(point) for point in curve], zero=place(0))
        known = [point for point in curve if point["value"] is not None]
        values, heights = [point["value"] for point in known], [point["points"] for point in known]
        detail += f"; from {min(heights):+z.1f} to {max(heights):+z.1f}"
        if len(known) < len(curve):
            detail += f", and {curve[-1]['points']:+z.1f} for a blank"
        xs = [date.fromisoformat(day).toordinal() for day in values] if driver["kind"] == "date" else values
        across = [100 * (x - xs[0]) / (xs[-1] - xs[0] or 1) for x in xs]
        line = " ".join(f"{x:.1f},{100 - place(height):.1f}" for x, height in zip(across, heights, strict=True))
        return Miniature(name, detail, line=line, zero=100 - place(0), ends=(level(values[0]), level(values[-1])))

    return [miniature(driver) for driver in drivers]
