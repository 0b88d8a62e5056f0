"""A column of numbers as a few weighted values, which can be added up and stand in for it in the local code."""

from dataclasses import dataclass

import numpy as np

from churnlens.arrays import Floats
from churnlens.regression.learning import orthonormal_recurrence
from churnlens.solver.design import spread_rows

_SKETCH_VALUES = 2000
_ROWS_TO_SKETCH = 4000


def _distinct(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    distinct, places = np.unique(values, return_inverse=True)
    return distinct, np.bincount(places, weights).astype(float)


@dataclass(frozen=True)
class Sketch:
    """Nearly the same quantiles as the column's."""

    values: Floats
    weights: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> "Sketch":
        rows = spread_rows(len(values), _ROWS_TO_SKETCH)
        return cls._shortened(values[rows], weights[rows] * (weights.sum() / weights[rows].sum()))

    def __add__(self, other: "Sketch") -> "Sketch":
        return self._shortened(np.append(self.values, other.values), np.append(self.weights, other.weights))

    @classmethod
    def _shortened(cls, values: Floats, weights: Floats) -> "Sketch":
        values, weights = _distinct(values, weights)
        if len(values) <= _SKETCH_VALUES:
            return cls(values, weights)
        ends = weights.cumsum()
        step = ends[-1] / _SKETCH_VALUES
        kept = values[np.searchsorted(ends, (np.arange(_SKETCH_VALUES) + 0.5) * step)]
        return cls(*_distinct(kept, np.full(_SKETCH_VALUES, step)))


@dataclass(frozen=True)
class Quadrature:
    """Gauss's rule for the column: the same sum as over its rows, for any polynomial of up to twice the degree."""

    values: Floats
    weights: Floats
    degree: int

    @classmethod
    def of(cls, values: Floats, weights: Floats, degree: int) -> "Quadrature":
        values, weights = _distinct(values, weights)
        if len(values) <= 2 * (degree + 1):
            return cls(values, weights, degree)
        shifts, _, norms = np.array(orthonormal_recurrence(values, weights, degree + 1)).T
        norms[0] /= np.sqrt(weights.sum())
        nodes, vectors = np.linalg.eigh(np.diag(shifts - shifts[0]) + np.diag(norms[:-1], -1))
        return cls(nodes + shifts[0], weights.sum() * vectors[0] ** 2, degree)

    def __add__(self, other: "Quadrature") -> "Quadrature":
        return self.of(np.append(self.values, other.values), np.append(self.weights, other.weights), self.degree)


@dataclass(frozen=True)
class Histogram:
    """Each bin's least value, greatest value and weight. Quantiles that fall in bins of one value are exact."""

    lows: Floats
    highs: Floats
    weights: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats, edges: Floats) -> "Histogram":
        bins, size = np.searchsorted(edges, values, "right"), len(edges) + 1
        lows, highs = np.full(size, np.inf), np.full(size, -np.inf)
        np.minimum.at(lows, bins, values)
        np.maximum.at(highs, bins, values)
        return cls(lows, highs, np.bincount(bins, weights, size).astype(float))

    def __add__(self, other: "Histogram") -> "Histogram":
        lows, highs = np.minimum(self.lows, other.lows), np.maximum(self.highs, other.highs)
        return Histogram(lows, highs, self.weights + other.weights)

    def filled(self) -> "Histogram":
        used = self.weights > 0
        return Histogram(self.lows[used], self.highs[used], self.weights[used])

    def finer_edges(self, near: Floats) -> Floats | None:
        """Edges that split up the bins around these values; None if each of them already holds just one value."""
        around = (np.searchsorted(self.lows, near, "right")[:, None] + np.arange(-2, 1)).clip(0, len(self.lows) - 1)
        wide = around[self.lows[around] < self.highs[around]]
        cuts = np.linspace(self.lows[wide], self.highs[wide], _SKETCH_VALUES)
        return np.union1d(self.lows, cuts) if len(wide) else None
