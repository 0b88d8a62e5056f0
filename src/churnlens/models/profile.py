"""What a model remembers of its training table, to notice drift: shares of customers in bins, and no rows."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from churnlens.arrays import Columns, Floats, bin_of
from churnlens.regression.learning import median
from churnlens.tables import ColumnType
from churnlens.threads import in_threads

_BINS = 10


class Distribution(Struct, frozen=True, omit_defaults=True):
    """`shares` is for each level, or each range that `edges` bound, and then for unseen levels and for blanks."""

    shares: tuple[float, ...]
    edges: tuple[float, ...] = ()
    median: float = 0.0
    mean: float = 0.0

    def __post_init__(self) -> None:
        if min(self.shares, default=-1) < 0 or abs(sum(self.shares) - 1) > 1e-6:
            raise ValueError("the shares do not add up to 1")
        if any(a > b for a, b in pairwise(self.edges)):
            raise ValueError("the edges do not rise")

    def fits(self, column: ColumnType) -> bool:
        return len(self.shares) == 2 + (len(column.levels) if column.kind == "category" else len(self.edges) + 1)


class Profile(Struct, frozen=True):
    rows: float  # the customers described
    columns: dict[str, Distribution]
    scores: Distribution
    incomplete: float = 0.0  # the share of the table's rows that training left out for a blank

    def __post_init__(self) -> None:
        if not (0 < self.rows < 1e18 and 0 <= self.incomplete <= 1 and self.scores.fits(ColumnType("number"))):
            raise ValueError("the summary of the training table is malformed")


def profile_of(
    columns: Columns, types: Mapping[str, ColumnType], scores: Floats, weights: Floats | None, incomplete: float
) -> Profile:
    rows = float(len(scores) if weights is None else weights.sum())
    summaries = in_threads(lambda name: described(columns[name], len(types[name].levels), weights), list(types))
    return Profile(rows, dict(zip(types, summaries, strict=True)), described(scores, 0, weights), incomplete)


def described(values: NDArray[Any], levels: int, weights: Floats | None) -> Distribution:
    return distribution(values, _edges(values, weights) if values.dtype.kind == "f" else (), levels, weights)


def distribution(
    values: NDArray[Any], edges: tuple[float, ...], levels: int, weights: Floats | None = None
) -> Distribution:
    """Of numbers in the ranges that `edges` bound, or of a category's codes among so many `levels`."""
    if values.dtype.kind != "f":
        return Distribution(_shares(values, levels, weights))
    known = ~np.isnan(values)
    shares = _shares(bin_of(values, edges), len(edges) + 1, weights)
    sizes = np.ones(np.count_nonzero(known)) if weights is None else weights[known]
    return Distribution(shares, edges, median(values), float((values[known] * (sizes / sizes.sum())).sum()))


def _shares(codes: NDArray[Any], size: int, weights: Floats | None) -> tuple[float, ...]:
    counts = np.roll(np.bincount(codes.astype(np.intp) + 2, weights, size + 2), -2)
    return tuple((counts / counts.sum()).tolist())


def _edges(values: Floats, weights: Floats | None) -> tuple[float, ...]:
    """Near the deciles, halfway between values, with a bin of its own for a value that many customers share."""
    known = ~np.isnan(values)
    if weights is None:
        distinct, counts = np.unique(values[known], return_counts=True)
    else:
        distinct, places = np.unique(values[known], return_inverse=True)
        counts = np.bincount(places, weights[known])
    if len(distinct) < 2:
        return ()
    shares = counts / counts.sum()
    deciles = np.searchsorted(shares.cumsum(), np.arange(1, _BINS) / _BINS)
    cuts = np.union1d(deciles, np.flatnonzero(shares > 1 / _BINS) - 1)
    cuts = cuts[(cuts >= 0) & (cuts < len(distinct) - 1)]
    return tuple((distinct[cuts] / 2 + distinct[cuts + 1] / 2).tolist())
