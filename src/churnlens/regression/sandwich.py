"""Robust and clustered covariance: B M B, with B the inverse information and M the sum of the scores' squares."""

from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.special import expit

from churnlens.arrays import Bools, Floats, Ints
from churnlens.regression.factors import Levels
from churnlens.regression.sample import Sample
from churnlens.regression.terms import Encoding
from churnlens.solver import Design, Fit
from churnlens.solver.block import Block
from churnlens.solver.design import Sums, add_up, row_ranges
from churnlens.solver.linear_algebra import submatrix
from churnlens.threads import in_threads


def sandwich(encoding: Encoding, sample: Sample, design: Design, fit: Fit) -> Floats:
    """The point's covariance: HC0 or, with G clusters, their form of it times G / (G - 1)."""
    if sample.clusters is None:
        _, _, weight, events = design.totals
        by_class = events / sample.event_size, (weight - events) / (sample.size - sample.event_size)
        cells = design.layout.to_cells @ fit.point
        (squares,) = design.summed(partial(_squared_scores, cells, None if sample.has_sampling_weights else by_class))
        meat = design.layout.matrix_from_cells(squares)
    else:
        residuals = (sample.events - expit(design.logits(fit.point))) * design.weights
        meat = _between_clusters(encoding, sample, sample.clusters, design, residuals)
    return fit.point_covariance @ meat @ fit.point_covariance


def _squared_scores(cells: Floats, class_weights: tuple[float, float] | None, block: Block) -> Sums:
    """A row that counts w customers is w separate scores, whereas a class or sampling weight scales one score."""
    events = block.signs > 0
    squares = block.weighted((events - expit(block.logits(cells))) ** 2)
    return (block.gram(squares * np.where(events, *class_weights) if class_weights else block.weighted(squares)),)


def no_smaller_than_the_model(covariance: Floats, fit: Fit) -> Floats:
    """Separated rows have no residuals to speak of, so their sandwich would claim a precision that is not there."""
    ratios, axes = eigh(submatrix(covariance, fit.free), submatrix(fit.point_covariance, fit.free))
    axes = submatrix(fit.point_covariance, fit.free) @ axes
    result = np.zeros_like(covariance)
    result[np.ix_(fit.free, fit.free)] = (axes * np.maximum(ratios, 1)) @ axes.T
    return result


def _between_clusters(encoding: Encoding, sample: Sample, clusters: Ints, design: Design, residuals: Floats) -> Floats:
    """Rows are packed anew in the clusters' order, so that no table of clusters by columns is ever held."""
    layout, order = design.layout, np.argsort(clusters, kind="stable")
    starts = np.append(np.flatnonzero(np.diff(clusters[order], prepend=-1)), len(order))
    most = min(layout.block_rows, 2**22 // layout.columns)
    edges = np.unique(np.searchsorted(starts, [0, *(part.stop for part in row_ranges(len(order), most))]))
    to_levels = sparse.csr_array(layout.to_cells[1 + len(layout.numeric) :])

    def meat(span: tuple[int, int]) -> Sums:
        bounds = starts[span[0] : span[1] + 1]
        rows = order[bounds[0] : bounds[-1]]
        (block,) = Block.pack(layout, sample.pieces(encoding, rows), [slice(0, len(rows))], sample.events[rows])
        adder = sparse.csr_array((residuals[rows], np.arange(len(rows)), bounds - bounds[0]))
        scores = (adder @ sparse.csr_array(block.members.T) @ to_levels).toarray()
        scores[:, np.append(0, layout.numeric)] = adder @ block.dense.T
        return (scores.T @ scores,)

    count = len(starts) - 1
    return add_up(in_threads(meat, list(pairwise(edges))))[0] * count / (count - 1)


def single_cluster_levels(levels: Levels, sample: Sample) -> Bools:
    """Which groups have all their rows in one cluster."""
    assert sample.clusters is not None
    groups, one = levels.values(sample.columns), np.zeros(len(levels.labels), np.intp)
    one[groups] = sample.clusters
    return np.bincount(groups, sample.clusters != one[groups], len(one)) == 0
