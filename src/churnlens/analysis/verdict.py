"""The verdict on a study: whether to act on the model, and what to expect."""

import math
from dataclasses import dataclass

import numpy as np

from churnlens.action.contacts import ContactList
from churnlens.analysis.investigation import Investigation
from churnlens.analysis.ladder import KINDS, Rung
from churnlens.evaluation import Goal
from churnlens.evaluation.intervals import Z
from churnlens.evaluation.verdict import calibration_sentence, ranking_sentence
from churnlens.wording import count, money, percent

_TOO_GOOD, _ENOUGH_TO_DOUBT = 0.997, 200

MODEL_NAMES = {
    "linear": "linear logistic model",
    "flexible": "flexible logistic model",
    "boosted": "boosted tree model",
}


@dataclass(frozen=True)
class Outlook:
    """What the contact list should bring. The ranges allow for chance and for the validation's own uncertainty."""

    churners_low: float
    churners_high: float
    gain_low: float = math.nan
    gain_high: float = math.nan


@dataclass(frozen=True)
class Verdict:
    ready: bool
    headline: str
    sentences: tuple[str, ...]
    objection: str | None


def outlook(found: Investigation, listed: ContactList, goal: Goal) -> Outlook:
    risks, line = listed.contacts["probability"].to_numpy(), found.judgement.decision
    doubt = (1 - line.precision) / line.confusion.tp if line.confusion.tp else 1.0  # squared, of the line's precision

    def reach(stakes: float | np.ndarray) -> float:
        return Z * math.sqrt(np.sum(stakes**2 * risks * (1 - risks)) + doubt * np.sum(stakes * risks) ** 2)

    churners, gain = listed.summary.expected_churners, listed.summary.expected_gain
    ends = max(churners - reach(1.0), 0), min(churners + reach(1.0), len(risks))
    if goal.payoff is None:
        return Outlook(*ends)
    payoff = goal.payoff.with_values(listed.contacts["value"].to_numpy()) if goal.payoff.varies else goal.payoff
    spread = reach(payoff.gain(np.ones(len(risks))) - payoff.gain(np.zeros(len(risks))))
    return Outlook(*ends, gain - spread, gain + spread)


def verdict(
    found: Investigation, listed: ContactList, ahead: Outlook, objection: str | None, meaning: str, rule: str, who: str
) -> Verdict:
    """`meaning` says what churn is here, `rule` describes the simple rule, and `who` says whom the list is from."""
    action, fit = _action(listed, ahead), found.evaluation.calibration()
    sentences = (
        meaning,
        f"The {MODEL_NAMES[found.kind]} was judged on {found.validation.judged_on}. "
        + ranking_sentence(found.evaluation.auc_interval()),
        *([calibration_sentence(fit)] if fit.faults else []),
        *_performance(found, rule),
        *([] if found.tolerance is None else [ladder_sentence(found)]),
        *([f"If you go ahead anyway: {action}"] if objection else []),
        " ".join([who, *listed.control]),
    )
    return Verdict(not objection, f"Not ready: {objection}." if objection else action, sentences, objection)


def objection_to(found: Investigation, listed: ContactList, rule: str) -> str | None:
    """Why the model is not ready, as a clause."""
    lowest_auc, against = found.evaluation.auc_interval().low, found.against_rule
    if not lowest_auc > 0.5:
        return "the model does not clearly tell churners from other customers"
    if lowest_auc > _TOO_GOOD and found.evaluation.n >= _ENOUGH_TO_DOUBT:
        return "the model is too good to be true, so some columns together probably give away the outcome"
    # If neither flags anyone, the terms of the campaign are at fault, and the action says so.
    if against.verdict != "better" and (found.judgement.decision.contacted or against.rival_contacted):
        beaten = "does worse than" if against.verdict == "worse" else "does not clearly beat"
        return f"for this list the model {beaten} a simple rule, {rule}"
    if listed.summary.expected_gain < 0:
        return "on these terms the list loses money, since the line that was given lies below break-even"
    return None


def _action(listed: ContactList, ahead: Outlook) -> str:
    summary = listed.summary
    if not summary.contacted:
        return listed.cut
    contact = f"Contact {count(summary.contacted, 'customer')}"
    spend = "" if math.isnan(summary.spend) else f", spend {money(summary.spend)}"
    if math.isnan(summary.expected_gain):
        reach = f"{ahead.churners_low:,.0f} to {ahead.churners_high:,.0f}"
        top = ", the riskiest 10%" if summary.cut_by == "default" else ""
        return f"{contact}{top}{spend}: left alone, about {summary.expected_churners:,.0f} would leave ({reach})."
    reach = f"{money(ahead.gain_low)} to {money(ahead.gain_high)}"
    return f"{contact}{spend} and expect to gain {money(summary.expected_gain)} after costs ({reach})."


def _performance(found: Investigation, rule: str) -> list[str]:
    line, against, judged = found.judgement.decision, found.against_rule, found.evaluation
    if not line.contacted:
        return ["In validation, no customer passed the line."]
    majority = "nobody leaves" if judged.base_rate <= 0.5 else "everybody leaves"
    sentences = [
        f"There it flagged {count(line.contacted, 'customer')}: {percent(line.precision, 0)} of them left, "
        f"{line.lift:.1f} times the average, which is {percent(line.recall, int(line.recall < 0.1))} of all churners. "
        f"Accuracy is {percent(line.confusion.accuracy)}; "
        f'"{majority}" gets {percent(max(judged.base_rate, 1 - judged.base_rate))} and picks out no one.'
    ]
    if against.measure != "payoff":
        reached = f"reached {count(against.theirs, 'churner')} with as many contacts"
        return [*sentences, f"The simple rule, {rule}, {reached}, against the model's {against.ours:,.0f}."]
    return [
        *sentences,
        f"In that test the payoff was {money(line.payoff)} ({money(line.payoff_low)} to "
        f"{money(line.payoff_high)}), against {money(line.payoff_nobody)} for contacting nobody, "
        f"{money(line.payoff_everybody)} for everybody and {money(against.theirs)} for the simple rule, {rule}.",
    ]


def ladder_sentence(found: Investigation) -> str:
    if found.tolerance is None:
        return f"The {MODEL_NAMES[found.kind]} was asked for, so no other kind was tried."
    others = [_gaps(rung) for rung in found.rungs if rung.name in KINDS and not rung.chosen]
    passed_over = any(rung.name in KINDS and rung.auc_gap > found.tolerance for rung in found.rungs)
    simpler = any(rung.auc_gap >= 0 and rung.name in KINDS[: KINDS.index(found.kind)] for rung in found.rungs)
    why = f"the simplest within {found.tolerance:.3f} of the best AUC"
    if passed_over or simpler:
        why = "the one whose probabilities hold up best"
    return f"The model was chosen on {found.chosen_on}, as {why}. The others' AUC differs by: {', '.join(others)}."


def _gaps(rung: Rung) -> str:
    gaps = f"{rung.name} {rung.auc_gap:+z.3f}"
    sign = "+" if rung.payoff_gap >= 0 else ""
    return gaps if math.isnan(rung.payoff_gap) else f"{gaps} (payoff {sign}{money(rung.payoff_gap)})"
