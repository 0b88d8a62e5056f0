"""Fits of some of a design's columns, each started from a neighbour's solution and curvature."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from churnlens.arrays import Bools, Floats
from churnlens.solver.design import Design, Sweeper
from churnlens.solver.joint_starts import joint_starts, joint_starts_pay
from churnlens.solver.likelihood import Fit, null_point
from churnlens.solver.linear_algebra import independent_columns, solve, submatrix
from churnlens.solver.newton import Peak, maximise
from churnlens.threads import in_threads

# Only the height of the peak is wanted, and its error is far below the decrement.
_TOLERANCE = 1e-8
_SHARE_OF_FALL = 1e-9
_COST_WORTH_THREADS = 2e6  # shorter sweeps spend their time waiting for the interpreter's lock


def _tolerance(rows: Sweeper) -> float:
    return _TOLERANCE * rows.totals.weight / rows.totals.rows


def _nearest_within(fit: Fit, free: Bools) -> Floats:
    """The best point that uses only the `free` columns, were the likelihood exactly quadratic."""
    point = np.zeros_like(fit.point)
    point[free] = solve(submatrix(fit.information, free), fit.information[free] @ fit.point)
    return point


def _climb(rows: Sweeper, near: Fit, free: Bools, exact: bool, start: Floats | None = None) -> Peak:
    """The likelihood's peak over the `free` columns. Under separation its height is the limit that is approached."""
    start = _nearest_within(near, free) if start is None else start
    first = rows.sweep(start, False)
    tolerance = _tolerance(rows)
    if first.value >= rows.totals.null_log_likelihood:
        tolerance = max(tolerance, _SHARE_OF_FALL * (near.log_likelihood - first.value))
        peak = maximise(rows.sweep, start, free, tolerance, curvature=near.information, exact=exact, first=first)
        if peak.status == "converged":
            return peak
    return maximise(rows.sweep, null_point(rows), free, tolerance, exact=exact)


class Submodels:
    """Maximum likelihood on any subset of the columns of `full`."""

    def __init__(self, rows: Design, full: Fit) -> None:
        self._rows, self._full = rows, full
        # Leaving a column out can free another that was collinear with it.
        self._gram = None if full.free.all() else rows.sweep(null_point(rows), True).curvature

    def independent(self, among: Bools) -> Bools:
        return among if self._gram is None else independent_columns(self._gram, among)

    def fit(self, free: Bools, near: Fit, exact: bool = False) -> Fit:
        """Without `exact`, the information is only approximate."""
        peak = _climb(self._rows, near, free, exact)
        return replace(
            near, point=peak.point, free=free, log_likelihood=peak.value, information=peak.curvature, status=peak.status
        )

    def falls(self, frees: Sequence[Bools]) -> list[float]:
        """How far each of these submodels' log-likelihoods lies below the full one's."""
        rows, full = self._rows, self._full
        starts: dict[int, Floats] = {}
        within = [place for place, free in enumerate(frees) if not (free & ~full.free).any()]
        if joint_starts_pay(rows, len(within)):
            chosen = np.array([frees[place] for place in within])
            starts = dict(zip(within, joint_starts(rows, full, chosen, _tolerance(rows), _SHARE_OF_FALL), strict=True))

        def fall(place: int) -> float:
            return full.log_likelihood - _climb(rows, full, frees[place], False, starts.get(place)).value

        places = range(len(frees))
        return list(in_threads(fall, places) if rows.cost > _COST_WORTH_THREADS else map(fall, places))
