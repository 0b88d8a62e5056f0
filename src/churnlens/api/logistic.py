"""`cl.logistic`: the logistic regression that R's glm gives."""

from functools import cached_property
from typing import Any

import polars as pl

from churnlens.api.model import Model
from churnlens.findings import Finding, by_severity
from churnlens.models.model import TrainedModel, trained_model
from churnlens.regression.coefficients import coefficient_table
from churnlens.regression.fit_statistics import FitStatistics, fit_statistics
from churnlens.regression.fitted import Regression, fit_regression
from churnlens.regression.learning import learn_encoding
from churnlens.regression.preparing import prepare
from churnlens.tables import Outcome, ReadOptions, Source, open_table


class LogisticModel(Model):
    """A model that still has its training rows, and so can be cross-examined."""

    def __init__(self, regression: Regression, outcome: Outcome, findings: tuple[Finding, ...] = ()) -> None:
        self._regression = regression
        self._outcome = outcome
        self._findings = findings

    @cached_property
    def _trained(self) -> TrainedModel:  # type: ignore[override]
        return trained_model("linear", self._regression.equation, self._regression.sample, self._outcome)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return by_severity([*self._findings, *self._regression.findings])

    def coefficients(self) -> pl.DataFrame:
        """term, estimate, std_error, z, p_value, odds_ratio, and its 95% interval from low to high."""
        return coefficient_table(self._regression)

    def fit_statistics(self) -> FitStatistics:
        return fit_statistics(self._regression)


def logistic(
    data: Source,
    formula: str,
    *,
    positive: object = None,
    weights: str | None = None,
    cluster: str | None = None,
    **reading: Any,
) -> LogisticModel:
    """Fits `formula` to the complete rows of `data`, modelling the probability of `positive`."""
    prepared = prepare(open_table(data, ReadOptions(**reading)), formula, positive, weights, cluster)
    encoding = learn_encoding(prepared.formula.terms, prepared.sample)
    return LogisticModel(fit_regression(encoding, prepared.sample), prepared.outcome, prepared.findings)
