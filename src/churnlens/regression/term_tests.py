"""Tests of whole terms: each against the model without it, and one model against another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from scipy.special import chdtrc

from churnlens.arrays import Bools, Floats
from churnlens.errors import DataError
from churnlens.records import Record
from churnlens.regression.coefficients import basis, fragile_columns
from churnlens.regression.fit_statistics import fit_statistics, wald_statistic
from churnlens.regression.fitted import Regression
from churnlens.regression.terms import Encoding
from churnlens.solver import Fit
from churnlens.solver.score_test import added_columns
from churnlens.solver.submodels import Submodels
from churnlens.threads import single_blas_thread

Terms = tuple[int, ...]  # places among a model's terms

_SCHEMA = {"term": str, "df": int, "statistic": float, "p_value": float, "aic": float, "basis": str}
_SWEEPS_PER_TERM = 2


def drop_one(regression: Regression, budget: float = math.inf) -> pl.DataFrame:
    """Each term against the model without it. A term inside interactions is tested with those left out (type II).

    `aic` is that of the model without the term. Wald tests stand in for refits that would cost more than `budget`.
    """
    encoding, fit = regression.encoding, regression.fit
    exact = _by_likelihood(regression, budget)
    outers = [tuple(np.flatnonzero(inside).tolist()) for inside in encoding.contained]
    left_out = [terms for place, outer in enumerate(outers) for terms in ((*outer, place), outer) if terms]
    is_refitted, rank = exact.any() and not regression.separated, int(fit.free.sum())
    with single_blas_thread():
        refitted = _refitted(regression, left_out) if is_refitted else {}

        @cache
        def loss(terms: Terms, by_likelihood: bool) -> tuple[float, int]:
            """The statistic and degrees of freedom of leaving out some terms together."""
            if terms in refitted:
                return refitted[terms]
            if not terms or not len(contrasts := _contrasts(fit, _columns_of(encoding, terms))):
                return 0.0, 0
            if by_likelihood:
                return regression.profile[0].fall(contrasts), len(contrasts)
            return wald_statistic(regression, contrasts), len(contrasts)

        rows = []
        for place, outer in enumerate(outers):
            (both, both_df), (only, only_df) = (loss(terms, exact[place]) for terms in ((*outer, place), outer))
            df = both_df - only_df
            statistic = float(np.maximum(both - only, 0)) if df else math.nan
            aic = 2 * (rank - both_df - fit.log_likelihood) + both if is_refitted and not outer else math.nan
            name = basis(regression, exact[place]) if df else "none: it adds nothing to the other terms"
            rows.append((encoding.terms[place].label, df, statistic, chdtrc(df, statistic), aic, name))
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _columns_of(encoding: Encoding, terms: Terms) -> Bools:
    return ~encoding.mask(np.bincount(terms, minlength=len(encoding.terms)) == 0)


def _refitted(regression: Regression, left_out: Sequence[Terms]) -> dict[Terms, tuple[float, int]]:
    """The likelihood ratio and the loss of rank without each set of terms."""
    models, rank = Submodels(regression.design, regression.fit), np.count_nonzero(regression.fit.free)
    frees = {terms: models.independent(~_columns_of(regression.encoding, terms)) for terms in dict.fromkeys(left_out)}
    lost = {terms: int(rank - np.count_nonzero(free)) for terms, free in frees.items()}
    smaller = [terms for terms in frees if lost[terms]]
    falls = dict(zip(smaller, models.falls([frees[terms] for terms in smaller]), strict=True))
    return {terms: (2 * falls.get(terms, 0.0), lost[terms]) for terms in frees}


def _by_likelihood(regression: Regression, budget: float) -> Bools:
    spans = regression.encoding.spans
    if regression.errors != "model":
        return np.zeros(len(spans), bool)
    if not regression.separated:
        return np.full(len(spans), len(spans) * _SWEEPS_PER_TERM * regression.design.cost <= budget)
    profile, swept = regression.profile
    affordable = budget / (profile.effort * swept.cost)
    if swept is regression.design and len(spans) <= affordable:
        return np.ones(len(spans), bool)
    owners = np.searchsorted([span.stop for span in spans], [j for j in fragile_columns(regression) if j], "right")
    return np.isin(np.arange(len(spans)), list(dict.fromkeys(owners))[: int(min(affordable, len(spans)))])


def _contrasts(fit: Fit, columns: Bools) -> Floats:
    """What is 0 in a model without `columns`: their coefficients, but for what collinear columns can take over."""
    lost, spare = np.flatnonzero(columns & fit.free), np.flatnonzero(~columns & ~fit.free)
    lengths = np.sqrt(fit.information.diagonal())
    spare = spare[lengths[spare] > 0]
    kept = np.eye(len(lost))
    if len(lost) and len(spare):
        made_of = fit.point_covariance @ fit.information[:, spare]
        # A column that is only nearly collinear has chance shares of the others, no larger than what is left of it.
        left = np.sqrt(np.abs(1 - (made_of * fit.information[:, spare]).sum(axis=0) / lengths[spare] ** 2))
        axes, sizes, _ = np.linalg.svd(made_of[lost] * lengths[lost, None] / lengths[spare] / (1e-6 + 10 * left))
        kept = axes[:, np.count_nonzero(sizes > 1) :].T * lengths[lost]
    contrasts = np.zeros((len(kept), len(fit.point)))
    contrasts[:, lost] = kept
    return contrasts


@dataclass(frozen=True, slots=True, repr=False)
class ModelComparison(Record):
    """The smaller of two models against the larger. A lower AIC or BIC is better."""

    lr_chi2: float
    df: int
    p_value: float
    aic_smaller: float
    aic_larger: float
    bic_smaller: float
    bic_larger: float
    note: str | None


def compare_regressions(one: Regression, other: Regression) -> ModelComparison:
    small, large = sorted((one, other), key=lambda regression: int(regression.fit.free.sum()))
    a, b = small.sample, large.sample
    pairs = (a.events, b.events), (a.row_weights, b.row_weights), (a.row_numbers, b.row_numbers)
    if not all(np.array_equal(*pair) for pair in pairs):
        raise DataError(
            f"The models were not fitted to the same rows, outcomes and weights ({len(a):,} and {len(b):,} rows). "
            "Remove the rows with a blank in any column of either model, and fit both again."
        )
    less, more = fit_statistics(small), fit_statistics(large)
    note = _why_no_test(small, large)
    chi2 = math.nan if note else max(2 * (more.log_likelihood - less.log_likelihood), 0.0)
    df = more.df - less.df
    return ModelComparison(chi2, df, float(chdtrc(df, chi2)), less.aic, more.aic, less.bic, more.bic, note)


def _why_no_test(small: Regression, large: Regression) -> str | None:
    for regression in (small, large):
        if regression.errors != "model" or regression.separated:
            kind = "Firth's fit" if regression.separated else f"a fit with {regression.errors} errors"
            return f"Likelihoods cannot be tested for {regression.no_likelihood or kind}. Use the drop-one tests."
    # A random mixture of the smaller model's columns lies among the larger's only if they all do.
    lengths = np.sqrt(np.where(small.fit.free, small.fit.information.diagonal(), np.inf))
    mixture = small.design.logits(np.random.default_rng(0).uniform(1, 2, len(lengths)) / lengths)
    added = added_columns(large.design, large.fit.point, large.fit.point_covariance, lambda rows: mixture[None, rows])
    if added.test(np.arange(1))[1]:
        return "Neither model contains the other, so there is no test. Compare their AIC or BIC."
    return "The models are the same." if small.fit.free.sum() == large.fit.free.sum() else None
