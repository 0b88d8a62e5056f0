"""The ranking as tables: ROC, precision-recall, gains, deciles, and the top of the list."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from churnlens.arrays import Ints
from churnlens.evaluation.confusion import AtThreshold, rates, whole
from churnlens.evaluation.ranking import Curve, ratio
from churnlens.evaluation.scored import Scored


def thinned(curve: Curve, most: int | None) -> Ints:
    """At most `most` points of the curve, evenly spaced in customers and in events, with both ends."""
    if most is None or len(curve.flagged) <= most:
        return np.arange(len(curve.flagged))
    shares = np.linspace(0, 1, most // 2)
    by_events = curve.tp.searchsorted(shares[1:-1] * curve.tp[-1])
    return np.unique(np.concatenate([curve.reaching(shares * curve.flagged[-1]), by_events, [len(curve.tp) - 1]]))


def banded(scored: Scored, points: Ints) -> Ints:
    """For each row, the position among `points` of the first that flags it."""
    return np.repeat(np.arange(len(points)), np.diff(points, prepend=-1))[scored.points]


def roc(curve: Curve, points: Ints) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "threshold": curve.thresholds[points],
            "false_alarm": ratio(curve.fp[points], curve.fp[-1]),
            "recall": ratio(curve.tp[points], curve.tp[-1]),
        }
    )


def precision_recall(curve: Curve, points: Ints) -> pl.DataFrame:
    points = points[1:]  # Precision is undefined where nobody is flagged.
    return pl.DataFrame(
        {
            "threshold": curve.thresholds[points],
            "recall": ratio(curve.tp[points], curve.tp[-1]),
            "precision": ratio(curve.tp[points], curve.flagged[points]),
        }
    )


def gains(curve: Curve, points: Ints) -> pl.DataFrame:
    """For each share of customers: the events' gain from the top, and the non-events' from the bottom."""
    customers, everybody = curve.flagged[points], curve.flagged[-1]
    share = customers / everybody
    gain = ratio(curve.tp[points], curve.tp[-1])
    other = ratio(curve.fp[-1] - np.interp(everybody - customers, curve.flagged, curve.fp), curve.fp[-1])
    columns = {"share": share, "gain": gain, "lift": ratio(gain, share)}
    return pl.DataFrame(columns | {"negative_gain": other, "negative_lift": ratio(other, share)})


def deciles(curve: Curve) -> pl.DataFrame:
    """Ten equal groups from the top. A tie across a boundary is shared pro rata."""
    everybody, positives = curve.flagged[-1], curve.tp[-1]
    edges = np.arange(11) * everybody / 10
    reached = curve.events_in_top(edges)
    rate = np.diff(reached) / np.diff(edges)
    gain = ratio(reached[1:], positives)
    return pl.DataFrame(
        {
            "decile": np.arange(1, 11),
            "lowest_score": curve.thresholds[curve.reaching(edges[1:])],
            "customers": np.full(10, everybody / 10),
            "positives": np.diff(reached),
            "rate": rate,
            "lift": ratio(rate, positives / everybody),
            "gain": gain,
            "cumulative_lift": gain * everybody / edges[1:],
        }
    )


def threshold_table(scored: Scored, thresholds: Any) -> pl.DataFrame:
    tp, fp, fn, tn = scored.ranking.counts(thresholds)
    counts = pl.DataFrame({"flagged": tp + fp, "tp": tp, "fp": fp, "fn": fn, "tn": tn})
    counts = counts.cast(pl.Int64) if scored.weights is None else counts
    return pl.DataFrame({"threshold": thresholds, **counts.to_dict(), **rates(tp, fp, fn, tn)})


@dataclass(frozen=True, slots=True, repr=False)
class Top(AtThreshold):
    """The first `customers` of the ranking.

    Of the `tied` customers at the threshold, `tied_share` are taken. When that is below 1, `positives` is the number
    expected, and precision lies between `precision_worst` and `precision_best` according to who is picked.
    """

    customers: float
    share: float
    threshold: float
    tied: float
    tied_share: float
    positives: float
    precision: float
    precision_worst: float
    precision_best: float
    gain: float
    lift: float


def cut(curve: Curve, customers: float) -> tuple[int, float]:
    """The point of the curve at which so many are reached, and the share taken of those with its score."""
    point = int(curve.reaching(customers))
    if point == 0:
        return 0, 1.0
    taken = (customers - curve.flagged[point - 1]) / (curve.flagged[point] - curve.flagged[point - 1])
    return point, 1.0 if taken > 1 - 1e-12 else float(taken)


def top(scored: Scored, customers: float) -> Top:
    curve = scored.ranking.curve
    customers = whole(min(customers, scored.n))
    point, tied_share = cut(curve, customers)
    before = max(point - 1, 0)
    above, taken = curve.tp[before], customers - curve.flagged[before]
    tied_events, tied_others = curve.tp[point] - above, curve.fp[point] - curve.fp[before]
    positives = above + tied_share * tied_events
    precision = ratio(positives, customers)
    return Top(
        customers=customers,
        share=customers / scored.n,
        threshold=scored.ranking.threshold(point),
        tied=whole(tied_events + tied_others),
        tied_share=tied_share,
        positives=whole(positives),
        precision=precision,
        precision_worst=ratio(above + max(taken - tied_others, 0), customers),
        precision_best=ratio(above + min(taken, tied_events), customers),
        gain=ratio(positives, scored.positives),
        lift=precision / scored.base_rate if scored.positives else math.nan,
    )
