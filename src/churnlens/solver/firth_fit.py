"""Firth's fit, which has finite estimates where maximum likelihood has none.

It maximises L + ln det(X'WX) / 2, whose gradient is X'(y - p + h (1/2 - p)) with h the leverages.
"""

from functools import partial

import numpy as np
from scipy.special import expit

from churnlens.arrays import Bools, Floats
from churnlens.solver.block import Block
from churnlens.solver.design import Sums, Sweep, Sweeper
from churnlens.solver.likelihood import ROUGH, Fit, null_point, rough_peak, starting_sample
from churnlens.solver.linear_algebra import cholesky, inverse, submatrix
from churnlens.solver.newton import maximise
from churnlens.solver.one_sided import one_sided_directions
from churnlens.threads import single_blas_thread

# Times the square of the table's size, the Newton decrement at which the fit stops. Small tables need it small because
# they converge slowly; in large ones the last step, which is taken without a sweep, all but lands on the peak.
_PRECISION = 1e-21
_LOOSEST = 1e-8
# A row of less leverage adds nothing worth having to the approximate curvature.
_NEGLIGIBLE = 1e-3


def firth_sweep(rows: Sweeper, columns: Bools, point: Floats, curvature: bool) -> Sweep:
    """The penalised likelihood, with the penalty over `columns`. Its curvature is the approximation X'(1 + h)WX."""
    value, gradient, information = rows.sweep(point, True)
    assert information is not None
    layout = rows.layout
    covariance = layout.matrix_to_cells(inverse(information, columns))
    pull, *extra = rows.summed(partial(_leverage_sums, layout.to_cells @ point, covariance, curvature))
    matrix = information + layout.matrix_from_cells(extra[0]) if curvature else None
    return Sweep(value + _penalty(information, columns), gradient + layout.from_cells @ pull, matrix)


def _leverage_sums(cells: Floats, covariance: Floats, curvature: bool, block: Block) -> Sums:
    logits = block.logits(cells)
    probabilities = expit(logits)
    variances = probabilities * expit(-logits)
    leverages = block.weighted(variances) * np.maximum(block.quadratic(covariance), 0)
    pull = block.sums(leverages * (0.5 - probabilities))
    if not curvature:
        return (pull,)
    heavy = np.flatnonzero(leverages > _NEGLIGIBLE)
    if len(heavy) > len(block) / 4 or len(block) < 2000:
        return pull, block.gram(leverages * variances)
    return pull, block.take(heavy).gram((leverages * variances)[heavy])


def firth(rows: Sweeper, columns: Bools, *, rough: bool = False) -> Fit:
    """Firth's fit on independent `columns`. Its log-likelihood and information are the unpenalised ones."""
    with single_blas_thread():
        # Every sweep needs the information anyway, so borrowing a curvature would save next to nothing.
        def objective(point: Floats, _: bool) -> Sweep:
            return firth_sweep(rows, columns, point, True)

        tolerance = min(_PRECISION * rows.totals.weight**2, _LOOSEST)
        tolerance = ROUGH * rows.totals.weight / rows.totals.rows if rough else tolerance
        peak = maximise(objective, _start(rows, columns), columns, tolerance, exact=False, overstated=True)
        # The approximate curvature is near enough to a large table's information.
        value, _, information = rows.sweep(peak.point, not rough)
    information = peak.curvature if information is None else information
    return Fit(rows.layout, peak.point, columns, value, information, peak.status)


def _start(rows: Sweeper, columns: Bools) -> Floats:
    """For a large table, a sample's fit with each pure level moved to where it expects half an exception.

    Newton's method would take a sweep for every factor of e on the way there.
    """
    sample = starting_sample(rows)
    if sample is None:
        return null_point(rows)
    point = rough_peak(rows, sample, columns).point
    directions = one_sided_directions(rows, columns)
    if not len(directions):
        return point
    value, gradient, information = rows.sweep(point, True)
    assert information is not None
    pulls, spreads = directions @ gradient, np.einsum("ij,ij->i", directions @ information, directions)
    units = spreads / np.maximum(pulls, 1e-300)  # the column's typical value in the rows that it moves
    if not (units > 0).all():
        return point
    jumped = point + np.log(np.maximum(2 * pulls / units, 1)) / np.maximum(units, 1) @ directions
    return jumped if rows.sweep(jumped, False).value > value else point


def firth_overall_statistic(rows: Sweeper, fit: Fit) -> float:
    """The penalised likelihood ratio against all slopes being 0, where the peak has a closed form."""
    half = fit.free.sum() / 2
    null = np.zeros_like(fit.point)
    null[0] = np.log((rows.totals.event_weight + half) / (rows.totals.weight - rows.totals.event_weight + half))
    value, _, information = rows.sweep(null, True)
    assert information is not None
    gain = fit.log_likelihood + _penalty(fit.information, fit.free) - value - _penalty(information, fit.free)
    return max(2 * gain, 0.0)


def _penalty(information: Floats, columns: Bools) -> float:
    return float(np.log(cholesky(submatrix(information, columns)).diagonal()).sum())
