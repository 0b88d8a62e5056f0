"""What `cl.logistic` and `model.score` give for a Spark DataFrame."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from churnlens.api.logistic import LogisticModel
from churnlens.api.outputs import JobResult
from churnlens.errors import DataError, FileError, OptionError
from churnlens.findings import Finding
from churnlens.models.model import TrainedModel
from churnlens.regression.options import FitOptions
from churnlens.spark.fitting import SparkRegression, regress
from churnlens.spark.passes import SparkFrame, header, selected
from churnlens.spark.rows import open_rows
from churnlens.spark.scoring import PROBABILITY, scored
from churnlens.tables import ReadOptions, check_destination, write_outputs
from churnlens.wording import count, listing, option, percent

_ON_A_SAMPLE = "Fit the formula to a sample for that, such as frame.sample(0.01).toArrow()."
_SCORES = "scores"


def _needs_rows(name: str) -> Any:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise DataError(f"{name}() needs the rows in memory, so it is not supported on Spark. {_ON_A_SAMPLE}")

    return refuse


class SparkLogisticModel(LogisticModel):
    """Has coefficients, fit statistics, drop-one tests and all that any model has, but no check-up."""

    _regression: SparkRegression

    @cached_property
    def _trained(self) -> TrainedModel:  # type: ignore[override]
        return self._regression.trained()

    associations = _needs_rows("associations")
    checkup = _needs_rows("checkup")
    compare = _needs_rows("compare")
    form_advice = _needs_rows("form_advice")
    goodness_of_fit = _needs_rows("goodness_of_fit")
    hosmer_lemeshow = _needs_rows("hosmer_lemeshow")
    influence = _needs_rows("influence")
    marginal_effects = _needs_rows("marginal_effects")
    rates = _needs_rows("rates")
    verdict = _needs_rows("verdict")
    vif = _needs_rows("vif")


def spark_logistic(
    frame: SparkFrame,
    formula: str,
    positive: object,
    weights: str | None,
    cluster: str | None,
    options: FitOptions,
    how: ReadOptions,
) -> SparkLogisticModel:
    given = {name: getattr(options, name) for name in ("class_weight", "base_rate", "penalty", "select")}
    for name, value in (given | {"cluster": cluster}).items():
        if value is not None:
            raise OptionError(f"{option(name)} is not supported on Spark. {_ON_A_SAMPLE}")
    rows = open_rows(frame, formula, positive, weights, how)
    regression = regress(rows, options)
    return SparkLogisticModel(regression, rows.reading.outcome, regression.sample.findings)


class SparkScoring(JobResult):
    """`churnlens score --spark`: the ID and probability of every customer, written by the executors."""

    kind = "score"

    def __init__(self, model: TrainedModel, frame: SparkFrame, id: str | None, options: Mapping[str, Any]) -> None:
        everything = scored(model, frame, options)
        raw = header(everything, ReadOptions())
        self._model = model
        self._id = raw.find(id, "id") if id else raw.find(model.id) if model.id and raw.has(model.id) else None
        # Spark keeps no order of rows, so without an ID only all of its columns can say whose a score is.
        names = [self._id, PROBABILITY] if self._id else list(raw.columns)
        self.scores = selected(everything, names).toDF(*names).persist()
        self._rows, self._mean = self.scores.selectExpr("count(*)", f"avg({PROBABILITY})").first()
        if not self._rows:
            raise DataError("There is nobody to score: the table has no rows, or the log no active customer.")

    @property
    def findings(self) -> tuple[Finding, ...]:
        message = (
            "On Spark there is no contact list, check for drift or note of unseen levels. For those, score a sample, "
            f"or the riskiest customers, without {option('spark')}."
        )
        return (Finding("spark_scores_only", message),)

    def _sections(self) -> Mapping[str, Any]:
        model = self._model
        headline = (
            f"Scored {count(self._rows, 'customer')} on Spark with a {model.kind} model: the mean probability of "
            f"{model.target!r} = {model.positive!r} is {percent(self._mean)}."
        )
        return {
            "verdict": {"headline": headline, "sentences": []},
            "model": {"kind": model.kind, "columns": list(model.types)},
            "target": {"column": model.target, "positive": model.positive, "churned": model.churned},
            "scores": {"rows": self._rows, "id": self._id, "mean_probability": self._mean},
        }

    def write(self, folder: str | os.PathLike[str]) -> list[str]:
        self.scores.write.parquet(f"file:{scores_folder(folder)}")
        write_outputs(folder, {"results.json": self.results_json()})
        return ["results.json", f"{_SCORES}/ (Parquet)"]


def scores_folder(folder: str | os.PathLike[str]) -> Path:
    """Spark could replace it only by deleting whatever it holds, and an earlier run's lists must not lie beside it."""
    check_destination(folder, ["results.json"])
    home = Path(folder).expanduser().absolute()
    if earlier := [n for n in (_SCORES, "scores.csv", "scores.parquet", "contacts.csv") if (home / n).exists()]:
        raise FileError(f"{folder} already holds {listing(earlier)}. Choose another folder.")
    return home / _SCORES
