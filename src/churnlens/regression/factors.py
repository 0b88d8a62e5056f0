"""The two things that a term can multiply together: a number, perhaps bent into a curve, and a set of levels."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec import Struct

from churnlens.arrays import Columns, Floats, Ints
from churnlens.regression.expressions import Expression, columns_of, compute


def _positive_cube(values: Floats) -> Floats:
    part = np.maximum(values, 0)
    return part * part * part


class Number(Struct, frozen=True, tag="number", omit_defaults=True):
    label: str
    expression: Expression
    fill: float  # stands in for a blank
    bounds: tuple[float, float] | None = None  # values are held within these
    knots: tuple[float, ...] = ()  # of a restricted cubic spline
    recurrence: tuple[tuple[float, float, float], ...] = ()  # of a polynomial: (shift, carry, norm) per degree

    def __post_init__(self) -> None:
        if len(self.knots) in (1, 2) or any(a >= b for a, b in pairwise(self.knots)):
            raise ValueError("a spline needs three or more rising knots")
        if not self.columns or any(norm <= 0 for _, _, norm in self.recurrence):
            raise ValueError(f"the factor {self.label!r} is malformed")

    @property
    def columns(self) -> tuple[str, ...]:
        return columns_of(self.expression)

    @property
    def names(self) -> list[str]:
        width = len(self.knots) - 1 if self.knots else len(self.recurrence)
        return [f"{self.label}[{i + 1}]" for i in range(width)] or [self.label]

    def values(self, columns: Columns) -> Floats:
        values = compute(self.expression, columns)
        blank = np.isnan(values)
        if np.count_nonzero(blank):
            values = np.where(blank, self.fill, values)
        return values if self.bounds is None else np.minimum(np.maximum(values, self.bounds[0]), self.bounds[1])

    def basis(self, x: Any, positive_cube: Callable[[Any], Any] = _positive_cube) -> list[Any]:
        """The design columns made from the values `x`, which may be an array or anything else with + - * on it.

        A spline's are x and, for each knot t but the last two (u, v), with c(x) = max(x, 0)³:
        [c(x - t) - c(x - u)(v - t)/(v - u) + c(x - v)(u - t)/(v - u)] / (v - first knot)², as in R's Hmisc.
        """
        if self.knots:
            *inner, u, v = self.knots
            past_u, past_v, unit = positive_cube(x - u), positive_cube(x - v), (v - inner[0]) ** -2
            bends = (positive_cube(x - t) - past_u * ((v - t) / (v - u)) + past_v * ((u - t) / (v - u)) for t in inner)
            return [x, *(bend * unit for bend in bends)]
        if not self.recurrence:
            return [x]
        powers: list[Any] = [0.0, 1.0]
        for shift, carry, norm in self.recurrence:
            powers.append(((x - shift) * powers[-1] - powers[-2] * carry) * (1 / norm))
        return powers[2:]


class Levels(Struct, frozen=True, tag="levels", dict=True):
    """A category's levels, merged into groups. A level in no group counts as the average customer's."""

    column: str
    labels: tuple[str, ...]  # of the groups
    shares: tuple[float, ...]  # of the training rows in each group
    groups: tuple[int | None, ...]  # for each of the column's levels
    blank: int | None = None  # the group of a blank
    baseline: bool = True  # whether the first group goes without a design column

    def __post_init__(self) -> None:
        known = {None, *range(len(self.labels))}
        if not 0 < len(self.shares) == len(self.labels) or not known.issuperset((*self.groups, self.blank)):
            raise ValueError(f"the groups of {self.column!r} do not match their labels")

    @property
    def label(self) -> str:
        return self.column

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def names(self) -> list[str]:
        return [f"{self.column}[{label}]" for label in self.labels[self.baseline :]]

    @cached_property
    def lookup(self) -> Ints:
        """The group of each code, UNSEEN and BLANK included. One past the last group stands for the average."""
        groups = (*self.groups, None, self.blank)
        return np.array([len(self.labels) if group is None else group for group in groups], np.int32)

    def values(self, columns: Columns) -> Ints:
        return self.lookup.take(columns[self.column])


Factor = Number | Levels
