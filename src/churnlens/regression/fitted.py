"""A logistic regression fitted to a sample, with what had to be said about it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from churnlens.arrays import Bools, Floats
from churnlens.errors import DataError
from churnlens.findings import Finding
from churnlens.regression.equation import Equation
from churnlens.regression.fitting_findings import fitting_findings
from churnlens.regression.obstacles import collinearity_findings, separation_finding
from churnlens.regression.options import FitOptions
from churnlens.regression.penalised import Strength
from churnlens.regression.sample import Sample
from churnlens.regression.sandwich import no_smaller_than_the_model, sandwich, single_cluster_levels
from churnlens.regression.stepwise import Step
from churnlens.regression.terms import Encoding, Term
from churnlens.solver import Design, Fit, Sweeper, firth, maximum_likelihood
from churnlens.solver.design import spread_rows
from churnlens.solver.firth_profile import firth_profile
from churnlens.solver.linear_algebra import independent_columns
from churnlens.solver.profile import Profile
from churnlens.wording import listing

Method = Literal["maximum likelihood", "Firth", "ridge", "lasso", "elastic-net"]
ErrorKind = Literal["model", "robust", "clustered", "none"]


@dataclass(frozen=True)
class Regression:
    """`design` and `fit` include any class weights; `sample`, `coefficients` and `equation` are free of them."""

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
    def logits(self) -> Floats:
        """Of the sample's rows, before the shift."""
        return self.design.logits(self.fit.point)

    @cached_property
    def no_likelihood(self) -> str | None:
        """What, if anything, keeps the fit from being the peak of the data's own likelihood."""
        if self.strength:
            return "a penalised fit"
        if self.options.class_weight:
            return "a fit with class weights"
        return "a fit with sampling weights" if self.sample.has_sampling_weights else None

    @property
    def errors(self) -> ErrorKind:
        if self.strength or self.sample.cluster_count == 1:
            return "none"
        if self.sample.clusters is not None:
            return "clustered"
        return "robust" if self.no_likelihood else self.options.errors

    @cached_property
    def point_covariance(self) -> Floats:
        """Of the kind that `errors` names."""
        if self.errors == "model":
            return self.fit.point_covariance
        if self.errors == "none":
            return np.full_like(self.fit.information, np.nan)
        robust = sandwich(self.encoding, self.sample, self.design, self.fit)
        return no_smaller_than_the_model(robust, self.fit) if self.separated else robust

    @cached_property
    def within_one_cluster(self) -> Bools:
        """The coefficients that have no clustered error, because a level behind them belongs to a single cluster."""
        lone = np.zeros(len(self.fit.free), bool)
        if self.errors == "clustered":
            for term, span in zip(self.encoding.terms, self.encoding.spans, strict=True):
                if len(term.factors) == len(term.categories) == 1:
                    levels = single_cluster_levels(term.categories[0], self.sample)
                    lone[span] = levels[-term.width :] | levels[0] if term.width else False
                    lone[0] |= levels[0]
        return lone

    @cached_property
    def profile(self) -> tuple[Profile, Design]:
        """The profile of the objective that was maximised, and the rows that it sweeps."""
        if self.separated:
            return firth_profile(self.design, self.fit)
        return Profile(self.design.sweep, self.fit, self.fit.log_likelihood), self.design

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        findings = collinearity_findings(self.encoding, self.fit)
        if (lone := self.within_one_cluster & self.fit.free).any():
            names = [name for name, alone in zip(self.encoding.names, lone, strict=True) if alone]
            message = (
                f"The clustered errors of {listing(names)} are undefined: each rests on a level that belongs to a "
                "single cluster, so nothing shows how much it varies. Merge such levels, or cluster by a finer column."
            )
            findings.append(Finding("one_cluster_level", message))
        if self.separated:
            findings.append(separation_finding(self.encoding, self.rows_for, self.separated))
        return (*findings, *fitting_findings(self.sample, self.options, self.strength, self.selection))

    def rows_for(self, term: Term) -> Sample | None:
        return self.sample

    @property
    def design_as_sampled(self) -> Design:
        """With the sample's own weights."""
        return self.design.reweighted(self.sample.row_weights)

    def within(self, most_rows: int | None) -> "Regression":
        """The same coefficients on rows from all over the table, with the information of those rows alone."""
        if most_rows is None or len(self.sample) <= most_rows:
            return self
        rows = spread_rows(len(self.sample), most_rows)
        design = self.design.thinned(np.bincount(rows, minlength=len(self.sample)).astype(float))
        there = design.sweep(self.fit.point, True)
        free = independent_columns(there.information, self.fit.free)
        fit = replace(self.fit, free=free, log_likelihood=there.value, information=there.information)
        return replace(self, sample=self.sample.take(rows), design=design, fit=fit)


def settled_fit(
    encoding: Encoding, design: Sweeper, rough: bool = False, fit: Fit | None = None
) -> tuple[Fit, Method, Fit | None]:
    """Maximum likelihood, or Firth's fit where the data separate. Never an estimate that has not converged.

    `fit` is the attempt at maximum likelihood, if the caller has made it.
    """
    fit = fit or maximum_likelihood(design, rough=rough)
    if fit.status == "converged":
        return fit, "maximum likelihood", None
    steadied = firth(design, fit.free, rough=rough) if fit.status == "separated" else fit
    if steadied.status != "converged":
        suspect = encoding.names[1 + int(np.argmax(np.abs(steadied.point[1:])))]
        raise DataError(f"The fit did not converge. Check {suspect!r} for extreme values, or leave it out.")
    return steadied, "Firth", fit
