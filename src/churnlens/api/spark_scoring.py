"""`churnlens score --spark`: the executors score everyone, and the local job does the rest on a bounded part."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from churnlens.action import ContactList
from churnlens.api.model import Model
from churnlens.api.outputs import JobResult, OutputFile
from churnlens.api.scoring import Scoring
from churnlens.errors import DataError, FileError, OptionError
from churnlens.evaluation import Goal
from churnlens.findings import Finding
from churnlens.models.log_recipe import margin_share
from churnlens.spark import sampling
from churnlens.spark.passes import place_of
from churnlens.spark.scoring import PROBABILITY, SparkIntake, named
from churnlens.tables import RawTable, check_destination, write_outputs
from churnlens.wording import count, listing, option, percent

_PART_FOR_DRIFT = 0.2  # of what the driver may hold
_SCORES = "scores"
_LISTS = ("contacts.csv", "assignment.csv")
_ASKING_FOR_A_LIST = (
    "payoff",
    "value",
    "offer_cost",
    "save_rate",
    "margin",
    "capacity",
    "budget",
    "threshold",
    "exclude",
)
# Findings that count no rows, and so are as true of everyone as of a sample.
_CHOICES = ("id_chosen", "churn_assumed", "no_contact_list", "no_margin", "not_ready")


class _NoListError(OptionError):
    def __init__(self, why: str) -> None:
        super().__init__(f"There is no contact list on Spark: {why}")


class SparkScoring(JobResult):
    """`options` are those of `Model.score`. Drift is judged on a sample, and the list is drawn from the riskiest."""

    kind = "score"

    def __init__(self, intake: SparkIntake, options: Mapping[str, Any]) -> None:
        self._intake, self._options = intake, options
        self._scored = intake.with_scores().persist()
        self._rows, self._mean = self._scored.selectExpr("count(*)", f"avg({PROBABILITY})").first()
        if not self._rows:
            raise DataError("There is nobody to score: the table has no rows, or the log no active customer.")
        self._share = sampling.bounded_share(sampling.MOST_CUSTOMERS, self._rows, intake.raw)
        sample = self._scored.sample(self._share * _PART_FOR_DRIFT, 0) if self._share < 1 else self._scored
        self._of_sample = self._locally(sampling.collected(sample, intake.raw))
        self._model, self._id = self._of_sample._model, self._of_sample._id
        self._findings = [*intake.findings, *(each for each in self._of_sample.findings if each.code in _CHOICES)]
        self._list: ContactList | None = None
        self._remarks: list[str] = []
        if self._model.churned is not None:
            try:
                self._list = self._draw()
            except _NoListError as reason:
                if any(options[name] is not None for name in _ASKING_FOR_A_LIST):
                    raise
                self._remarks.append(str(reason))
                self._findings.append(Finding("spark_scores_only", str(reason)))

    def _locally(self, rows: RawTable) -> Scoring:
        model = self._intake.model
        if self._intake.from_log and model.log:
            log = msgspec.structs.replace(model.log, margin=margin_share(self._options["margin"]) or model.log.margin)
            valued = log.valued(rows.scan().collect())
            rows = replace(rows, columns=tuple(valued.columns), cells=valued)
        return Model(model).score(rows, **self._options)

    def _draw(self) -> ContactList:
        """The very list that the local job would give for everyone."""
        from pyspark.sql import functions

        sampled, goal = self._of_sample._listed(), Goal.of(capacity=self._options["capacity"])
        if self._id is None:
            raise _NoListError(f"Spark's rows have no order to number them by. Name the IDs with {option('id')}.")
        if self._share == 1 or goal.capacity == 0:
            return sampled
        if sampled.summary.ranked_by != "probability":
            raise _NoListError(f"so many customers can be ranked only by risk. Give one number as {option('value')}.")
        too_long = _NoListError(
            f"it is drawn from the {self._share * self._rows:,.0f} or so riskiest customers. "
            f"Give {option('capacity')} as a number well under that."
        )
        if sampled.summary.cut_by == "default" or goal.capacity_share:
            raise too_long
        risk = functions.col(PROBABILITY) * (1 if self._model.churned == self._model.positive else -1)
        riskiest = sampling.riskiest(self._scored, self._intake.raw, self._id, risk, self._share)
        if riskiest.read([self._id])[0].is_empty():
            raise _NoListError("too many customers share the highest score.")
        listed = self._locally(riskiest)._listed()
        if listed.assignment.height == listed.summary.candidates:  # so it may go on among the others
            raise too_long
        self._remarks.append("The list covers everyone: its candidates are the riskiest, and no other would be on it.")
        return listed

    @property
    def findings(self) -> tuple[Finding, ...]:
        parts = (self._of_sample.drift, self._list)
        return (*self._findings, *(finding for part in parts if part for finding in part.findings))

    def _sections(self) -> Mapping[str, Any]:
        model, drift, listed = self._model, self._of_sample.drift, self._list
        headline = (
            f"Scored {count(self._rows, 'customer')} on Spark with a {model.kind} model: the mean probability of "
            f"{model.target!r} = {model.positive!r} is {percent(self._mean)}."
        )
        sentences = [*(drift.sentences if drift else ()), *self._remarks, *(listed.sentences if listed else ())]
        if listed and listed.summary.contacted:
            sentences.append("The list's reasons are associations, not causes.")
        local = self._of_sample.results()
        return {
            "verdict": {"headline": headline, "sentences": [*model.doubts, *sentences]},
            "model": local["model"],
            "target": local["target"],
            "scores": {"rows": self._rows, "id": self._id, "mean_probability": self._mean},
            "drift": drift,
            "contacts": listed and listed.summary,
        }

    def write(self, folder: str | os.PathLike[str]) -> list[str]:
        files: dict[str, OutputFile] = {"results.json": self.results_json()}
        if self._list:
            files |= self._list.files
        # Spark keeps no order of rows, so without an ID only all of its columns can say whose a score is.
        columns = self._intake.raw.columns
        kept = [self._id] if self._id else columns
        scores = named(self._scored.select(*(place_of(name, columns) for name in kept), PROBABILITY), kept)
        scores.write.parquet(f"file:{scores_folder(folder)}")
        write_outputs(folder, files)
        return [*files, f"{_SCORES}/ (Parquet)"]


def scores_folder(folder: str | os.PathLike[str]) -> Path:
    """Spark could replace it only by deleting whatever it holds, and an earlier run's files must not lie beside it."""
    check_destination(folder, ["results.json", *_LISTS])
    home = Path(folder).expanduser().absolute()
    if earlier := [name for name in (_SCORES, "scores.csv", "scores.parquet", *_LISTS) if (home / name).exists()]:
        raise FileError(f"{folder} already holds {listing(earlier)}. Choose another folder.")
    return home / _SCORES
