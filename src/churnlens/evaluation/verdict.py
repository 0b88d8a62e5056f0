"""A judgement in plain sentences."""

import math
from collections.abc import Iterator

import polars as pl

from churnlens.evaluation.calibration import Calibration
from churnlens.evaluation.comparison import MAJORITY, RANDOM, Comparison
from churnlens.evaluation.confusion import typed
from churnlens.evaluation.decision import Decision
from churnlens.evaluation.discrimination import auc_band
from churnlens.evaluation.goal import Goal
from churnlens.evaluation.intervals import Estimate
from churnlens.wording import count, money, number, percent, printable

_MOST_SEGMENTS = 12


def ranking_sentence(area: Estimate) -> str:
    if math.isnan(area.estimate):
        return "The AUC is undefined, because every customer has the same outcome."
    reach = "" if math.isnan(area.low) else f" (95% range {area.low:.3f} to {area.high:.3f})"
    if area.low <= 0.5 <= area.high or area.estimate <= 0.5:
        return f"AUC {area.estimate:.3f}{reach}: {'worse' if area.high < 0.5 else 'not clearly better'} than chance."
    return f"AUC {area.estimate:.3f}{reach}: {auc_band(area.estimate)}, by the usual rule of thumb."


def calibration_sentence(fit: Calibration) -> str:
    rates = f"{percent(fit.mean_score)} predicted, {percent(fit.observed_rate)} observed"
    reading = f"are {' and '.join(fit.faults)}" if fit.faults else "show no clear bias"
    if math.isnan(fit.slope):
        return f"The probabilities {reading}: {rates}." if fit.faults else f"On average: {rates}."
    return f"The probabilities {reading}: {rates}, slope {fit.slope:.2f}."


def _reason(chosen: Decision, goal: Goal) -> str:
    return {
        "break_even": "At break-even",
        "tuned": "At the line that earned most",
        "capacity": "Within the capacity",
        "budget": f"Within the budget of {money(goal.budget)}",
        "default": "With no money or capacity given, in the top 10%",
        "threshold": "At the given threshold",
        "recall": f"For a recall of {percent(goal.recall)}",
        "precision": f"For a precision of {percent(goal.precision)}",
        "false_alarm": f"For a false-alarm rate within {percent(goal.false_alarm)}",
        "youden": "At Youden's threshold",
    }[chosen.rule]


def decision_sentences(chosen: Decision, goal: Goal, noun: str) -> Iterator[str]:
    if not chosen.contacted:
        why = {
            "break_even": "No customer is worth contacting on these terms",
            "tuned": "No threshold earns more than contacting nobody",
            "precision": f"No threshold reaches a precision of {percent(goal.precision)}",
        }
        yield f"{why.get(chosen.rule, f'{_reason(chosen, goal)} nobody is flagged')}, so precision is undefined."
        return
    line = f"{'score' if chosen.ranked_by == 'score' else 'expected gain'} >= {typed(chosen.threshold)}"
    if chosen.tied_share < 1:
        line += f", taking {percent(chosen.tied_share)} of those tied at the line"
    reached = f"{percent(chosen.precision)} of them are {noun}"
    if not math.isnan(chosen.recall):
        reached += f", {chosen.lift:.1f} times the average, and they include {percent(chosen.recall)} of all {noun}"
    yield f"{_reason(chosen, goal)} ({line}): {count(chosen.contacted, 'customer')} flagged; {reached}."
    if goal.payoff is None:
        return
    yield (
        f"The payoff on these customers is {money(chosen.payoff)} (95% range {money(chosen.payoff_low)} to "
        f"{money(chosen.payoff_high)}), against {money(chosen.payoff_nobody)} for contacting nobody and "
        f"{money(chosen.payoff_everybody)} for contacting everybody."
    )
    if chosen.tuned and money(chosen.payoff) != money(chosen.payoff_in_sample):
        yield (
            "That counts each customer under a threshold tuned on the others; "
            f"on the customers that it was tuned on, the threshold shows {money(chosen.payoff_in_sample)}."
        )
    if chosen.break_even_save_rate > 1:
        yield "The list would not pay for itself even if the offer saved everyone."
    elif chosen.break_even_save_rate > 0:
        yield (
            f"It breaks even if the offer saves {percent(chosen.break_even_save_rate)} of the {noun} it reaches; "
            f"{percent(goal.payoff.save_rate)} is assumed."
        )


def _people(expected: float) -> str:
    return f"{expected:z,.{0 if abs(expected) >= 10 else 1}f}".removesuffix(".0")


def segment_sentences(segments: pl.DataFrame) -> Iterator[str]:
    """A line for each of the largest segments."""
    for row in segments.sort("customers", descending=True, maintain_order=True).head(_MOST_SEGMENTS).to_dicts():
        name = "(blank)" if row["segment"] is None else repr(str(row["segment"]))
        yield (
            f"Segment {name}: {count(row['customers'], 'customer')}, rate {percent(row['rate'])}, "
            f"AUC {number(row['auc'], 3)}, precision {percent(row['precision'])}, recall {percent(row['recall'])}."
        )
    if segments.height > _MOST_SEGMENTS:
        yield f"The results hold {count(segments.height - _MOST_SEGMENTS, 'smaller segment')} too."


def comparison_sentence(result: Comparison, noun: str) -> str:
    rival = {RANDOM: RANDOM, MAJORITY: f"the {MAJORITY}"}.get(result.rival, printable(result.rival))
    opening = {"better": "Better than", "worse": "Worse than"}.get(result.verdict, "No clear difference from")
    if result.measure == "accuracy":
        return f"Accuracy is {percent(result.ours)}, and {rival} gets {percent(result.theirs)} with no scores at all."
    if result.measure == "payoff":
        gap = f"payoff {money(result.ours)} against {money(result.theirs)}"
        reach = f"{money(result.low)} to {money(result.high)}"
    else:
        gap = f"{_people(result.ours)} {noun} reached against {_people(result.theirs)} with as many contacts"
        reach = f"{_people(result.low)} to {_people(result.high)}"
    sentence = f"{opening} {rival}: {gap} (95% range of the difference {reach})"
    if result.rival in (RANDOM, MAJORITY) or result.auc_verdict == "undefined":
        return f"{sentence}."
    area = result.rival_auc + result.auc_difference
    sentence += f"; over all thresholds, {result.auc_verdict} (AUC {area:.3f} against {result.rival_auc:.3f})."
    if result.rival_auc < 0.45:
        sentence += f" But {rival} points the wrong way: reversed, its AUC is {1 - result.rival_auc:.3f}. Compare that."
    return sentence
