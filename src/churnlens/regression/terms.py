"""Terms, each a product of factors, and the design columns that they make."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import accumulate, pairwise, product
from math import prod
from typing import Any

import numpy as np
from msgspec import Struct

from churnlens.arrays import Bools, Columns, Floats, Ints
from churnlens.errors import LimitError
from churnlens.regression.factors import Factor, Levels, Number
from churnlens.solver import Dummies, Piece

INTERCEPT = "(Intercept)"
MOST_DESIGN_COLUMNS = 3000


def products(bases: Sequence[Any]) -> list[Any]:
    """Every product of one column from each basis, the first basis changing fastest."""
    return list(reduce(lambda so_far, basis: [a * b for b in basis for a in so_far], bases))


class Term(Struct, frozen=True, dict=True, omit_defaults=True):
    """Design columns run through the numbers fastest, then through the categories, each in the order written."""

    label: str
    factors: tuple[Factor, ...]
    absent: tuple[tuple[int, ...], ...] = ()  # combinations of the categories' groups that no training row had

    def __post_init__(self) -> None:
        if not self.factors:
            raise ValueError(f"the term {self.label!r} has no factors")
        for groups in self.absent:
            if not all(0 <= group < len(own.labels) for group, own in zip(groups, self.categories, strict=True)):
                raise ValueError(f"the absent combinations of {self.label!r} do not match its categories")

    @cached_property
    def numbers(self) -> list[Number]:
        return [factor for factor in self.factors if isinstance(factor, Number)]

    @cached_property
    def categories(self) -> list[Levels]:
        return [factor for factor in self.factors if isinstance(factor, Levels)]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that the term reads."""
        return tuple(dict.fromkeys(name for factor in self.factors for name in factor.columns))

    @cached_property
    def width(self) -> int:
        return prod(len(factor.names) for factor in self.factors)

    @property
    def names(self) -> list[str]:
        if len(self.factors) == 1:
            return self.factors[0].names
        slowest_first = sorted(range(len(self.factors)), key=lambda i: isinstance(self.factors[i], Levels))[::-1]
        choices = product(*([(i, name) for name in self.factors[i].names] for i in slowest_first))
        return [":".join(name for _, name in sorted(choice)) for choice in choices]

    def combinations_in(self, columns: Columns) -> tuple[Ints, ...]:
        """Each row's group in each category, as an index into a table with an axis for each."""
        return tuple([factor.values(columns) for factor in self.categories])

    def is_absent(self, columns: Columns) -> Bools:
        """Which rows have known levels in a combination that training lacked."""
        table = np.zeros([len(factor.labels) + 1 for factor in self.categories], bool)
        table[tuple(np.transpose(self.absent))] = bool(self.absent)
        return table[self.combinations_in(columns)]

    def numeric_part(self, columns: Columns) -> list[Floats]:
        bases = [number.basis(number.values(columns)) for number in self.numbers]
        return bases[0] if len(bases) == 1 else products(bases)

    def pieces(self, columns: Columns) -> list[Piece]:
        """The term's design columns, for rows whose levels all belong to a group."""
        if not self.categories:
            return list(self.numeric_part(columns))
        codes, width = self._dummies(columns)
        if not self.numbers:
            return [Dummies(codes, width)]
        numeric = self.numeric_part(columns)
        return [values * (codes == code) for code in range(1, width + 1) for values in numeric]

    def _dummies(self, columns: Columns) -> Dummies:
        first, *others = self.categories
        codes, width = first.values(columns) + (not first.baseline), len(first.names)
        for factor in others:
            own = factor.values(columns) + (not factor.baseline)
            codes = np.where((codes > 0) & (own > 0), codes + width * (own - 1), 0)
            width *= len(factor.names)
        return Dummies(codes, width)


class Encoding:
    """A model's terms, laid out as design columns after the intercept.

    `origins` names the columns that the terms measure from somewhere other than the formula's 0.
    """

    def __init__(self, terms: Sequence[Term], origins: Mapping[str, float] = {}) -> None:
        self.terms = tuple(terms)
        self.origins = origins
        starts = list(accumulate((term.width for term in terms), initial=1))
        self.spans = [slice(a, b) for a, b in pairwise(starts)]  # each term's design columns
        self._widths = np.diff(starts, prepend=0)
        if starts[-1] > MOST_DESIGN_COLUMNS:
            widest = max(terms, key=lambda term: term.width)
            raise LimitError(
                f"The model would have {starts[-1]:,} coefficients, and the limit is {MOST_DESIGN_COLUMNS:,}. "
                f"The widest term is {widest.label!r}, with {widest.width:,}: leave it out or merge its levels."
            )

    @cached_property
    def names(self) -> list[str]:
        return [INTERCEPT, *(name for term in self.terms for name in term.names)]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.terms for name in term.columns))

    @cached_property
    def contained(self) -> Bools:
        """[i, j] says whether term j is an interaction that contains term i."""
        labels = [{factor.label for factor in term.factors} for term in self.terms]
        inside = np.zeros((len(labels), len(labels)), bool)
        for j, outer in enumerate(labels):
            if len(outer) > 1:
                inside[:, j] = [inner < outer for inner in labels]
        return inside

    def mask(self, terms: Bools) -> Bools:
        """The intercept and the design columns of the marked terms."""
        return np.append(True, terms).repeat(self._widths)

    def pieces(self, columns: Columns) -> Iterator[Piece]:
        """One term's at a time, so that a wide table's are never all held."""
        for term in self.terms:
            yield from term.pieces(columns)
