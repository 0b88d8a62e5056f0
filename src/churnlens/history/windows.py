"""How long a silence is churn, and the cutoffs at which a model is trained and tested."""

import datetime
import math
from dataclasses import dataclass

import narwhals as nw
import numpy as np
import polars as pl

from churnlens.errors import DataError
from churnlens.history.clock import DAY, as_moment, midnight
from churnlens.history.features import before
from churnlens.history.kaplan_meier import Curve, kaplan_meier
from churnlens.history.ledger import Frame, Ledger
from churnlens.history.log import Log
from churnlens.history.span import Span
from churnlens.records import Record
from churnlens.wording import count, option, percent

USUAL_WINDOWS = (7, 14, 21, 30, 45, 60, 90, 120, 180, 270, 365)
_MOST_TESTS = 3
_MOST_CUTOFFS = 12
_RETURNS_COVERED = 0.9
_FEW_AT_RISK = 30


@dataclass(frozen=True, slots=True)
class Fold:
    train: tuple[datetime.date, ...]
    test: datetime.date


@dataclass(frozen=True, slots=True, repr=False)
class Plan(Record):
    """`cutoffs` are whole windows apart and all have observed labels. `today` lies just after the log's end."""

    window_days: int
    cutoffs: tuple[datetime.date, ...]
    folds: tuple[Fold, ...]
    today: datetime.date


def longest_window(span: Span) -> int:
    """A backtest needs three windows: one of history, one of training labels and one of test labels."""
    return span.days // 3


def start_of_tests(span: Span) -> int:
    """No test cutoff is earlier, whatever the window, so whatever is chosen on earlier rows has seen no test label."""
    return midnight(span.end) - longest_window(span) * DAY


def plan_cutoffs(span: Span, window_days: int) -> Plan:
    if window_days > (longest := longest_window(span)):
        remedy = f"The longest that fits is {option('window', f'{longest}d')}."
        raise DataError(
            f"The log covers {count(span.days, 'day')}, too few for a window of {count(window_days, 'day')}: training "
            f"and testing need three windows. {remedy if longest else 'Use a longer log.'}"
        )
    window = window_days * DAY
    every = range(midnight(span.end) - window, span.start + window - 1, -window)
    times = [time for time in every if span.observes(time, window) and span.remembers(time, window)]
    times = times[:_MOST_CUTOFFS][::-1]
    cutoffs = tuple(map(as_moment, times))
    tests = [position for position, time in enumerate(times) if position and time >= start_of_tests(span)]
    if not tests:
        raise span.hole_error(f"too few windows of {count(window_days, 'day')} were seen to train and test on")
    folds = tuple(Fold(cutoffs[:position], cutoffs[position]) for position in tests[-_MOST_TESTS:])
    return Plan(window_days, cutoffs, folds, as_moment(span.end))


@dataclass(frozen=True, slots=True, repr=False)
class WindowAdvice(Record):
    """From the gaps between purchase days before `read_until`, by Kaplan-Meier.

    In `windows`, `silent` is the share of purchases followed by that long a silence, and `come_back` the share of
    those silent customers who bought again within `followed_days` of that purchase.
    """

    window_days: int
    longest_days: int
    median_gap_days: float
    come_back: float
    followed_days: int
    read_until: datetime.date
    text: str
    windows: pl.DataFrame


def advise_window(log: Log, also_days: int | None = None) -> WindowAdvice:
    """The shortest usual window that holds 90% of the returns, or else the longest that fits.

    `also_days` adds a row to the table.
    """
    longest, until = longest_window(log.span), start_of_tests(log.span)
    if not longest:
        raise DataError(f"The log covers {count(log.span.days, 'day')}, too few for any window. Use a longer log.")
    gaps = _gaps(log, until)
    if not gaps.events.sum():
        raise DataError(f"Nobody ordered on two days before {as_moment(until)}, so gaps say nothing of a window.")
    # The far end of the curve rests on a handful of customers.
    followed = int(gaps.time[gaps.at_risk >= min(_FEW_AT_RISK, math.ceil(gaps.at_risk[0] / 10))][-1])
    never = gaps.at(followed)[0]
    fitting = [days for days in USUAL_WINDOWS if days <= longest] or [longest]
    lengths = sorted({*fitting, also_days or fitting[0]})
    silent = np.array([gaps.at(days)[0] for days in lengths])
    with np.errstate(invalid="ignore", divide="ignore"):
        come_back = np.where(np.array(lengths) < followed, 1 - never / silent, np.nan)
    enough = 1 - silent >= _RETURNS_COVERED * (1 - never)
    chosen = next((days for days, fine in zip(lengths, enough, strict=True) if fine and days in fitting), fitting[-1])
    median = float(gaps.time[np.argmax(1 - gaps.survival >= (1 - never) / 2)])
    share = float(come_back[lengths.index(chosen)])
    text = f"Half of the customers who return do so within {count(median, 'day')}. A window of {count(chosen, 'day')} "
    text += "holds nine in ten returns." if enough[lengths.index(chosen)] else "is the longest usual one that fits."
    if not math.isnan(share):
        text += f" Of those silent that long, {percent(share, 0)} still came back within {count(followed, 'day')}."
    table = pl.DataFrame({"window_days": lengths, "silent": silent, "come_back": come_back})
    return WindowAdvice(chosen, longest, median, share, followed, as_moment(until), text, table)


def _gaps(log: Log, until: int) -> Curve:
    def query(ledger: Ledger) -> Frame:
        watched = nw.min_horizontal(log.span.watched_until(), nw.lit(until, nw.Int64))
        returned = (nw.col("next") < watched).fill_null(False)
        days = nw.when(returned).then(nw.col("next")).otherwise(watched - 1) // DAY - nw.col("time") // DAY
        gaps = before(ledger.purchases, until).select(days=days, returned=returned).filter(nw.col("days") > 0)
        return gaps.group_by("days", "returned").agg(purchases=nw.len())

    counts = log.gather(query)
    return kaplan_meier(counts["days"].to_numpy(), counts["returned"].to_numpy(), counts["purchases"].to_numpy())
