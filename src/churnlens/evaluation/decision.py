"""What a list reaches and earns, with the range that chance allows."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from churnlens.arrays import Floats, Ints
from churnlens.evaluation.confusion import AtThreshold, Confusion, confusion_of
from churnlens.evaluation.curves import banded, thinned
from churnlens.evaluation.intervals import UNDEFINED, Estimate, Z
from churnlens.evaluation.payoff import Payoff
from churnlens.evaluation.ranking import ratio, run_ends
from churnlens.evaluation.scored import Scored
from churnlens.evaluation.selection import Selection


@dataclass(frozen=True, slots=True, repr=False)
class Decision(AtThreshold):
    """An operating point. Without money, the payoff fields are undefined.

    `rule` is what set the line: break_even, tuned, capacity, budget, default (the top 10%), threshold, recall,
    precision, false_alarm or youden. `threshold` applies to what `ranked_by` names, and `tied_share` of those exactly
    on it are taken. If it was `tuned` on these outcomes, `payoff` counts each customer under the threshold tuned on
    the others, and `payoff_in_sample` is the flattering figure.
    """

    rule: str
    ranked_by: str
    threshold: float
    tied_share: float
    tuned: bool
    contacted: float
    share: float
    precision: float
    recall: float
    lift: float
    lift_low: float
    lift_high: float
    confusion: Confusion
    payoff: float = math.nan
    payoff_low: float = math.nan
    payoff_high: float = math.nan
    payoff_in_sample: float = math.nan
    payoff_nobody: float = math.nan
    payoff_everybody: float = math.nan
    payoff_random: float = math.nan
    break_even_save_rate: float = math.nan


def earned(selection: Selection, payoff: Payoff) -> Estimate:
    scored = selection.order
    untouched, gains = payoff.untouched(scored.events), payoff.gain(scored.events)
    total = scored.total(untouched + selection.honest_flags * gains)
    variance = scored.variance(untouched + selection.influence(gains))
    return Estimate.normal(total, variance + selection.tuning_variance(gains))


def earned_blindly(scored: Scored, payoff: Payoff, share: float) -> Estimate:
    """From contacting a share of customers at random."""
    amounts = payoff.untouched(scored.events) + share * payoff.gain(scored.events)
    return Estimate.normal(scored.total(amounts), scored.variance(amounts))


def _lift(selection: Selection, confusion: Confusion) -> Estimate:
    """By the delta method on the log scale."""
    scored = selection.order
    if not confusion.tp:
        return dataclasses.replace(UNDEFINED, estimate=confusion.lift)
    influence = selection.in_sample().influence(scored.events / confusion.tp - 1 / confusion.flagged)
    reach = math.exp(Z * math.sqrt(scored.variance(influence - scored.events / scored.positives)))
    return Estimate(confusion.lift, confusion.lift / reach, confusion.lift * reach)


def _money(selection: Selection, payoff: Payoff) -> dict[str, float]:
    scored = selection.order
    gains, nobody = payoff.gain(scored.events), scored.total(payoff.untouched(scored.events))
    total, everybody = earned(selection, payoff), scored.total(gains)
    figures = {
        "payoff": total.estimate,
        "payoff_low": total.low,
        "payoff_high": total.high,
        "payoff_in_sample": nobody + scored.total(selection.flags * gains),
        "payoff_nobody": nobody,
        "payoff_everybody": nobody + everybody,
        "payoff_random": nobody + everybody * scored.total(selection.honest_flags) / scored.n,
    }
    if payoff.offer_cost is not None:
        flags = selection.honest_flags
        at_risk = scored.total(flags * scored.events * payoff.worth)
        figures["break_even_save_rate"] = ratio(payoff.offer_cost * scored.total(flags), max(at_risk, 0))
    return figures


def decision(selection: Selection, payoff: Payoff | None) -> Decision:
    confusion = confusion_of(selection.order, selection.flags, selection.threshold)
    lift = _lift(selection, confusion)
    return Decision(
        rule=selection.rule,
        ranked_by="expected_gain" if selection.by_money else "score",
        threshold=selection.threshold,
        tied_share=selection.tied_share,
        tuned=selection.held_out is not None,
        contacted=confusion.flagged,
        share=confusion.flagged / selection.order.n,
        precision=confusion.precision,
        recall=confusion.recall,
        lift=lift.estimate,
        lift_low=lift.low,
        lift_high=lift.high,
        confusion=confusion,
        **(_money(selection, payoff) if payoff else {}),
    )


def _running_variance(scored: Scored, bands: Ints, start: Floats, gains: Floats, totals: Floats) -> Floats:
    """The variance of each of `totals`, which begin as the total of `start` and take in the gains band by band."""
    sizes: Floats | float
    if scored.clusters is None:
        weights, sizes = scored.weights, 1.0
        squares, products, size_squares = scored.total(start * start), scored.total(start), scored.n
        before = start
    else:
        # The unit is a customer, whose subtotal grows as the line passes each of their rows.
        order = np.argsort(scored.clusters.astype(np.int64) * len(totals) + bands)
        owners, bands, gains, weights = scored.clusters[order], bands[order], scored.weighted(gains)[order], None
        own_start = np.bincount(scored.clusters, scored.weighted(start))
        own_size = np.bincount(scored.clusters, scored.weights).astype(np.float64)
        squares, products, size_squares = (own_start**2).sum(), (own_start * own_size).sum(), (own_size**2).sum()
        earlier, ends = gains.cumsum() - gains, run_ends(owners)
        lengths = np.diff(ends, prepend=-1)
        before, sizes = own_start[owners] + earlier - np.repeat(earlier[ends - lengths + 1], lengths), own_size[owners]

    def running(amounts: Floats) -> Floats:
        return np.bincount(bands, amounts if weights is None else amounts * weights, len(totals)).cumsum()

    mean = totals / scored.n
    squared = squares + running(gains * (2 * before + gains))
    return np.maximum(squared - 2 * mean * (products + running(gains * sizes)) + mean * mean * size_squares, 0)


def decision_curve(order: Scored, payoff: Payoff | None, most: int, including: float = 0) -> pl.DataFrame:
    """Exact counts at up to `most` thresholds, among them the one that flags `including` customers.

    With a payoff: its total and interval, and `value_reached`, the summed value of the flagged positives.
    """
    curve = order.ranking.curve
    points = np.union1d(thinned(curve, most), [curve.reaching(including)])
    columns = {
        "threshold": np.array([order.ranking.threshold(point) for point in points]),
        "flagged": curve.flagged[points],
        "tp": curve.tp[points],
        "fp": curve.fp[points],
    }
    if payoff is None:
        return pl.DataFrame(columns)
    bands = banded(order, points)
    untouched, gains = payoff.untouched(order.events), payoff.gain(order.events)
    totals = order.total(untouched) + np.bincount(bands, order.weighted(gains)).cumsum()
    reach = Z * np.sqrt(_running_variance(order, bands, untouched, gains, totals))
    columns |= {"payoff": totals, "low": totals - reach, "high": totals + reach}
    if payoff.worth is not None:
        columns["value_reached"] = np.bincount(bands, order.weighted(payoff.worth * order.events)).cumsum()
    return pl.DataFrame(columns)
