"""One block of rows and the sums over it. All vectors and matrices here are over cells (see `layout`).

Sums over rows use `np.dot`, because `@` keeps the interpreter's lock when its result is small.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations

import numpy as np
from scipy import sparse

from churnlens.arrays import Bools, Floats, Ints, part
from churnlens.errors import DataError
from churnlens.solver.layout import Dummies, Layout, Matrix, Piece

_LOGIT_LIMIT = 200.0
_FARTHEST = 1e28  # spreads from a column's centre. From about 1e30, rounding hides the pull of all the other rows.
_FEW_ROWS = 10
_GLANCE = 256
_FEW_LEVELS, _DENSE_ENTRIES = 4, 64_000  # up to here, a dense matrix of members is quicker and still small
_NARROW, _STRIP = 16, 512


@dataclass(frozen=True, slots=True)
class RowFit:
    """How well each row is fitted. Row weights are included."""

    log_likelihood: float
    residuals: Floats  # y - p
    surprises: Floats  # 1 over the probability of the row's own outcome

    @property
    def variances(self) -> Floats:
        """p (1 - p)"""
        sizes = np.abs(self.residuals)
        return np.divide(sizes, self.surprises, out=sizes)


@dataclass(frozen=True, slots=True)
class Block:
    layout: Layout
    dense: Floats  # (1 + numeric columns, rows): ones, then the centred and scaled columns
    codes: Ints  # (rows, bundles): each row's joint level, counted across all bundles
    members: Matrix  # the same as a (joint levels, rows) 0/1 matrix
    signs: Ints  # +1 for an event, -1 otherwise
    weights: Floats | None
    offset: Floats | None

    @classmethod
    def pack(
        cls,
        layout: Layout,
        pieces: Iterable[Piece],
        ranges: Sequence[slice],
        events: Bools,
        weights: Floats | None = None,
        offset: Floats | None = None,
    ) -> list["Block"]:
        """A block for each range of these rows. The pieces are taken one at a time."""
        denses = [np.empty((1 + len(layout.centres), rows.stop - rows.start)) for rows in ranges]
        joint = np.empty((len(layout.bundles), len(events)), np.int32)
        joint.T[:] = layout.bundle_starts[:-1]
        centres = enumerate(layout.centres, start=1)
        for place, piece in enumerate(pieces):
            if not isinstance(piece, Dummies):
                line, centre = next(centres)
                for dense, rows in zip(denses, ranges, strict=True):
                    np.subtract(piece[rows], centre, out=dense[line])
            elif piece.width:
                bundle, stride = layout.strides[place]
                joint[bundle] += np.multiply(piece.codes, stride, dtype=np.int32, casting="unsafe")
        codes, signs = np.ascontiguousarray(joint.T), events * np.int8(2) - np.int8(1)
        return [
            cls.of(layout, _scaled(layout, dense), codes[rows], signs[rows], part(weights, rows), part(offset, rows))
            for dense, rows in zip(denses, ranges, strict=True)
        ]

    @classmethod
    def of(
        cls, layout: Layout, dense: Floats, codes: Ints, signs: Ints, weights: Floats | None, offset: Floats | None
    ) -> "Block":
        return cls(layout, dense, codes, _members(codes, layout.bundle_starts[-1]), signs, weights, offset)

    def __len__(self) -> int:
        return len(self.signs)

    def take(self, rows: Ints) -> "Block":
        weights, offset = part(self.weights, rows), part(self.offset, rows)
        return Block.of(self.layout, self.dense.take(rows, axis=1), self.codes[rows], self.signs[rows], weights, offset)

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def times(self, cells: Floats) -> Floats:
        """X b: one value per row."""
        result = cells[: len(self.dense)] @ self.dense
        return self._plus_levels(result, cells[len(self.dense) :])

    def _plus_levels(self, total: Floats, values: Floats) -> Floats:
        """Adds to each row's total the values of its joint levels."""
        for codes in self.codes.T:
            total += values.take(codes)
        return total

    def logits(self, cells: Floats) -> Floats:
        return self.times(cells) if self.offset is None else self.times(cells) + self.offset

    def row_fit(self, cells: Floats) -> RowFit:
        # Working from the odds of the wrong class keeps the digits of rows that are fitted almost perfectly.
        odds = self.times(-cells)
        if self.offset is not None:
            odds -= self.offset
        odds *= self.signs
        beyond = 0.0
        if not -_LOGIT_LIMIT < odds.min() <= odds.max() < _LOGIT_LIMIT:
            beyond = self.weighted(np.maximum(odds - _LOGIT_LIMIT, 0)).sum()
            np.clip(odds, -_LOGIT_LIMIT, _LOGIT_LIMIT, out=odds)
        np.exp(odds, out=odds)
        losses = np.log1p(odds)
        loss = self.weighted(losses).sum() + beyond
        surprises = np.add(odds, 1, out=losses)
        odds /= surprises
        odds *= self.signs
        return RowFit(-float(loss), self.weighted(odds), surprises)

    def sums(self, values: Floats) -> Floats:
        """X' v, for one value per row or a (rows, m) matrix of them."""
        numeric = np.dot(self.dense, values)
        return np.concatenate([numeric, self.members @ values]) if self.codes.size else numeric

    def gram(self, weights: Floats) -> Floats:
        """X' diag(w) X, for w >= 0."""
        size = len(self.dense)
        gram = np.zeros((self.layout.cells, self.layout.cells))
        scaled: Floats
        if size <= _NARROW:
            scaled = self.dense * weights
            gram[:size, :size] = _product_in_strips(self.dense, scaled)
        else:
            roots = np.sqrt(weights)
            scaled = self.dense * roots
            gram[:size, :size] = np.dot(scaled, scaled.T)  # which BLAS knows to be symmetric, for half the work
            if self.codes.size:
                scaled *= roots
        if not self.codes.size:
            return gram
        gram[size:, :size] = self.members @ scaled.T
        gram[:size, size:] = gram[size:, :size].T
        self._count_levels(gram, weights)
        return gram

    def with_numbers(self, dense: Floats) -> "Block":
        """The same rows and levels with other numeric columns, the first of which must still be ones."""
        return replace(self, dense=dense)

    def cross(self, other: "Block", weights: Floats) -> Floats:
        """X' diag(w) Z, for any w, where Z is a block that differs only in its numbers."""
        size = len(self.dense)
        cross = np.zeros((self.layout.cells, self.layout.cells))
        cross[:, :size] = self.sums((other.dense * weights).T)
        if self.codes.size:
            cross[:size, size:] = (self.members @ (self.dense * weights).T).T
            self._count_levels(cross, weights)
        return cross

    def _count_levels(self, gram: Floats, weights: Floats) -> None:
        """Fills in the levels-by-levels part, given the intercept's column."""
        size = len(self.dense)
        levels = gram[size:, size:]
        if len(self.layout.bundles) > 1:
            for a, b in combinations(np.add(self.codes.T, size, dtype=np.intp, order="C"), 2):
                np.add.at(gram.ravel(), a * len(gram) + b, weights)
            levels += levels.T
        np.fill_diagonal(levels, gram[size:, 0])

    def quadratic(self, matrix: Floats) -> Floats:
        """x' M x for each row x, with M symmetric."""
        size = len(self.dense)
        half = matrix[:size, :size] @ self.dense
        if not self.codes.size:
            return np.einsum("ij,ij->j", half, self.dense)
        half += (self.members.T @ (2 * matrix[size:, :size])).T
        levels = matrix[size:, size:]
        result = self._plus_levels(np.einsum("ij,ij->j", half, self.dense), levels.diagonal())
        doubled = 2 * levels
        for a, b in combinations(np.ascontiguousarray(self.codes.T), 2):
            result += doubled.take(a * len(levels) + b)  # far quicker than indexing by a pair
        return result

    def sides(self) -> tuple[Floats, Floats]:
        """For each cell, the rows that a rise in its coefficient helps and hurts. Of a number's, only whether any."""
        signs = self.signs if self.weights is None else self.signs * (self.weights > 0)
        pushes = self.dense[:, :_GLANCE] * signs[:_GLANCE]
        helped, hurt = (pushes > 0).sum(axis=1), (pushes < 0).sum(axis=1)
        for column in np.flatnonzero(helped[1:] * hurt[1:] == 0) + 1:
            push = self.dense[column] * signs
            helped[column], hurt[column] = push.max() > 0, push.min() < 0
        classes = (signs > 0) * 1.0, (signs < 0) * 1.0
        helped[0], hurt[0] = (rows.sum() for rows in classes)
        events, others = (self.members @ rows for rows in classes)
        return np.append(helped, events), np.append(hurt, others)

    def rare_rows(self) -> Bools:
        """Those of a joint level that few rows here have, or where a nearly constant number is not at its constant."""
        rare = np.count_nonzero(self.dense[1:][self.layout.unmeasured], axis=0) > 0
        if self.codes.size:
            counts = self.members @ np.ones(len(self))
            if (few := (counts > 0) & (counts <= _FEW_ROWS)).any():
                rare |= few[self.codes].any(axis=1)
        return rare


