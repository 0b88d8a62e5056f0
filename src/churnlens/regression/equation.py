"""A fitted logistic equation: all that is needed to score a customer, and nothing of the training rows."""

from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct

from churnlens.arrays import Columns, Floats
from churnlens.regression.factors import Factor
from churnlens.regression.terms import Encoding, Term


class Effect(Struct, frozen=True, dict=True):
    """One term with its coefficients."""

    term: Term
    coefficients: tuple[float, ...]

    def __post_init__(self) -> None:
        if len(self.coefficients) != self.term.width:
            raise ValueError(f"the term {self.term.label!r} needs {self.term.width} coefficients")

    @cached_property
    def table(self) -> Floats:
        """Coefficients by numeric column and then by group of each category, baseline and average included."""
        categories = self.term.categories
        sizes = [len(factor.names) for factor in categories]
        numeric = int(np.prod([len(factor.names) for factor in self.term.numbers]))
        table = np.reshape(self.coefficients, (numeric, *sizes), order="F")
        table = np.pad(table, [(0, 0), *((int(factor.baseline), 0) for factor in categories)])
        for axis, factor in enumerate(categories, start=1):
            average = np.expand_dims(np.moveaxis(table, axis, -1) @ np.array(factor.shares), axis)
            table = np.concatenate([table, average], axis)
        return np.ascontiguousarray(table)

    def logits(self, columns: Columns) -> Floats:
        """What the term adds to each row's log-odds."""
        term = self.term
        if not term.numbers:
            return self.table[0][term.combinations_in(columns)]
        slopes: Any = self.coefficients
        if term.categories:
            groups = term.combinations_in(columns)
            slopes = [line[groups] for line in self.table]
        parts = term.numeric_part(columns)
        total = parts[0] * slopes[0]
        for place in range(1, len(parts)):
            total += parts[place] * slopes[place]
        return total


class Equation(Struct, frozen=True, tag="equation"):
    intercept: float
    effects: tuple[Effect, ...]

    @classmethod
    def of(cls, encoding: Encoding, coefficients: Floats) -> "Equation":
        pairs = zip(encoding.terms, encoding.spans, strict=True)
        effects = (Effect(term, tuple(coefficients[span].tolist())) for term, span in pairs)
        return cls(float(coefficients[0]), tuple(effects))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for effect in self.effects for name in effect.term.columns))

    @property
    def factors(self) -> tuple[Factor, ...]:
        return tuple(factor for effect in self.effects for factor in effect.term.factors)

    def logits(self, columns: Columns, rows: int) -> Floats:
        total = np.full(rows, self.intercept)
        for effect in self.effects:
            total = effect.logits(columns) + total  # not +=, which is slower for one customer
        return total

    def recalibrated(self, shift: float, slope: float = 1.0) -> "Equation":
        """The equation whose log-odds are shift + slope × these."""
        effects = (Effect(effect.term, tuple(slope * b for b in effect.coefficients)) for effect in self.effects)
        return Equation(shift + slope * self.intercept, tuple(effects))
