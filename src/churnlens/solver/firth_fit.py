"""Firth's fit, which has finite estimates where maximum likelihood has none.

It maximises L + ln det(X'WX) / 2, whose gradient is X'(y - p + h (1/2 - p)) with h the leverages.
"""

from functools import partial

import numpy as np
from scipy.special import expit

from churnlens.arrays import Bools, Floats
from churnlens.solver.block import Block
from churnlens.solver.design import Sums, Sweep, Sweeper
from churnlens.solver.likelihood import PRECISION, Fit, null_point
from churnlens.solver.linear_algebra import cholesky, inverse, submatrix
from churnlens.solver.newton import maximise
from churnlens.threads import single_blas_thread


def firth_sweep(rows: Sweeper, columns: Bools, point: Floats, curvature: bool) -> Sweep:
    """The penalised likelihood, with the penalty over `columns`. Its curvature is the approximation X'(1 + h)WX."""
    value, gradient, information = rows.sweep(point, True)
    assert information is not None
    layout = rows.layout
    covariance = layout.matrix_to_cells(inverse(information, columns))
    pull, *extra = rows.summed(partial(_leverage_sums, layout.to_cells @ point, covariance, curvature))
    penalty = np.log(cholesky(submatrix(information, columns)).diagonal()).sum()
    matrix = information + layout.matrix_from_cells(extra[0]) if curvature else None
    return Sweep(value + penalty, gradient + layout.from_cells @ pull, matrix)


def _leverage_sums(cells: Floats, covariance: Floats, curvature: bool, block: Block) -> Sums:
    logits = block.logits(cells)
    probabilities = expit(logits)
    variances = probabilities * expit(-logits)
    leverages = block.weighted(variances) * np.maximum(block.quadratic(covariance), 0)
    pull = block.sums(leverages * (0.5 - probabilities))
    return (pull, block.gram(leverages * variances)) if curvature else (pull,)


def firth(rows: Sweeper, columns: Bools) -> Fit:
    """Firth's fit on independent `columns`. Its log-likelihood and information are the unpenalised ones."""
    with single_blas_thread():
        objective = partial(firth_sweep, rows, columns)
        peak = maximise(objective, null_point(rows), columns, PRECISION * rows.totals.weight, exact=False)
        value, _, information = rows.sweep(peak.point, True)
    assert information is not None
    return Fit(rows.layout, peak.point, columns, value, information, peak.status)
