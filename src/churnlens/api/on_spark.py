"""What `cl.logistic` gives for a Spark DataFrame."""

from functools import cached_property
from typing import Any, NoReturn

from churnlens.api.logistic import LogisticModel
from churnlens.errors import DataError, OptionError
from churnlens.models.model import TrainedModel
from churnlens.regression.options import FitOptions
from churnlens.spark.fitting import SparkRegression, regress
from churnlens.spark.passes import SparkFrame
from churnlens.spark.rows import open_rows
from churnlens.tables import ReadOptions
from churnlens.wording import option

_ON_A_SAMPLE = "Fit the formula to a sample for that, such as frame.sample(0.01).toArrow()."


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
