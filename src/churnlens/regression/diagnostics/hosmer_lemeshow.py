"""Observed against expected events in groups of rising probability."""

import math

import numpy as np
from scipy.special import expit

from churnlens.arrays import Floats
from churnlens.regression.sample import Sample

# Equal rows can differ in the last digits of their log-odds, by where in a block they were multiplied.
TIE = 1e-11


class RiskGroups:
    """Sorted once, for any number of groups. A weight counts as that many rows."""

    def __init__(self, logits: Floats, sample: Sample) -> None:
        order = np.argsort(logits)
        self._logits = logits[order]
        weights = sample.row_weights[order]
        amounts = weights, weights * sample.events[order], weights * expit(self._logits), weights * expit(-self._logits)
        self._amounts = amounts
        self._ranks = np.cumsum(weights)

    @property
    def distinct(self) -> int:
        """How many different probabilities there are."""
        return 1 + int(np.count_nonzero(np.diff(self._logits) > TIE))

    def table(self, groups: int) -> Floats:
        """Size, events, expected events and expected others, cut at R's default quantiles with ties kept together."""
        ranks = (self._ranks[-1] - 1) * np.arange(1, groups) // groups + 1
        cuts = self._logits[np.searchsorted(self._ranks, ranks)]
        starts = np.unique(np.append(0, np.searchsorted(self._logits, cuts + TIE, "right")))
        return np.array([np.add.reduceat(amount, starts[starts < len(amount)]) for amount in self._amounts])

    def statistic(self, groups: int) -> tuple[float, int]:
        """The chi-squared statistic and its degrees of freedom; NaN if ties leave fewer than three groups."""
        sizes, observed, expected, others = self.table(groups)
        if len(sizes) < 3:
            return math.nan, 0
        return float(((observed - expected) ** 2 / np.maximum(expected * others / sizes, 1e-300)).sum()), len(sizes) - 2
