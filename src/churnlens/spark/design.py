"""The solver's sweep, summed over a cluster."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from churnlens.arrays import Floats, take
from churnlens.regression.sample import Sample
from churnlens.regression.terms import Encoding
from churnlens.solver.block import Block
from churnlens.solver.design import Design, Sums, Sweep, Sweeper, Totals, add_up, row_ranges, spread_rows
from churnlens.solver.layout import Layout
from churnlens.solver.likelihood import rough_peak
from churnlens.solver.one_sided import sides
from churnlens.spark.rows import Rows

_CELLS_TO_START_FROM = 5_000_000


@dataclass(frozen=True)
class Packing:
    encoding: Encoding
    layout: Layout
    unit: float  # what the weights are divided by

    def blocks(self, sample: Sample) -> list[Block]:
        weights = None if sample.weights is None else sample.weights / self.unit
        return [
            Block.pack(
                self.layout,
                self.encoding.pieces(take(sample.columns, rows)),
                sample.events[rows],
                None if weights is None else weights[rows],
            )
            for rows in row_ranges(len(sample), self.layout.block_rows)
        ]

    def summed(self, work: Callable[[Block], Sums], sample: Sample) -> Sums:
        return add_up(map(work, self.blocks(sample)))


class SparkDesign(Sweeper):
    cost = 1e30  # in the units of `Design.cost`: too dear for any work that the user has not asked for
    # Saves a pass. The last step still lands on the peak, and the errors are off in the ninth digit at most.
    slack = 1e7

    def __init__(self, rows: Rows, packing: Packing, totals: Totals) -> None:
        """`totals` are those of the weights as given."""
        self.rows, self.packing, self.layout = rows, packing, packing.layout
        self._sample: Sweeper | None = None
        self._sides: Sums = ()
        self.totals = totals._replace(
            weight=totals.weight / packing.unit, event_weight=totals.event_weight / packing.unit
        )

    def summed(self, work: Callable[[Block], Sums]) -> Sums:
        if work is sides and self._sides:
            return self._sides
        return self.rows.summed(partial(self.packing.summed, work))

    def sweep(self, point: Floats, curvature: bool) -> Sweep:
        # The pass is what costs, and with the true curvature Newton's method needs fewer of them.
        return super().sweep(point, True)

    def sample(self, rows_per_class: int) -> Sweeper | None:
        """One executor gathers a sample and fits it. The driver gets only the shape of its likelihood.

        The same pass makes the check for separation, which every fit asks for next.
        """
        wanted = max(rows_per_class, _CELLS_TO_START_FROM // (2 * (1 + len(self.layout.widths))))
        rows, events = self.totals.rows, self.totals.event_rows
        shares = wanted / (rows - events), wanted / events
        if self._sample is None:
            found = self.rows.summed(partial(_thinned, self.packing, shares), _fitted)
            self._sample, self._sides = found[0], found[1:]
        return self._sample


def _thinned(packing: Packing, shares: tuple[float, float], sample: Sample) -> Sums:
    factors = np.zeros(len(sample))
    for rows, share in zip((np.flatnonzero(~sample.events), np.flatnonzero(sample.events)), shares, strict=True):
        kept = rows[spread_rows(len(rows), int(len(rows) * share) + 1)]
        factors[kept] = len(rows) / max(len(kept), 1)
    kept = np.flatnonzero(factors)
    return (
        packing.blocks(replace(sample, weights=sample.row_weights * factors).take(kept)),
        *packing.summed(sides, sample),
    )


def _fitted(total: Sums) -> Sums:
    blocks, *others = total
    design = Design(blocks[0].layout, blocks)
    point = rough_peak(design, design, np.ones(design.layout.columns, bool)).point
    return _Quadratic(design, point), *others


class _Quadratic(Sweeper):
    """A sample's log-likelihood, as it is near its peak."""

    def __init__(self, design: Design, point: Floats) -> None:
        self.layout, self.totals, self._point, self._there = (
            design.layout,
            design.totals,
            point,
            design.sweep(point, True),
        )

    def summed(self, work: Callable[[Block], Sums]) -> Sums:
        raise NotImplementedError("its rows stayed on the executor")

    def sweep(self, point: Floats, curvature: bool) -> Sweep:
        value, gradient, matrix = self._there
        assert matrix is not None
        away = point - self._point
        return Sweep(float(value + away @ (gradient - matrix @ away / 2)), gradient - matrix @ away, matrix)
