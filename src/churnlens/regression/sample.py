"""The rows that a model learns from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from churnlens.arrays import BLANK, Bools, Columns, Floats, Ints, part, take
from churnlens.regression.terms import Encoding
from churnlens.solver import Design, Piece
from churnlens.tables import ColumnType


@dataclass(frozen=True)
class Sample:
    columns: Columns
    types: Mapping[str, ColumnType]  # of the predictors, in the table's order
    events: Bools
    weights: Floats | None = None  # how many customers each row stands for; all above 0
    clusters: Ints | None = None  # equal for rows that are not independent, such as one customer's
    positions: Ints | None = None  # of these rows in the user's table, if they are not all of it

    def __len__(self) -> int:
        return len(self.events)

    @property
    def size(self) -> float:
        """The number of customers that the rows stand for."""
        return len(self) if self.weights is None else float(self.weights.sum())

    @property
    def event_size(self) -> float:
        return int(np.count_nonzero(self.events)) if self.weights is None else float(self.weights @ self.events)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def row_numbers(self) -> Ints:
        """In the user's table, counted from 1."""
        return 1 + (np.arange(len(self)) if self.positions is None else self.positions)

    @cached_property
    def cluster_count(self) -> int | None:
        return None if self.clusters is None else int(np.count_nonzero(np.bincount(self.clusters)))

    @cached_property
    def has_sampling_weights(self) -> bool:
        """Whether the weights cannot be counts of customers, since some are not whole."""
        return self.weights is not None and bool((self.weights != np.floor(self.weights)).any())

    def design_effect(self, residuals: Floats) -> float:
        """How many times more the residuals' total varies than it would over `size` independent customers."""
        if self.clusters is None and not self.has_sampling_weights:
            return 1.0
        parts = residuals * self.row_weights
        apart = parts @ parts if self.has_sampling_weights else parts @ residuals
        totals = parts if self.clusters is None else np.bincount(self.clusters, parts)
        return float(max(totals @ totals, apart) / (parts @ residuals))

    def take(self, rows: Ints) -> "Sample":
        positions = rows if self.positions is None else self.positions[rows]
        weights, clusters = part(self.weights, rows), part(self.clusters, rows)
        return Sample(take(self.columns, rows), self.types, self.events[rows], weights, clusters, positions)

    def is_blank(self, column: str) -> Bools:
        values = self.columns[column]
        return values == BLANK if self.types[column].kind == "category" else np.isnan(values)

    def level_counts(self, column: str, of: Bools | None = None) -> Floats:
        """Customers at each of a category's levels and, last, with a blank. `of` picks some of the rows."""
        codes, size = self.columns[column], len(self.types[column].levels)
        if self.weights is None:  # sorting is several times quicker than bincount, and lets other threads run
            ordered = (codes if of is None else codes.compress(of)).astype(np.int32)
            ordered.sort()
            counts = np.diff(ordered.searchsorted(np.arange(BLANK, size + 1, dtype=np.int32))).astype(float)
        else:
            weights = self.weights if of is None else self.weights * of
            counts = np.bincount(np.subtract(codes, BLANK, dtype=np.intp), weights, size + 1)
        return np.append(counts[1:], counts[0])

    def pieces(self, encoding: Encoding, rows: slice | Ints) -> Iterator[Piece]:
        return encoding.pieces(take(self.columns, rows))

    def design(self, encoding: Encoding, offset: Floats | None = None) -> Design:
        return Design.build(partial(self.pieces, encoding), self.events, self.weights, offset, encoding.names)
