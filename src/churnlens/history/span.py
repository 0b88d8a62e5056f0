"""The stretch of time that a log really covers. Past its end, silence says nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import narwhals as nw
import numpy as np
import polars as pl

from churnlens.arrays import Ints
from churnlens.errors import DataError
from churnlens.findings import Finding
from churnlens.history.clock import DAY, Moment, as_moment, instant, midnight
from churnlens.history.ledger import Frame
from churnlens.wording import count, option

# With this many purchases, a long silence at either end is no chance.
_BUSY = 200
_STRAY_SHARE = 0.005
# A stretch is unobserved if it has under this share of the purchases expected of it, and that is at least so many.
_THIN = 0.15
_FEWEST_EXPECTED = 50
_MOST_IN_A_TAIL = 0.05
_SHORTEST_DAYS = 4
_NEARBY_DAYS = 28
# A business may close for two weeks and the weekends around them.
_LONGEST_CLOSURE = 18 * DAY


@dataclass(frozen=True, slots=True)
class Span:
    """The log covers ``start <= time < end``. `tick` is its resolution: a day, or a microsecond.

    `silences` are the stretches within it, from and until, in which a busy log has next to no purchases.
    """

    start: int
    end: int
    tick: int
    rows: int
    silences: tuple[tuple[int, int], ...] = ()

    @property
    def is_busy(self) -> bool:
        return self.rows >= _BUSY

    @property
    def holes(self) -> list[tuple[int, int]]:
        """The silences that are too long for a holiday."""
        return [(start, end) for start, end in self.silences if end - start > _LONGEST_CLOSURE]

    def observes(self, cutoff: int, window: int) -> bool:
        """Whether no order in this window means churn: it touches no hole, and is not mostly a closure."""
        until = cutoff + window
        is_open = 2 * _overlap(self.silences, cutoff, until) <= window
        return until <= self.end and is_open and not _overlap(self.holes, cutoff, until)

    def remembers(self, cutoff: int, window: int) -> bool:
        """Whether enough of the window before the cutoff was seen to say who is active, and how silent."""
        return 3 * _overlap(self.holes, cutoff - window, cutoff) <= window

    def watched_until(self) -> nw.Expr:
        """For a row with a `time`, the start of the next hole, or else the end of the log."""
        until = nw.lit(self.end, nw.Int64)
        for start, end in reversed(self.holes):
            until = nw.when(nw.col("time") < end).then(nw.lit(start, nw.Int64)).otherwise(until)
        return until

    def check_today(self, window: int) -> None:
        if not self.remembers(self.end, window):
            raise self.hole_error("it cannot show who is active as it ends")

    def hole_error(self, consequence: str) -> DataError:
        start, end = (self.holes or self.silences)[-1]
        return DataError(
            f"{_silence(start, end)}, so {consequence}. Export the missing orders, or end the log on "
            f"{as_moment(start - DAY)} with {option('observed_until')}."
        )

    @property
    def days(self) -> int:
        return (midnight(self.end) - self.start) // DAY


def _overlap(stretches: Sequence[tuple[int, int]], start: int, end: int) -> int:
    return sum(max(0, min(end, until) - max(start, since)) for since, until in stretches)


def _silence(start: int, end: int) -> str:
    return f"The log has next to no orders from {as_moment(start)} to {as_moment(end - DAY)}"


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
    is_busy, open_days = days["bought"].sum() >= _BUSY, days.filter(pl.col("bought") > 0)
    body = _without_sparse_tail(_without_strays(open_days)) if is_busy else days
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
            f"{count(outside, 'row')}: refunds, dates far from all others, or a thin tail such as pre-orders. "
            f"{option('observed_until')} sets the end."
        )
        findings.append(Finding("stray_times", message, column, "warning", {"rows": outside}))
    covered = open_days.filter((pl.col("day") * DAY).is_between(start, end, closed="left"))
    span = Span(start, end, tick, rows, _silences(covered) if is_busy else ())
    for since, until in span.holes:
        message = f"{_silence(since, until)}. No window that touches those days counts as churn. Are orders missing?"
        findings.append(Finding("hole_in_log", message, column, "warning", {"days": (until - since) // DAY}))
    return span, findings


def _without_strays(days: pl.DataFrame) -> pl.DataFrame:
    """Cuts off the few rows beyond a silence far longer than any within: one 2099 must not make everyone churn."""
    share = days["bought"].cum_sum().to_numpy()[:-1] / days["bought"].sum()
    gaps = np.diff(days["day"].to_numpy())
    early, late = share <= _STRAY_SHARE, share >= 1 - _STRAY_SHARE
    breaks = gaps > max(14, 3 * gaps[~early & ~late].max(initial=0))
    first = np.flatnonzero(breaks & early).max(initial=-1) + 1
    last = np.flatnonzero(breaks & late).min(initial=len(gaps))
    return days[int(first) : int(last) + 1]


def _bought_before(days: pl.DataFrame, day: Ints) -> Ints:
    return np.append(0, days["bought"].cum_sum())[np.searchsorted(days["day"].to_numpy(), day)]


def _without_sparse_tail(days: pl.DataFrame) -> pl.DataFrame:
    """Cuts the log where its orders fall at once, and for good, to a trickle. A slow decline is left alone."""
    starts, total = days["day"].to_numpy().astype(np.int64) + 1, int(days["bought"].sum())
    so_far, length = _bought_before(days, starts), starts[-1] - starts
    recent = (so_far - _bought_before(days, starts - _NEARBY_DAYS)) / _NEARBY_DAYS
    rate, tail = np.minimum(recent, so_far / (starts - starts[0] + 1)), total - so_far
    soon, soon_days = _bought_before(days, starts + _NEARBY_DAYS) - so_far, np.minimum(length, _NEARBY_DAYS)
    is_thin = (tail <= _THIN * rate * length) & (soon <= _THIN * rate * soon_days) & (tail <= _MOST_IN_A_TAIL * total)
    is_clear = (length >= _SHORTEST_DAYS) & (rate * soon_days >= _FEWEST_EXPECTED)
    if not len(cuts := np.flatnonzero(is_thin & is_clear)):
        return days
    # The cut that leaves every day of well under the usual rate to the tail, and every other day to the log.
    shortfall = 2 * _THIN * rate[cuts[0]] * length[cuts] - tail[cuts]
    return days[: int(cuts[np.argmax(shortfall)]) + 1]


def _silences(days: pl.DataFrame) -> tuple[tuple[int, int], ...]:
    """Gaps between ordinary days that neither the log's calendar (weekly, monthly) nor chance explains."""
    ordinary = days.filter(pl.col("bought") >= _THIN * pl.col("bought").median())["day"].to_numpy().astype(np.int64)
    if len(ordinary) < 2:
        return ()
    starts, ends = ordinary[:-1] + 1, ordinary[1:]
    low, usual, high = np.quantile(ends - starts, [0.1, 0.5, 0.9])
    is_long = ends - starts > max(_SHORTEST_DAYS, usual + 6 * (high - low))
    starts, ends, nearby = starts[is_long], ends[is_long], _NEARBY_DAYS + int(usual)
    early, opened, closed, late = (_bought_before(days, at) for at in (starts - nearby, starts, ends, ends + nearby))
    after = (late - closed) / np.minimum(nearby, ordinary[-1] + 1 + usual - ends)
    expected = np.minimum((opened - early) / nearby, after) * (ends - starts)
    is_silent = (expected >= _FEWEST_EXPECTED) & (closed - opened <= _THIN * expected)
    return tuple(
        (int(start) * DAY, int(end) * DAY) for start, end in zip(starts[is_silent], ends[is_silent], strict=True)
    )
