"""A trained model: all that its file holds."""

from msgspec import Struct

from churnlens.arrays import take
from churnlens.findings import Finding
from churnlens.models.scorer import ModelKind, Scorer
from churnlens.regression.learning import median
from churnlens.regression.sample import Sample
from churnlens.solver.design import spread_rows
from churnlens.tables import ColumnType, Outcome

_ROWS_TO_DESCRIBE = 100_000


class Promise(Struct, frozen=True):
    """How the model did on customers that it had not seen."""

    rows: float
    event_rate: float
    auc: float
    auc_low: float | None
    auc_high: float | None
    brier: float


class TrainedModel(Struct, frozen=True):
    kind: ModelKind
    target: str
    positive: str  # the outcome whose probability it gives
    types: dict[str, ColumnType]  # of the columns that it reads
    medians: dict[str, float]  # of the numbers and dates among them
    scorer: Scorer
    id: str | None = None
    promise: Promise | None = None
    findings: tuple[Finding, ...] = ()


def trained_model(
    kind: ModelKind,
    scorer: Scorer,
    sample: Sample,
    outcome: Outcome,
    id: str | None = None,
    promise: Promise | None = None,
) -> TrainedModel:
    used = set(scorer.columns)
    types = {name: column for name, column in sample.types.items() if name in used}
    some = take(sample.columns, spread_rows(len(sample), _ROWS_TO_DESCRIBE))
    medians = {name: median(some[name]) for name, column in types.items() if column.kind != "category"}
    return TrainedModel(kind, outcome.column, outcome.positive, types, medians, scorer, id, promise)
