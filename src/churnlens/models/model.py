"""A trained model: all that its file holds."""

from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from churnlens.arrays import UNSEEN, Columns, Floats, take
from churnlens.errors import LabelError, OptionError
from churnlens.findings import Finding
from churnlens.models.ageing import RecentDates, moved_back, recent_dates
from churnlens.models.log_recipe import LogRecipe
from churnlens.models.profile import Profile, profile_of
from churnlens.models.scorer import ModelKind, Scorer, probabilities
from churnlens.models.telltales import Telltale
from churnlens.regression.equation import Equation
from churnlens.regression.factors import Levels
from churnlens.regression.sample import Sample
from churnlens.solver.design import spread_rows
from churnlens.tables import ColumnType, Outcome, read_outcome
from churnlens.wording import option

if TYPE_CHECKING:
    from churnlens.history.recipe import Feature

THE_REST = "the rest"  # the negative class of an outcome with more than two values

_ROWS_TO_DESCRIBE = 100_000


class Promise(Struct, frozen=True):
    """How the model did on customers that it had not seen. An undefined figure is None in a loaded model."""

    rows: float
    event_rate: float
    auc: float | None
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
    negative: str = THE_REST
    churned: str | None = None  # whichever of the two outcomes means leaving, if that is known
    profile: Profile | None = None
    findings: tuple[Finding, ...] = ()
    log: LogRecipe | None = None
    telltales: tuple[Telltale, ...] = ()
    recent_dates: dict[str, RecentDates] = {}
    objection: str | None = None  # why its study found it not ready, as a clause

    def __post_init__(self) -> None:
        types = self.types
        if (self.kind == "boosted") == isinstance(self.scorer, Equation):
            raise ValueError(f"its scorer is not that of a {self.kind} model")
        if self.churned not in (None, self.positive, self.negative):
            raise ValueError("the outcome that means churn is not one of its two outcomes")
        if set(self.scorer.columns) != set(types):
            raise ValueError("its columns are not those that its scorer reads")
        if set(self.medians) != {name for name, column in types.items() if column.kind != "category"}:
            raise ValueError("its medians are not those of its numbers")
        if not all(name in types and types[name].kind == "date" for name in self.recent_dates):
            raise ValueError("its recent dates are not those of its date columns")
        for name, column in types.items():
            if len(set(column.levels)) < len(column.levels) or column.decimal not in (None, ".", ","):
                raise ValueError(f"the type of {name!r} is malformed")
            if self.profile and not (name in self.profile.columns and self.profile.columns[name].fits(column)):
                raise ValueError(f"the summary of {name!r} does not match its type")
        for factor in self.scorer.factors:
            if isinstance(factor, Levels):
                column = types[factor.column]
                sound = column.kind == "category" and len(column.levels) == len(factor.groups)
            else:
                sound = all(types[name].kind in ("number", "date") for name in factor.columns)
            if not sound:
                raise ValueError(f"the factor {factor.label!r} does not match its column's type")

    @property
    def typical(self) -> Columns:
        """One customer, with each number's median and each category's average mix."""
        return {name: np.array([self.medians.get(name, UNSEEN)]) for name in self.types}

    @property
    def doubts(self) -> list[str]:
        """The verdict of its study, if that was against it."""
        return [f"Not ready: when it was fitted, {self.objection}."] if self.objection else []

    @property
    def features(self) -> dict[str, "Feature"]:
        """Of an order log, by name."""
        return {feature.name: feature for feature in self.log.recipe.features} if self.log else {}

    def label(self, column: str) -> str:
        """A column in a sentence. A log's features have terse names, so they go by their meaning."""
        return repr(feature.meaning if (feature := self.features.get(column)) else column)

    def dated(self, days_later: int | None) -> "TrainedModel":
        """For data exported so many days after the training table. None leaves the data to show that."""
        if days_later is None:
            return self
        if not isinstance(days_later, Integral):
            raise OptionError(f"{option('days_later')} is {days_later!r}. Give a whole number of days, such as 30.")
        return replace(self, types=moved_back(self.types, int(days_later)), recent_dates={})


def trained_model(
    kind: ModelKind,
    scorer: Scorer,
    sample: Sample,
    outcome: Outcome,
    id: str | None = None,
    promise: Promise | None = None,
    *,
    churn_job: bool = False,
) -> TrainedModel:
    """`churn_job` says that the event is churn and that every customer was kept. A promise implies it."""
    churn_job = churn_job or promise is not None
    used = set(scorer.columns)
    types = {name: column for name, column in sample.types.items() if name in used}
    rows = spread_rows(len(sample), _ROWS_TO_DESCRIBE)
    taken = take(sample.columns, rows)
    some = {name: taken[name] for name in types}
    incomplete = 0.0 if churn_job else max(1 - len(sample) / int(np.count_nonzero(outcome.known)), 0.0)
    weights = None if sample.weights is None else sample.weights[rows]
    profile = profile_of(some, types, probabilities(scorer, some, len(rows)), weights, incomplete)
    model = described_model(kind, scorer, types, profile, outcome, id, promise, churn_job)
    return replace(model, recent_dates=recent_dates(some, types)) if churn_job else model


def compared_with(model: TrainedModel, columns: Columns, scores: Floats) -> TrainedModel:
    """The model, set to measure drift from these customers rather than from its training rows."""
    rows = spread_rows(len(scores), _ROWS_TO_DESCRIBE)
    return replace(model, profile=profile_of(take(columns, rows), model.types, scores[rows], None, 0.0))


def described_model(
    kind: ModelKind,
    scorer: Scorer,
    types: dict[str, ColumnType],
    profile: Profile,
    outcome: Outcome,
    id: str | None = None,
    promise: Promise | None = None,
    churn_job: bool = False,
) -> TrainedModel:
    medians = {name: profile.columns[name].median for name, column in types.items() if column.kind != "category"}
    churned = outcome.positive if churn_job else churn_among([outcome.positive, outcome.negative], outcome.column)
    return TrainedModel(
        kind, outcome.column, outcome.positive, types, medians, scorer, id, promise, outcome.negative, churned, profile
    )


def churn_among(labels: list[str], column: str) -> str | None:
    """What a churn job would take for leaving, or None where it would ask. A lone label may be its opposite."""
    try:
        chosen = read_outcome(labels, column, None, churn_job=True, both_classes=False)
    except LabelError:
        return None
    return labels[int(chosen.events.argmax())] if chosen.events.any() else chosen.positive
