"""Ridge, lasso and elastic net, by proximal Newton steps on a Gram matrix that is reused along the path.

The objective is glmnet's: -L/n + strength × [mix × sum|b s| + (1 - mix)/2 × sum (b s)²], s being each column's SD.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from churnlens.arrays import Bools, Floats
from churnlens.errors import DataError
from churnlens.solver.design import Sweep, Sweeper
from churnlens.solver.likelihood import Fit, null_point
from churnlens.solver.linear_algebra import solve, submatrix
from churnlens.solver.newton import bfgs

_MOST_STEPS = 300
_MOST_HALVINGS = 50
_GOOD_PROGRESS = 0.1
# Keeps a step defined when columns are collinear. It shortens steps a little and does not move the optimum.
_DAMPING = 1e-8


class ElasticNet:
    """Fits at one strength after another, each starting where the last one ended. `mix` is the lasso's share."""

    def __init__(self, rows: Sweeper, mix: float) -> None:
        self._rows, self._mix = rows, mix
        self._point = null_point(rows)
        self._here = rows.sweep(self._point, True)
        gram = self._gram = self._here.information
        squares = gram.diagonal() / gram[0, 0]
        variances = squares - (gram[0] / gram[0, 0]) ** 2
        varies = variances > 1e-12 * squares
        self._spreads = np.sqrt(variances * varies)
        self._free = varies | (np.arange(len(gram)) == 0)
        self._damping = _DAMPING * gram[0, 0] * self._spreads**2
        pulls = np.abs(self._here.gradient[varies]) / self._spreads[varies]
        self._lasso_limit = max(float(pulls.max(initial=0)) / rows.totals.weight, 1e-6)

    def strengths(self, count: int) -> Floats:
        """A falling grid, from where next to nothing is fitted to where the penalty hardly matters."""
        return np.geomspace(self._lasso_limit / max(self._mix, 0.01), self._lasso_limit * 1e-4, count)

    def path(self, strengths: Iterable[float], precision: float = 1e-9) -> Iterator[Floats]:
        """The point at each strength. `precision` is the Newton decrement to stop at, per unit of weight."""
        return (self._descend(strength, precision * self._rows.totals.weight) for strength in strengths)

    def fit(self, strength: float) -> Fit:
        grid = self.strengths(8)
        list(self.path(grid[grid > strength], 1e-4))
        (point,) = self.path([strength], 1e-17)
        there = self._rows.sweep(point, True)
        return Fit(self._rows.layout, point, self._free, there.value, there.information, "converged")

    def _descend(self, strength: float, tolerance: float) -> Floats:
        size = strength * self._rows.totals.weight
        lasso, ridge = size * self._mix * self._spreads, size * (1 - self._mix) * self._spreads**2
        earlier = np.inf
        for _ in range(_MOST_STEPS):
            matrix = self._gram + np.diag(ridge + self._damping)
            target = _proximal(matrix, self._here.gradient - ridge * self._point, lasso, self._point, self._free)
            step = target - self._point
            decrement = float(step @ matrix @ step)
            if decrement <= tolerance:
                return target
            point, there = self._advance(step, lasso, ridge, decrement > _GOOD_PROGRESS * earlier)
            fall = self._here.gradient - there.gradient
            self._gram = bfgs(self._gram, point - self._point, fall) if there.curvature is None else there.curvature
            self._point, self._here, earlier = point, there, decrement
        raise DataError(f"The penalised fit did not converge at strength {strength:.3g}. Use a greater strength.")

    def _advance(self, step: Floats, lasso: Floats, ridge: Floats, curvature: bool) -> tuple[Floats, Sweep]:
        def net(point: Floats, sweep: Sweep) -> float:
            return float(sweep.value - lasso @ np.abs(point) - ridge @ point**2 / 2)

        floor = net(self._point, self._here) - 1e-13 * abs(self._here.value)
        for halvings in range(_MOST_HALVINGS):
            point = self._point + step / 2**halvings
            there = self._rows.sweep(point, curvature)
            if net(point, there) >= floor:
                break
        return point, there


def _proximal(matrix: Floats, gradient: Floats, lasso: Floats, start: Floats, free: Bools) -> Floats:
    """Minimises d'Md/2 - g'd + sum(lasso × |start + d|) exactly, by guessing the signs and mending the guess."""
    point, smooth = start.copy(), free & (lasso == 0)
    settled = False
    for _ in range(10 * len(start) + 10):
        pull = gradient - matrix @ (point - start)
        entering = free & ~smooth & (point == 0) & (np.abs(pull) > lasso * (1 + 1e-10))
        if settled and not entering.any():
            break
        signs = np.where(entering, np.sign(pull), np.sign(point))
        while True:
            active = smooth | entering | (point != 0)
            step = np.zeros_like(point)
            step[active] = solve(submatrix(matrix, active), (pull - lasso * signs)[active])
            contrary = entering & (step * signs <= 0)
            if not contrary.any():
                break
            entering &= ~contrary
        if settled and not entering.any():
            break
        crossing = np.flatnonzero(~smooth & ((point + step) * signs < 0) & active)
        settled = not len(crossing)
        if settled:
            point += step
        else:
            shares = -point[crossing] / step[crossing]
            point += shares.min() * step
            point[crossing[shares == shares.min()]] = 0
    return point
