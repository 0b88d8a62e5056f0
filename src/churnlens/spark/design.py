"""The solver's sweep, summed over a cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from churnlens.arrays import Floats
from churnlens.regression.sample import Sample
from churnlens.regression.terms import Encoding
from churnlens.solver.block import Block
from churnlens.solver.design import Sums, Sweep, Sweeper, Totals, add_up, packed
from churnlens.solver.layout import Layout
from churnlens.solver.likelihood import null_point
from churnlens.solver.linear_algebra import solve
from churnlens.spark.rows import Rows


@dataclass(frozen=True)
class Packing:
    encoding: Encoding
    layout: Layout
    unit: float  # what the weights are divided by

    def blocks(self, sample: Sample) -> list[Block]:
        weights = None if sample.weights is None else sample.weights / self.unit
        return packed(self.layout, partial(sample.pieces, self.encoding), sample.events, weights)

    def summed(self, work: Callable[[Block], Sums], sample: Sample) -> Sums:
        return add_up(map(work, self.blocks(sample)))


class SparkDesign(Sweeper):
    cost = 1e30  # in the units of `Design.cost`: too dear for any work that the user has not asked for

    def __init__(self, rows: Rows, packing: Packing, totals: Totals, start: Floats) -> None:
        """`totals` are those of the weights as given. `start` holds coefficients, and is ignored if they do not fit."""
        self.rows, self.packing, self.layout, self._start = rows, packing, packing.layout, start
        self.totals = totals._replace(
            weight=totals.weight / packing.unit, event_weight=totals.event_weight / packing.unit
        )

    def summed(self, work: Callable[[Block], Sums]) -> Sums:
        return self.rows.summed(partial(self.packing.summed, work))

    def sweep(self, point: Floats, curvature: bool) -> Sweep:
        # The pass is what costs, and with the true curvature Newton's method needs fewer of them.
        return super().sweep(point, True)

    @cached_property
    def sample(self) -> Sweeper:
        return self._first_pass[0]

    @cached_property
    def sides(self) -> Sums:
        return self._first_pass[1]

    @cached_property
    def _first_pass(self) -> tuple[Sweeper, Sums]:
        """Newton's first step from the start, and in the same pass the check for separation that every fit asks for."""
        fits = len(self._start) == self.layout.columns
        start = self.layout.point(self._start) if fits else null_point(self)
        both = _WithSides(self)
        there = both.sweep(start, True)
        if there.value < self.totals.null_log_likelihood:  # the sample missed some extreme value
            start = null_point(self)
            there = self.sweep(start, True)
        steadied = there.information + np.eye(len(start)) * self.totals.weight / self.totals.rows
        # Nothing checks that this step goes uphill, and a level that the sample lacked could send it far.
        step = solve(steadied, there.gradient).clip(-1, 1)
        return _Quadratic(self.layout, self.totals, start + step, there.information), both.sides


class _WithSides(Sweeper):
    """The same rows, whose `sides` come along with any pass."""

    def __init__(self, design: SparkDesign) -> None:
        self.layout, self._design = design.layout, design

    def summed(self, work: Callable[[Block], Sums]) -> Sums:
        total = self._design.summed(lambda block: (*block.sides(), *work(block)))
        self.sides = total[:2]
        return total[2:]


class _Quadratic(Sweeper):
    """Stands in for a sample: a log-likelihood with this peak and this curvature."""

    def __init__(self, layout: Layout, totals: Totals, peak: Floats, curvature: Floats) -> None:
        self.layout, self.totals, self.peak, self.curvature = layout, totals, peak, curvature

    def summed(self, work: Callable[[Block], Sums]) -> Sums:
        raise NotImplementedError("it has no rows")

    def sweep(self, point: Floats, curvature: bool) -> Sweep:
        gradient = self.curvature @ (self.peak - point)
        return Sweep(float(gradient @ (point - self.peak) / 2), gradient, self.curvature)
