"""Dates in a later export. What a model has learnt from "last login" is how long ago, not which day.

Each date column has a landmark that moves with the export and that a few stray dates cannot move. The column whose
dates lie closest together is believed, as it is both the best clock and the one that a wrong gap would harm most.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from msgspec import Struct, structs

from churnlens.arrays import Columns, Floats
from churnlens.errors import OptionError
from churnlens.findings import Finding
from churnlens.tables import ColumnType
from churnlens.wording import count, listing, option

FEWEST_DATES = 20
GRACE_DAYS = 3
MANY_DATES = 200  # so that a landmark is no stray by chance
# Among n dates, chance may put so many times training's share past its latest, and one more for each FEWEST_DATES.
STRAY_FACTOR, MOST_SPARE_STRAYS = 7, 3
# A run that peters out ends anywhere. So one that goes on must end in clear days, or have so many √m dates more than
# the m that training's share of strays makes it.
STRAY_ERRORS = 4
# Among n dates, chance may leave a pause of so many widths / n, and move a percentile by so many widths / √n.
PAUSE_FACTOR, SLACK_FACTOR = 50, 5

_WIDEST_CROWD = 60
_SHORTEST_PAUSE = 14.0
_DATES_TO_A_STEP = 5

Types: TypeAlias = dict[str, ColumnType]


class RecentDates(Struct, frozen=True, array_like=True):
    """How a date column ends in training, in whole days.

    A crowded column, such as the last login, has a percentile as its `landmark`. A thin one, such as the day of
    signing up, has the last date of its unbroken run, since a percentile of it would be weeks out by chance.
    """

    landmark: float
    latest: float  # but for strays
    percentile: int = 99  # the landmark is not before it
    width: float = 0.0  # from the 75th percentile to the 95th
    pause: float | None = None  # the longest that does not break the run; None for a crowded column
    strays: float = 0.0  # the share of dates that are clearly past `latest`
    step: float = 0.0  # if it moves only now and then, as a monthly invoice's date does, by how much
    clear: float = 0.0  # days past `latest`, halfway to the first stray

    @property
    def crowded(self) -> bool:
        """Whether it follows the export to within days."""
        return self.pause is None and not self.step

    def longest_pause(self, dates: float) -> float:
        return -1 if self.pause is None else self.pause + PAUSE_FACTOR * self.width / dates

    @property
    def least_slack(self) -> float:
        """How far a step, or 5% of unusual customers, could move the landmark."""
        return GRACE_DAYS + self.step + self.width / 4


Trained: TypeAlias = Mapping[str, RecentDates]


def day_counts(days: Floats) -> Counter[float]:
    """All that is needed of a column. The counts of a table's pieces add up."""
    distinct, counts = np.unique(np.floor(days[~np.isnan(days)]), return_counts=True)
    return Counter(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))


def recent_dates(columns: Columns, types: Mapping[str, ColumnType]) -> dict[str, RecentDates]:
    """Of the date columns that have enough dates to tell."""
    counted = {name: day_counts(columns[name]) for name, column in types.items() if column.kind == "date"}
    return {name: _described(days) for name, days in counted.items() if days.total() >= FEWEST_DATES}


