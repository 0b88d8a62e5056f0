"""`model.score` and `churnlens score`: new customers scored, checked for drift and listed for contact."""

import dataclasses
import html
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from churnlens.action import ContactList, holdout_share
from churnlens.action.roll import Roll
from churnlens.api.contacts import contacts_with_reasons, row_numbers, still_here
from churnlens.api.earlier_run import write_after_earlier_run
from churnlens.api.outputs import JobResult, OutputFile
from churnlens.arrays import Bools
from churnlens.errors import OptionError
from churnlens.evaluation import Goal
from churnlens.findings import Finding
from churnlens.models.intake import Intake
from churnlens.models.model import TrainedModel
from churnlens.models.outcomes import Outcomes, outcomes_in
from churnlens.models.performance import performance
from churnlens.models.scores import score_all
from churnlens.models.telltales import shown_to_have_left
from churnlens.tables import find_id
from churnlens.tables.spelling import LevelIndex
from churnlens.wording import count, option, percent

FORMATS = ("csv", "parquet")


class Scoring(JobResult):
    """`scores` has a row for each row given. `performance` is None unless the table has both outcomes."""

    kind = "score"

    def __init__(
        self,
        intake: Intake,
        goal: Goal,
        findings: Sequence[Finding],
        *,
        id: str | None,
        churned: object,
        holdout: float | str,
        exclude: Any,
        seed: int,
        format: str,
    ) -> None:
        if format not in FORMATS:
            raise OptionError(f"{option('format')} must be csv or parquet, not {format!r}.")
        holdout_share(holdout)
        model, raw = _with_churn_named(intake.model, churned), intake.raw
        if model.churned is None and (goal.payoff or goal.line or goal.limits(1).keys() != {"default"}):
            raise OptionError(_no_list(model).message)
        self._model, self._intake, self._format = model, intake, format
        value = goal.value_column and raw.find(goal.value_column, "value")
        self._id = raw.find(id, "id") if id is not None else _id_column(intake, value)
        self._scored = scored = score_all(intake)
        outcomes = outcomes_in(raw, model)
        self.drift = scored.drift
        self.performance = outcomes and performance(model.promise, outcomes, scored.probabilities)
        self._findings = [*findings, *scored.findings, *(outcomes.findings if outcomes else ())]
        self._findings += self._choices(id, churned)
        self._findings += [Finding("not_ready", doubt, severity="warning") for doubt in model.doubts]
        self._gone = 0
        self._list = None if model.churned is None else self._draw(goal, value, outcomes, holdout, exclude, seed)

    def _draw(
        self, goal: Goal, value: str | None, outcomes: Outcomes | None, holdout: float | str, exclude: Any, seed: int
    ) -> ContactList:
        model, intake, risks = self._model, self._intake, self._scored.probabilities
        if model.churned != model.positive:
            model, risks = msgspec.structs.replace(model, scorer=model.scorer.recalibrated(0, -1)), 1 - risks
        if goal.capacity == 0:
            # Only the scores are wanted, so the IDs need not be gone through.
            no_ids = None if self._id is None else next(intake.cells(self._id)).clear()
            empty = contacts_with_reasons(model, (), no_ids, risks[:0], None, goal, holdout, values=risks[:0])
            return dataclasses.replace(empty, cut="Contact nobody: the capacity is 0.")
        ids = None if self._id is None else Roll(self._id, partial(intake.cells, self._id))
        eligible = self._still_here(outcomes, ids)
        values = None
        if value:
            worth = intake.raw.typed([value], {value: "number"})
            values = worth.frame.to_series()
            self._findings += [finding for finding in worth.findings if finding.code != "blank_numbers"]
        tables = intake.tables("Finding reasons")
        return contacts_with_reasons(model, tables, ids, risks, eligible, goal, holdout, exclude, seed, values=values)

    def _still_here(self, outcomes: Outcomes | None, ids: Roll | None) -> Bools | None:
        """None if nothing in the table says who has left."""
        shown = shown_to_have_left(self._intake.raw, self._model.telltales, self._findings)
        signs = [gone for gone in (shown, outcomes.gone if outcomes else None) if gone is not None]
        if not signs:
            return None
        eligible = still_here(np.logical_or.reduce(signs), ids)
        self._gone = int(np.count_nonzero(~eligible))
        return eligible

    @property
    def scores(self) -> pl.DataFrame:
        """The ID, `probability`, and a `note` of any unseen level or blank."""
        return pl.concat(self._score_frames())

    @property
    def contacts(self) -> pl.DataFrame:
        """Those to contact, in order, with their reasons."""
        return self._listed().contacts

    @property
    def assignment(self) -> pl.DataFrame:
        """Those to contact and the control group."""
        return self._listed().assignment

    @property
    def findings(self) -> tuple[Finding, ...]:
        parts = (self.performance, self.drift, self._list)
        return (*self._findings, *(finding for part in parts if part for finding in part.findings))

    def write(self, folder: str | os.PathLike[str]) -> list[str]:
        """Writes the files, all or none, and returns their names. What an earlier run left is set aside, or goes."""
        files: dict[str, OutputFile] = {"results.json": self.results_json()}
        files[f"scores.{self._format}"] = self._score_frames()
        if self._list:
            files |= self._list.files
        return write_after_earlier_run(Path(folder).expanduser(), files, self.inputs)

    def report(self) -> str:
        raise OptionError("Scoring has no report: see its verdict, drift and results(), or the report of the fit.")

    def _repr_html_(self) -> str:
        return "".join(f"<p>{html.escape(line)}</p>" for line in self.verdict.splitlines())

    def _listed(self) -> ContactList:
        if self._list is None:
            raise OptionError(_no_list(self._model).message)
        return self._list

    def _choices(self, id: str | None, churned: object) -> Iterator[Finding]:
        model = self._model
        if self._id is None:
            message = f"No column of IDs was found, so rows are numbered from 1. Name one with {option('id')}."
            yield Finding("rows_numbered", message)
        elif id is None and self._id != model.id:
            message = f"Column {self._id!r} is taken for the ID. Name another with {option('id')}."
            yield Finding("id_chosen", message, self._id)
        if model.churned is None:
            yield _no_list(model)
        elif churned is None and (model.promise is None or model.churned != model.positive):
            message = (
                f"For the contact list, {model.target!r} = {model.churned!r} is taken to mean that the customer "
                f"left. Choose the other outcome with {option('churned')}."
            )
            yield Finding("churn_assumed", message, model.target)

    def _score_frames(self) -> Iterator[pl.DataFrame]:
        scored, start = self._scored, 0
        for ids in [row_numbers(len(scored.notes))] if self._id is None else self._intake.cells(self._id):
            rows = slice(start, start + len(ids))
            start = rows.stop
            yield pl.DataFrame(
                {
                    f"{ids.name}_id" if ids.name in ("probability", "note") else ids.name: ids,
                    "probability": scored.probabilities[rows],
                    "note": scored.notes[rows].cast(pl.String),
                }
            )

    def _sections(self) -> Mapping[str, Any]:
        model, scored = self._model, self._scored
        rows, mean, marked = len(scored.notes), float(scored.probabilities.mean()), scored.notes.count()
        headline = (
            f"Scored {count(rows, 'customer')} with a {model.kind} model: the mean probability of "
            f"{model.target!r} = {model.positive!r} is {percent(mean)}."
        )
        sentences = [f"Marked for an unseen level or a blank: {count(marked, 'row')}."] if marked else []
        sentences += [sentence for part in (self.drift, self.performance) if part for sentence in part.sentences]
        return {
            "verdict": {"headline": headline, "sentences": [*model.doubts, *sentences, *self._list_sentences()]},
            "model": {"kind": model.kind, "columns": list(model.types), "promise": msgspec.to_builtins(model.promise)},
            "target": {"column": model.target, "positive": model.positive, "churned": model.churned},
            "scores": {"rows": rows, "id": self._id, "mean_probability": mean, "marked": marked},
            "drift": self.drift,
            "performance": self.performance,
            "contacts": self._list and self._list.summary,
        }

    def _list_sentences(self) -> Iterator[str]:
        model = self._model
        if self._list is None:
            yield _no_list(model).message
            return
        if model.churned != model.positive:
            yield f"The contact list gives the opposite probability, that of {model.target!r} = {model.churned!r}."
        if self._gone:
            yield f"Not listed, as the table says that they have left or may have: {count(self._gone, 'row')}."
        yield from self._list.sentences
        if self._list.summary.contacted:
            yield "The list's reasons are associations, not causes."


def _with_churn_named(model: TrainedModel, churned: object) -> TrainedModel:
    if churned is None:
        return model
    outcomes = (model.positive, model.negative)
    if (code := LevelIndex(outcomes).code(str(churned))) < 0:
        raise OptionError(f"{option('churned')} must be {outcomes[0]!r} or {outcomes[1]!r}, not {churned!r}.")
    return msgspec.structs.replace(model, churned=outcomes[code])


def _no_list(model: TrainedModel) -> Finding:
    message = (
        f"There is no contact list, as it is not clear whether {model.target!r} = {model.positive!r} or "
        f"{model.negative!r} means that a customer left. Name that outcome with {option('churned')}."
    )
    return Finding("no_contact_list", message, model.target, "warning")


def _id_column(intake: Intake, value: str | None) -> str | None:
    model, raw = intake.model, intake.raw
    if model.id is not None and raw.has(model.id):
        return raw.find(model.id)
    return find_id(raw, ignoring=[*model.types, model.target, *([value] if value else [])])
