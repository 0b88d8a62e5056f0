"""How well scores order customers, whatever the threshold."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from churnlens.arrays import Floats
from churnlens.evaluation.intervals import UNDEFINED, Estimate
from churnlens.evaluation.ranking import Steps
from churnlens.evaluation.scored import Scored


def _dot(left: Floats, right: Floats) -> float:
    # Not BLAS, whose threads take longer to wake than the sum takes.
    return float(np.einsum("i,i", left, right))


def auc(blocks: Sequence[Steps]) -> float:
    """The chance that an event outscores a non-event, a tie counting half."""
    if not blocks or not (pairs := blocks[0].positives * blocks[0].negatives):
        return math.nan
    lost = sum(_dot(steps.events, steps.fp_above + steps.fp) for steps in blocks) / 2
    return (pairs - lost) / pairs


def average_precision(blocks: Sequence[Steps]) -> float:
    """The sum over distinct scores of the rise in recall times precision, without interpolation."""
    if not blocks or not blocks[0].positives * blocks[0].negatives:
        return math.nan
    total = 0.0
    for steps in blocks:
        start = steps.tp.searchsorted(steps.tp.dtype.type(0), "right")  # A resample may draw none of the first events.
        total += _dot(steps.events[start:], steps.tp[start:] / (steps.tp[start:] + steps.fp[start:]))
    return total / blocks[0].positives


def ks(blocks: Sequence[Steps]) -> float:
    """Kolmogorov-Smirnov: the widest gap, either way, between the shares of events and non-events flagged."""
    if not blocks or not blocks[0].positives * blocks[0].negatives:
        return math.nan
    scale = blocks[0].positives / blocks[0].negatives
    ahead = max((steps.tp - scale * steps.fp).max() for steps in blocks)
    behind = max((scale * steps.fp_above - steps.tp + steps.events).max() for steps in blocks)
    return float(max(ahead, behind)) / blocks[0].positives


RANKING_MEASURES: dict[str, Callable[[Sequence[Steps]], float]] = {
    "auc": auc,
    "average_precision": average_precision,
    "ks": ks,
}


def auc_influence(scored: Scored) -> Floats | None:
    """Each row's DeLong placement, centred and scaled so that the variance of their total is that of the AUC.

    None unless each class has more than one customer.
    """
    curve = scored.ranking.curve
    positives, negatives = curve.tp[-1], curve.fp[-1]
    # Where rows are the unit of evidence, their weights need not be counts.
    events = int(np.count_nonzero(scored.events))
    counts = (negatives, positives) if scored.clusters is None else (len(scored.events) - events, events)
    if min(counts) <= 1:
        return None
    area = auc(scored.ranking.steps)
    table = np.zeros((len(curve.tp), 2))
    table[1:, 0] = (curve.tp[1:] + curve.tp[:-1]) / (2 * positives) - area
    table[1:, 1] = 1 - area - (curve.fp[1:] + curve.fp[:-1]) / (2 * negatives)
    table /= np.array([negatives, positives]) * np.sqrt(1 - 1 / np.array(counts))
    return table.take(2 * scored.points + scored.events)


def auc_interval(scored: Scored, influence: Floats | None) -> Estimate:
    """DeLong's interval, clipped to [0, 1]."""
    area = auc(scored.ranking.steps)
    if influence is None:
        return Estimate(area, UNDEFINED.low, UNDEFINED.high)
    interval = Estimate.normal(area, scored.variance(influence))
    return Estimate(area, max(interval.low, 0.0), min(interval.high, 1.0))


def auc_band(area: float) -> str:
    """The reading in common use: a rule of thumb, no more."""
    if math.isnan(area):
        return "undefined"
    bands = [(0.9, "excellent"), (0.8, "good"), (0.7, "acceptable"), (0.5, "weak")]
    return next((name for floor, name in bands if area > floor), "no better than chance")
