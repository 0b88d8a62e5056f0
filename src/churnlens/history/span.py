"""The stretch of time that a log really covers. Past its end, silence says nothing."""

from dataclasses import dataclass

import narwhals as nw
import numpy as np
import polars as pl

from churnlens.errors import DataError
from churnlens.findings import Finding
from churnlens.history.clock import DAY, Moment, as_moment, instant, midnight
from churnlens.history.ledger import Frame
from churnlens.wording import count, option

# With this many purchases, a long silence at either end is no chance.
_BUSY = 200
_STRAY_SHARE = 0.005


@dataclass(frozen=True, slots=True)
class Span:
    """The log covers ``start <= time < end``. `tick` is its resolution: a day, or a microsecond."""

    start: int
    end: int
    tick: int
    rows: int

    @property
    def days(self) -> int:
        return (midnight(self.end) - self.start) // DAY

    @property
    def last_seen(self) -> int:
        """The latest time that an order in the log could bear."""
        return self.end - self.tick


def daily_counts(lines: Frame, *also_by: str) -> Frame:
    """What `find_span` needs to know of rows with a time and a refund flag."""
    time = nw.col("time")
    return (
        lines.with_columns(day=time // DAY)
        .group_by("day", *also_by)
        .agg(rows=nw.len(), refunds=nw.col("refund").cast(nw.Int64).sum(), latest=time.max())
    )


def find_span(counts: pl.DataFrame, column: str, observed_until: Moment | None) -> tuple[Span, list[Finding]]:
    """From `daily_counts`, of which there may be several for a day."""
    days = counts.group_by("day").agg(pl.col("rows", "refunds").cast(pl.Int64).sum(), pl.col("latest").max())
    days = days.sort("day").with_columns(bought=pl.col("rows") - pl.col("refunds"))
    if not days["bought"].sum():
        raise DataError("The order log holds no purchase: every row is a refund, or lacks a time.")
    tick = DAY if (days["latest"] % DAY == 0).all() else 1
    body = _without_strays(days.filter(pl.col("bought") > 0)) if days["bought"].sum() >= _BUSY else days
    start, end = body["day"][0] * DAY, body["latest"][-1] + tick
    rows, findings = int(days["rows"].sum()), []
    if observed_until is not None:
        until = instant(observed_until, "observed_until")
        is_whole_day = ":" not in str(observed_until) or tick == DAY
        end = midnight(until) + DAY if is_whole_day else until
        if end <= start:
            raise DataError(f"{option('observed_until')} is before the log begins, on {as_moment(start)}.")
    elif outside := rows - int(days.filter(pl.col("day").is_between(body["day"][0], body["day"][-1]))["rows"].sum()):
        message = (
            f"The log is taken to run from {as_moment(start)} to {as_moment(midnight(end - 1))}. Outside that lie "
            f"{count(outside, 'row')}: refunds, or dates far from all others. {option('observed_until')} sets the end."
        )
        findings.append(Finding("stray_times", message, column, "warning", {"rows": outside}))
    return Span(start, end, tick, rows), findings


def _without_strays(days: pl.DataFrame) -> pl.DataFrame:
    """Cuts off the few rows beyond a silence far longer than any within: one 2099 must not make everyone churn."""
    share = days["bought"].cum_sum().to_numpy()[:-1] / days["bought"].sum()
    gaps = np.diff(days["day"].to_numpy())
    early, late = share <= _STRAY_SHARE, share >= 1 - _STRAY_SHARE
    breaks = gaps > max(14, 3 * gaps[~early & ~late].max(initial=0))
    first = np.flatnonzero(breaks & early).max(initial=-1) + 1
    last = np.flatnonzero(breaks & late).min(initial=len(gaps))
    return days[int(first) : int(last) + 1]
