"""Everything that can be asked of one set of scores. Nothing is computed until it is asked for."""

import dataclasses
import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from churnlens.arrays import Bools, Floats
from churnlens.errors import LimitError, OptionError
from churnlens.evaluation import calibration, curves, discrimination, resampling
from churnlens.evaluation.calibration import Calibration
from churnlens.evaluation.confusion import Confusion, confusion_at, whole
from churnlens.evaluation.decision import Decision, decision
from churnlens.evaluation.goal import DEFAULT_SHARE, Goal
from churnlens.evaluation.intervals import Estimate
from churnlens.evaluation.payoff import Payoff, amount, fraction
from churnlens.evaluation.payoff_curve import payoff_curve
from churnlens.evaluation.ranking import ratio
from churnlens.evaluation.scored import Scored
from churnlens.evaluation.selection import at_threshold, bound, select, tuned_line
from churnlens.evaluation.tuning import most_gain
from churnlens.findings import Finding
from churnlens.wording import count, number, option

MOST_SEGMENTS = 200


class Evaluation(Scored):
    """Scores judged against outcomes. A higher score means `positive` is likelier; flagged means score >= threshold.

    >>> judged = Evaluation(np.array([True, False, True, False]), np.array([0.9, 0.6, 0.6, 0.1]))
    >>> judged.auc, judged.at(0.6).recall, judged.top(2).precision
    (0.875, 1.0, 0.75)
    """

    def __init__(
        self,
        events: Bools,
        scores: Floats,
        weights: Floats | None = None,
        clusters: Any = None,
        *,
        known: Bools | None = None,
        positive: str = "1",
        findings: Iterable[Finding] = (),
    ) -> None:
        super().__init__(events, scores, weights, clusters, known)
        self.positive = positive
        self._given_findings = tuple(findings)

    def __repr__(self) -> str:
        sizes = f"{count(self.n, 'customer')}, {self.positives:,.0f} of them {self.positive!r}"
        return f"Evaluation of {sizes}: AUC {number(self.auc)}"

    @cached_property
    def auc(self) -> float:
        return discrimination.auc(self.ranking.steps)

    @cached_property
    def average_precision(self) -> float:
        return discrimination.average_precision(self.ranking.steps)

    @cached_property
    def ks(self) -> float:
        return discrimination.ks(self.ranking.steps)

    @cached_property
    def brier(self) -> float:
        return calibration.mean_loss(self, "brier")

    @cached_property
    def log_loss(self) -> float:
        return calibration.mean_loss(self, "log_loss")

    @cached_property
    def auc_influence(self) -> Floats | None:
        return discrimination.auc_influence(self)

    def auc_interval(self) -> Estimate:
        """The AUC with DeLong's 95% interval."""
        return discrimination.auc_interval(self, self.auc_influence)

    def calibration(self) -> Calibration:
        return self._calibration

    @cached_property
    def _calibration(self) -> Calibration:
        return calibration.calibration(self)

    def reliability(self, bins: int = 10) -> pl.DataFrame:
        """customers, predicted, observed, low, high. Empty unless the scores are probabilities."""
        return calibration.reliability(self, int(amount(bins, "bins", 1)))

    def at(self, threshold: float) -> Confusion:
        return confusion_at(self, _threshold(threshold))

    def thresholds(self, thresholds: Iterable[float] | None = None) -> pl.DataFrame:
        """The counts and rates of `at`, a row for each threshold; by default up to 100 spread over the scores."""
        if thresholds is None:
            thresholds = map(self.ranking.threshold, curves.thinned(self.ranking.curve, 101)[1:].tolist())
        return curves.threshold_table(self, np.array([_threshold(value) for value in thresholds], dtype=np.float64))

    def top(self, customers: float | None = None, *, share: float | str | None = None) -> curves.Top:
        """The highest-scored customers, by number or by share (10% if neither is given)."""
        return curves.top(self, self._size(customers, share))

    def bottom(self, customers: float | None = None, *, share: float | str | None = None) -> curves.Top:
        """The lowest-scored customers (score <= threshold), with precision, gain and lift for the other class."""
        mirrored = curves.top(Scored(~self.events, -self.scores, self.weights), self._size(customers, share))
        return dataclasses.replace(mirrored, threshold=0.0 - mirrored.threshold)

    def _size(self, customers: float | None, share: float | str | None) -> float:
        if customers is None:
            return self.n * (DEFAULT_SHARE if share is None else fraction(share, "share"))
        if share is not None or 0 < amount(customers, "customers", 0) < 1:
            raise OptionError(f"Give a whole number of customers, as in top(50), or else {option('share')}0.1.")
        return float(customers)

    def roc(self, points: int | None = None) -> pl.DataFrame:
        """threshold, false_alarm, recall: at every distinct score, or thinned to so many points."""
        return curves.roc(self.ranking.curve, curves.thinned(self.ranking.curve, points))

    def precision_recall(self, points: int | None = None) -> pl.DataFrame:
        return curves.precision_recall(self.ranking.curve, curves.thinned(self.ranking.curve, points))

    def gains(self, points: int | None = None) -> pl.DataFrame:
        """share, gain, lift from the top; negative_gain, negative_lift for the other class from the bottom."""
        return curves.gains(self.ranking.curve, curves.thinned(self.ranking.curve, points))

    def deciles(self) -> pl.DataFrame:
        return curves.deciles(self.ranking.curve)

    def payoff(self, payoff: Payoff, threshold: float | None = None) -> float:
        """The total from flagging at a threshold; by default at break-even."""
        payoff = bound(payoff, self)
        if threshold is None and not self.is_probability:
            raise OptionError(
                f"Only probabilities have a break-even point. Give {option('threshold')} or use decide()."
            )
        line = payoff.break_even if threshold is None else _threshold(threshold)
        flags = self.scores >= self.ranking.as_score(line)
        return self.total(payoff.untouched(self.events) + flags * payoff.gain(self.events))

    def payoff_curve(self, payoff: Payoff, points: int = 200) -> pl.DataFrame:
        """threshold, flagged, tp, fp, payoff, low, high: from contacting nobody to contacting everybody."""
        return payoff_curve(self, bound(payoff, self), points).table

    def best(self, payoff: Payoff) -> Decision:
        """The threshold that earned most on these customers, and what such tuning earns on others."""
        payoff = bound(payoff, self)
        return decision(tuned_line(self, most_gain(self, payoff.gain(self.events))), payoff)

    def decide(self, payoff: Payoff | str | None = None, **options: Any) -> Decision:
        """The recommended line for the options of `Goal.of`: capacity=, budget=, recall=, youden=True and so on."""
        goal = self.bound(Goal.of(payoff, **options))
        return decision(select(self, goal)[0], goal.payoff)

    def bound(self, goal: Goal) -> Goal:
        """The goal with its customer values, if it has any, lined up with the rows that count."""
        return dataclasses.replace(goal, payoff=bound(goal.payoff, self)) if goal.payoff else goal

    def bootstrap(self, resamples: int = 1000, seed: int = 0, threshold: float | None = None) -> pl.DataFrame:
        """metric, estimate, low, high: percentile intervals, with the rates of `at` too if a threshold is given."""
        return resampling.bootstrap(self, resamples, seed, None if threshold is None else _threshold(threshold))

    def by(self, segments: Any, threshold: float | None = None) -> pl.DataFrame:
        """A row of measures for each segment, with precision and recall if a threshold is given."""
        flags = None if threshold is None else at_threshold(self, _threshold(threshold)).flags
        return segment_table(self, segments, flags)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return (*self._given_findings, *_doubts(self))