def _described(days: Counter[float]) -> RecentDates:
    dates = days.total()
    median, low, recent, high = (_landmark(days, percentile) for percentile in (50, 75, 90, 95))
    width = high - low
    if width <= _WIDEST_CROWD:
        shape = RecentDates(recent, min(max(days), recent + width), 90, width)
    else:
        pauses = np.diff(sorted(day for day in days if median <= day <= high))
        pause = max(float(np.sort(pauses)[len(pauses) * 9 // 10]), _SHORTEST_PAUSE)
        end = _landmark(days, 95, RecentDates(0, 0, 95, width, pause).longest_pause(dates))
        shape = RecentDates(end, end, 95, width, pause)
    clear = min((day - shape.latest for day in days if day > shape.latest), default=0) / 2
    return structs.replace(shape, strays=(_later(days, shape) + 1) / (dates + 1), step=_step(days), clear=clear)


def _step(days: Counter[float]) -> float:
    shared = sorted(day for day, dates in days.items() if dates >= _DATES_TO_A_STEP)
    if len(shared) < 2 or 10 * sum(days[day] for day in shared) < 9 * days.total():
        return 0.0
    usual = float(np.median(np.diff(shared)))
    return usual if usual > GRACE_DAYS else 0.0


def _landmark(days: Counter[float], percentile: int, pause: float = -1) -> float:
    """The first day, from the percentile on, that is followed by a longer pause than this."""
    ordered = sorted(days)
    reached = 100 * np.cumsum([days[day] for day in ordered]) >= percentile * days.total()
    return ordered[int(np.argmax(reached & (np.diff(ordered, append=np.inf) > pause)))]


def _later(days: Counter[float], trained: RecentDates) -> int:
    return sum(dates for day, dates in days.items() if day > trained.latest + GRACE_DAYS)


def best_clock_first(trained: Trained) -> list[str]:
    return sorted(trained, key=lambda name: trained[name].width + trained[name].step)


@dataclass(frozen=True)
class _Reading:
    """What one column of a new table says."""

    gap: float
    slack: float
    enough: bool
    crowded: bool
    later: bool  # it goes past training's latest date, as the same export could not

    @property
    def moved(self) -> bool:
        return self.enough and self.later and self.gap > GRACE_DAYS


def _reading(days: Counter[float], trained: RecentDates) -> _Reading:
    dates = days.total()
    gap = _landmark(days, trained.percentile, trained.longest_pause(dates)) - trained.landmark
    later, strays = _later(days, trained), trained.strays * dates
    by_chance = STRAY_FACTOR * strays + min(dates / FEWEST_DATES, MOST_SPARE_STRAYS)
    runs_on = trained.pause is not None and dates >= MANY_DATES and gap > trained.longest_pause(dates)
    runs_on &= gap < trained.clear or later > strays + STRAY_ERRORS * math.sqrt(strays)
    enough = dates >= FEWEST_DATES
    slack = trained.least_slack + SLACK_FACTOR * trained.width / math.sqrt(dates)
    return _Reading(gap, slack, enough, enough and trained.crowded, runs_on or later > by_chance)


def aged(now: Mapping[str, Counter[float]], types: Types, trained: Trained) -> tuple[Types, list[Finding]]:
    """The types, set to move every date back by as much as the table is later than training's, if it is.

    `now` has the `day_counts` of the new table's columns. `sql_ageing` states the same rule.
    """
    if not trained:
        return types, []
    readings = {name: _reading(now[name], trained[name]) for name in best_clock_first(trained) if now[name]}
    moved = {name: each for name, each in readings.items() if each.moved}
    if doubt := _disagreement(readings, moved) if moved else _doubt_of_same_export(readings):
        raise _unknown_age(trained, doubt)
    if not moved:
        message = (
            f"The dates in {listing(trained)} are not clearly later than training's, so this table is taken to be of "
            "the same export. If it is part of a later one, such as only the idle customers, give "
            f"{option('days_later')}."
        )
        return types, [Finding("dates_not_aged", message, next(iter(trained)), "warning")]
    clock = next(iter(moved))
    days = int(moved[clock].gap)
    dates = [name for name, column in types.items() if column.kind == "date"]
    message = (
        f"Going by {clock!r}, this table was exported {count(days, 'day')} after the training table, so "
        f"{listing(dates)} {'is' if len(dates) == 1 else 'are'} judged by age. If not, give {option('days_later')}."
    )
    return moved_back(types, days), [Finding("dates_aged", message, clock, details={"days": days})]


def _disagreement(readings: Mapping[str, _Reading], moved: Mapping[str, _Reading]) -> str | None:
    """A column that stands still, as a date of birth does, contradicts nothing unless it was the only good clock."""
    at_least = max(each.gap - each.slack for each in moved.values())
    at_most = min(each.gap + each.slack for each in moved.values())
    clock_stopped = any(each.crowded for each in readings.values()) and not any(each.crowded for each in moved.values())
    if at_least <= at_most and not clock_stopped:
        return None
    gaps = [f"{name!r} has moved by {count(each.gap, 'day')}" for name, each in readings.items() if each.enough]
    return f"the columns disagree on when this table was exported: {', '.join(gaps)}"


def _doubt_of_same_export(readings: Mapping[str, _Reading]) -> str | None:
    for name, each in readings.items():
        if each.later:
            return f"{name!r} has dates later than training's, but too few to show when this table was exported"
        if each.crowded and each.gap < -each.slack:
            return f"{name!r} ends {count(-each.gap, 'day')} before training's, as in an older export or a selection"
    return None


def moved_back(types: Types, days: int) -> Types:
    """The types, set to take so many days off every date."""
    return {
        name: replace(column, days_back=days) if column.kind == "date" else column for name, column in types.items()
    }


def _unknown_age(trained: Trained, why: str) -> OptionError:
    return OptionError(
        f"The model judges {listing(trained)} by how long ago it was, and {why}. Give {option('days_later')}, the "
        "days since the training table was exported (0 for the same export)."
    )
