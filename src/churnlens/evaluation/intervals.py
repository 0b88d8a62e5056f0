"""95% intervals in closed form."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from churnlens.evaluation.ranking import ratio
from churnlens.records import Record

Z = 1.959963984540054
Verdict = Literal["better", "worse", "no clear difference", "undefined"]


@dataclass(frozen=True, slots=True, repr=False)
class Estimate(Record):
    """A figure with its 95% interval."""

    estimate: float
    low: float
    high: float

    @staticmethod
    def normal(estimate: float, variance: float) -> "Estimate":
        reach = Z * math.sqrt(variance)
        return Estimate(estimate, estimate - reach, estimate + reach)

    def scaled(self, factor: float, shift: float = 0.0) -> "Estimate":
        low, high = sorted([self.low * factor + shift, self.high * factor + shift])
        return Estimate(self.estimate * factor + shift, low, high)

    def widened(self, variance: float) -> "Estimate":
        """With an independent error of that variance added."""
        if not variance:
            return self
        below, above = (math.hypot(end - self.estimate, Z * math.sqrt(variance)) for end in (self.low, self.high))
        return Estimate(self.estimate, self.estimate - below, self.estimate + above)

    @property
    def verdict(self) -> Verdict:
        """For a difference in which more is better."""
        if math.isnan(self.low):
            return "undefined"
        return "better" if self.low > 0 else "worse" if self.high < 0 else "no clear difference"


UNDEFINED = Estimate(math.nan, math.nan, math.nan)


def two_sided_p(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


def wilson(hits: Any, trials: Any, design_effect: Any = 1.0) -> tuple[Any, Any]:
    """Wilson's limits for a rate, without continuity correction.

    >>> [round(float(limit), 4) for limit in wilson(0, 10)]
    [0.0, 0.2775]
    """
    rate, pull = np.clip(ratio(hits, trials), 0, 1), ratio(Z * Z * design_effect, trials)
    centre, reach = rate + pull / 2, np.sqrt(pull * rate * (1 - rate) + pull * pull / 4)
    return np.clip((centre - reach) / (1 + pull), 0, rate), np.clip((centre + reach) / (1 + pull), rate, 1)


def rate_estimate(hits: float, trials: float, design_effect: float = 1.0) -> Estimate:
    low, high = wilson(hits, trials, design_effect)
    return Estimate(ratio(hits, trials), float(low), float(high))
