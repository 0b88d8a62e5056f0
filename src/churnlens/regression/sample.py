"""The rows that a model learns from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from churnlens.arrays import Bools, Columns, Floats, Ints, take
from churnlens.regression.terms import Encoding
from churnlens.solver import Design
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

    def take(self, rows: Ints) -> "Sample":
        def part(values: NDArray[Any] | None) -> NDArray[Any] | None:
            return None if values is None else values[rows]

        positions = rows if self.positions is None else self.positions[rows]
        return Sample(
            take(self.columns, rows), self.types, self.events[rows], part(self.weights), part(self.clusters), positions
        )

    def level_counts(self, column: str, of: Bools | None = None) -> Floats:
        """Customers at each of a category's levels and, last, with a blank. `of` picks some of the rows."""
        weights = self.weights if of is None else of if self.weights is None else self.weights * of
        shifted = np.add(self.columns[column], 1, dtype=np.intp)
        return np.roll(np.bincount(shifted, weights, len(self.types[column].levels) + 1), -1).astype(float)

    def design(self, encoding: Encoding, offset: Floats | None = None) -> Design:
        return Design.build(lambda rows: encoding.pieces(take(self.columns, rows)), self.events, self.weights, offset)
