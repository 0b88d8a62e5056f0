"""`cl.logistic`: the logistic regression that R's glm gives."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from churnlens.api.model import Model
from churnlens.errors import OptionError
from churnlens.findings import Finding, by_severity
from churnlens.models.model import TrainedModel, trained_model
from churnlens.records import plain
from churnlens.regression.checkup import checkup
from churnlens.regression.coefficients import Interval, coefficient_table
from churnlens.regression.diagnostics.advice import FormAdvice, form_advice
from churnlens.regression.diagnostics.associations import Associations, associations
from churnlens.regression.diagnostics.goodness_of_fit import GoodnessOfFit
from churnlens.regression.diagnostics.inflation import variance_inflation
from churnlens.regression.diagnostics.influence import influence
from churnlens.regression.diagnostics.verdict import FitVerdict, fit_verdict
from churnlens.regression.fit_statistics import FitStatistics, fit_statistics
from churnlens.regression.fitted import Method, Regression
from churnlens.regression.formula_text import formula_text, named_terms, term_text
from churnlens.regression.marginal_effects import marginal_effects
from churnlens.regression.options import ClassWeight, Criterion, Errors, FitOptions, Penalty
from churnlens.regression.preparing import prepare
from churnlens.regression.regress import regress
from churnlens.regression.summary import Summary, summarise
from churnlens.regression.term_tests import ModelComparison, compare_regressions, drop_one
from churnlens.tables import Outcome, ReadOptions, Source, is_spark, open_table

if TYPE_CHECKING:
    from altair import LayerChart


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

    @property
    def method(self) -> Method:
        return self._regression.method

    @property
    def formula(self) -> str:
        """With the dot spelled out, and only the terms that selection kept."""
        return formula_text(self._outcome.column, map(term_text, named_terms(self._regression.encoding)))

    @property
    def strength(self) -> float | None:
        """Of the penalty, whether stated or chosen by cross-validation."""
        return self._regression.strength.chosen if self._regression.strength else None

    def summary(self) -> Summary:
        return summarise(self._regression, self._outcome, self.findings)

    def coefficients(self, *, interval: Interval | None = None, level: float = 0.95) -> pl.DataFrame:
        """term, estimate, std_error, z, p_value, odds_ratio, and its interval from low to high.

        `interval` is "wald" or "profile". Unstated it is Wald's, except for Firth's fit.
        """
        return coefficient_table(self._regression, level, interval)

    def fit_statistics(self) -> FitStatistics:
        return fit_statistics(self._regression)

    def goodness_of_fit(self) -> pl.DataFrame:
        """test, statistic, df, p_value, and a note where a test does not apply. With no df, the statistic is a z."""
        return self._goodness.table()

    def hosmer_lemeshow(self) -> pl.DataFrame:
        """That test at 8 to 12 groups."""
        return self._goodness.by_groups()

    def form_advice(self) -> FormAdvice:
        """The curves and interactions that the model lacks, and the formula to try next."""
        return self._advice

    def verdict(self) -> FitVerdict:
        """In plain words: how well the model predicts, and whether its form is wrong enough to matter."""
        return fit_verdict(self._regression, self.fit_statistics(), self._goodness, self._advice)

    def drop_one(self) -> pl.DataFrame:
        """Each term tested against the model without it: term, df, statistic, p_value, aic, basis."""
        return drop_one(self._regression)

    def compare(self, other: "LogisticModel") -> ModelComparison:
        """AIC and BIC of two models of the same rows and, if one contains the other, their likelihood-ratio test."""
        if not isinstance(other, LogisticModel):
            raise OptionError(f"compare() needs another model from logistic(), not {type(other).__name__}.")
        if type(other) is not LogisticModel:
            return other.compare(self)  # one fitted on Spark, which says why it cannot
        return compare_regressions(self._regression, other._regression)

    def marginal_effects(self) -> pl.DataFrame:
        """The average change in probability: column, change, effect, std_error, p_value, low, high."""
        return marginal_effects(self._regression)

    def vif(self) -> pl.DataFrame:
        """Generalised variance inflation factors: term, df, gvif, adjusted, reading."""
        return variance_inflation(self._regression)

    def influence(self, top: int | None = 10) -> pl.DataFrame:
        """The rows of greatest Cook's distance, numbered from 1, with their leverage. `top=None` gives all."""
        return influence(self._regression, top)

    def associations(self) -> pl.DataFrame:
        """Each predictor tested against the outcome on its own, the clearest first."""
        return self._associations.tests

    def rates(self) -> pl.DataFrame:
        """The event rate, with Wilson's interval, at each level of a category and in each fifth of a number."""
        return self._associations.rates

    def selection(self) -> pl.DataFrame:
        """The path of stepwise selection: move, coefficients, deviance, criterion. Empty without `select`."""
        schema = {"move": str, "coefficients": int, "deviance": float, "criterion": float}
        return pl.DataFrame(plain(self._regression.selection), schema)

    def checkup(self) -> dict[str, Any]:
        """All of the above as plain data of bounded size, as in results.json."""
        return checkup(self._regression, self._outcome.column)

    def plot(self) -> "LayerChart":
        """The odds ratios of the clearest terms."""
        from churnlens.report.charts import plot

        return plot({"linear": {"coefficients": {"rows": plain(self.coefficients())}}}, None)

    @cached_property
    def _goodness(self) -> GoodnessOfFit:
        return GoodnessOfFit(self._regression)

    @cached_property
    def _advice(self) -> FormAdvice:
        return form_advice(self._regression, self._outcome.column)

    @cached_property
    def _associations(self) -> Associations:
        return associations(self._regression.sample)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def logistic(
    data: Source,
    formula: str,
    *,
    positive: object = None,
    weights: str | None = None,
    cluster: str | None = None,
    errors: Errors = "model",
    class_weight: ClassWeight | None = None,
    base_rate: float | None = None,
    penalty: Penalty | None = None,
    strength: float | None = None,
    select: Criterion | None = None,
    seed: int = 0,
    **reading: Any,
) -> LogisticModel:
    """Fits `formula` to the complete rows of `data`, modelling the probability of `positive`."""
    options = FitOptions(class_weight, base_rate, penalty, strength, select, errors, seed)
    if is_spark(data):
        from churnlens.api.on_spark import spark_logistic

        return spark_logistic(data, formula, positive, weights, cluster, options, ReadOptions(**reading))
    prepared = prepare(open_table(data, ReadOptions(**reading)), formula, positive, weights, cluster)
    regression = regress(prepared.formula.terms, prepared.sample, None, options)
    return LogisticModel(regression, prepared.outcome, prepared.findings)
