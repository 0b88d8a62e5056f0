"""The arrays that the steps pass to each other."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

# Predictors by name. Numbers are float64 with NaN for a blank, and dates likewise in days since 1970.
# Categories are integer positions in the column's levels, or one of the two codes below. They may be as narrow as
# int8, so widen them before any arithmetic.
Columns: TypeAlias = Mapping[str, NDArray[Any]]

# Negative, so that a lookup table with two extra entries at its end serves them without a branch.
BLANK = -1
UNSEEN = -2

# glibc gives freed memory back to the system until it has seen one large block freed. Till then, each temporary array
# costs more in page faults than in arithmetic.
np.empty(30_000_000, np.uint8)


@dataclass(frozen=True, eq=False)
class _View(Columns):
    columns: Columns

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)


@dataclass(frozen=True, eq=False)
class _Taken(_View):
    rows: Ints

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name].take(self.rows)


@dataclass(frozen=True, eq=False)
class Widened(_View):
    """Those named in `narrow`, such as whole numbers, become float64 only when they are read."""

    narrow: Collection[str]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name].astype(np.float64) if name in self.narrow else self.columns[name]


def take(columns: Columns, rows: slice | Ints) -> Columns:
    """Some rows of each column, fetched only when a column is read, so that folds never copy a table."""
    if isinstance(columns, Widened):
        return Widened(take(columns.columns, rows), columns.narrow)
    if isinstance(columns, _Taken):
        return _Taken(columns.columns, columns.rows[rows])
    if isinstance(rows, slice):
        return {name: values[rows] for name, values in columns.items()}
    return _Taken(columns, rows)


def part(values: NDArray[Any] | None, rows: slice | Ints) -> NDArray[Any] | None:
    """Some rows of an optional column, such as weights."""
    return None if values is None else values[rows]


def may_be_blank(columns: Columns, number: str) -> bool:
    """False only if the column has no blank. It looks at the whole table, which is quicker than fetching some rows."""
    return may_be_blank(columns.columns, number) if isinstance(columns, _View) else np.isnan(columns[number].max())


def bin_of(values: Floats, edges: Floats | Sequence[float]) -> Ints:
    """How many of a few rising `edges` lie below each value, or BLANK for NaN. Several times quicker than a search.

    >>> bin_of(np.array([1, 2.5, np.nan]), [1, 2]).tolist()
    [0, 2, -1]
    """
    above = values > np.reshape(edges, (-1, 1))
    bins = above.view(np.uint8).sum(axis=0, dtype=np.min_scalar_type(len(edges))).astype(np.intp)
    bins[np.isnan(values)] = BLANK
    return bins
