"""A contact list's figures, and the sentences that tell them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from churnlens.action.power import smallest_detectable_drop
from churnlens.evaluation import Goal
from churnlens.evaluation.confusion import typed
from churnlens.records import Record
from churnlens.wording import count, money, option, percent

_LARGE_SAVE_RATE = 0.5
_LARGER_HOLDOUTS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)


@dataclass(frozen=True, slots=True, repr=False)
class ContactSummary(Record):
    """`cut_by` is break_even, threshold, capacity, budget or default (the top 10%). Figures are for those contacted.

    `detectable_effect` is the smallest fall in the churn rate that the two groups could show, at 80% power, and
    `detectable_save_rate` is that fall as a share of the churn expected.
    """

    candidates: int
    excluded: int
    ranked_by: str
    cut_by: str
    contacted: int
    control: int
    holdout: float
    seed: int
    expected_churners: float
    spend: float
    expected_gain: float
    detectable_effect: float
    detectable_save_rate: float


def cut_sentence(summary: ContactSummary, goal: Goal) -> str:
    among = count(summary.candidates, "candidate") + (f" ({summary.excluded:,} excluded)" if summary.excluded else "")
    limit = {
        "break_even": "break-even",
        "threshold": f"a probability of {typed(goal.threshold or 0)}",
        "capacity": "the capacity",
        "budget": "the budget",
        "default": "the top 10%, as no money or capacity was given",
    }[summary.cut_by]
    if not summary.contacted:
        return f"Contact nobody: of {among}, none is left after cutting at {limit}."
    order = "risk" if summary.ranked_by == "probability" else "expected gain"
    return f"Contact {summary.contacted:,} of {among}, ranked by {order} and cut at {limit}."


def outlook_sentence(summary: ContactSummary) -> str:
    outlook = f"Left alone, about {summary.expected_churners:,.0f} of them would leave."
    if not math.isnan(summary.spend):
        outlook += f" The offers cost {money(summary.spend)}."
    if not math.isnan(summary.expected_gain):
        outlook += f" The expected gain, after costs, is {money(summary.expected_gain)}."
    return outlook


def control_sentences(summary: ContactSummary, goal: Goal) -> Iterator[str]:
    if not summary.control:
        why = "The list is too short for a control group" if summary.holdout else "There is no control group"
        yield f"{why}, so the campaign's effect cannot be measured."
        return
    held = f"A control group of {summary.control:,} more, a random {summary.holdout * 100:.3g}% of those chosen,"
    if math.isnan(summary.detectable_effect):
        yield f"{held} is too small to show even a large effect. {_remedy(summary, goal)}"
        return
    yield (
        f"{held} must not be contacted. Groups of this size can detect the offer's effect only if churn falls by "
        f"{summary.detectable_effect * 100:.1f} points or more, "
        f"a save rate of {percent(summary.detectable_save_rate, 0)}."
    )
    if goal.payoff and goal.payoff.save_rate and goal.payoff.save_rate < summary.detectable_save_rate:
        yield f"The assumed save rate of {percent(goal.payoff.save_rate, 0)} could go unseen. {_remedy(summary, goal)}"


def _remedy(summary: ContactSummary, goal: Goal) -> str:
    """The least share of these same customers to hold back, to show the assumed save rate or else a large one."""
    chosen, risk = summary.contacted + summary.control, summary.expected_churners / summary.contacted
    wanted = risk * ((goal.payoff and goal.payoff.save_rate) or _LARGE_SAVE_RATE)
    for share in _LARGER_HOLDOUTS:
        control = round(share * chosen)
        if share > summary.holdout and smallest_detectable_drop(risk, chosen - control, control) <= wanted:
            return f"With {option('holdout', share)} it would show."
    return "No control group from so short a list would be sure to show it."
