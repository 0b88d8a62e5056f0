"""Dates in a later export. What a model has learnt from "last login" is how long ago, not which day."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from churnlens.arrays import Columns, Floats
from churnlens.findings import Finding
from churnlens.models.smooths import plausible_range
from churnlens.tables import ColumnType, RawTable
from churnlens.wording import count, listing

# Not the very latest, which may be a typing error.
RECENT = 0.99
FEWEST_DATES = 20
_GRACE_DAYS = 3


def recent_dates(columns: Columns, types: Mapping[str, ColumnType]) -> dict[str, tuple[float, float]]:
    """For each date column, in days: a date that few are later than, and the latest plausible one."""
    known = {name: _known(columns[name]) for name, column in types.items() if column.kind == "date"}
    return {
        name: (float(np.quantile(days, RECENT)), plausible_range(np.sort(days))[1])
        for name, days in known.items()
        if len(days) >= FEWEST_DATES
    }


def _known(days: Floats) -> Floats:
    return days[~np.isnan(days)]


def aged_types(
    raw: RawTable, types: dict[str, ColumnType], trained: Mapping[str, tuple[float, float]]
) -> tuple[dict[str, ColumnType], list[Finding]]:
    """The types, set to move every date back by as much as the table is later than training's, if it is."""
    dates = {name: column for name, column in types.items() if column.kind == "date"}
    now = recent_dates(raw.conformed(dates).arrays(), dates)
    return aged_to({name: recent for name, (recent, _) in now.items()}, types, trained)


def aged_to(
    now: Mapping[str, float], types: dict[str, ColumnType], trained: Mapping[str, tuple[float, float]]
) -> tuple[dict[str, ColumnType], list[Finding]]:
    """Likewise, given each column's recent date in the new table."""
    dates = {name: column for name, column in types.items() if column.kind == "date"}
    gaps = [
        now[name] - recent
        for name, (recent, latest) in trained.items()
        if name in now and now[name] > latest + _GRACE_DAYS
    ]
    if not gaps:
        return types, []
    days = round(float(np.median(gaps)))
    message = (
        f"This table runs {count(days, 'day')} later than the training table, so {listing(dates)} "
        f"{'is' if len(dates) == 1 else 'are'} judged by age, as if that much earlier."
    )
    aged = types | {name: replace(column, days_back=days) for name, column in dates.items()}
    return aged, [Finding("dates_aged", message, next(iter(dates)), details={"days": days})]
