"""Starts for many submodels at once, so close that each fit needs little more than the sweep which confirms it.

Matrix products in single precision give all the submodels' gradients for about the price of one sweep.
"""

from functools import reduce
from operator import add

import numpy as np

from churnlens.arrays import Bools, Floats
from churnlens.solver.block import Block
from churnlens.solver.design import Design, Sweeper, row_ranges
from churnlens.solver.likelihood import Fit
from churnlens.solver.linear_algebra import solve
from churnlens.threads import in_threads

_MOST_STEPS = 6
_MOST_CELLS = 2**26
_COLUMNS_PER_SUBMODEL = 8
_SMALL_PRODUCT, _FEWEST_ROWS = 1_000_000, 1024  # BLAS has far quicker kernels up to so many multiplications
_CAUTION = 4


def joint_starts_pay(rows: Sweeper, submodels: int) -> bool:
    """Every dummy is written out in memory, which is too dear for many levels or for a very large table."""
    columns, cells = rows.layout.columns, rows.layout.columns * rows.totals.rows
    return isinstance(rows, Design) and columns <= _COLUMNS_PER_SUBMODEL * submodels and cells <= _MOST_CELLS


def joint_starts(design: Design, full: Fit, frees: Bools, tolerance: float, share_of_fall: float) -> Floats:
    """A point for each line of `frees`, which must lie within the full fit's. All step by that fit's curvature.

    Each stops when its next decrement should be below `tolerance`, or below that share of its fall from the peak.
    """
    covariance = full.point_covariance
    # Each lost coefficient belongs to one submodel. Setting it to 0 moves the others along its line of `ties`.
    owners, lost = np.nonzero(full.free & ~frees)
    owned = np.arange(len(frees))[:, None] == owners
    ties = solve(covariance[np.ix_(lost, lost)] * owned[owners], covariance[lost])

    def nearest_within(points: Floats) -> Floats:
        return (points - (owned * points[owners, lost]) @ ties) * frees

    first = nearest_within(np.tile(full.point, (len(frees), 1)))
    points = first.copy()
    # Twice each fall stands in for the decrement before the first.
    earlier = ((points - full.point) @ full.information * (points - full.point)).sum(axis=1)
    enough = np.maximum(tolerance, share_of_fall * earlier / 2) / _CAUTION
    moving, steps = earlier > enough, np.zeros_like(points)
    with np.errstate(all="ignore"):
        gradients_at = _Gradients(design, len(frees))
        for _ in range(_MOST_STEPS):
            gradients = np.zeros_like(points)
            gradients[moving] = gradients_at(points[moving])
            if not np.isfinite(gradients).all():  # past the range of single precision
                return first
            taken, steps = steps, nearest_within(gradients @ covariance)
            decrements = (gradients * steps).sum(axis=1)
            worse = moving & ~(decrements < earlier)
            points[worse] -= taken[worse]  # these are left to the solver
            moving &= ~worse
            points[moving] += steps[moving]
            moving &= decrements**2 > enough * earlier  # the next one, if it falls by the same factor
            earlier = decrements
            if not moving.any():
                break
    return points


class _Gradients:
    """The log-likelihood's gradient at each line of `points`, from y - p = (sign - tanh(logit / 2)) / 2."""

    def __init__(self, design: Design, submodels: int) -> None:
        layout = design.layout
        numbers = [0, *layout.numeric.tolist()]
        dummies = sorted(set(range(layout.columns)).difference(numbers))
        self._order = np.array(numbers + dummies)
        to_dummies = layout.to_cells[len(numbers) :][:, dummies]
        self._by_level = (to_dummies if isinstance(to_dummies, np.ndarray) else to_dummies.toarray()).astype(np.float32)
        self._rows = max(_SMALL_PRODUCT // (submodels * layout.columns), _FEWEST_ROWS)
        self._written = list(in_threads(self._written_out, design.blocks))

    def _written_out(self, block: Block) -> tuple[Floats, Floats, Floats]:
        """The columns, the same times the weights, and the signs."""
        columns = np.empty((len(self._order), len(block)), np.float32)
        columns[: len(block.dense)] = block.dense
        if block.codes.size:
            columns[len(block.dense) :] = reduce(add, (self._by_level.take(c, axis=0) for c in block.codes.T)).T
        weighted = columns if block.weights is None else columns * block.weights.astype(np.float32)
        return columns, weighted, block.signs.astype(np.float32)

    def __call__(self, points: Floats) -> Floats:
        halves = (points[:, self._order] / 2).astype(np.float32)

        def of(written: tuple[Floats, Floats, Floats]) -> Floats:
            columns, weighted, signs = written
            total = np.zeros(halves.shape[::-1])
            for rows in row_ranges(len(signs), self._rows):
                fitted = halves @ columns[:, rows]
                total += weighted[:, rows] @ np.subtract(signs[rows], np.tanh(fitted, out=fitted), out=fitted).T
            return total

        gradients = np.empty_like(points)
        gradients[:, self._order] = np.sum(list(in_threads(of, self._written)), axis=0).T / 2
        return gradients
