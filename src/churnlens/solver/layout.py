"""How a model's columns are held inside the solver.

Three coordinate systems meet here. *Coefficients* belong to the columns as given. A *point* belongs to the same columns
after centring and scaling, and is what Newton's method moves. *Cells* are what a block stores: the intercept, the
numeric columns, and then one indicator per joint level of each bundle of categories.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import isqrt, prod
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from churnlens.arrays import Bools, Floats, Ints

_CACHE_VALUES = 2**19
_BLOCK_ROWS = (4096, 65536)
_DENSE_ENTRIES = 5000  # up to here, a sparse product costs more in dispatch than a dense one in arithmetic


class Dummies(NamedTuple):
    """`width` 0/1 columns, of which a row has at most one set: code 0 sets none and code j the j-th."""

    codes: Ints
    width: int


# One numeric column, or all the dummies of one categorical term.
Piece: TypeAlias = Floats | Dummies
Matrix: TypeAlias = Floats | sparse.csr_array | sparse.csc_array


@dataclass(frozen=True)
class Layout:
    widths: tuple[int | None, ...]  # per piece: None for a numeric column, else its number of dummies
    centres: Floats
    scales: Floats
    unmeasured: Bools  # numeric columns that were constant in the sample: their scale of 1 is a guess
    bundles: tuple[tuple[int, ...], ...]  # positions of the pieces whose codes are merged into one
    names: Sequence[str] = ()  # of the columns, if they are a user's, whose extreme values must be refused

    @classmethod
    def plan(cls, sample: Sequence[Piece], rows: int, names: Sequence[str] = ()) -> "Layout":
        """A layout for `rows` rows, from a few of them. Any centre and scale give the same fit."""
        numbers = [piece for piece in sample if not isinstance(piece, Dummies)]
        centres, scales = _robust_centre_and_scale(np.array(numbers, dtype=float, ndmin=2)[: len(numbers)])
        widths = tuple(piece.width if isinstance(piece, Dummies) else None for piece in sample)
        bundles = _bundle(widths, isqrt(min(rows, _BLOCK_ROWS[1] // 2)))
        return cls(widths, centres, np.where(scales > 0, scales, 1.0), scales == 0, bundles, names)

    @cached_property
    def starts(self) -> list[int]:
        """Each piece's first column, then the number of columns. Column 0 is the intercept."""
        return list(accumulate((1 if width is None else width for width in self.widths), initial=1))

    @property
    def columns(self) -> int:
        return self.starts[-1]

    @cached_property
    def numeric(self) -> Ints:
        """The columns that are numeric."""
        return np.array([start for start, width in zip(self.starts, self.widths, strict=False) if width is None], int)

    def levels(self, piece: int) -> int:
        return (self.widths[piece] or 0) + 1

    @cached_property
    def bundle_starts(self) -> list[int]:
        """Each bundle's first joint level, then the number of joint levels."""
        return list(accumulate((prod(map(self.levels, bundle)) for bundle in self.bundles), initial=0))

    @cached_property
    def strides(self) -> dict[int, tuple[int, int]]:
        """For each bundled piece, its bundle, and what its code is multiplied by in the joint level."""
        return {
            piece: (home, prod(map(self.levels, bundle[place + 1 :])))
            for home, bundle in enumerate(self.bundles)
            for place, piece in enumerate(bundle)
        }

    @property
    def cells(self) -> int:
        return 1 + len(self.centres) + self.bundle_starts[-1]

    @property
    def block_rows(self) -> int:
        """Few enough to stay in the cache, but enough to pay for the cells-by-cells matrix that each block returns."""
        fitting = _CACHE_VALUES // (1 + len(self.centres))
        return max(min(max(fitting, _BLOCK_ROWS[0]), _BLOCK_ROWS[1]), self.cells**2 // max(8, len(self.centres)))

    @cached_property
    def to_cells(self) -> Matrix:
        """The 0/1 matrix that turns a point into one value per cell."""
        cells, columns = [np.arange(1 + len(self.numeric))], [np.append(0, self.numeric)]
        for bundle, start in zip(self.bundles, self.bundle_starts, strict=False):
            codes = np.indices([self.levels(piece) for piece in bundle]).reshape(len(bundle), -1)
            members, levels = np.nonzero(codes)
            cells.append(len(cells[0]) + start + levels)
            columns.append(codes[members, levels] + np.array([self.starts[piece] - 1 for piece in bundle])[members])
        ones = np.concatenate(cells), np.concatenate(columns)
        if self.cells * self.columns > _DENSE_ENTRIES:
            return sparse.csr_array((np.ones(len(ones[0])), ones), shape=(self.cells, self.columns))
        matrix = np.zeros((self.cells, self.columns))
        matrix[ones] = 1
        return matrix

    @cached_property
    def from_cells(self) -> Matrix:
        """Its transpose, which turns sums over cells into sums over columns."""
        return self.to_cells.T

    def matrix_from_cells(self, matrix: Floats) -> Floats:
        return self.from_cells @ (self.from_cells @ matrix).T

    def matrix_to_cells(self, matrix: Floats) -> Floats:
        return self.to_cells @ (self.to_cells @ matrix).T

    def coefficients(self, point: Floats) -> Floats:
        """A point (or each column of a matrix of points) on the columns' own scales."""
        result = np.array(point, dtype=float)
        result[self.numeric] = (result[self.numeric].T / self.scales).T
        result[0] -= self.centres @ result[self.numeric]
        return result

    def covariance(self, matrix: Floats) -> Floats:
        """A point's covariance as that of the coefficients."""
        return self.coefficients(self.coefficients(matrix).T)

    def point(self, coefficients: Floats) -> Floats:
        result = np.array(coefficients, dtype=float)
        result[0] += self.centres @ result[self.numeric]
        result[self.numeric] *= self.scales
        return result


def _robust_centre_and_scale(numbers: Floats) -> tuple[Floats, Floats]:
    # Medians, because one sentinel such as 999999999 drags a mean so far off that the other rows lose their digits.
    if not numbers.size:
        return np.zeros(len(numbers)), np.ones(len(numbers))
    rows = numbers.shape[1]
    centres = np.sort(numbers, axis=1)[:, rows // 2]
    gaps = np.sort(np.abs(numbers - centres[:, None]), axis=1)
    middle_of_nonzero = np.minimum(rows - (np.count_nonzero(gaps, axis=1) + 1) // 2, rows - 1)
    return centres, gaps[np.arange(len(gaps)), middle_of_nonzero]


def _bundle(widths: Sequence[int | None], most_levels: int) -> tuple[tuple[int, ...], ...]:
    """Small categories merged, so that one lookup and one count serve several of them."""
    bundles: list[list[int]] = []
    sizes: list[int] = []
    for width, piece in sorted(((width, piece) for piece, width in enumerate(widths) if width), reverse=True):
        home = next((i for i, size in enumerate(sizes) if size * (width + 1) <= most_levels), len(sizes))
        if home == len(sizes):
            bundles.append([])
            sizes.append(1)
        bundles[home].append(piece)
        sizes[home] *= width + 1
    return tuple(map(tuple, bundles))
