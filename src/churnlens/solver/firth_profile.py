"""The profile of Firth's penalised likelihood, at a cost that does not grow with the table."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit

from churnlens.arrays import Floats
from churnlens.solver.block import Block
from churnlens.solver.design import Design, Sums, Sweep, Sweeper
from churnlens.solver.firth_fit import firth_sweep
from churnlens.solver.likelihood import Fit
from churnlens.solver.profile import Profile

_EXACT_ROWS = 2000
_LOOSE_VARIANCE = 0.1  # of a row's log-odds; below it the row's log-likelihood is all but quadratic
_ROWS_PER_DIRECTION = 200
# Several peaks were seen only where the rows carry next to no information, as under complete separation.
_RUGGED_INFORMATION = 1.0
_FEW_COLUMNS = 6  # with more, several starts cost too much


def firth_profile(design: Design, fit: Fit) -> tuple[Profile, Design]:
    """The profile, and the rows that it sweeps. In a large table those are only the rows that the fit is unsure of."""
    starved = bool(fit.information[0, 0] < _RUGGED_INFORMATION * fit.free.sum())
    rows: Sweeper = design
    if design.totals.rows > _EXACT_ROWS:
        rows = condensed = _Condensed(design, fit)
        design = condensed.loose
    objective = partial(firth_sweep, rows, fit.free)
    top, tilt, _ = objective(fit.point, False)

    def levelled(point: Floats, curvature: bool) -> Sweep:
        # The rows left out pull with a constant force, which is whatever keeps the peak where it was.
        value, gradient, matrix = objective(point, curvature)
        return Sweep(float(value - tilt @ (point - fit.point)), gradient - tilt, matrix)

    return Profile(levelled, fit, top, starved, starved and int(fit.free.sum()) <= _FEW_COLUMNS), design


class _Condensed(Sweeper):
    """The loosely fitted rows, sampled by leverage if they are many, and a quadratic in place of all the others."""

    def __init__(self, design: Design, fit: Fit) -> None:
        self.layout, self._centre = design.layout, fit.point
        weights = design.weights
        variances = design.quadratic(fit.point_covariance)
        loose = variances > min(_LOOSE_VARIANCE, variances.max() / 2)
        logits = design.logits(fit.point)
        leverages = weights * variances * expit(logits) * expit(-logits)
        chances = loose * np.minimum(_ROWS_PER_DIRECTION * leverages + _EXACT_ROWS / loose.sum(), 1)
        kept = np.random.default_rng(0).random(len(chances)) < chances
        self.loose = design.thinned(kept / np.where(kept, chances, 1))
        self._rest = fit.information - design.thinned(loose * 1.0).sweep(fit.point, True).information

    def summed(self, work: Callable[[Block], Sums]) -> Sums:
        return self.loose.summed(work)

    def sweep(self, point: Floats, curvature: bool) -> Sweep:
        value, gradient, matrix = self.loose.sweep(point, curvature)
        pull = self._rest @ (point - self._centre)
        matrix = None if matrix is None else matrix + self._rest
        return Sweep(float(value - pull @ (point - self._centre) / 2), gradient - pull, matrix)
