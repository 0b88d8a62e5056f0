"""What one line through the scores gets right and wrong."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from churnlens.evaluation.intervals import rate_estimate, two_sided_p
from churnlens.evaluation.ranking import ratio
from churnlens.evaluation.scored import Scored
from churnlens.records import Record

# Each takes tp, fp, fn and tn, as numbers or as arrays. A proportion gives its hits and trials.
PROPORTIONS: dict[str, Callable[[Any, Any, Any, Any], tuple[Any, Any]]] = {
    "accuracy": lambda tp, fp, fn, tn: (tp + tn, tp + fp + fn + tn),
    "precision": lambda tp, fp, fn, tn: (tp, tp + fp),
    "recall": lambda tp, fp, fn, tn: (tp, tp + fn),
    "specificity": lambda tp, fp, fn, tn: (tn, tn + fp),
    "npv": lambda tp, fp, fn, tn: (tn, tn + fn),
    "false_alarm": lambda tp, fp, fn, tn: (fp, tn + fp),
}
RATES = PROPORTIONS | {
    "balanced_accuracy": lambda tp, fp, fn, tn: (tp * (tn + fp) + tn * (tp + fn), 2 * (tp + fn) * (tn + fp)),
    "f1": lambda tp, fp, fn, tn: (2 * tp, 2 * tp + fp + fn),
    "mcc": lambda tp, fp, fn, tn: (tp * tn - fp * fn, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))),
    "kappa": lambda tp, fp, fn, tn: (2 * (tp * tn - fp * fn), (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
    "lift": lambda tp, fp, fn, tn: (tp * (tp + fp + fn + tn), (tp + fp) * (tp + fn)),
}


def rates(tp: Any, fp: Any, fn: Any, tn: Any) -> dict[str, Any]:
    return {name: ratio(*parts(tp, fp, fn, tn)) for name, parts in RATES.items()}


def whole(count: Any) -> float:
    """A count as an int, unless weights or a shared tie make it a fraction."""
    nearest = round(float(count))
    return nearest if abs(count - nearest) < 1e-9 else float(count)


def typed(threshold: float) -> str:
    """A threshold with all of its digits, so that it flags the same customers when typed back."""
    return repr(float(threshold)).removesuffix(".0")


class AtThreshold(Record):
    """A record that never shows its threshold rounded."""

    __slots__ = ()
    threshold: float

    def _cells(self) -> list[tuple[str, str]]:
        exact = {} if np.isnan(self.threshold) else {"threshold": typed(self.threshold)}
        return [(name, exact.get(name, text)) for name, text in Record._cells(self)]


@dataclass(frozen=True, slots=True, repr=False)
class Confusion(AtThreshold):
    """Flagged against actual. `chi2` and `p_value` are Pearson's test of the two, without continuity correction."""

    threshold: float
    flagged: float
    tp: float
    fp: float
    fn: float
    tn: float
    accuracy: float
    balanced_accuracy: float
    precision: float
    recall: float
    specificity: float
    npv: float
    false_alarm: float
    f1: float
    mcc: float
    kappa: float
    lift: float
    chi2: float
    p_value: float
    design_effects: Mapping[str, float] = field(repr=False, compare=False)

    def f_beta(self, beta: float) -> float:
        """The F score in which recall counts `beta` times as much as precision."""
        return ratio((1 + beta**2) * self.tp, (1 + beta**2) * self.tp + beta**2 * self.fn + self.fp)

    def intervals(self) -> pl.DataFrame:
        """metric, estimate, low, high: Wilson's interval for each proportion."""
        rows = []
        for name, parts in PROPORTIONS.items():
            rate = rate_estimate(*parts(self.tp, self.fp, self.fn, self.tn), self.design_effects.get(name, 1.0))
            rows.append((name, rate.estimate, rate.low, rate.high))
        return pl.DataFrame(rows, schema=["metric", "estimate", "low", "high"], orient="row")

    def matrix(self) -> pl.DataFrame:
        """The four cells, in words."""
        return pl.DataFrame(
            {
                "cell": ["tp", "fp", "fn", "tn"],
                "decision": ["flagged", "flagged", "not flagged", "not flagged"],
                "actual": ["positive", "negative", "positive", "negative"],
                "meaning": ["caught", "false alarm", "missed", "rightly left alone"],
                "customers": pl.Series([self.tp, self.fp, self.fn, self.tn], strict=False),
            }
        )


def confusion_at(scored: Scored, threshold: float) -> Confusion:
    flags = None if scored.clusters is None else scored.scores >= scored.ranking.as_score(threshold)
    return _confusion(scored, threshold, scored.ranking.counts(threshold), flags)


def confusion_of(scored: Scored, flags: Any, threshold: float) -> Confusion:
    """For any list: `flags` is the share of each row that is on it."""
    return _confusion(scored, threshold, [scored.total(cell) for cell in _cells(scored, flags)], flags)


def _cells(scored: Scored, flags: Any) -> tuple[Any, Any, Any, Any]:
    tp = np.multiply(flags, scored.events, dtype=np.float64)
    fp = flags - tp
    return tp, fp, scored.events - tp, ~scored.events - fp


def _confusion(scored: Scored, threshold: float, counts: Any, flags: Any) -> Confusion:
    tp, fp, fn, tn = map(float, counts)
    measures = rates(tp, fp, fn, tn)
    effects = {}
    if scored.clusters is not None:
        cells = _cells(scored, flags)
        effects = {name: scored.design_effect(*parts(*cells)) for name, parts in PROPORTIONS.items()}
    chi2 = scored.n * measures["mcc"] ** 2 / max(effects.values(), default=1.0)
    return Confusion(
        float(threshold),
        whole(tp + fp),
        whole(tp),
        whole(fp),
        whole(fn),
        whole(tn),
        **measures,
        chi2=chi2,
        p_value=two_sided_p(chi2**0.5),
        design_effects=effects,
    )