def _threshold(given: Any) -> float:
    return float(given) if given in (math.inf, -math.inf) else amount(given, "threshold")


def segment_table(judged: Evaluation, segments: Any, flags: Floats | None) -> pl.DataFrame:
    labels = segments if isinstance(segments, pl.Series) else pl.Series(np.asarray(segments).tolist(), strict=False)
    labels = labels.gather(judged.aligned(np.arange(len(labels)), "segment labels"))
    labels = labels.fill_nan(None) if labels.dtype.is_float() else labels
    if (distinct := labels.n_unique()) > MOST_SEGMENTS:
        raise LimitError(
            f"{option('by')} would make {distinct:,} segments; the limit is {MOST_SEGMENTS}. Group the values first."
        )
    groups = (
        labels.to_frame("segment").with_row_index().group_by("segment").agg("index").sort("segment", nulls_last=True)
    )
    table = []
    for members in groups["index"]:
        rows = members.to_numpy()
        part = Evaluation(*judged.arrays(rows))
        part.is_probability = judged.is_probability
        area = part.auc_interval()
        figures = {
            "customers": whole(part.n),
            "positives": whole(part.positives),
            "rate": part.base_rate,
            "mean_score": part.total(part.scores) / part.n,
            "auc": area.estimate,
            "auc_low": area.low,
            "auc_high": area.high,
            "average_precision": part.average_precision,
            "brier": part.brier,
        }
        if flags is not None:
            flagged, caught = part.total(flags[rows]), part.total(flags[rows] * part.events)
            figures |= {
                "flagged": flagged,
                "precision": ratio(caught, flagged),
                "recall": ratio(caught, part.positives),
            }
        table.append(figures)
    return groups.select("segment").hstack(pl.DataFrame(table, infer_schema_length=None))


def _doubts(judged: Evaluation) -> Iterable[Finding]:
    if math.isnan(judged.auc):
        which = "Every" if judged.positives else "No"
        message = f"{which} customer is {judged.positive!r}, so the AUC and other ranking measures are undefined."
        yield Finding("one_class", message, severity="warning")
    elif judged.auc < 0.5:
        yield Finding(
            "auc_below_half",
            f"The AUC is {judged.auc:.3f}, below the 0.5 of chance: higher scores go with fewer {judged.positive!r}. "
            f"If the score is meant for the other class, name that with {option('positive')} or reverse the score.",
            severity="warning",
        )
    if not judged.is_probability:
        yield Finding(
            "not_probabilities",
            "The scores do not all lie between 0 and 1, so they are judged as a ranking only: "
            "Brier score, log loss and calibration are undefined.",
        )
    elif wrong := calibration.wrongly_certain(judged):
        yield Finding(
            "certain_and_wrong",
            f"A score of exactly 0 or 1 was wrong for {count(wrong, 'customer')}, so the log loss is infinite. "
            "Scores of 0 and 1 are left out of the calibration intercept and slope.",
            severity="warning",
            details={"customers": wrong},
        )
