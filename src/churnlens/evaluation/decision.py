"""What a list reaches and earns, with the range that chance allows."""

import dataclasses
import math
from dataclasses import dataclass

from churnlens.evaluation.confusion import AtThreshold, Confusion, confusion_of
from churnlens.evaluation.intervals import UNDEFINED, Estimate, Z
from churnlens.evaluation.payoff import Payoff
from churnlens.evaluation.ranking import ratio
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
