"""A logistic regression fitted to a sample, with what had to be said about it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from churnlens.arrays import Floats
from churnlens.errors import DataError
from churnlens.findings import Finding
from churnlens.regression.equation import Equation
from churnlens.regression.obstacles import collinearity_findings, separation_finding
from churnlens.regression.options import FitOptions
from churnlens.regression.penalised import Strength
from churnlens.regression.sample import Sample
from churnlens.regression.stepwise import Step
from churnlens.regression.terms import Encoding
from churnlens.solver import Design, Fit, firth, maximum_likelihood

Method = Literal["maximum likelihood", "Firth", "ridge", "lasso", "elastic-net"]


@dataclass(frozen=True)
class Regression:
    encoding: Encoding
    sample: Sample
    design: Design
    fit: Fit
    method: Method
    separated: Fit | None = None  # the maximum-likelihood attempt that Firth's fit replaced
    options: FitOptions = field(default_factory=FitOptions)
    shift: float = 0.0  # added to the fit's intercept, to correct for class weights and the base rate
    strength: Strength | None = None  # of the penalty
    selection: tuple[Step, ...] = ()

    @cached_property
    def coefficients(self) -> Floats:
        return np.append(self.fit.coefficients[0] + self.shift, self.fit.coefficients[1:])

    @cached_property
    def equation(self) -> Equation:
        return Equation.of(self.encoding, self.coefficients)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        findings = collinearity_findings(self.encoding, self.fit)
        if self.separated:
            findings.append(separation_finding(self.encoding, self.sample, self.separated))
        return tuple(findings)


def fit_regression(encoding: Encoding, sample: Sample) -> Regression:
    """Maximum likelihood, or Firth's fit where the data separate. Never an estimate that has not converged."""
    design = sample.design(encoding)
    fit = maximum_likelihood(design)
    if fit.status == "converged":
        return Regression(encoding, sample, design, fit, "maximum likelihood")
    steadied = firth(design, fit.free) if fit.status == "separated" else fit
    if steadied.status != "converged":
        suspect = encoding.names[1 + int(np.argmax(np.abs(steadied.point[1:])))]
        raise DataError(f"The fit did not converge. Check {suspect!r} for extreme values, or leave it out.")
    return Regression(encoding, sample, design, steadied, "Firth", fit)
