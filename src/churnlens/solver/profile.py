"""The profile of an objective: how far its peak falls when some combinations of coefficients are held fixed."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr

from churnlens.arrays import Bools, Floats
from churnlens.errors import DataError
from churnlens.solver.design import Sweep
from churnlens.solver.likelihood import Fit
from churnlens.solver.linear_algebra import solve
from churnlens.solver.newton import Objective, maximise

_TOLERANCE = 1e-10
_MOST_STEPS = 60
_MOST_SWEEPS = 1500  # for one test or pair of limits, which then go undefined
_SETTLED = 1e-5  # of the signed root; the Newton step that follows squares the error


@dataclass(frozen=True)
class Profile:
    """Contrasts are over the point's coordinates. With `rugged`, several starts are tried."""

    objective: Objective
    fit: Fit
    top: float
    overstated: bool = False  # as in `maximise`
    rugged: bool = False

    @property
    def effort(self) -> int:
        """About how many sweeps' worth of work one constrained peak takes."""
        return 300 if self.rugged else 150 if self.overstated else 20

    def fall(self, contrasts: Floats) -> float:
        """Twice the fall when `contrasts @ point` is held at 0: the likelihood-ratio statistic."""
        if not len(contrasts):
            return 0.0
        held = _Held(self, contrasts)
        return max(2 * (self.top - held.peak(np.zeros(len(contrasts)), held.summit, thorough=self.rugged)[1]), 0.0)

    def limits(self, contrast: Floats, z: float) -> tuple[float, float]:
        """The values of `contrast @ point` at which twice the fall is z². NaN where it cannot be found."""
        held = _Held(self, contrast[None])
        reach = z * math.sqrt(contrast @ self.fit.point_covariance @ contrast)
        return self._limit(held, -reach, z), self._limit(held, reach, z)

    def _limit(self, held: "_Held", reach: float, z: float) -> float:
        (pivot,) = held.pivots
        centre = held.summit[pivot]
        point: Floats = held.summit
        inside, outside, share = 0.0, math.inf, 1.0
        thorough = False
        for _ in range(_MOST_STEPS):
            point, value = held.peak(np.array([centre + share * reach]), point, thorough)
            if math.isnan(value):
                break
            root = math.sqrt(max(2 * (self.top - value), 0))
            slope = -held.objective(point, False).gradient[pivot] * reach
            following = share + (z - root) * root / slope if slope > 0 else math.inf
            if abs(root - z) < _SETTLED and slope > 0:
                if thorough or not self.rugged:
                    return float(centre + following * reach)
                thorough, outside = True, math.inf  # a higher peak here would move the limit further out
                continue
            inside, outside = (share, outside) if root < z else (inside, share)
            if not inside < following < min(outside, 3 * share):
                following = min((inside + outside) / 2, 2 * share)
            share = following
        return math.nan


class _Held:
    """The objective in coordinates of which some, the pivots, are the contrasts themselves."""

    def __init__(self, profile: Profile, contrasts: Floats) -> None:
        fit, self._profile = profile.fit, profile
        self.pivots = qr(contrasts * fit.free, mode="r", pivoting=True)[1][: len(contrasts)]
        forward = np.eye(len(fit.point))
        forward[self.pivots] = contrasts * fit.free
        self._back = np.eye(len(fit.point))
        others = np.eye(len(fit.point))[self.pivots] * 1.0
        self._back[self.pivots] = np.linalg.solve(
            contrasts[:, self.pivots], others - np.where(others.any(axis=0), 0, forward[self.pivots])
        )
        self._sweeps_left = _MOST_SWEEPS
        self.summit = forward @ fit.point
        self._moving: Bools = fit.free & ~others.any(axis=0)
        self._curvature = self._back.T @ fit.information @ self._back
        across = forward @ fit.point_covariance @ forward[self.pivots].T
        self._follow = solve(across[self.pivots], across.T).T  # how the rest move with the pivots, near the summit

    def objective(self, point: Floats, curvature: bool) -> Sweep:
        value, gradient, matrix = self._profile.objective(self._back @ point, curvature)
        return Sweep(value, gradient @ self._back, None if matrix is None else self._back.T @ matrix @ self._back)

    def _rationed(self, point: Floats, curvature: bool) -> Sweep:
        self._sweeps_left -= 1
        if self._sweeps_left < 0:
            raise DataError("The profile does not settle.")
        return self.objective(point, curvature)

    def peak(self, at: Floats, near: Floats, thorough: bool) -> tuple[Floats, float]:
        starts = [near + self._follow @ (at - near[self.pivots])]
        if thorough:
            starts += [near, np.zeros_like(near), *(self.summit * share for share in (0.5, 2.0))]
        peaks = []
        for start in starts:
            start = start.copy()
            start[self.pivots] = at
            borrowed = None if self._profile.overstated else self._curvature
            with suppress(DataError):  # far from the summit, rounding can leave nothing to climb by
                peaks.append(
                    maximise(
                        self._rationed,
                        start,
                        self._moving,
                        _TOLERANCE,
                        curvature=borrowed,
                        exact=False,
                        overstated=self._profile.overstated,
                    )
                )
        if not peaks:
            return near, math.nan
        best = max(peaks, key=lambda peak: peak.value)
        return best.point, best.value
