"""Ridge penalties whose strengths are learnt from the data, by Fellner-Schall updates, with no cross-validation."""

from dataclasses import dataclass

import numpy as np

from churnlens.arrays import Floats, Ints
from churnlens.solver.design import Sweep, Sweeper
from churnlens.solver.likelihood import Fit
from churnlens.solver.linear_algebra import inverse, solve
from churnlens.solver.newton import advance

_MOST_STEPS = 25
_UPDATES_PER_STEP = 2
_SETTLED = 0.1  # log-likelihood units, doubled, that another step would gain
# A weak prior on each strength, which keeps it finite where a group explains nothing.
_PRIOR_FREEDOM, _PRIOR_SQUARES = 0.02, 2e-6
# A floor, or a group that nearly separates the data would grow until its probabilities are far too sure.
_WEAKEST = 1.2


@dataclass(frozen=True)
class Ridges:
    """The penalty is half the sum, over the lines m of `measures`, of strengths[group of m] × (m · point)²."""

    measures: Floats
    groups: Ints
    strengths: Floats

    def matrix(self) -> Floats:
        return (self.measures.T * self.strengths[self.groups]) @ self.measures


def shrunken_fit(rows: Sweeper, ridges: Ridges, start: Floats) -> tuple[Fit, Floats]:
    """The fit, whose information includes the penalty, and the strengths. The penalty must cover all but the intercept.

    Each update sets a group's strength to its effective degrees of freedom over its sum of squares.
    """
    point, here = start, rows.sweep(start, True)
    free = np.ones(len(start), bool)
    for _ in range(_MOST_STEPS):
        for _ in range(_UPDATES_PER_STEP):
            penalty = ridges.matrix()
            covariance = inverse(here.information + penalty, free)
            ridges = _updated(ridges, point + covariance @ (here.gradient - penalty @ point), covariance)
        penalty = ridges.matrix()
        information, gradient = here.information + penalty, here.gradient - penalty @ point
        step = solve(information, gradient)
        if gradient @ step < _SETTLED * rows.totals.weight / rows.totals.rows:
            point = point + step
            break

        def objective(at: Floats, curvature: bool, penalty: Floats = penalty) -> Sweep:
            sweep = rows.sweep(at, curvature)
            return sweep._replace(value=sweep.value - _cost(penalty, at))

        moved = advance(objective, point, here.value - _cost(penalty, point), step, float(gradient @ step), True)
        if moved is None:
            break
        point, there = moved
        here = there._replace(value=there.value + _cost(penalty, point))
    return Fit(rows.layout, point, free, here.value, information, "converged"), ridges.strengths


def _cost(penalty: Floats, point: Floats) -> float:
    return float(point @ penalty @ point) / 2


def _updated(ridges: Ridges, point: Floats, covariance: Floats) -> Ridges:
    measures, groups, strengths = ridges.measures, ridges.groups, ridges.strengths
    spent = 1 - strengths[groups] * np.einsum("ij,ij->i", measures @ covariance, measures)
    freedom = np.bincount(groups, np.maximum(spent, 0), len(strengths))
    squares = np.bincount(groups, (measures @ point) ** 2, len(strengths))
    return Ridges(measures, groups, np.maximum((freedom + _PRIOR_FREEDOM) / (squares + _PRIOR_SQUARES), _WEAKEST))
