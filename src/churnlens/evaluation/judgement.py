"""The whole judgement of a score: how good it is, where the line goes, and whether it beats its rivals."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from churnlens.evaluation import verdict
from churnlens.evaluation.comparison import Comparison, Contender
from churnlens.evaluation.decision import Decision, decision, earned_blindly
from churnlens.evaluation.discrimination import auc_band
from churnlens.evaluation.evaluation import Evaluation, segment_table
from churnlens.evaluation.goal import Goal
from churnlens.evaluation.payoff_curve import payoff_curve
from churnlens.evaluation.scored import Scored
from churnlens.evaluation.selection import Selection, select
from churnlens.findings import Finding
from churnlens.records import plain
from churnlens.wording import option

CURVE_POINTS = 200


@dataclass(frozen=True, repr=False)
class Judgement:
    """`sections` is JSON-ready, holds no customer and does not grow with their number.

    `goal` has any wanted recall, precision, false-alarm rate or Youden's point settled as a threshold.
    """

    sections: dict[str, Any]
    sentences: tuple[str, ...]
    decision: Decision
    comparisons: tuple[Comparison, ...]
    goal: Goal
    findings: tuple[Finding, ...]


def judge(
    judged: Evaluation,
    goal: Goal,
    rivals: Mapping[str, Scored] | None = None,
    *,
    values: Any = None,
    segments: Any = None,
    calibrated: bool | None = None,
    noun: str = "churners",
    seed: int = 0,
) -> Judgement:
    """Judges scores for a goal, beside rivals scored on the same rows, random targeting and the majority rule.

    `values` are the customers' values if the goal names a column. `calibrated` says whether the break-even threshold
    can be trusted; by default that is tested, and the threshold is tuned if it cannot.
    """
    aim = judged.bound(goal.with_values(values))
    selection, line = select(judged, aim, calibrated)
    chosen = decision(selection, aim.payoff)
    contender = Contender(judged, judged.auc_influence, selection, aim, seed)
    named = [contender.against(name, rival) for name, rival in (rivals or {}).items()]
    at_random, majority = contender.against_random(), contender.against_majority()

    sentences = [verdict.ranking_sentence(judged.auc_interval())]
    if judged.is_probability:
        sentences.append(verdict.calibration_sentence(judged.calibration()))
    sentences += verdict.decision_sentences(chosen, aim, noun)
    told = list(named)
    if chosen.contacted and not math.isnan(judged.auc):
        # With money, the majority rule is "nobody" or "everybody", which the payoff sentence has covered.
        told += [at_random] if aim.payoff else [at_random, majority]
    sentences += [verdict.comparison_sentence(result, noun) for result in told]

    comparisons = (*named, at_random, majority)
    sections: dict[str, Any] = {
        "evaluation": _measures(judged),
        "decision": _decision_section(selection, chosen, aim, [at_random, *named]),
        "comparisons": [plain(each) | {"sentence": verdict.comparison_sentence(each, noun)} for each in comparisons],
    }
    if segments is not None:
        sections["segments"] = segment_table(judged, segments, selection.flags)
        sentences += verdict.segment_sentences(sections["segments"])
    findings = (*judged.findings, *_cautions(judged, aim, selection))
    settled = goal.at(line) if goal.line else goal
    return Judgement(plain(sections), tuple(sentences), chosen, comparisons, settled, findings)


def _measures(judged: Evaluation) -> dict[str, Any]:
    area, fit = judged.auc_interval(), judged.calibration()
    return {
        "positive": judged.positive,
        "customers": judged.n,
        "positives": judged.positives,
        "base_rate": judged.base_rate,
        "is_probability": judged.is_probability,
        "auc": area.estimate,
        "auc_low": area.low,
        "auc_high": area.high,
        "auc_band": auc_band(area.estimate),
        "average_precision": judged.average_precision,
        "ks": judged.ks,
        "brier": judged.brier,
        "log_loss": judged.log_loss,
        "top_decile": judged.top(),
        "deciles": judged.deciles(),
        "calibration": plain(fit) | {"faults": fit.faults} if judged.is_probability else None,
        "reliability": judged.reliability(),
        "roc": _for_drawing(judged.roc(CURVE_POINTS)),
        "precision_recall": _for_drawing(judged.precision_recall(CURVE_POINTS)),
        "gains": _for_drawing(judged.gains(CURVE_POINTS)),
    }


def _for_drawing(curve: pl.DataFrame) -> dict[str, Any]:
    return {column.name: column.to_numpy().round(5) for column in curve if column.name != "threshold"}


def _decision_section(selection: Selection, chosen: Decision, goal: Goal, others: list[Comparison]) -> dict[str, Any]:
    payoff, order = goal.payoff, selection.order
    alternatives = []
    if payoff:
        blind = [("nobody", 0.0), ("everybody", 1.0)]
        options = [(name, share * order.n, earned_blindly(order, payoff, share)) for name, share in blind]
        options += [(each.rival, each.rival_contacted, each.rival_payoff) for each in others if each.rival_payoff]
        alternatives = [
            {"name": name, "contacted": size, "payoff": total.estimate, "low": total.low, "high": total.high}
            for name, size, total in options
        ]
    curve = payoff_curve(order, payoff, CURVE_POINTS, including=selection.size)
    worth = payoff.worth if payoff else None
    return plain(chosen) | {
        "goal": goal,
        "value_reached": None if worth is None else order.total(selection.flags * order.events * worth),
        "intervals": chosen.confusion.intervals(),
        "matrix": chosen.confusion.matrix(),
        "alternatives": alternatives,
        "curve": curve.to_dict(),
    }


def _cautions(judged: Evaluation, goal: Goal, selection: Selection) -> Iterator[Finding]:
    if goal.payoff is None:
        return
    yield from goal.payoff.findings()
    if selection.held_out is not None and not goal.line and judged.is_probability:
        yield Finding(
            "threshold_tuned",
            "The scores fail a test of calibration, so the line was tuned on the outcomes rather than set at "
            f"break-even. Set it yourself with {option('threshold')}.",
        )
    if goal.payoff.varies and not judged.is_probability:
        yield Finding(
            "value_not_ranked",
            "Expected money needs probabilities, so customers are ranked by score alone; their values count only in "
            "the payoff.",
            goal.value_column,
        )
