"""The one interface of every kind of model."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from churnlens.arrays import Floats
from churnlens.findings import Finding
from churnlens.models.file import model_json, read_model
from churnlens.models.model import TrainedModel
from churnlens.models.reasons import contributions, reasons
from churnlens.models.scorer import ModelKind, probabilities, to_probability
from churnlens.tables import ReadOptions, Source, Table, conform_record, open_table, write_file


class Model:
    """A trained model, from `logistic`, a study or `load`. Columns are matched by name.

    A blank number counts as the training median and an unseen level as the average of the known ones, except where
    the model has learnt what a blank means.
    """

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

    def predict(self, new: Source | Mapping[str, Any], **reading: Any) -> Floats:
        """One probability per row of a table, or for one customer given as a dict."""
        trained = self._trained
        if _is_one_customer(new):
            return to_probability(trained.scorer.logits(conform_record(new, trained.types), 1))
        table = self._conformed(new, reading)
        return probabilities(trained.scorer, table.arrays(), table.frame.height)

    def explain(self, new: Source | Mapping[str, Any], **reading: Any) -> pl.DataFrame:
        """For each row: `probability`, three reasons, and `typical` plus a share per column, which add up to it."""
        table = self._conformed(new, reading)
        found = contributions(self._trained, table.arrays(), table.frame.height)
        summary = pl.DataFrame({"probability": found.probability}).hstack(reasons(found, table.frame))
        summary = summary.with_columns(typical=found.typical)
        names = [f"{name} (column)" if name in summary.columns else name for name in found.columns]
        return summary.hstack([pl.Series(name, share) for name, share in zip(names, found.shares.T, strict=True)])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model and its findings as JSON, with no customer's row in it."""
        write_file(path, model_json(self._trained, self.findings))

    def _conformed(self, new: Any, reading: Mapping[str, Any]) -> Table:
        source = {name: [value] for name, value in new.items()} if _is_one_customer(new) else new
        return open_table(source, ReadOptions(**reading)).conformed(self._trained.types)

    def __repr__(self) -> str:
        return f"A {self.kind} model of {self.target!r} = {self.positive!r} on {len(self.columns)} columns"


def load(path: str | os.PathLike[str]) -> Model:
    """The model that `Model.save` or a job wrote: its file, or the folder that holds its model.json."""
    return Model(read_model(path))


def _is_one_customer(new: object) -> bool:
    if not isinstance(new, Mapping):
        return False
    first: Any = next(iter(new.values()), None)
    return isinstance(first, str) or np.ndim(first) == 0
