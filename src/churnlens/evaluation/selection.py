"""Who a goal puts on the list, among customers whose outcome is known."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from churnlens.arrays import Bools, Floats
from churnlens.errors import DataError
from churnlens.evaluation.calibration import looks_calibrated
from churnlens.evaluation.curves import cut
from churnlens.evaluation.goal import Goal
from churnlens.evaluation.payoff import Payoff
from churnlens.evaluation.scored import Scored
from churnlens.wording import option


@dataclass(frozen=True)
class Selection:
    """A list: the share of each row that is on it, from the top of `order`."""

    order: Scored
    flags: Floats
    rule: str
    threshold: float = math.nan
    tied_share: float = 1.0
    by_money: bool = False
    fixed_size: bool = False
    # Where the threshold was tuned on these outcomes: each row's flag under the threshold tuned on all the others.
    held_out: Floats | None = None

    @cached_property
    def size(self) -> float:
        return self.order.total(self.flags)

    @property
    def honest_flags(self) -> Floats:
        return self.flags if self.held_out is None else self.held_out

    @cached_property
    def _margin(self) -> Floats:
        """The rows on either side of the cut."""
        reach = max(min(self.size, self.order.n - self.size), 0) ** 0.8
        return _top_flags(self.order, self.size + reach) - _top_flags(self.order, self.size - reach)

    def influence(self, amounts: Any) -> Floats:
        """Each row's part in the sampling error of the list's total of `amounts`.

        On a list of fixed size, one who joins pushes out one at the margin, and so adds only the excess over them.
        """
        if self.fixed_size and (near := self.order.total(self._margin)):
            amounts = amounts - round(self.order.total(self._margin * amounts) / near, 9)
        return self.honest_flags * amounts


def _top_flags(order: Scored, customers: float) -> Floats:
    point, tied_share = cut(order.ranking.curve, customers)
    score = order.ranking.curve.thresholds[point]
    if tied_share == 1:
        return (order.scores >= score).astype(np.float64)
    return (order.scores > score) + tied_share * (order.scores == score)


def first(order: Scored, customers: float, rule: str = "capacity") -> Selection:
    """So many from the top, a tie being shared pro rata."""
    point, tied_share = cut(order.ranking.curve, customers)
    threshold = order.ranking.threshold(point)
    return Selection(order, _top_flags(order, customers), rule, threshold, tied_share, fixed_size=True)


def at_threshold(order: Scored, threshold: float, rule: str = "threshold") -> Selection:
    return Selection(order, (order.scores >= order.ranking.as_score(threshold)).astype(np.float64), rule, threshold)


def bound(payoff: Payoff, scored: Scored) -> Payoff:
    """The payoff with its values, if it has any, lined up with the rows that count."""
    if payoff.values is None:
        return payoff
    return dataclasses.replace(payoff, values=scored.aligned(payoff.values, "customer values"))


def _running(order: Scored, gains: Floats) -> tuple[Floats, Floats, float]:
    """The total gain at each point of the curve; for each row, the best total among the points that flag it had
    one of its customers been absent; and the size below which a difference is rounding."""
    totals = np.bincount(order.points, order.weighted(gains)).cumsum()
    own = gains if order.weights is None else gains * np.minimum(order.weights, 1)
    best_later = np.maximum.accumulate(totals[::-1])[::-1]
    return totals, best_later[order.points] - own, 1e-9 * float(np.abs(gains).max())


def _tuned(order: Scored, point: int, rule: str, held_out: Bools) -> Selection:
    line = at_threshold(order, order.ranking.threshold(point), rule)
    return dataclasses.replace(line, held_out=held_out.astype(np.float64))


def most_gain(order: Scored, gains: Floats, rule: str) -> Selection:
    """The threshold with the largest total gain, and of equals the shortest list.

    Leaving a customer out lowers the totals from their score down by their own gain, so running maxima give the exact
    leave-one-out flags without tuning again.
    """
    totals, without, rounding = _running(order, gains)
    held_out = without > np.maximum.accumulate(totals)[order.points - 1] + rounding
    return _tuned(order, int(np.argmax(totals >= totals.max() - rounding)), rule, held_out)


def _with_precision(scored: Scored, wanted: float) -> Selection:
    """The longest list that is at least so precise. It is empty if there is none."""
    surplus, without, rounding = _running(scored, scored.events - wanted)
    return _tuned(scored, int(np.flatnonzero(surplus >= -rounding)[-1]), "precision", without >= -rounding)


def _asked_for(scored: Scored, goal: Goal, line: str) -> Selection:
    if goal.threshold is not None:
        return at_threshold(scored, goal.threshold)
    if goal.precision is not None:
        return _with_precision(scored, goal.precision)
    curve = scored.ranking.curve
    positives, negatives = curve.tp[-1], curve.fp[-1]
    if (not positives and goal.false_alarm is None) or (not negatives and goal.recall is None):
        raise DataError(f"{option(line)} is undefined here, because every customer has the same outcome.")
    if goal.recall is not None:
        point = curve.tp.searchsorted(goal.recall * positives * (1 - 1e-12))
    elif goal.false_alarm is not None:
        point = curve.fp.searchsorted(goal.false_alarm * negatives * (1 + 1e-12), "right") - 1
    else:
        return most_gain(scored, np.where(scored.events, 1 / positives, -1 / negatives), line)
    return at_threshold(scored, scored.ranking.threshold(int(point)), line)


def _paying(scored: Scored, payoff: Payoff, expected: Floats | None, calibrated: bool | None) -> Selection:
    order = scored if expected is None else scored.rescored(expected)
    if not (looks_calibrated(scored) if calibrated is None else calibrated):
        line = most_gain(order, payoff.gain(scored.events), "tuned")
    elif expected is None:
        line = at_threshold(scored, payoff.break_even, "break_even")
    else:
        line = Selection(order, (scored.scores >= payoff.break_even).astype(np.float64), "break_even", 0.0)
    return dataclasses.replace(line, by_money=expected is not None)


def select(scored: Scored, goal: Goal, calibrated: bool | None = None) -> tuple[Selection, float]:
    """The list for a goal whose values are `bound`, and its threshold before any limit on its size."""
    payoff = goal.payoff
    expected = payoff.gain(scored.scores) if payoff and payoff.varies and scored.is_probability else None
    if goal.line:
        line = _asked_for(scored, goal, goal.line)
    elif payoff:
        line = _paying(scored, payoff, expected, calibrated)
    else:
        line = at_threshold(scored, -math.inf, "capacity")
    limits = goal.limits(scored.n)
    name = min(limits, key=limits.__getitem__, default=None)
    if name is None or (limits[name] >= line.size and math.isfinite(line.threshold)) or not line.size:
        return line, line.threshold
    order = line.order
    if expected is not None and not line.by_money:
        order = scored.rescored(np.where(line.flags > 0, expected, -np.inf))
    capped = first(order, min(limits[name], line.size), name)
    held_out = None if line.held_out is None else line.held_out * capped.flags
    return dataclasses.replace(capped, by_money=expected is not None, held_out=held_out), line.threshold
