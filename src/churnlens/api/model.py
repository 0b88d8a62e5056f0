"""The one interface of every kind of model."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from churnlens.action import DEFAULT_HOLDOUT
from churnlens.api.scoring import Scoring
from churnlens.arrays import Floats
from churnlens.errors import ModelFileError, OptionError
from churnlens.evaluation import Goal, Payoff
from churnlens.findings import Finding
from churnlens.models.drift import Drift
from churnlens.models.file import model_file, model_json, read_model
from churnlens.models.intake import Intake, is_one_customer, one_customer
from churnlens.models.log_recipe import goal_with_margin, margin_share
from churnlens.models.model import TrainedModel
from churnlens.models.reasons import contributions, reasons
from churnlens.models.scorer import ModelKind, block_logits, probabilities, to_probability
from churnlens.models.scores import score_all
from churnlens.tables import Source, is_spark, write_file
from churnlens.wording import option


class Model:
    """A trained model, from `logistic`, a study or `load`. Columns are matched by name.

    A blank number counts as the training median and an unseen level as the average of the known ones, except where
    the model has learnt what a blank means.

    A study's model judges dates by their age. A whole table shows how much later than training's it was exported.
    One customer cannot, so for a later day give `days_later`.
    """

    _file: Path | None = None  # that it was loaded from, which no output may replace

    def __init__(self, trained: TrainedModel, findings: tuple[Finding, ...] = ()) -> None:
        self._trained = trained
        self._findings = findings or trained.findings

    @property
    def kind(self) -> ModelKind:
        return self._trained.kind

    @property
    def target(self) -> str:
        return self._trained.target

    @property
    def positive(self) -> str:
        """The outcome whose probability the model gives."""
        return self._trained.positive

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return tuple(self._trained.types)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self._findings

    def predict(
        self, new: Source | Mapping[str, Any], *, days_later: int | None = None, **reading: Any
    ) -> Floats | Any:
        """One probability per row of a table, or for one customer given as a dict.

        A Spark DataFrame gives a Spark DataFrame: its columns and `probability`.
        """
        trained = self._trained.dated(days_later)
        new, reading = _unpacked(new, reading)
        if is_one_customer(new) and not reading:
            return to_probability(block_logits(trained.scorer, one_customer(trained, new), 1))
        if is_spark(new):
            from churnlens.spark.scoring import scored

            return scored(trained, new, reading)
        tables = Intake(trained, new, reading).tables("Scoring")
        return np.concatenate([probabilities(trained.scorer, table.arrays(), table.frame.height) for table in tables])

    def explain(
        self, new: Source | Mapping[str, Any], *, days_later: int | None = None, **reading: Any
    ) -> pl.DataFrame:
        """For each row: `probability`, three reasons, and `typical` plus a share per column, which add up to it."""
        table = Intake(self._trained.dated(days_later), *_unpacked(new, reading)).table
        found = contributions(self._trained, table.arrays(), table.frame.height)
        summary = pl.DataFrame({"probability": found.probability}).hstack(reasons(found, table.frame))
        summary = summary.with_columns(typical=found.typical)
        names = [f"{name} (column)" if name in summary.columns else name for name in found.columns]
        return summary.hstack([pl.Series(name, share) for name, share in zip(names, found.shares.T, strict=True)])

    def drift(self, new: Source, *, days_later: int | None = None, **reading: Any) -> Drift:
        """Each column and the scores, against the training table: `.moved` names those that have shifted."""
        found = score_all(Intake(self._trained.dated(days_later), *_unpacked(new, reading))).drift
        if found is None:
            raise ModelFileError("This model holds no summary of its training table. Fit it again to measure drift.")
        return found

    def score(
        self,
        new: Source,
        payoff: Payoff | str | None = None,
        *,
        id: str | None = None,
        value: Any = None,
        offer_cost: float | None = None,
        save_rate: float | str | None = None,
        margin: float | str | None = None,
        capacity: float | str | None = None,
        budget: float | None = None,
        threshold: float | None = None,
        holdout: float | str = DEFAULT_HOLDOUT,
        exclude: Any = None,
        churned: object = None,
        days_later: int | None = None,
        format: str = "csv",
        seed: int = 0,
        **reading: Any,
    ) -> Scoring:
        """What `churnlens score` does. The result has .scores, .contacts, .assignment, .drift and .write(folder).

        For a model of an order log, `new` is a newer `OrderLog`, or its orders with events=, context= and customers=.
        """
        trained, findings = self._trained.dated(days_later), list[Finding]()
        terms: dict[str, Any] = {"payoff": payoff, "value": value, "offer_cost": offer_cost, "save_rate": save_rate}
        terms |= {"capacity": capacity, "budget": budget, "threshold": threshold}
        if margin is not None:
            if not (trained.log and trained.log.spend):
                raise OptionError(f"{option('margin')} needs a model of an order log with amounts.")
            trained = replace(trained, log=replace(trained.log, margin=margin_share(margin)))
        goal = goal_with_margin(terms, trained.log.margin, findings) if trained.log else Goal.of(**terms)
        new, reading = _unpacked(new, reading)
        intake = Intake(trained, new, reading)
        scoring = Scoring(
            intake, goal, findings, id=id, churned=churned, holdout=holdout, exclude=exclude, seed=seed, format=format
        )
        scoring.inputs = tuple(given for given in (new, exclude, self._file) if isinstance(given, str | os.PathLike))
        return scoring

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model and its findings as JSON, with no customer's row in it."""
        write_file(path, model_json(self._trained, self.findings))

    def to_sql(
        self, table: str, dialect: str = "postgres", *, column: str | None = None, days_later: int | None = None
    ) -> str:
        """A SELECT of the table's columns and `probability`, or the name in `column`. A boosted model has none."""
        from churnlens.models.sql import to_sql

        return to_sql(replace(self._trained.dated(days_later), findings=self.findings), table, dialect, column)

    def __repr__(self) -> str:
        return f"A {self.kind} model of {self.target!r} = {self.positive!r} on {len(self.columns)} columns"


def _unpacked(new: Any, reading: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """An OrderLog as its tables and options. Its class is not imported, as a model of a table never needs it."""
    if not hasattr(type(new), "_as_arguments"):
        return new, reading
    orders, options = new._as_arguments()
    return orders, options | reading


def load(path: str | os.PathLike[str]) -> Model:
    """The model that `Model.save` or a job wrote: its file, or the folder that holds its model.json."""
    file = model_file(path)
    model = Model(read_model(file))
    model._file = file
    return model
