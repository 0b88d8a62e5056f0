"""Stepwise selection of whole terms by AIC or BIC: from the full model, the best drop or return until none helps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from churnlens.arrays import Bools
from churnlens.regression.options import Criterion
from churnlens.regression.terms import Encoding
from churnlens.solver import Design, Fit
from churnlens.solver.likelihood import null_point
from churnlens.solver.linear_algebra import solve
from churnlens.solver.submodels import Submodels

# A move is fitted only if it could win were its Wald or score statistic wrong by this factor.
_DOUBT = 2.0
_LEAST_GAIN = 1e-7
_UNKNOWN = 1e300


@dataclass(frozen=True, slots=True)
class Step:
    move: str  # "start", "- term" or "+ term"
    coefficients: int
    deviance: float
    criterion: float


class _Move(NamedTuple):
    hope: float  # the lowest change in the criterion that is plausible
    term: int
    free: Bools


def select_terms(
    encoding: Encoding, design: Design, fit: Fit, criterion: Criterion
) -> tuple[Encoding, tuple[Step, ...]]:
    """The terms kept, and the path to them from the full `fit`. A term stays while an interaction contains it."""
    price = 2.0 if criterion == "aic" else math.log(design.totals.weight)

    def step(move: str, fit: Fit) -> Step:
        size = int(fit.free.sum())
        return Step(move, size, -2 * fit.log_likelihood, price * size - 2 * fit.log_likelihood)

    models = Submodels(design, fit)
    if fit.status != "converged":
        fit = models.fit(fit.free, replace(fit, point=null_point(design)), exact=True)
    kept = np.ones(len(encoding.terms), bool)
    path = [step("start", fit)]
    while True:
        best, lowest = None, -_LEAST_GAIN
        for move in sorted(_moves(encoding, design, models, kept, fit, price), key=lambda move: move.hope):
            if move.hope >= lowest:
                break
            tried = models.fit(move.free, fit)
            if (change := step("", tried).criterion - path[-1].criterion) < lowest or move.hope == -math.inf:
                best, lowest = (move.term, tried), change
        if best is None:
            return Encoding(list(compress(encoding.terms, kept)), encoding.origins), tuple(path)
        term, fit = best[0], models.fit(best[1].free, best[1], exact=True)
        kept[term] ^= True
        path.append(step(f"{'+' if kept[term] else '-'} {encoding.terms[term].label}", fit))


def _moves(
    encoding: Encoding, design: Design, models: Submodels, kept: Bools, fit: Fit, price: float
) -> Iterator[_Move]:
    gradient = design.sweep(fit.point, False).gradient
    covariance, inside = fit.point_covariance, encoding.contained
    present = encoding.mask(kept)
    for term in np.flatnonzero(np.where(kept, ~inside[:, kept].any(axis=1), ~inside[~kept].any(axis=0)))[::-1]:
        among = present.copy()
        among[encoding.spans[term]] ^= True
        free = models.independent(among)
        lost, gained = np.flatnonzero(fit.free & ~free), np.flatnonzero(free & ~fit.free)
        change = price * (len(gained) - len(lost))
        if len(gained) == len(lost):
            if kept[term]:  # it adds nothing to the others, and goes first, as in R
                yield _Move(-math.inf, int(term), free)
                return
        elif len(lost) and len(gained):  # collinear columns change places, so there is no cheap estimate
            yield _Move(change if kept[term] else -_UNKNOWN, int(term), free)
        elif kept[term]:
            wald = fit.point[lost] @ solve(covariance[np.ix_(lost, lost)], fit.point[lost])
            yield _Move(change + float(wald) / _DOUBT, int(term), free)
        else:
            across = fit.information[gained]
            net = across[:, gained] - across @ covariance @ across.T
            # Under separation nothing but rounding may be left of the information.
            usable = np.linalg.eigvalsh(net)[0] > 1e-9 * across[:, gained].trace()
            score = gradient[gained] @ solve(net, gradient[gained]) if usable else _UNKNOWN
            yield _Move(change - float(score) * _DOUBT, int(term), free)
