"""Thresholds tuned on outcomes, and how each customer fares under one tuned on the others."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from churnlens.arrays import Floats
from churnlens.evaluation.curves import banded, thinned
from churnlens.evaluation.scored import Scored

_CANDIDATES = 400
_SPLITS = 200
_NOISE = 0.5


@dataclass(frozen=True)
class Tuned:
    """A point of the curve, and each row's chance of being flagged when tuning does not see its outcome."""

    point: int
    held_out: Floats


def most_gain(order: Scored, gains: Floats) -> Tuned:
    """The list with the largest total gain, and of equals the shortest."""
    totals, rounding = _totals(order, gains)
    held_out = _held_out(order, gains, lambda noisy: np.maximum.accumulate(noisy)[:-1] + rounding)
    return Tuned(int(np.argmax(totals >= totals.max() - rounding)), held_out)


def longest_without_loss(order: Scored, gains: Floats) -> Tuned:
    """The longest list whose total gain is 0 or more."""
    totals, rounding = _totals(order, gains)
    return Tuned(int(np.flatnonzero(totals >= -rounding)[-1]), _held_out(order, gains, lambda _: -rounding))


def _totals(order: Scored, gains: Floats) -> tuple[Floats, float]:
    """The total gain at each point of the curve, and the size below which a difference is rounding."""
    return np.bincount(order.points, order.weighted(gains)).cumsum(), 1e-9 * float(np.abs(gains).max())


def _held_out(order: Scored, gains: Floats, to_beat: Callable[[Floats], Floats | float]) -> Floats:
    """Leaving a customer out lowers the totals from their score down by their own gain. They are then flagged if the
    best of those totals still exceeds `to_beat`, so nothing need be tuned again.

    On its own that is erratic, since one customer can tip the choice between two distant peaks. So it is averaged over
    totals with as much noise added as tuning on a random part of the customers would have.
    """
    points = thinned(order.ranking.curve, _CANDIDATES)
    bands = banded(order, points)
    sums, squares = (np.bincount(bands, order.weighted(amounts))[:, None] for amounts in (gains, gains * gains))
    noise = np.random.default_rng(0).standard_normal((len(points), _SPLITS // 2)) * _NOISE * np.sqrt(squares)
    noisy = (sums + np.hstack([noise, -noise])).cumsum(axis=0)
    margins = np.sort(np.maximum.accumulate(noisy[::-1])[-2::-1] - to_beat(noisy))
    own, bands = gains if order.weights is None else gains * np.minimum(order.weights, 1), bands - 1
    chances = (margins[:, 0][bands] > own).astype(np.float64)
    unsure = np.flatnonzero((chances == 0) & (margins[:, -1][bands] > own))
    # Complex numbers sort by their real part first, which makes one search serve all bands.
    table = (np.arange(len(margins))[:, None] + 1j * margins).ravel()
    chances[unsure] = bands[unsure] + 1 - table.searchsorted(bands[unsure] + 1j * own[unsure], "right") / _SPLITS
    return chances
