"""Dates in a later export. What a model has learnt from "last login" is how long ago, not which day."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from churnlens.arrays import Columns, Floats
from churnlens.errors import OptionError
from churnlens.findings import Finding
from churnlens.models.smooths import plausible_range
from churnlens.tables import ColumnType, RawTable
from churnlens.wording import count, listing, option

# Not the very latest, which may be a typing error.
RECENT = 0.99
FEWEST_DATES = 20
GRACE_DAYS = 3

Types: TypeAlias = dict[str, ColumnType]
# For each date column, in days: a date that few are later than, and the latest plausible one.
RecentDates: TypeAlias = Mapping[str, tuple[float, float]]


def recent_dates(columns: Columns, types: Mapping[str, ColumnType]) -> dict[str, tuple[float, float]]:
    """Of the date columns that have enough dates to tell."""
    known = {name: _known(columns[name]) for name, column in types.items() if column.kind == "date"}
    return {
        name: (float(np.quantile(days, RECENT)), plausible_range(np.sort(days))[1])
        for name, days in known.items()
        if len(days) >= FEWEST_DATES
    }


def _known(days: Floats) -> Floats:
    return days[~np.isnan(days)]


def moved_back(types: Types, days: int) -> Types:
    """The types, set to take so many days off every date."""
    return {
        name: replace(column, days_back=days) if column.kind == "date" else column for name, column in types.items()
    }


def aged_types(raw: RawTable, types: Types, trained: RecentDates) -> tuple[Types, list[Finding]]:
    """The types, set to move every date back by as much as the table is later than training's, if it is."""
    dates = {name: types[name] for name in trained}
    columns = raw.conformed(dates).arrays()
    if now := recent_dates(columns, dates):
        return aged_to({name: recent for name, (recent, _) in now.items()}, types, trained)
    if any((columns[name] > latest + GRACE_DAYS).any() for name, (_, latest) in trained.items()):
        raise unknown_age(trained, f"fewer than {FEWEST_DATES} dates")
    message = (
        f"There are too few dates in {listing(trained)} to show when this table was exported, so it is taken to be as "
        f"old as the training table. If it is later, give {option('days_later')}."
    )
    return types, [Finding("dates_not_aged", message, next(iter(trained)), "warning")]


def aged_to(now: Mapping[str, float], types: Types, trained: RecentDates) -> tuple[Types, list[Finding]]:
    """Likewise, given each column's recent date in the new table."""
    gaps = [
        now[name] - recent
        for name, (recent, latest) in trained.items()
        if name in now and now[name] > latest + GRACE_DAYS
    ]
    if not gaps:
        return types, []
    days = math.floor(np.median(gaps) + 0.5)  # as SQL can round
    dates = [name for name, column in types.items() if column.kind == "date"]
    message = (
        f"This table runs {count(days, 'day')} later than the training table, so {listing(dates)} "
        f"{'is' if len(dates) == 1 else 'are'} judged by age, as if that much earlier. "
        f"{option('days_later')} sets the number."
    )
    return moved_back(types, days), [Finding("dates_aged", message, dates[0], details={"days": days})]


def unknown_age(trained: RecentDates, given: str) -> OptionError:
    return OptionError(
        f"The model judges {listing(trained)} by how long ago it was, and {given} cannot show when the data was "
        f"exported. Give {option('days_later')}, the days since the training table was exported (0 for the same "
        "export), or score a whole table."
    )
