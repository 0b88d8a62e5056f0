"""The ladder of candidates, from the base rate to boosted trees, and the choice of the simplest that is good enough."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from churnlens.analysis.one_column import best_column
from churnlens.analysis.training import Method, train
from churnlens.analysis.trial import Candidate, Trial
from churnlens.analysis.validation import Split
from churnlens.arrays import Floats
from churnlens.errors import OptionError
from churnlens.evaluation import Evaluation, Goal
from churnlens.evaluation.decision import decision
from churnlens.evaluation.selection import select
from churnlens.findings import Finding
from churnlens.models.scorer import ModelKind, probabilities, to_probability
from churnlens.models.trees import load_lightgbm
from churnlens.regression.sample import Sample

BASE_RATE = "base rate"
ONE_COLUMN = "one-column rule"
KINDS: tuple[ModelKind, ...] = get_args(ModelKind)  # simplest first
TOLERANCE = 0.003

_EVENTS_OF_A_SMALL_TABLE = 300


@dataclass(frozen=True)
class Rung:
    """`reached` churners and `payoff` are at the operating point; the gaps are this rung less the chosen one."""

    name: str
    chosen: bool
    auc: float
    auc_low: float
    auc_high: float
    log_loss: float
    contacted: float
    reached: float
    payoff: float
    auc_gap: float = 0.0
    payoff_gap: float = 0.0


def model_candidate(kind: ModelKind, method: Method) -> Candidate:
    def predict(learn: Sample, test: Sample) -> Floats:
        return probabilities(train(kind, learn, method, in_fold=True).scorer, test.columns, len(test))

    return Candidate(kind, predict, bulky=kind != "linear")


def base_rate_candidate(method: Method) -> Candidate:
    def predict(learn: Sample, test: Sample) -> Floats:
        return np.full(len(test), method.options.base_rate or learn.event_size / learn.size)

    return Candidate(BASE_RATE, predict)


def one_column_candidate(method: Method) -> Candidate:
    def predict(learn: Sample, test: Sample) -> Floats:
        rates = best_column(learn, method.options.seed).probabilities(test.columns)
        if (wanted := method.options.base_rate) is None:
            return rates
        odds = rates / (1 - rates) * wanted / (1 - wanted) * (learn.size / learn.event_size - 1)
        return to_probability(np.log(odds))

    return Candidate(ONE_COLUMN, predict)


def available_kinds(method: Method) -> tuple[Sequence[ModelKind], list[Finding]]:
    if method.model in ("linear", "flexible"):
        return [method.model], []
    try:
        load_lightgbm()
    except OptionError as error:
        if method.model:
            raise
        return KINDS[:-1], [Finding("lightgbm_missing", f"The ladder has no boosted rung. {error}", None, "warning")]
    return [method.model] if method.model else KINDS, []


def chosen_kind(splits: Sequence[Split], method: Method) -> ModelKind:
    """The choice alone, for a caller that needs no verdict."""
    trial, kinds = Trial(splits, positive=""), available_kinds(method)[0]
    candidates = [base_rate_candidate(method), *(model_candidate(kind, method) for kind in kinds)]
    return choose(trial.run(candidates))[0]


def choose(tried: Mapping[str, Evaluation]) -> tuple[ModelKind, float]:
    """The simplest kind within the tolerance of the best AUC, and that tolerance.

    A kind whose probabilities are worse than the base rate's is passed over, however it ranks customers.
    """
    kinds = [kind for kind in KINDS if kind in tried]
    sound = [kind for kind in kinds if tried[kind].log_loss <= tried[BASE_RATE].log_loss]
    sound = sound or [min(kinds, key=lambda kind: tried[kind].log_loss)]
    best = max((tried[kind] for kind in sound), key=lambda judged: judged.auc)
    margins = {kind: _tolerance(best, tried[kind]) for kind in sound}
    chosen = next(kind for kind in sound if not best.auc - tried[kind].auc > margins[kind])
    return chosen, margins[chosen]


def _tolerance(best: Evaluation, other: Evaluation) -> float:
    """In a small table, one standard error of the paired difference."""
    small = min(best.positives, best.n - best.positives) < _EVENTS_OF_A_SMALL_TABLE
    if not small or best.auc_influence is None or other.auc_influence is None:
        return TOLERANCE
    return max(TOLERANCE, math.sqrt(best.variance(best.auc_influence - other.auc_influence)))


def rungs(tried: Mapping[str, Evaluation], chosen: str, goal: Goal) -> list[Rung]:
    def rung(name: str, judged: Evaluation) -> Rung:
        ranked = judged
        if name == BASE_RATE:  # the folds' rates differ slightly, which is no ranking
            ranked = Evaluation(judged.events, np.full_like(judged.scores, judged.scores.mean()), judged.weights)
        aim = ranked.bound(goal)
        line, area = decision(select(ranked, aim, True)[0], aim.payoff), ranked.auc_interval()
        figures = area.estimate, area.low, area.high, judged.log_loss, line.contacted, line.confusion.tp, line.payoff
        return Rung(name, name == chosen, *figures)

    table = [rung(name, judged) for name, judged in tried.items()]
    own = next(row for row in table if row.chosen)
    return [replace(row, auc_gap=row.auc - own.auc, payoff_gap=row.payoff - own.payoff) for row in table]
