"""Firth's fit, which has finite estimates where maximum likelihood has none.

It maximises L + ln det(X'WX) / 2, whose gradient is X'(y - p + h (1/2 - p)) with h the leverages.
"""

from functools import partial

import numpy as np

from churnlens.arrays import Bools, Floats
from churnlens.solver.block import Block
from churnlens.solver.design import Design, Sums, Sweep, Sweeper
from churnlens.solver.likelihood import Fit, null_point, rough_peak
from churnlens.solver.linear_algebra import cholesky, independent_columns, inverse, submatrix
from churnlens.solver.newton import Peak, maximise
from churnlens.solver.one_sided import one_sided_directions
from churnlens.threads import single_blas_thread

# Times the square of the table's size, the Newton decrement at which the fit stops. Small tables need it small because
# they converge slowly; in large ones the last step, which is taken without a sweep, all but lands on the peak.
_PRECISION = 1e-21
_LOOSEST = 1e-8
# The decrement, per row's weight, within a hundredth of a standard error of the peak.
_NEAR = 1e-4
# A row of less leverage adds nothing worth having to the approximate curvature.
_NEGLIGIBLE = 1e-3
# A column left with this share of its information is lost in rounding, where the penalty is flat and pulls no more.
_VANISHED = 1e-9
# A number whose sum of squares is so many times greater in the table than in a sample has extremes that this lacks.
_UNSAMPLED = 10


def firth_sweep(rows: Sweeper, columns: Bools, point: Floats, curvature: bool) -> Sweep:
    """The penalised likelihood, with the penalty over `columns`. Its curvature is the approximation X'(1 + h)WX."""
    likelihood = rows.sweep(point, True)
    return _added(likelihood, _penalty_sweep(rows, likelihood.information, columns, point, curvature))


def _penalty_sweep(rows: Sweeper, information: Floats, columns: Bools, point: Floats, curvature: bool) -> Sweep:
    layout = rows.layout
    covariance = layout.matrix_to_cells(inverse(information, columns))
    pull, *extra = rows.summed(partial(_leverage_sums, layout.to_cells @ point, covariance, curvature))
    matrix = layout.matrix_from_cells(extra[0]) if curvature else None
    return Sweep(_penalty(information, columns), layout.from_cells @ pull, matrix)


def _added(likelihood: Sweep, penalty: Sweep) -> Sweep:
    matrix = None if penalty.curvature is None else likelihood.information + penalty.curvature
    return Sweep(likelihood.value + penalty.value, likelihood.gradient + penalty.gradient, matrix)


def _leverage_sums(cells: Floats, covariance: Floats, curvature: bool, block: Block) -> Sums:
    logits = block.logits(cells)
    odds = np.exp(-np.abs(logits))  # of the less likely outcome, so that nothing overflows
    variances = odds / (1 + odds) ** 2
    leverages = block.weighted(variances) * np.maximum(block.quadratic(covariance), 0)
    pull = block.sums(leverages * np.tanh(logits / 2)) / -2
    if not curvature:
        return (pull,)
    heavy = np.flatnonzero(leverages > _NEGLIGIBLE)
    if len(heavy) > len(block) / 4 or len(block) < 2000:
        return pull, block.gram(leverages * variances)
    return pull, block.take(heavy).gram((leverages * variances)[heavy])


