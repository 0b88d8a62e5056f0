"""The one sort that every curve and measure reads, so that all agree on ties and on ``score >= threshold``."""

from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal
from functools import cached_property
from typing import Any, Literal

import numpy as np

from churnlens.arrays import Bools, Floats, Ints
from churnlens.threads import in_threads

BLOCK = 1 << 16


def ratio(top: Any, bottom: Any) -> Any:
    """top / bottom, undefined (NaN) where bottom is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        quotient = np.where(bottom == 0, np.nan, np.true_divide(top, bottom))
    return quotient if quotient.ndim else float(quotient)


def run_ends(ordered: Any) -> Ints:
    """The position of the last of each run of equal values."""
    last = np.ones(len(ordered), dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=last[:-1])
    return np.flatnonzero(last)


@dataclass(frozen=True)
class Pile:
    """The scores of one class, negated and sorted, so that the highest score comes first."""

    keys: Floats
    running: Floats | None  # Weight of the first 0, 1, 2, ... keys; None if each counts once.

    @staticmethod
    def of(scores: Floats, members: Bools, weights: Floats | None) -> "Pile":
        keys = np.empty(np.count_nonzero(members))
        filled = 0
        # Sorting values is several times quicker than sorting positions, and picking in blocks stays in the cache.
        for start in range(0, len(scores), BLOCK):
            picked = scores[start : start + BLOCK].compress(members[start : start + BLOCK])
            np.negative(picked, out=keys[filled : filled + len(picked)])
            filled += len(picked)
        if weights is None:
            keys.sort()
            return Pile(keys, None)
        order = keys.argsort()
        return Pile(keys[order], np.concatenate([[0.0], weights[members][order].cumsum()]))

    @property
    def total(self) -> float:
        return float(self.first(len(self.keys)))

    def first(self, rows: Any) -> Any:
        return np.asarray(rows, dtype=np.float64) if self.running is None else self.running[rows]

    def flagged(self, thresholds: Any) -> Any:
        return self.first(self.keys.searchsorted(np.negative(thresholds), "right"))

    def bracket(self, keys: Floats) -> tuple[Ints, Ints]:
        """For each of the sorted `keys`, how many rows come before it, and before or level with it."""

        def locate(wanted: Floats, side: Literal["left", "right"]) -> Ints:
            if not len(wanted):
                return np.zeros(0, dtype=np.intp)
            start, stop = self.keys.searchsorted(wanted[[0, -1]], side)
            return self.keys[start:stop].searchsorted(wanted, side) + start

        before = locate(keys, "left")
        tied = np.flatnonzero(self.keys.take(before, mode="clip") == keys) if len(self.keys) else before[:0]
        if not len(tied):
            return before, before
        through = before.copy()
        through[tied] = locate(keys[tied], "right")
        return before, through


@dataclass(frozen=True)
class Steps:
    """The ranking at each distinct score that an event holds, from the top: the only places where recall rises."""

    events: Floats  # Events at this score.
    tp: Floats  # Events at or above it.
    fp_above: Floats  # Non-events above it.
    fp: Floats  # Non-events at or above it.
    positives: float
    negatives: float


@dataclass(frozen=True)
class Curve:
    """Counts at each distinct score from the top, after a first point that flags nobody."""

    thresholds: Floats
    tp: Floats
    fp: Floats
    flagged: Floats

    def reaching(self, customers: Any) -> Any:
        """The first point that flags at least so many."""
        # Sums of fractional weights carry rounding, which must not push a cut into the next score.
        return np.minimum(self.flagged.searchsorted(np.multiply(customers, 1 - 1e-13)), len(self.flagged) - 1)

    def events_in_top(self, customers: Any) -> Any:
        """Events among so many from the top, a tie being shared pro rata."""
        return np.interp(customers, self.flagged, self.tp)


class Ranking:
    def __init__(self, events: Bools, scores: Floats, weights: Floats | None, precision: type[np.floating[Any]]):
        mapper: Any = in_threads if len(scores) > 4 * BLOCK else map
        piles: list[Pile] = list(mapper(lambda members: Pile.of(scores, members, weights), [~events, events]))
        self.others, self.events = piles
        self._precision = precision

    def as_score(self, threshold: Any) -> Any:
        """A threshold in the scores' own precision: a single-precision score of 0.7 is a little below 0.7."""
        with np.errstate(over="ignore"):
            return np.asarray(threshold, dtype=self._precision).astype(np.float64)

    def counts(self, thresholds: Any) -> tuple[Any, Any, Any, Any]:
        """tp, fp, fn and tn."""
        thresholds = self.as_score(thresholds)
        tp, fp = self.events.flagged(thresholds), self.others.flagged(thresholds)
        return tp, fp, self.events.total - tp, self.others.total - fp

    @cached_property
    def steps(self) -> list[Steps]:
        """The steps in consecutive blocks that fit the cache. There is no block if there is no event."""
        ends = run_ends(self.events.keys)

        def block(start: int) -> Steps:
            own = ends[start : start + BLOCK]
            above, through = self.others.bracket(self.events.keys[own])
            tp = self.events.first(own + 1)
            earlier = self.events.first(ends[start - 1] + 1 if start else 0)
            fp = self.others.first(through)
            fp_above = fp if above is through else self.others.first(above)
            return Steps(np.diff(tp, prepend=earlier), tp, fp_above, fp, self.events.total, self.others.total)

        return list(in_threads(block, range(0, len(ends), BLOCK)))

    @cached_property
    def curve(self) -> Curve:
        keys = np.concatenate([self.events.keys, self.others.keys])
        order = keys.argsort(kind="stable")  # which merges the two sorted runs in one pass
        keys = keys.take(order)
        ends = run_ends(keys)
        rows, keys = np.append(0, ends + 1), keys.take(ends)
        event_rows = np.append(0, (order < len(self.events.keys)).cumsum().take(ends))
        tp, fp = self.events.first(event_rows), self.others.first(rows - event_rows)
        return Curve(np.concatenate([[np.inf], 0.0 - keys]), tp, fp, tp + fp)

    def threshold(self, point: int) -> float:
        """A short decimal that flags exactly the customers of a point on the curve, so that it can be typed back."""
        thresholds = self.curve.thresholds
        score = float(thresholds[point])
        lower = thresholds[point + 1] if point + 1 < len(thresholds) else -np.inf
        if np.isfinite(score):
            exact = Decimal(str(self._precision(score)))
            for digits in range(max(4, exact.adjusted() + 1), 17):
                short = float(Context(digits, ROUND_FLOOR).plus(exact))
                if lower < self.as_score(short) <= score:
                    return short
        return score
