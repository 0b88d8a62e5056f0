"""A column of numbers as a few weighted values, which can be added up and stand in for it in the local code."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from churnlens.arrays import Floats
from churnlens.regression.learning import orthonormal_recurrence
from churnlens.solver.design import spread_rows

_SKETCH_VALUES = 2000
_ROWS_TO_SKETCH = 4000
_MOST_PARTS = 4


def _distinct(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    order = np.argsort(values)
    values, weights = values[order], weights[order]
    if (is_new := values[1:] != values[:-1]).all():
        return values, weights
    firsts = np.flatnonzero(np.append(True, is_new))
    return values[firsts], np.add.reduceat(weights, firsts)


@dataclass(frozen=True)
class Sketch:
    """Nearly the same quantiles as the column's. Its parts are merged a few at a time, which is far cheaper."""

    parts: tuple[tuple[Floats, Floats], ...]  # values and their weights

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> "Sketch":
        rows = spread_rows(len(values), _ROWS_TO_SKETCH)
        return cls(((values[rows], weights[rows] * (weights.sum() / weights[rows].sum())),))

    def __add__(self, other: "Sketch") -> "Sketch":
        both = Sketch(self.parts + other.parts)
        return Sketch((both._merged,)) if len(both.parts) > _MOST_PARTS else both

    def __reduce__(self) -> tuple[Any, ...]:
        return Sketch, ((self._merged,),)

    @property
    def values(self) -> Floats:
        """Distinct and rising."""
        return self._merged[0]

    @property
    def weights(self) -> Floats:
        return self._merged[1]

    @cached_property
    def _merged(self) -> tuple[Floats, Floats]:
        values, weights = _distinct(*map(np.concatenate, zip(*self.parts, strict=True)))
        if len(values) <= _SKETCH_VALUES:
            return values, weights
        step = weights.sum() / _SKETCH_VALUES
        steps = np.diff(np.floor(weights.cumsum() / step + 0.5), prepend=0)
        kept = np.flatnonzero(steps > 0)
        return values[kept], steps[kept] * step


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
