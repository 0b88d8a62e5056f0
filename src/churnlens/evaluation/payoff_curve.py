"""The payoff at every length of list, and what it takes to give its range for any other money terms.

Whatever the terms, a payoff is a constant plus a rate for each of three totals: the positives reached (or their value,
where customers differ in it), the customers flagged, and all positives. Their covariance thus serves all terms.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from churnlens.arrays import Floats, Ints
from churnlens.evaluation.curves import banded, thinned
from churnlens.evaluation.intervals import Z
from churnlens.evaluation.payoff import Payoff
from churnlens.evaluation.scored import Scored


@dataclass(frozen=True)
class PayoffCurve:
    """`table` has threshold, flagged, tp and fp; with a payoff also its total, low and high.

    Where customers differ in value, `value_reached` is the summed value of the flagged positives.
    """

    table: pl.DataFrame
    covariance: Floats  # 3 x 3 x points

    def to_dict(self) -> dict[str, Any]:
        """The table by column, and each distinct entry of the covariance. That of all positives never changes."""
        covariance = {
            "reached": self.covariance[0, 0],
            "flagged": self.covariance[1, 1],
            "positives": self.covariance[2, 2, 0],
            "reached_flagged": self.covariance[0, 1],
            "reached_positives": self.covariance[0, 2],
            "flagged_positives": self.covariance[1, 2],
        }
        return {column.name: column.to_numpy() for column in self.table} | {"covariance": covariance}


def payoff_curve(order: Scored, payoff: Payoff | None, most: int, including: float = 0) -> PayoffCurve:
    """Exact counts at up to `most` thresholds, among them the one that flags `including` customers."""
    curve = order.ranking.curve
    points = np.union1d(thinned(curve, most), [curve.reaching(including)])
    flagged, tp = curve.flagged[points], curve.tp[points]
    thresholds = np.array([order.ranking.threshold(point) for point in points])
    columns = {"threshold": thresholds, "flagged": flagged, "tp": tp, "fp": curve.fp[points]}

    values = payoff.values if payoff else None
    reached, squares = tp, tp
    if values is not None:
        bands, worth = banded(order, points), values * order.events
        reached, squares = (_running(bands, order.weighted(amounts)) for amounts in (worth, worth * worth))
    positives, everybody = np.full(len(points), float(order.positives)), np.full(len(points), float(order.n))
    if order.clusters is None:
        products = [
            [squares, reached, reached, reached],
            [reached, flagged, tp, flagged],
            [reached, tp, positives, positives],
            [reached, flagged, positives, everybody],
        ]
    else:
        products = _products_by_customer(order, banded(order, points), 1.0 if values is None else values)
    totals = np.array([reached, flagged, positives])
    covariance = _centred(np.array(products), totals / order.n)

    if payoff:
        rates = np.array(payoff.rates)
        total = np.einsum("i,ip->p", rates, totals) + payoff.tn * order.n
        reach = Z * np.sqrt(np.maximum(np.einsum("i,ijp,j->p", rates, covariance, rates), 0))
        columns |= {"payoff": total, "low": total - reach, "high": total + reach}
    if values is not None:
        columns["value_reached"] = reached
    return PayoffCurve(pl.DataFrame(columns), covariance)


def _running(bands: Ints, amounts: Any) -> Floats:
    return np.bincount(bands, amounts).cumsum()


def _centred(products: Floats, means: Floats) -> Floats:
    """The covariance, from the sums over customers of the products of their three totals and their size."""
    with_size, sizes = products[:3, 3], products[3, 3]
    mixed = with_size[:, None] * means
    return products[:3, :3] - mixed - mixed.swapaxes(0, 1) + means[:, None] * means * sizes


def _products_by_customer(order: Scored, bands: Ints, values: Any) -> list[list[Floats]]:
    """Where customers have several rows, and so have subtotals that grow as the line passes each of them."""
    assert order.clusters is not None
    points = int(bands.max()) + 1
    weights = np.ones(len(bands)) if order.weights is None else order.weights
    own_positives = np.bincount(order.clusters, weights * order.events)
    own_size = np.bincount(order.clusters, weights)

    by_customer = np.argsort(order.clusters.astype(np.int64) * points + bands)
    owners, bands = order.clusters[by_customer], bands[by_customer]
    reached, flagged = (weights * order.events * values)[by_customer], weights[by_customer]

    def midway(amounts: Floats) -> Floats:
        """The customer's subtotal half way through each row, by which a product of two subtotals grows exactly."""
        subtotals = np.bincount(owners, amounts)
        return amounts.cumsum() - amounts / 2 - (subtotals.cumsum() - subtotals)[owners]

    mid_reached, mid_flagged = midway(reached), midway(flagged)
    both = _running(bands, reached * mid_flagged + flagged * mid_reached)
    fixed = own_positives, own_size
    of_rows = [part[owners] for part in fixed]
    with_reached, with_flagged = ([_running(bands, x * part) for part in of_rows] for x in (reached, flagged))
    steady = [[np.full(points, np.einsum("c,c", one, other)) for other in fixed] for one in fixed]
    return [
        [2 * _running(bands, reached * mid_reached), both, *with_reached],
        [both, 2 * _running(bands, flagged * mid_flagged), *with_flagged],
        [with_reached[0], with_flagged[0], *steady[0]],
        [with_reached[1], with_flagged[1], *steady[1]],
    ]
