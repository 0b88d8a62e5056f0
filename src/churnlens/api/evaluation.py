"""`cl.evaluate`, `cl.compare` and `churnlens evaluate`: any model's scores, judged against outcomes."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from churnlens.api.calls import recorded
from churnlens.api.outputs import JobResult
from churnlens.api.plotted import Evaluation
from churnlens.arrays import Bools, Floats
from churnlens.errors import ColumnError, DataError, OptionError
from churnlens.evaluation import Goal, Payoff, judge
from churnlens.findings import Finding
from churnlens.tables import (
    Outcome,
    RawTable,
    ReadOptions,
    Source,
    cluster_codes,
    id_keys,
    open_table,
    read_outcome,
    to_series,
)
from churnlens.tables.frames import refuse_spark
from churnlens.wording import count, option, percent


class ScoreReview(JobResult):
    """The first score judged, and set against the others, random targeting and the majority rule.

    `evaluations` has each score's Evaluation, `decision` the operating point, and `comparisons` a record by rival.
    """

    kind = "evaluate"

    def __init__(
        self,
        evaluations: Mapping[str, Evaluation],
        outcome: Outcome,
        goal: Goal,
        *,
        seed: int,
        values: Any = None,
        segments: Any = None,
        findings: Sequence[Finding] = (),
    ) -> None:
        self.evaluations, self._outcome, self._findings = dict(evaluations), outcome, tuple(findings)
        self._seed = seed
        (self._name, self.evaluation), *rivals = evaluations.items()
        self._judgement = judge(
            self.evaluation, goal, dict(rivals), values=values, segments=segments, noun="positives", seed=seed
        )
        self.decision = self._judgement.decision
        self.comparisons = {each.rival: each for each in self._judgement.comparisons}

    def to_frame(self) -> pl.DataFrame:
        """The paired differences, a row for each rival."""
        return pl.DataFrame([each.to_dict() for each in self._judgement.comparisons]).drop("rival_payoff")

    @property
    def findings(self) -> tuple[Finding, ...]:
        own = [finding for finding in self._judgement.findings if finding not in self.evaluation.findings]
        for name, judged in self.evaluations.items():
            own += [
                dataclasses.replace(finding, column=name, message=f"{name!r}: {finding.message}")
                for finding in judged.findings
                if name == self._name or finding.code == "auc_below_half"
            ]
        return (*self._findings, *self._outcome.findings, *own)

    def _sections(self) -> Mapping[str, Any]:
        judged, outcome = self.evaluation, self._outcome
        headline = (
            f"Score {self._name!r} on {count(judged.n, 'customer')}, of whom {judged.positives:,.0f} "
            f"({percent(judged.base_rate)}) are positives: {outcome.column!r} = {outcome.positive!r}."
        )
        measures = ("auc", "average_precision", "ks", "brier", "log_loss")
        return {
            "verdict": {"headline": headline, "sentences": self._judgement.sentences},
            "seed": self._seed,
            "target": {"column": outcome.column, "positive": outcome.positive, "negative": outcome.negative},
            "scores": [
                {"name": name} | {measure: getattr(each, measure) for measure in measures}
                for name, each in self.evaluations.items()
            ],
            **self._judgement.sections,
        }


def evaluate(
    actual: Any, score: Any, *, positive: object = None, weights: Any = None, cluster: Any = None
) -> Evaluation:
    """Judges scores, of which a higher one means that `positive` is likelier. Rows are matched by position.

    `weights` count the customers that each row stands for. Rows with the same `cluster` label are one customer.

    >>> evaluate(["stayed", "churned", "stayed", "churned"], [0.2, 0.9, 0.6, 0.6]).auc
    0.875
    """
    outcome = _outcome(actual, positive)
    return _evaluations(outcome, {"score": score}, weights, cluster, outcome.findings)["score"]


@recorded("cl.compare")
def compare(
    actual: Any,
    scores: Mapping[str, Any],
    *,
    positive: object = None,
    weights: Any = None,
    cluster: Any = None,
    by: Any = None,
    payoff: Payoff | str | None = None,
    seed: int = 0,
    **goal: Any,
) -> ScoreReview:
    """Sets the first of the named scores against the others, at the line that `payoff` and `goal` give.

    `goal` takes capacity, budget, threshold, recall, precision, false_alarm, youden, value, offer_cost and save_rate.
    """
    if not isinstance(scores, Mapping) or not scores:
        raise OptionError("Give the scores by name, as in {'model': probabilities, 'rule': days_silent}.")
    aim, outcome = Goal.of(payoff, **goal), _outcome(actual, positive)
    segments = None if by is None else to_series(by, "by")
    return ScoreReview(_evaluations(outcome, scores, weights, cluster), outcome, aim, seed=seed, segments=segments)


def review_scores(
    data: Source,
    target: str,
    scores: Sequence[str],
    goal: Goal,
    *,
    positive: object = None,
    weights: str | None = None,
    cluster: str | None = None,
    by: str | None = None,
    seed: int = 0,
    **reading: Any,
) -> ScoreReview:
    """`compare` on the columns of a table."""
    raw = open_table(data, ReadOptions(**reading))
    findings = list(raw.findings)
    target = raw.find(target, "target")
    outcome = read_outcome(raw.read([target])[0], target, positive, churn_job=False, both_classes=False)
    columns = {raw.find(name, "score"): number_column(raw, name, "score", findings) for name in scores}
    counts = None if weights is None else number_column(raw, weights, "weights", findings)
    values = None if goal.value_column is None else number_column(raw, goal.value_column, "value", findings)
    labels = None if cluster is None else raw.read([raw.find(cluster, "cluster")])[0]
    segments = None if by is None else raw.typed([raw.find(by, "by")]).frame.to_series()
    evaluations = _evaluations(outcome, columns, counts, labels)
    review = ScoreReview(evaluations, outcome, goal, seed=seed, values=values, segments=segments, findings=findings)
    review.inputs = (data,)
    return review


def number_column(
    raw: RawTable, name: str, option_name: str, findings: list[Finding], needed: Bools | None = None
) -> Floats:
    """A column as numbers, with none blank in the `needed` rows. What reading it found is added to `findings`."""
    name = raw.find(name, option_name)
    table = raw.typed([name], {name: "number"})
    findings += table.findings
    column = table.frame.to_series()
    numbers = column.to_numpy() if column.dtype == pl.Float32 else table.arrays()[name]
    return numbers if needed is None else _complete(numbers, name, needed)


def _outcome(actual: Any, positive: object) -> Outcome:
    if isinstance(actual, str):
        raise OptionError(f"Give the outcomes themselves, as in table[{actual!r}], rather than a column's name.")
    name = getattr(actual, "name", None)
    column = name if isinstance(name, str) and name else "actual"
    return read_outcome(actual, column, positive, churn_job=False, both_classes=False)


def _numbers(given: Any, name: str, known: Bools) -> Floats:
    refuse_spark(given)
    if getattr(given, "shape", ())[1:] == (2,):
        raise ColumnError(f"{name!r} has two columns. Give only the positive class's, as in predict_proba(X)[:, 1].")
    if not (type(given) is np.ndarray and given.ndim == 1 and given.dtype.kind == "f"):
        series = to_series(given, name)
        if series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null):
            given = (series if series.dtype == pl.Float32 else series.cast(pl.Float64)).to_numpy()
        else:
            given = number_column(open_table({name: series}), name, name, [])
    return _complete(given, name, known)


def _complete(numbers: Floats, name: str, known: Bools) -> Floats:
    if len(numbers) != len(known):
        raise DataError(
            f"There are {len(known):,} outcomes but {len(numbers):,} values of {name!r}. Give one for each."
        )
    finite = np.isfinite(numbers)
    if not finite.all() and len(rows := np.flatnonzero(known & ~finite)):
        fault = "missing" if math.isnan(numbers[rows[0]]) else "infinite"
        raise ColumnError(
            f"{name!r} is {fault} in row {rows[0] + 1:,} ({count(len(rows), 'row')} in all without a usable number). "
            "Fill them in, or leave those customers out."
        )
    return numbers


def _evaluations(
    outcome: Outcome, scores: Mapping[str, Any], weights: Any, cluster: Any, findings: Sequence[Finding] = ()
) -> dict[str, Evaluation]:
    if weights is not None:
        weights = _numbers(weights, "weights", outcome.known)
        if len(rows := np.flatnonzero(weights < 0)):
            raise ColumnError(f"{option('weights')} count customers, but row {rows[0] + 1:,} has {weights[rows[0]]:g}.")
    if cluster is not None:
        cluster = cluster_codes(id_keys(to_series(cluster, "cluster")))
    return {
        str(name): Evaluation(
            outcome.events,
            _numbers(score, str(name), outcome.known),
            weights,
            cluster,
            known=outcome.known,
            positive=outcome.positive,
            findings=findings,
        )
        for name, score in scores.items()
    }