def firth(rows: Sweeper, columns: Bools, *, rough: bool = False) -> Fit:
    """Firth's fit on independent `columns`. Its log-likelihood and information are the unpenalised ones.

    A `rough` fit of a large table has coefficients good for predicting, and only estimates of the rest.
    """
    with single_blas_thread():
        start, near = null_point(rows), None
        if sample := rows.sample:
            steadied, directions = rough_peak(rows, sample, columns).point, one_sided_directions(rows, columns)
            near = _near_peak(rows, sample, columns, steadied, directions)
            start = near.point if near else _jumped(rows, steadied, directions)
        if rough and near and near.status == "converged":
            return Fit(rows.layout, near.point, columns, np.nan, near.curvature, near.status)

        # Every sweep needs the information anyway, so borrowing a curvature would save next to nothing.
        def objective(point: Floats, _: bool) -> Sweep:
            return firth_sweep(rows, columns, point, True)

        tolerance = min(_PRECISION * rows.totals.weight**2, _LOOSEST)
        peak = maximise(objective, start, columns, tolerance, exact=False, overstated=True)
        there = rows.sweep(peak.point, True)
    return Fit(rows.layout, peak.point, columns, there.value, there.information, peak.status)


def _near_peak(rows: Sweeper, sample: Sweeper, columns: Bools, steadied: Floats, directions: Floats) -> Peak | None:
    """The peak of the whole likelihood with the sample's penalty, if the sample can stand for every column.

    The penalty's pull is a sum of leverages, whose total is the same in any sample.
    """
    gram = sample.sweep(null_point(rows), True).information
    if not (isinstance(sample, Design) and independent_columns(gram, columns)[columns].all() and _alike(rows, sample)):
        return None

    def objective(point: Floats, curvature: bool) -> Sweep:
        penalty = _penalty_sweep(sample, sample.sweep(point, True).information, columns, point, curvature)
        return _added(rows.sweep(point, curvature), penalty)

    start = _jumped(sample, steadied, directions)
    borrowed = firth_sweep(sample, columns, start, True).curvature
    tolerance = _NEAR * rows.totals.weight / rows.totals.rows
    near = maximise(objective, start, columns, tolerance, curvature=borrowed, exact=False)
    before, after = (_roots(sample.sweep(point, True).information, columns) for point in (start, near.point))
    # Beside an extreme value, a wild step can look like a gain.
    return None if (after**2 < _VANISHED * before**2).any() else near


def _alike(rows: Sweeper, sample: Sweeper) -> bool:
    (whole,), (sampled,) = rows.summed(_column_squares), sample.summed(_column_squares)
    return bool(np.all(whole <= _UNSAMPLED * sampled))


def _column_squares(block: Block) -> Sums:
    return (np.einsum("ij,ij,j->i", block.dense, block.dense, block.weighted(np.ones(len(block)))),)


def _jumped(rows: Sweeper, point: Floats, directions: Floats) -> Floats:
    """The point with each pure level moved to where it expects half an exception.

    Newton's method would take a sweep for every factor of e on the way there.
    """
    if not len(directions):
        return point
    here = rows.sweep(point, True)
    pulls, spreads = directions @ here.gradient, np.einsum("ij,ij->i", directions @ here.information, directions)
    units = spreads / np.maximum(pulls, 1e-300)  # the column's typical value in the rows that it moves
    if not (units > 0).all():
        return point
    jumped = point + np.log(np.maximum(2 * pulls / units, 1)) / np.maximum(units, 1) @ directions
    return jumped if rows.sweep(jumped, False).value > here.value else point


def firth_overall_statistic(rows: Sweeper, fit: Fit) -> float:
    """The penalised likelihood ratio against all slopes being 0, where the peak has a closed form."""
    half = fit.free.sum() / 2
    null = np.zeros_like(fit.point)
    null[0] = np.log((rows.totals.event_weight + half) / (rows.totals.weight - rows.totals.event_weight + half))
    there = rows.sweep(null, True)
    gain = (
        fit.log_likelihood - there.value + _penalty(fit.information, fit.free) - _penalty(there.information, fit.free)
    )
    return max(2 * gain, 0.0)


def _penalty(information: Floats, columns: Bools) -> float:
    return float(np.log(_roots(information, columns)).sum())


def _roots(information: Floats, columns: Bools) -> Floats:
    """The square root of the information that each column adds to those before it."""
    return cholesky(submatrix(information, columns)).diagonal()
