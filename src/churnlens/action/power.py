"""How small an effect a campaign can tell from chance."""

import math

from churnlens.evaluation.intervals import Z

_Z_POWER = 0.8416212335729143


def smallest_detectable_drop(rate: float, contacted: int, control: int) -> float:
    """The fall from `rate` that a two-sided 5% test of two proportions finds 80% of the time.

    Undefined if even a fall to nothing would be found less often.

    >>> round(smallest_detectable_drop(0.5, 900, 100), 3)
    0.144
    """
    if not (contacted and control and rate > 0):
        return math.nan

    def is_found(drop: float) -> bool:
        lowered, pooled = rate - drop, rate - drop * contacted / (contacted + control)
        if_none = math.sqrt(pooled * (1 - pooled) * (1 / contacted + 1 / control))
        if_real = math.sqrt(lowered * (1 - lowered) / contacted + rate * (1 - rate) / control)
        return drop >= Z * if_none + _Z_POWER * if_real

    if not is_found(rate):
        return math.nan
    low, high = 0.0, rate
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (low, middle) if is_found(middle) else (middle, high)
    return high
