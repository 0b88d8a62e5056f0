"""What one column says about the outcome on its own: the simple rule to beat, and the first sign of a leak."""

from dataclasses import dataclass

import numpy as np

from churnlens.arrays import Columns, Floats, Ints, bin_of
from churnlens.evaluation.folds import deal
from churnlens.regression.sample import Sample
from churnlens.solver.design import spread_rows

_FOLDS = 5
_ROWS_PER_CLASS = 10_000
_EVENTS_PER_BIN = 15
_MOST_BINS_PER_CLASS = 12
_PRIOR_ROWS = 5


@dataclass(frozen=True)
class ColumnBins:
    """A column in bins, the last of them its blanks, with the customers of each outcome in each."""

    column: str
    edges: Floats | None  # a number's upper bin limits; None for a category
    others: Floats
    events: Floats
    auc: float  # cross-validated, of the bins' event rates

    def probabilities(self, columns: Columns) -> Floats:
        rates = _rates(self.others, self.events)
        return rates[_bins(columns[self.column], self.edges, len(rates))]


def bin_columns(sample: Sample, seed: int) -> list[ColumnBins]:
    sample = _thinned(sample)
    groups = None if sample.clusters is None else np.unique(sample.clusters, return_inverse=True)[1]
    cells = 2 * deal(sample.events, groups, _FOLDS, np.random.default_rng(seed)) + sample.events
    return [_bin_column(name, sample, cells) for name in sample.types]


def best_column(sample: Sample, seed: int) -> ColumnBins:
    return max(bin_columns(sample, seed), key=lambda binned: binned.auc)


def _thinned(sample: Sample) -> Sample:
    """Enough rows of each class, weighted to stand for all of them."""
    classes = np.flatnonzero(~sample.events), np.flatnonzero(sample.events)
    if max(map(len, classes)) <= _ROWS_PER_CLASS:
        return sample
    kept = [rows[spread_rows(len(rows), _ROWS_PER_CLASS)] for rows in classes]
    some = sample.take(np.sort(np.concatenate(kept)))
    factors = np.where(some.events, len(classes[1]) / max(len(kept[1]), 1), len(classes[0]) / max(len(kept[0]), 1))
    weights = factors if some.weights is None else factors * some.weights
    return Sample(some.columns, some.types, some.events, weights, some.clusters)


def _bin_column(name: str, sample: Sample, cells: Ints) -> ColumnBins:
    values, column = sample.columns[name], sample.types[name]
    edges = None if column.kind == "category" else _edges(values, sample)
    size = 2 + len(column.levels if edges is None else edges)
    counts = np.bincount(cells * size + _bins(values, edges, size), sample.weights, 2 * _FOLDS * size)
    held_out = counts.reshape(_FOLDS, 2, size).astype(float)
    whole = held_out.sum(axis=0)
    rates, ranks = np.unique(_rates(*(whole - held_out).transpose(1, 0, 2)).ravel(), return_inverse=True)
    places = ranks + np.repeat(np.arange(_FOLDS) * len(rates), size)
    below, above = (
        np.bincount(places, held_out[:, outcome].ravel(), _FOLDS * len(rates)).reshape(_FOLDS, -1) for outcome in (0, 1)
    )
    wins, pairs = (above * (below.cumsum(axis=1) - below / 2)).sum(), above.sum(axis=1) @ below.sum(axis=1)
    return ColumnBins(name, edges, whole[0], whole[1], float(wins / pairs) if pairs else 0.5)


def _edges(values: Floats, sample: Sample) -> Floats:
    """Quantiles of each class, so that rare churners get bins of their own, and the ends of each class's range."""
    events = int(np.count_nonzero(sample.events))
    bins = min(max(min(events, len(sample) - events) // _EVENTS_PER_BIN, 2), _MOST_BINS_PER_CLASS)
    edges = [np.empty(0)]
    known = ~np.isnan(values)
    for rows in (known & sample.events, known & ~sample.events):
        if len(own := np.sort(values.compress(rows))):
            edges += [own[np.arange(bins + 1) * (len(own) - 1) // bins], np.nextafter(own[:1], -np.inf)]
    return np.unique(np.concatenate(edges))


def _bins(values: Floats, edges: Floats | None, size: int) -> Ints:
    bins = values.astype(np.intp) if edges is None else bin_of(values, edges)
    bins[bins < 0] += size  # UNSEEN and BLANK are the last two
    return bins


def _rates(others: Floats, events: Floats) -> Floats:
    """Of the bins along the last axis."""
    overall = (events.sum(-1, keepdims=True) + 0.5) / ((events + others).sum(-1, keepdims=True) + 1)
    return (events + _PRIOR_ROWS * overall) / (events + others + _PRIOR_ROWS)
