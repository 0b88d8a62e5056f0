"""A model's rows as blocks, and the sweep over them that every fit asks for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from scipy.special import xlog1py, xlogy

from churnlens.arrays import Bools, Floats, Ints, part
from churnlens.solver.block import Block
from churnlens.solver.layout import Dummies, Layout, Piece
from churnlens.threads import in_threads

R = TypeVar("R")
Rows: TypeAlias = slice | Ints
PiecesOf: TypeAlias = Callable[[Rows], Iterable[Piece]]
Sums: TypeAlias = tuple[Any, ...]  # numbers and arrays, added up position by position
_Thinned: TypeAlias = tuple[Floats, Ints, Ints, Floats, Floats]

_ROWS_TO_PLAN_FROM = 257
_FEW_ROWS = 25_000
_ROWS_TO_PACK = 32_768  # with fewer at a time, threads spend their time waiting for the interpreter's lock
_SAMPLED_OF_A_CLASS, _SAMPLED_PER_COLUMN = 8000, 30


class Sweep(NamedTuple):
    """An objective at one point."""

    value: float
    gradient: Floats
    curvature: Floats | None  # minus the Hessian, if it was asked for

    @property
    def information(self) -> Floats:
        """The curvature, for a caller that asked for it."""
        assert self.curvature is not None
        return self.curvature


class Totals(NamedTuple):
    rows: int
    event_rows: int
    weight: float
    event_weight: float

    @property
    def null_log_likelihood(self) -> float:
        """Of the intercept alone."""
        rate = self.event_weight / self.weight
        return float(xlogy(self.event_weight, rate) + xlog1py(self.weight - self.event_weight, -rate))


class Sweeper(ABC):
    """Rows that can be summed over, wherever they are kept. The fits need nothing else."""

    layout: Layout

    @abstractmethod
    def summed(self, work: Callable[[Block], Sums]) -> Sums:
        """The sum of `work` over all blocks. `work` must pickle, since the blocks may be on other machines."""

    @cached_property
    def sample(self) -> "Sweeper | None":
        """A weighted sample whose sweep resembles the whole, if one can be had cheaply."""
        return None

    @cached_property
    def totals(self) -> Totals:
        return Totals(*self.summed(_totals))

    @cached_property
    def sides(self) -> Sums:
        return self.summed(Block.sides)

    def sweep(self, point: Floats, curvature: bool) -> Sweep:
        """The log-likelihood and its derivatives, in one pass over the rows."""
        value, gradient, *gram = self.summed(partial(_sweep, self.layout.to_cells @ point, curvature))
        matrix = self.layout.matrix_from_cells(gram[0]) if curvature else None
        return Sweep(value, self.layout.from_cells @ gradient, matrix)


def add_up(parts: Iterable[Sums]) -> Sums:
    total: Sums = ()
    for sums in parts:
        total = tuple(a + b for a, b in zip(total, sums, strict=True)) if total else sums
    return total


def _sweep(cells: Floats, curvature: bool, block: Block) -> Sums:
    fit = block.row_fit(cells)
    sums = fit.log_likelihood, block.sums(fit.residuals)
    return (*sums, block.gram(fit.variances)) if curvature else sums


def _totals(block: Block) -> Sums:
    events = block.signs > 0
    rows = len(block), int(np.count_nonzero(events))
    return (*rows, *rows) if block.weights is None else (*rows, block.weights.sum(), block.weights @ events)


@lru_cache(maxsize=8)
def spread_rows(rows: int, wanted: int) -> Ints:
    """About `wanted` positions from all over a table, which may be sorted or periodic."""
    if rows <= wanted:
        positions = np.arange(rows)
    else:
        jitter = np.arange(wanted) * (np.sqrt(5) - 1) / 2 % 1
        positions = ((np.arange(wanted) + jitter) * (rows / wanted)).astype(np.intp)
        positions = positions[np.diff(positions, prepend=-1) > 0]
    positions.flags.writeable = False
    return positions


def row_ranges(rows: int, most: int) -> list[slice]:
    """Nearly equal ranges of at most `most` rows; an even number of them, so that two cores finish together."""
    count = 1 if rows <= most else 2 * -(-rows // (2 * most))
    return [slice(a, b) for a, b in pairwise(rows * i // count for i in range(count + 1))]


def packed(
    layout: Layout, pieces_of: PiecesOf, events: Bools, weights: Floats | None, offset: Floats | None = None
) -> list[Block]:
    def pack(batch: list[slice]) -> list[Block]:
        rows = slice(first := batch[0].start, batch[-1].stop)
        within = [slice(own.start - first, own.stop - first) for own in batch]
        return Block.pack(layout, pieces_of(rows), within, events[rows], part(weights, rows), part(offset, rows))

    ranges = row_ranges(len(events), layout.block_rows)
    together = max(min(_ROWS_TO_PACK // layout.block_rows, len(ranges) // 2), 1)
    batches = [ranges[some] for some in row_ranges(len(ranges), together)]
    return list(chain.from_iterable(in_threads(pack, batches)))


class Design(Sweeper):
    """Rows in memory, swept by a thread per core."""

    def __init__(self, layout: Layout, blocks: Sequence[Block]) -> None:
        self.layout = layout
        self.blocks = blocks
        self.ranges = [slice(a, b) for a, b in pairwise(np.cumsum([0, *map(len, blocks)]).tolist())]

    @classmethod
    def build(
        cls,
        pieces: Sequence[Piece] | PiecesOf,
        events: Bools,
        weights: Floats | None = None,
        offset: Floats | None = None,
        names: Sequence[str] = (),
    ) -> "Design":
        """An intercept and then the pieces' columns, which must be finite.

        `pieces` may be a function of the rows wanted, so that derived columns never exist at great length.
        """
        if callable(pieces) and len(events) <= _FEW_ROWS:
            pieces = list(pieces(slice(None)))
        pieces_of = pieces if callable(pieces) else partial(_pieces_of, pieces)
        layout = Layout.plan(list(pieces_of(spread_rows(len(events), _ROWS_TO_PLAN_FROM))), len(events), names)
        return cls(layout, packed(layout, pieces_of, events, weights, offset))

    def summed(self, work: Callable[[Block], Sums]) -> Sums:
        return add_up(in_threads(work, self.blocks))

    def each(self, work: Callable[[Block, slice], R]) -> Iterator[R]:
        """`work` on each block and its range of rows."""
        return in_threads(lambda pair: work(*pair), list(zip(self.blocks, self.ranges, strict=True)))

    def logits(self, point: Floats) -> Floats:
        cells = self.layout.to_cells @ point
        return np.concatenate(list(self.each(lambda block, _: block.logits(cells))))

    def quadratic(self, matrix: Floats) -> Floats:
        """x' M x for each row x."""
        cells = self.layout.matrix_to_cells(matrix)
        return np.concatenate(list(self.each(lambda block, _: block.quadratic(cells))))

    @property
    def weights(self) -> Floats:
        return np.concatenate([block.weighted(np.ones(len(block))) for block in self.blocks])

    @property
    def cost(self) -> float:
        """The rough price of a sweep with curvature and a Newton step, in nanoseconds of one core.

        Work is rationed by this rather than by a clock, so that the same input always gives the same result.
        """
        layout, rows = self.layout, self.ranges[-1].stop
        numbers, bundles = 1 + len(layout.centres), len(layout.bundles)
        per_row = 15 + numbers * (3 + numbers / 30 + bundles) + 2 * bundles**2
        return 1e5 + rows * per_row + 10 * layout.cells**2 + layout.columns**3 / 50

    def reweighted(self, weights: Floats) -> "Design":
        """The same rows, not copied, with other weights. A weight of 0 leaves a row out."""
        pairs = zip(self.blocks, self.ranges, strict=True)
        return Design(self.layout, [replace(block, weights=weights[rows]) for block, rows in pairs])

    @cached_property
    def sample(self) -> "Design | None":
        # By class, because with rare churn nearly all the information is in the few events.
        rows_per_class = max(_SAMPLED_OF_A_CLASS, _SAMPLED_PER_COLUMN * self.layout.columns)
        rows, events = self.totals.rows, self.totals.event_rows
        if rows < 6 * rows_per_class:
            return None
        strides = (rows - events) // rows_per_class | 1, events // rows_per_class | 1
        return self._joined(in_threads(lambda block: _thin(block, _every(strides, block)), self.blocks))

    def thinned(self, factors: Floats) -> "Design":
        """A copy of the rows whose factor is above 0, their weights multiplied by it."""
        return self._joined(self.each(lambda block, rows: _thin(block, factors[rows].astype(float))))

    def _joined(self, thinned: Iterable[_Thinned]) -> "Design":
        """In blocks of a usual size again, each made of whole neighbouring parts."""
        parts = list(thinned)
        ends = np.cumsum([len(codes) for _, codes, *_ in parts])
        wanted = [rows.stop for rows in row_ranges(ends[-1], self.layout.block_rows)]
        blocks = []
        for count in np.diff(np.unique(ends.searchsorted(wanted)), prepend=-1):
            dense, *others = zip(*(parts.pop(0) for _ in range(count)), strict=True)  # popped, to free their memory
            blocks.append(Block.of(self.layout, np.hstack(dense), *map(np.concatenate, others)))
        return Design(self.layout, blocks)


def _every(strides: tuple[int, int], block: Block) -> Floats:
    """Factors for each class's every n-th row, and for all rare rows, without which a sample would lack columns."""
    rare = block.rare_rows()
    classes = np.flatnonzero((block.signs < 0) & ~rare), np.flatnonzero((block.signs > 0) & ~rare)
    factors = rare.astype(float)
    for rows, stride in zip(classes, strides, strict=True):
        factors[rows[::stride]] = len(rows) / max(len(rows[::stride]), 1)
    return factors


def _thin(block: Block, factors: Floats) -> _Thinned:
    kept = np.flatnonzero(factors > 0)
    offset = np.zeros(len(kept)) if block.offset is None else block.offset[kept]
    return block.dense.take(kept, axis=1), block.codes[kept], block.signs[kept], block.weighted(factors)[kept], offset


def _pieces_of(pieces: Sequence[Piece], rows: Rows) -> list[Piece]:
    return [Dummies(piece.codes[rows], piece.width) if isinstance(piece, Dummies) else piece[rows] for piece in pieces]
