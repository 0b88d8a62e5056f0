"""A logistic regression whose rows stay on the cluster."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import msgspec
import numpy as np

from churnlens.models.model import TrainedModel, described_model
from churnlens.models.profile import Distribution, Profile, described
from churnlens.models.scorer import probabilities
from churnlens.regression.equation import Equation
from churnlens.regression.expressions import Column
from churnlens.regression.fitted import Regression, settled_fit
from churnlens.regression.options import FitOptions
from churnlens.regression.sample import Sample
from churnlens.regression.terms import Term
from churnlens.solver import Design
from churnlens.solver.design import Sums
from churnlens.solver.firth_fit import firth_sweep
from churnlens.solver.profile import Profile as LikelihoodProfile
from churnlens.spark.census import Census
from churnlens.spark.design import Packing, SparkDesign
from churnlens.spark.encoding import exact_splines, learn_encoding, plan_layout, with_absent_combinations
from churnlens.spark.rows import Rows
from churnlens.spark.start import census_and_start
from churnlens.spark.summaries import Sketch


@dataclass(frozen=True)
class SparkRegression(Regression):
    """Serves whatever needs only sums over the rows: coefficients, errors, fit statistics and tests of terms."""

    sample: Census
    design: Any  # a SparkDesign

    @property
    def design_as_sampled(self) -> Design:
        own = self.design
        return cast(Design, SparkDesign(own.rows, replace(own.packing, unit=1.0), self.sample.totals, np.empty(0)))

    @cached_property
    def profile(self) -> tuple[LikelihoodProfile, Design]:
        if not self.separated:
            return LikelihoodProfile(self.design.sweep, self.fit, self.fit.log_likelihood), self.design
        objective = partial(firth_sweep, self.design, self.fit.free)
        return LikelihoodProfile(objective, self.fit, objective(self.fit.point, False).value), self.design

    def rows_for(self, term: Term) -> Sample | None:
        return self.sample.by_level(term.columns[0]) if term.categories else None

    def trained(self) -> TrainedModel:
        """The model, with the summary of its table that drift is measured against. Its scores take a pass."""
        census, rows = self.sample, self.design.rows
        equation = Equation.of(with_absent_combinations(self.encoding, rows), self.coefficients)

        def summary(name: str) -> Distribution:
            if name in census.levels:
                sizes = census.levels[name].sum(axis=0)
                return described(np.arange(len(sizes)), len(sizes), sizes)
            sketch = census.sketches[Column(name)]
            found = described(sketch.values, 0, sketch.weights)
            return msgspec.structs.replace(found, median=census.median(Column(name)))

        (scores,) = rows.summed(partial(_scores, equation))
        columns = {name: summary(name) for name in census.types}
        incomplete = max(1 - len(census) / census.with_outcome, 0.0)
        profile = Profile(float(census.size), columns, described(scores.values, 0, scores.weights), incomplete)
        return described_model("linear", equation, dict(census.types), profile, rows.reading.outcome)


def _scores(equation: Equation, sample: Sample) -> Sums:
    return (Sketch.of(probabilities(equation, sample.columns, len(sample)), sample.row_weights),)


def regress(rows: Rows, options: FitOptions) -> SparkRegression:
    census, start = census_and_start(rows)
    encoding = learn_encoding(rows.reading, census, exact_splines(rows, census))
    unit = census.size / len(census) if census.has_sampling_weights else 1.0
    design = SparkDesign(rows, Packing(encoding, plan_layout(encoding, census), unit), census.totals, start)
    fit, method, separated = settled_fit(encoding, design)
    return SparkRegression(encoding, census, design, fit, method, separated, options)
