"""Maximum likelihood: a good start, collinear columns set aside, and separation told from convergence."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from churnlens.arrays import Bools, Floats
from churnlens.solver.block import Block
from churnlens.solver.design import Sums, Sweep, Sweeper
from churnlens.solver.layout import Layout
from churnlens.solver.linear_algebra import INDEPENDENT, independent_columns, inverse, solve, submatrix
from churnlens.solver.newton import Objective, Peak, Status, maximise
from churnlens.solver.one_sided import one_sided_directions
from churnlens.threads import single_blas_thread

# The Newton decrement at which a fit stops, per unit of weight. A p-value far in the tail needs this much.
_PRECISION = 1e-23
# In a large table, where sweeps are dear, this still leaves the errors eight digits.
_MANY_ROWS, _SLACK = 100_000, 1e7
# The decrement, per row's weight, that will do for predictions: the last step lands within 0.01 of a standard error.
_ROUGH = 1e-2
# Up to here a Hessian at every step costs less than the steps that it saves.
_FEW_CELLS = 8


@dataclass(frozen=True)
class Fit:
    layout: Layout
    point: Floats
    free: Bools  # False for a column that is collinear or was left out; its coefficient is 0
    log_likelihood: float
    information: Floats  # minus the objective's Hessian at `point`
    status: Status
    runaway: Floats | None = None  # under separation, a direction in which the likelihood rises for ever

    @cached_property
    def point_covariance(self) -> Floats:
        with single_blas_thread():  # so that the last digits do not depend on who asks first
            return inverse(self.information, self.free)

    @cached_property
    def coefficients(self) -> Floats:
        """The intercept, then the columns as they were given."""
        return self.layout.coefficients(self.point)

    @cached_property
    def covariance(self) -> Floats:
        return self.layout.covariance(self.point_covariance)


def null_point(rows: Sweeper) -> Floats:
    """The fit of the intercept alone."""
    weight, events = rows.totals.weight, rows.totals.event_weight
    point = np.zeros(rows.layout.columns)
    point[0] = np.log(events / (weight - events)) if 0 < events < weight else 0.0
    return point


def with_ridge(objective: Objective, ridge: Floats) -> Objective:
    """The objective less sum(ridge * point²) / 2."""

    def penalised(point: Floats, curvature: bool) -> Sweep:
        value, gradient, matrix = objective(point, curvature)
        pull = ridge * point
        matrix = None if matrix is None else matrix + np.diag(ridge)
        return Sweep(float(value - pull @ point / 2), gradient - pull, matrix)

    return penalised


def rough_peak(rows: Sweeper, sample: Sweeper, free: Bools, curvature: Floats | None = None) -> Peak:
    """A sample's fit, to start from. A little ridge keeps levels that are rare in it from running away."""
    steadied = with_ridge(sample.sweep, np.full(len(free), 0.1 * rows.totals.weight / sample.totals.rows))
    # Chance puts a sample's peak a decrement of about one row's weight per column from the table's.
    tolerance = 0.3 * free.sum() * rows.totals.weight / sample.totals.rows
    return maximise(steadied, null_point(rows), free, tolerance, curvature=curvature)


def maximum_likelihood(rows: Sweeper, among: Bools | None = None, *, rough: bool = False) -> Fit:
    """The unpenalised fit, on all columns or on those marked in `among`. Check `.status` before using it.

    A `rough` fit of a large table has coefficients good for predicting, and only an estimate of its information.
    """
    with single_blas_thread():
        start = null_point(rows)
        among = np.ones(len(start), bool) if among is None else among
        sample = rows.sample
        first = (sample or rows).sweep(start, True)
        gram = first.information
        free = independent_columns(gram, among)
        if sample and not _collinear_throughout(rows, gram, free, among & ~free):
            gram = rows.sweep(start, True).information
            free = independent_columns(gram, among)

        if len(directions := one_sided_directions(rows, free)):
            return Fit(rows.layout, start, free, np.nan, gram, "separated", directions.sum(axis=0))

        unit = rows.totals.weight / rows.totals.rows
        borrowed = None
        if sample:
            near = rough_peak(rows, sample, free, gram)
            first = rows.sweep(near.point, False)
            if first.value >= rows.totals.null_log_likelihood:
                start, borrowed = near.point, near.curvature
            else:  # the sample missed an extreme value, and the way back from there is slow
                first = rows.sweep(start, True)
        rough = rough and sample is not None
        is_tiny = sample is None and rows.layout.cells <= _FEW_CELLS
        peak = maximise(
            (lambda point, _: rows.sweep(point, True)) if is_tiny else rows.sweep,
            start,
            free,
            _ROUGH * unit if rough else _PRECISION * rows.totals.weight,
            slack=_SLACK if rows.totals.rows > _MANY_ROWS and not rough else 1,
            curvature=borrowed,
            exact=not rough,
            first=first,
            runs_away=partial(_runs_away, rows.layout, gram, unit),
        )
    direction = peak.step if peak.status == "separated" else None
    return Fit(rows.layout, peak.point, free, peak.value, peak.curvature, peak.status, direction)


def _collinear_throughout(rows: Sweeper, gram: Floats, free: Bools, spare: Bools) -> bool:
    """Whether the `spare` columns follow from the `free` ones in the whole table, as they do in a sample's `gram`.

    A random mixture of those relations holds in every row only if each of them does.
    """
    if not spare.any():
        return True
    sizes = gram.diagonal()[spare]
    mixture = np.zeros(len(free))
    mixture[spare] = np.random.default_rng(0).uniform(1, 2, len(sizes)) / np.sqrt(np.where(sizes > 0, sizes, 1))
    mixture[free] = -solve(submatrix(gram, free), gram[free] @ mixture)
    (left_over,) = rows.summed(partial(_squares, rows.layout.to_cells @ mixture))
    return bool(left_over <= INDEPENDENT)


def _squares(cells: Floats, block: Block) -> Sums:
    return (block.weighted(block.times(cells) ** 2).sum(),)


def _runs_away(layout: Layout, gram: Floats, unit: float, step: Floats, decrement: float) -> bool:
    """Nothing is left to gain, and yet the steps stay long: the rows that they move are already fitted perfectly.

    Both lengths are needed. Near-collinear columns take long steps that move no row, and one extreme value moves
    its row far with a tiny step.
    """
    if decrement > 1e-8 * unit:
        return False
    guessed = layout.numeric[layout.unmeasured]
    stride = step.copy()
    stride[guessed] *= np.sqrt(gram.diagonal()[guessed] / unit)
    length, movement = float(stride @ stride), float(step @ gram @ step)
    return length > 1e-8 and decrement < 1e-8 * min(unit * length, movement)