def _product_in_strips(left: Floats, right: Floats) -> Floats:
    """left @ right.T, for few lines. BLAS has far quicker kernels for matrices that are small in every direction."""
    whole = left.shape[1] // _STRIP * _STRIP
    a, b = (lines[:, :whole].reshape(len(lines), -1, _STRIP) for lines in (left, right))
    return (a.transpose(1, 0, 2) @ b.transpose(1, 2, 0)).sum(axis=0) + left[:, whole:] @ right[:, whole:].T


def _scaled(layout: Layout, dense: Floats) -> Floats:
    """In place, from centred columns under a line that is left for the ones."""
    dense[0], centred = 1.0, dense[1:]
    with np.errstate(over="ignore"):
        if layout.names and centred.size and np.vdot(centred, centred) >= (_FARTHEST * layout.scales.min()) ** 2:
            _refuse_extremes(layout, centred)
        centred *= 1 / layout.scales[:, None]
    return dense


def _refuse_extremes(layout: Layout, centred: Floats) -> None:
    distances = np.maximum(centred.max(axis=1), -centred.min(axis=1)) / layout.scales
    if distances[column := distances.argmax()] > _FARTHEST:
        value = centred[column, np.abs(centred[column]).argmax()] + layout.centres[column]
        raise DataError(
            f"{layout.names[layout.numeric[column]]!r} holds {value:g}, which is too far from its other values to fit. "
            "Correct or blank it."
        )


def _members(codes: Ints, levels: int) -> Matrix:
    if levels <= _FEW_LEVELS and levels * len(codes) <= _DENSE_ENTRIES:
        return (np.arange(levels)[:, None, None] == codes.T).any(axis=1).astype(float)
    ones, row_starts = _membership_frame(*codes.shape)
    return sparse.csc_array((ones, codes.ravel(), row_starts), shape=(levels, len(codes)))


@lru_cache(maxsize=8)
def _membership_frame(rows: int, bundles: int) -> tuple[Floats, Ints]:
    """The parts of a sparse membership matrix that blocks of one shape can share."""
    return np.ones(rows * bundles), np.arange(rows + 1, dtype=np.int32) * np.int32(bundles)
