"""The columns of White's information-matrix test, (1 - 2p) x² for every design column x, as sums over blocks."""

from functools import partial

import numpy as np

from churnlens.arrays import Floats
from churnlens.solver.block import Block
from churnlens.solver.design import Sums, Sweeper
from churnlens.solver.likelihood import Fit
from churnlens.solver.score_test import AddedColumns


def squared_columns(rows: Sweeper, fit: Fit) -> AddedColumns:
    layout = rows.layout
    gradient, score, own, across = rows.summed(partial(_sums, layout.to_cells @ fit.point))
    return AddedColumns.net(
        layout.from_cells @ score,
        layout.matrix_from_cells(own),
        layout.matrix_from_cells(across),
        fit.point_covariance,
        layout.from_cells @ gradient,
    )


def _sums(cells: Floats, block: Block) -> Sums:
    fit = block.row_fit(cells)
    residuals, variances = fit.residuals, fit.variances
    tilt = -np.tanh(block.logits(cells) / 2)
    # The square of the column as given, less its constant part, which the intercept's own column already spans.
    offsets = np.append(0, 2 * block.layout.centres / block.layout.scales)[:, None]
    squares = block.dense + offsets
    squares *= block.dense
    squares *= 1 / (1 + np.abs(offsets))
    squared = block.with_numbers(squares)
    across = squared.cross(block, variances * tilt)
    return block.sums(residuals), squared.sums(residuals * tilt), squared.gram(variances * tilt * tilt), across
