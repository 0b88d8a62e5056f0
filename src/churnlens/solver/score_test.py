"""Rao's score test: what extra columns would add to a fit, without fitting them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from churnlens.arrays import Floats, Ints
from churnlens.solver.block import Block
from churnlens.solver.design import Design, Sums, add_up
from churnlens.solver.linear_algebra import independent_columns, solve

_NEW_SHARE = 1e-9


@dataclass(frozen=True)
class AddedColumns:
    """The score and information of extra columns, net of what the fitted ones already explain."""

    score: Floats
    information: Floats
    gross: Floats  # each column's information before that allowance

    @classmethod
    def net(cls, score: Floats, own: Floats, across: Floats, covariance: Floats, gradient: Floats) -> "AddedColumns":
        """From Z'(y - p), Z'WZ and X'WZ. Allowing for the fitted columns' `gradient` gives Neyman's C(alpha) form,
        which holds at any consistent estimate and not only at the peak."""
        absorbed = across.T @ covariance
        return cls(score - absorbed @ gradient, own - absorbed @ across, own.diagonal())

    def new(self, columns: Ints) -> Ints:
        """Those of the columns that add something to the model and to each other."""
        matrix = self.information[np.ix_(columns, columns)]
        # What is left of a column is measured against its gross size, where the rounding arose.
        return columns[independent_columns(matrix, tolerance=_NEW_SHARE, sizes=self.gross[columns])]

    def test(self, columns: Ints) -> tuple[float, int]:
        """The chi-squared statistic of some of the columns together, and the degrees of freedom that they add."""
        new = self.new(columns)
        score = self.score[new]
        return (float(score @ solve(self.information[np.ix_(new, new)], score)), len(new)) if len(new) else (0.0, 0)

    def given(self, columns: Ints) -> "AddedColumns":
        """What is left for the others once `columns` are in the model."""
        across = self.information[columns]
        absorbed = solve(across[:, columns], across).T
        return AddedColumns(
            self.score - absorbed @ self.score[columns], self.information - absorbed @ across, self.gross
        )


def added_columns(
    design: Design, point: Floats, covariance: Floats, extra: Callable[[slice], Floats], at_peak: bool = True
) -> AddedColumns:
    """`extra(rows)` gives the new columns for a range of rows, one column to a line."""
    cells = design.layout.to_cells @ point

    def sums(block: Block, rows: slice) -> Sums:
        fit, columns = block.row_fit(cells), extra(rows)
        residuals, weighted = fit.residuals, columns * fit.variances
        return np.dot(columns, residuals), np.dot(weighted, columns.T), block.sums(weighted.T), block.sums(residuals)

    score, own, across, gradient = add_up(design.each(sums))
    from_cells = design.layout.from_cells
    return AddedColumns.net(score, own, from_cells @ across, covariance, from_cells @ gradient * (not at_peak))
