"""Who a goal puts on the list, among customers whose outcome is known."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from churnlens.arrays import Floats
from churnlens.errors import DataError
from churnlens.evaluation.calibration import looks_calibrated
from churnlens.evaluation.curves import cut
from churnlens.evaluation.goal import Goal
from churnlens.evaluation.payoff import Payoff
from churnlens.evaluation.scored import Scored
from churnlens.evaluation.tuning import Tuned, longest_without_loss, most_gain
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
    # Where the threshold was tuned on these outcomes: each row's chance of a flag if it is tuned on the others.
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

    def tuning_variance(self, amounts: Any) -> float:
        """Held-out flags depend on the other rows, which adds variance in proportion to the squared optimism.

        The factor is that for a threshold that is equally likely anywhere within a range.
        """
        if self.held_out is None:
            return 0.0
        return 0.4 * self.order.total(self.in_sample().influence(amounts) - self.influence(amounts)) ** 2

    def in_sample(self) -> "Selection":
        return self if self.held_out is None else dataclasses.replace(self, held_out=None)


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


def tuned_line(order: Scored, tuned: Tuned, rule: str = "tuned") -> Selection:
    return dataclasses.replace(at_threshold(order, order.ranking.threshold(tuned.point), rule), held_out=tuned.held_out)


def _asked_for(scored: Scored, goal: Goal, line: str) -> Selection:
    if goal.threshold is not None:
        return at_threshold(scored, goal.threshold)
    if goal.precision is not None:
        return tuned_line(scored, longest_without_loss(scored, scored.events - goal.precision), line)
    curve = scored.ranking.curve
    positives, negatives = curve.tp[-1], curve.fp[-1]
    if (not positives and goal.false_alarm is None) or (not negatives and goal.recall is None):
        raise DataError(f"{option(line)} is undefined here, because every customer has the same outcome.")
    if goal.recall is not None:
        point = curve.tp.searchsorted(goal.recall * positives * (1 - 1e-12))
    elif goal.false_alarm is not None:
        point = curve.fp.searchsorted(goal.false_alarm * negatives * (1 + 1e-12), "right") - 1
    else:
        return tuned_line(scored, most_gain(scored, np.where(scored.events, 1 / positives, -1 / negatives)), line)
    return at_threshold(scored, scored.ranking.threshold(int(point)), line)


def _paying(scored: Scored, payoff: Payoff, expected: Floats | None, calibrated: bool | None) -> Selection:
    order = scored if expected is None else scored.rescored(expected)
    if not (looks_calibrated(scored) if calibrated is None else calibrated and scored.is_probability):
        line = tuned_line(order, most_gain(order, payoff.gain(scored.events)))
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
