"""Six tests of whether the fitted probabilities have the right form. None measures how well the model predicts."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import chdtrc, expit

from churnlens.arrays import Floats
from churnlens.regression.diagnostics.hosmer_lemeshow import RiskGroups
from churnlens.regression.fitted import Regression
from churnlens.solver import Design, maximum_likelihood
from churnlens.solver.information_test import squared_columns
from churnlens.solver.score_test import AddedColumns, added_columns
from churnlens.threads import single_blas_thread

TESTS = ("hosmer_lemeshow", "osius_rojek", "stukel", "le_cessie", "information_matrix", "link")
GROUPINGS = range(8, 13)

_LOGIT_LIMIT = 200.0
# The sum of p(1 - p) that a Firth fit needs, in all and per coefficient, for its rows to outweigh its penalty.
_FIRTH_INFORMATION, _FIRTH_INFORMATION_EACH = 25, 3


@dataclass(frozen=True, slots=True)
class FormTest:
    """A chi-squared statistic on `df` degrees of freedom or, where `df` is None, a z value."""

    statistic: float = math.nan
    df: int | None = None
    note: str | None = None
    share: float = 1.0  # of the rows that it used

    @property
    def chi2(self) -> float:
        return self.statistic**2 if self.df is None else self.statistic

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.df or 1, self.chi2))


def why_form_is_untestable(regression: Regression) -> str | None:
    if regression.no_likelihood:
        return f"Does not apply to {regression.no_likelihood}."
    needed = max(_FIRTH_INFORMATION, _FIRTH_INFORMATION_EACH * int(regression.fit.free.sum()))
    if regression.separated and regression.fit.information[0, 0] < needed:
        return "Does not apply to Firth's fit unless the separated rows are a small part of a large table."
    return "Does not apply to a single cluster." if regression.sample.cluster_count == 1 else None


def design_effect(regression: Regression) -> float:
    """What a chi-squared statistic is divided by because rows come in clusters."""
    sample = regression.sample
    return 1.0 if sample.clusters is None else sample.design_effect(sample.events - expit(regression.logits))


class GoodnessOfFit:
    """The information-matrix test, the only dear one, uses at most `most_rows` rows."""

    def __init__(self, regression: Regression, most_rows: int | None = None) -> None:
        self._regression, self._most_rows = regression, most_rows

    def table(self) -> pl.DataFrame:
        return _frame("test", self.tests.items())

    def by_groups(self) -> pl.DataFrame:
        """Hosmer-Lemeshow at 8 to 12 groups, since its verdict can depend on the number."""
        return _frame("groups", ((groups, self._hosmer_lemeshow(groups)) for groups in GROUPINGS))

    @cached_property
    def tests(self) -> dict[str, FormTest]:
        if self._obstacle:
            return dict.fromkeys(TESTS, FormTest(note=self._obstacle))
        with single_blas_thread():
            others = self._z(0), self._stukel(), self._z(1), self._information_matrix(), self._link()
        return dict(zip(TESTS, (self._hosmer_lemeshow(10), *map(self._allowing_for_clusters, others)), strict=True))

    @cached_property
    def _groups(self) -> RiskGroups:
        return RiskGroups(self._regression.logits, self._regression.sample)

    @cached_property
    def _added(self) -> AddedColumns:
        """Pearson's statistic less n, and the sum of squares less its mean, are both scores of an added column."""
        regression, fit = self._regression, self._regression.fit

        def columns(rows: slice) -> Floats:
            logits = np.clip(regression.logits[rows], -_LOGIT_LIMIT, _LOGIT_LIMIT)
            bends = np.maximum(logits, 0) ** 2, np.minimum(logits, 0) ** 2
            return np.array([-2 * np.sinh(logits), -np.tanh(logits / 2), *bends])

        return added_columns(regression.design, fit.point, fit.point_covariance, columns, at_peak=False)

    @cached_property
    def _obstacle(self) -> str | None:
        if obstacle := why_form_is_untestable(self._regression):
            return obstacle
        if self._groups.distinct < 3:
            return "Does not apply: the model gives fewer than three distinct probabilities."
        if self._groups.distinct <= self._regression.fit.free.sum() and not self._added.test(np.arange(4))[1]:
            return "Does not apply: the model is saturated, so it gives each group its own observed rate."
        return None

    @cached_property
    def _design_effect(self) -> float:
        return design_effect(self._regression)

    def _allowing_for_clusters(self, test: FormTest) -> FormTest:
        if self._regression.sample.clusters is None or math.isnan(test.statistic):
            return test
        note = f"Approximate: scaled for a design effect of {self._design_effect:.2f}. {test.note or ''}".strip()
        divisor = self._design_effect if test.df else math.sqrt(self._design_effect)
        return replace(test, statistic=test.statistic / divisor, note=note)

    def _hosmer_lemeshow(self, groups: int) -> FormTest:
        if self._obstacle:
            return FormTest(note=self._obstacle)
        statistic, df = self._groups.statistic(groups)
        if not df:
            return FormTest(note="Does not apply: tied probabilities leave fewer than three groups.")
        note = f"Ties leave {df + 2} groups." if df + 2 < groups else None
        return self._allowing_for_clusters(FormTest(statistic, df, note))

    def _z(self, column: int) -> FormTest:
        chi2, df = self._added.test(np.array([column]))
        return FormTest(math.copysign(math.sqrt(chi2), self._added.score[column])) if df else _NOTHING_NEW

    def _stukel(self) -> FormTest:
        chi2, df = self._added.test(np.array([2, 3]))
        return FormTest(chi2, df) if df else _NOTHING_NEW

    def _information_matrix(self) -> FormTest:
        part = self._regression.within(self._most_rows)
        chi2, df = squared_columns(part.design, part.fit).test(np.flatnonzero(part.fit.free))
        note = None if part is self._regression else f"On a sample of {len(part.sample):,} rows."
        return FormTest(chi2, df, note, len(part.sample) / len(self._regression.sample)) if df else _NOTHING_NEW

    def _link(self) -> FormTest:
        logits, sample = self._regression.logits, self._regression.sample
        centred = logits - self._regression.fit.point[0]
        fit = maximum_likelihood(Design.build([centred, centred * centred], sample.events, sample.weights))
        if fit.status != "converged" or not fit.free.all():
            return FormTest(note="Does not apply: the square of the log-odds has no finite coefficient.")
        return FormTest(float(fit.point[2] / math.sqrt(fit.point_covariance[2, 2])))


_NOTHING_NEW = FormTest(note="Does not apply: the probabilities take too few values, or vary too little.")


def _frame(key: str, tests: Iterable[tuple[object, FormTest]]) -> pl.DataFrame:
    rows = [(name, test.statistic, test.df, test.p_value, test.note) for name, test in tests]
    schema = {key: type(rows[0][0]), "statistic": float, "df": int, "p_value": float, "note": str}
    return pl.DataFrame(rows, schema, orient="row")
