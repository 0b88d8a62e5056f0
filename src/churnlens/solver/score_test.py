"""Rao's score test: what extra columns would add to a fit, without fitting them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from churnlens.arrays import Floats, Ints
from churnlens.solver.block import Block
from churnlens.solver.design import Design, Sums, add_up
from churnlens.solver.linear_algebra import independent_columns, solve, submatrix

_NEW_SHARE = 1e-9


@dataclass(frozen=True)
class AddedColumns:
    """The score and information of extra columns, net of what the fitted ones already explain."""

    score: Floats
    information: Floats
    gross: Floats  # each column's information before that allowance

    def test(self, columns: Ints) -> tuple[float, int]:
        """The chi-squared statistic of some of the columns together, and the degrees of freedom that they add."""
        matrix = self.information[np.ix_(columns, columns)]
        new = independent_columns(matrix, matrix.diagonal() > _NEW_SHARE * self.gross[columns], _NEW_SHARE)
        score = self.score[columns][new]
        return (float(score @ solve(submatrix(matrix, new), score)), len(score)) if len(score) else (0.0, 0)

    def given(self, columns: Ints) -> "AddedColumns":
        """What is left for the others once `columns` are in the model."""
        across = self.information[columns]
        absorbed = solve(across[:, columns], across).T
        return AddedColumns(
            self.score - absorbed @ self.score[columns], self.information - absorbed @ across, self.gross
        )


def added_columns(design: Design, point: Floats, covariance: Floats, extra: Callable[[slice], Floats]) -> AddedColumns:
    """`extra(rows)` gives the new columns for a range of rows, one column to a line. `point` must be the fit's peak."""
    cells = design.layout.to_cells @ point

    def sums(block: Block, rows: slice) -> Sums:
        _, residuals, variances = block.row_fit(cells)
        columns = extra(rows)
        weighted = columns * variances
        return columns @ residuals, weighted @ columns.T, block.sums(weighted.T)

    score, own, across = add_up(design.each(sums))
    across = design.layout.from_cells @ across
    return AddedColumns(score, own - across.T @ covariance @ across, own.diagonal())
