"""Invented arrays for the solver, and their plain dense form."""

import numpy as np
import statsmodels.api as sm
from scipy.special import expit

from churnlens.solver import Design, Dummies, maximum_likelihood


def invented(rows=400, numbers=3, levels=(3, 4), seed=0, intercept=-0.5):
    rng = np.random.default_rng(seed)
    pieces = [*rng.normal(size=(numbers, rows)), *(Dummies(rng.integers(0, size, rows), size - 1) for size in levels)]
    x = dense(pieces)[:, 1:]
    return pieces, rng.random(rows) < expit(intercept + x @ rng.normal(0, 0.4, x.shape[1]))


def dense(pieces):
    columns = [p.codes[:, None] == np.arange(1, p.width + 1) if isinstance(p, Dummies) else p for p in pieces]
    return np.column_stack([np.ones(len(columns[0])), *columns])


def rows_of(pieces, rows):
    return [Dummies(p.codes[rows], p.width) if isinstance(p, Dummies) else p[rows] for p in pieces]


def fit(pieces, events, weights=None):
    return maximum_likelihood(Design.build(pieces, events, weights))


def peer(pieces, events):
    return sm.Logit(events * 1.0, dense(pieces), check_rank=False).fit(disp=0, tol=1e-12)


def errors(fitted):
    return np.sqrt(fitted.covariance.diagonal())
