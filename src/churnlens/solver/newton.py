"""Newton's method for a smooth objective that is dear to evaluate and dearer to differentiate twice."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from churnlens.arrays import Bools, Floats
from churnlens.solver.design import Sweep
from churnlens.solver.linear_algebra import solve, submatrix

Objective: TypeAlias = Callable[[Floats, bool], Sweep]
Status: TypeAlias = Literal["converged", "separated", "stalled"]

_MOST_STEPS = 200
_MOST_SHORTENINGS = 60
_ROUNDING = 1e-13
# With huge log-odds or a determinant in it, a value can be this much out while its gradient is still good.
_WORST_ROUNDING = 1e-3
# Such an objective is at its peak once this many steps have not lowered a decrement that is this small.
_IDLE_STEPS, _IDLE_DECREMENT = 8, 1e-7
_SECANTS = 4
# A borrowed curvature is kept for as long as each step cuts the decrement to this share.
_GOOD_PROGRESS = 0.1
# A Hessian taken a step too soon must be taken again, which costs more than a step too many.
_CAUTION = 4
# In log-odds. A last step no longer than this changes a standard error by a share of about half as much.
_HARMLESS_STEP = 1e-8


@dataclass(frozen=True, slots=True)
class Peak:
    point: Floats
    value: float
    curvature: Floats
    status: Status
    step: Floats  # the last direction taken: under separation, the one along which the objective never stops rising


def maximise(
    objective: Objective,
    start: Floats,
    free: Bools,
    tolerance: float,
    *,
    curvature: Floats | None = None,
    exact: bool = True,
    slack: float = 1.0,
    overstated: bool = False,
    first: Sweep | None = None,
    runs_away: Callable[[Floats, float], bool] | None = None,
) -> Peak:
    """Climbs from `start`, moving only the `free` coordinates, until the Newton decrement g'H⁻¹g is within `tolerance`.

    A `curvature` from a sample or a neighbouring fit stands in for the Hessian, with BFGS updates, while it makes good
    progress. With `exact`, the curvature returned is the objective's own at the peak. `first` is the sweep at `start`,
    if the caller has it. `runs_away(step, decrement)` says whether the peak lies at infinity. With
    `overstated`, the objective's own curvature is too great in some directions, which the last few steps correct.
    The tolerance may be `slack` times greater, as long as the step that is left is harmless to every coordinate.
    """
    point = start
    here = first or objective(point, curvature is None)
    earlier, least, idle = np.inf, np.inf, 0
    status: Status = "stalled"
    secants: deque[tuple[Floats, Floats]] = deque(maxlen=_SECANTS)
    for _ in range(_MOST_STEPS):
        fresh = here.curvature is not None
        curvature = here.curvature if fresh else curvature
        assert curvature is not None
        for moved_by, fall in secants if fresh and overstated else ():
            if fall @ moved_by < moved_by @ curvature @ moved_by:
                curvature = bfgs(curvature, moved_by, fall)
        step = np.zeros_like(point)
        step[free] = solve(submatrix(curvature, free), here.gradient[free]) if free.any() else 0
        decrement = float(here.gradient @ step)
        if fresh and runs_away and runs_away(step, decrement):
            status = "separated"
            break
        progress = decrement / earlier
        # One extreme value makes the decrement tiny while the steps creep steadily on. Rounding has no direction.
        creeping = progress > _GOOD_PROGRESS and here.gradient @ secants[-1][0] > 0 if secants else False
        at_rounding_floor = fresh and not creeping and earlier <= decrement <= _ROUNDING * abs(here.value)
        least, idle = min(least, decrement), 0 if decrement < least else idle + 1
        at_rounding_floor |= overstated and idle >= _IDLE_STEPS and decrement <= _IDLE_DECREMENT
        enough = tolerance
        if slack > 1:
            # An extreme value moves its row far with a tiny step, but shows in the gradient.
            length = max(np.abs(step).max(), np.abs(here.gradient[free]).max() / curvature[0, 0], 1e-100)
            enough = min(max(decrement * (_HARMLESS_STEP / length) ** 2, tolerance), slack * tolerance)
        settled = decrement <= enough and not (creeping and runs_away)
        if (settled or at_rounding_floor) and (fresh or not exact):
            return Peak(point + step, here.value + decrement / 2, curvature, "converged", step)
        about_to_finish = decrement <= enough or 0 < decrement * progress <= enough / _CAUTION
        wants_curvature = progress > _GOOD_PROGRESS or (exact and about_to_finish)
        moved = advance(objective, point, here.value, step, decrement, wants_curvature)
        if moved is None and fresh:
            break
        if moved is None:
            here = objective(point, True)
            continue
        reached, there = moved
        secants.append((reached - point, here.gradient - there.gradient))
        if there.curvature is None:
            curvature = bfgs(curvature, *secants[-1])
        point, here, earlier = reached, there, max(decrement, 1e-300)
    assert curvature is not None
    return Peak(point, here.value, curvature, status, step)


def advance(
    objective: Objective, point: Floats, value: float, step: Floats, decrement: float, curvature: bool
) -> tuple[Floats, Sweep] | None:
    """The step from `point`, where the objective is `value`, shortened until it goes uphill."""
    length = 1.0
    for _ in range(_MOST_SHORTENINGS):
        there = objective(point + length * step, curvature)
        rise = there.value - value
        too_fine = max(decrement, abs(rise)) < _WORST_ROUNDING
        if rise >= 1e-4 * length * decrement - _ROUNDING * abs(value) or (
            too_fine and there.gradient @ step > -decrement
        ):
            return point + length * step, there
        parabola_peak = length * decrement / (2 * (length * decrement - rise)) if np.isfinite(rise) else 0
        length *= min(max(parabola_peak, 0.1), 0.5)
    return None


def bfgs(curvature: Floats, moved: Floats, gradient_fall: Floats) -> Floats:
    expected = curvature @ moved
    seen, assumed = gradient_fall @ moved, expected @ moved
    if not 0 < 1e-6 * assumed < seen:
        return curvature
    updated = curvature + np.outer(gradient_fall, gradient_fall / seen) - np.outer(expected, expected / assumed)
    # Beside an extreme value the subtraction can leave nothing but rounding.
    return updated if (updated.diagonal() >= 1e-8 * curvature.diagonal()).all() else curvature
