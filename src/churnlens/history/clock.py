"""Times as whole microseconds since 1970 (UTC), on which every engine agrees, and the options that hold times."""

import datetime
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from churnlens.errors import OptionError
from churnlens.wording import option

SECOND = 10**6
HOUR = 3600 * SECOND
DAY = 24 * HOUR
LONGEST_DAYS = 365_000

_EPOCH = datetime.datetime(1970, 1, 1)
_LENGTH = re.compile(r"(\d+)\s*(d|days?|w|weeks?|m|mo|months?|y|yrs?|years?)?", re.IGNORECASE)
_RANGE = re.compile(r"(\d{1,9})\s*(?:([-–+])\s*(\d{1,9})?)?")

Length = str | int | datetime.timedelta
Moment = str | datetime.date | np.datetime64
OrderNumbers = tuple[int, int | None]


def whole_days(length: Length, name: str) -> int:
    """
    >>> whole_days("90d", "window"), whole_days("2 weeks", "window"), whole_days(30, "window")
    (90, 14, 30)
    >>> whole_days("3m", "window"), whole_days("1y", "window"), whole_days("12 months", "window")
    (90, 365, 365)
    """
    days = 0.0
    if isinstance(length, datetime.timedelta):
        days = length / datetime.timedelta(days=1)
    elif match := _LENGTH.fullmatch(str(length).strip()):
        amount, unit = float(match[1]), (match[2] or "d")[0].lower()
        days = amount * {"d": 1, "w": 7, "m": 30, "y": 365}[unit] + (5 * (amount // 12) if unit == "m" else 0)
    if not 1 <= days <= LONGEST_DAYS or days % 1:
        raise OptionError(f"{option(name)} is {length!r}. Give a whole number and a unit, such as 90d, 12w, 3m or 1y.")
    return int(days)


def order_range(numbers: str | int | Iterable[Any] | None) -> OrderNumbers | None:
    """The first and last order number wanted; the last is None if there is no upper end.

    >>> order_range("2-6"), order_range(3), order_range("4+"), order_range(range(2, 7)), order_range((2, 6))
    ((2, 6), (3, 3), (4, None), (2, 6), (2, 6))
    """
    if numbers is None:
        return None
    text = str(numbers)
    if isinstance(numbers, Iterable) and not isinstance(numbers, str):
        items = list(numbers)
        is_run = all(isinstance(item, int) for item in items) and items and (np.diff(items) == 1).all()
        if is_run or (isinstance(numbers, tuple) and len(items) == 2):
            text = f"{items[0]}-{items[-1] or ''}"
    if match := _RANGE.fullmatch(text.strip()):
        first = int(match[1])
        last = int(match[3]) if match[3] else None if match[2] else first
        if first >= 1 and (last is None or last >= first):
            return first, last
    raise OptionError(f"{option('order_numbers')} is {numbers!r}. Give one number or a range, such as 2-6 or 3+.")


def instant(moment: Moment, name: str) -> int:
    """A date (its midnight), a time or ISO text as microseconds. Offsets become UTC.

    >>> instant("1970-01-02", "cutoffs") == instant("1970-01-02T02:00+02:00", "cutoffs") == DAY
    True
    """
    try:
        parsed = datetime.datetime.fromisoformat(str(moment).strip())
    except ValueError:
        raise OptionError(f"{option(name)} holds {moment!r}. Write a date as 2024-04-01.") from None
    if parsed.tzinfo:
        parsed = parsed.astimezone(datetime.UTC).replace(tzinfo=None)
    return (parsed - _EPOCH) // datetime.timedelta(microseconds=1)


def instants(moments: Moment | Iterable[Moment], name: str) -> tuple[int, ...]:
    """One moment or many, distinct and in order."""
    several = moments if isinstance(moments, Iterable) and not isinstance(moments, str) else [moments]
    found = tuple(sorted({instant(moment, name) for moment in several}))
    if not found:
        raise OptionError(f"{option(name)} is empty. Give at least one date.")
    return found


def as_moment(time: int) -> datetime.date:
    """A date if `time` is a midnight, else a datetime."""
    moment = _EPOCH + datetime.timedelta(microseconds=time)
    return moment if time % DAY else moment.date()


def microseconds(times: pl.Series) -> pl.Series:
    return times.cast(pl.Datetime("us")).to_physical()


def midnight(time: int) -> int:
    return time - time % DAY
