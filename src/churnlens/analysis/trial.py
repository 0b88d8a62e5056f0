"""Candidates put through a set of splits, each scored only on rows that it did not learn from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from churnlens.analysis.validation import Split
from churnlens.arrays import Floats, Ints
from churnlens.evaluation import Evaluation
from churnlens.progress import steps
from churnlens.regression.sample import Sample
from churnlens.threads import in_threads

# The key, among a sample's columns, of the customers' values. No header can hold a NUL.
VALUE = "\0value"

# The share of rows that must repeat a customer before intervals allow for it. Fewer widen them by about 1%.
MANY_REPEATS = 0.02

# For fits to run side by side.
_MOST_CELLS, _MOST_BULKY_ROWS = 30_000_000, 150_000


@dataclass(frozen=True)
class Candidate:
    name: str
    predict: Callable[[Sample, Sample], Floats]  # learns from the first sample, and gives the second's probabilities
    bulky: bool = False  # whether a fit takes many times the memory of its rows


@dataclass(frozen=True)
class Trial:
    """The tested rows of all the splits, in the table's order. A row is there once for each time it was tested."""

    splits: Sequence[Split]
    positive: str
    repeats: int = 1
    base_rate: float | None = None

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(np.concatenate([_positions(split.test) for split in self.splits]), kind="stable")

    def _gathered(self, of: Callable[[Sample], Any]) -> NDArray[Any]:
        return np.concatenate([of(split.test) for split in self.splits])[self._order]

    @cached_property
    def rows(self) -> Sample:
        """Their outcomes, weights, clusters and positions, without their columns."""
        first = self.splits[0].test
        events = self._gathered(lambda test: test.events)
        positions = self._gathered(_positions)
        weights = None
        if first.weights is not None or self.repeats > 1 or self.base_rate:
            weights = self._gathered(lambda test: test.row_weights) / self.repeats
            if self.base_rate:  # so that precision and payoff are those of real life, not of the oversampled table
                rate = weights @ events / weights.sum()
                weights *= np.where(events, self.base_rate / rate, (1 - self.base_rate) / (1 - rate))
        clusters = None if first.clusters is None else self._gathered(lambda test: test.clusters)
        if clusters is not None and np.count_nonzero(np.bincount(clusters)) > len(clusters) * (1 - MANY_REPEATS):
            clusters = None
        counted = first.weights is not None and not any(split.test.has_sampling_weights for split in self.splits)
        if clusters is None and weights is not None and not counted:
            clusters = positions  # whatever its weight, a row is then one customer's worth of evidence
        return Sample({}, first.types, events, weights, clusters, positions)

    @cached_property
    def values(self) -> Floats | None:
        return self._gathered(lambda test: test.columns[VALUE]) if VALUE in list(self.splits[0].test.columns) else None

    @cached_property
    def homes(self) -> Ints:
        """The split that tested each row."""
        return np.repeat(np.arange(len(self.splits)), [len(split.test) for split in self.splits])[self._order]

    def run(self, candidates: Sequence[Candidate]) -> dict[str, Evaluation]:
        """Each candidate's scores on the tested rows, by its name."""

        def predict(job: tuple[Candidate, Split]) -> Floats:
            candidate, split = job
            return candidate.predict(split.train, split.test)

        # The dearest come last on the ladder. They start first, so that the cheap ones fill the gaps.
        jobs = list(product(reversed(candidates), self.splits))
        results = in_threads(predict, jobs) if self._fit_in_memory_together(candidates) else map(predict, jobs)
        scores = np.concatenate(list(steps(results, "Validating", len(jobs)))).reshape(len(candidates), -1)
        rows = self.rows
        return {
            candidate.name: Evaluation(
                rows.events, own[self._order], rows.weights, rows.clusters, positive=self.positive
            )
            for candidate, own in zip(candidates, scores[::-1], strict=True)
        }

    def _fit_in_memory_together(self, candidates: Sequence[Candidate]) -> bool:
        """If not, one fit at a time takes all the cores."""
        largest = max((split.train for split in self.splits), key=len)
        if any(candidate.bulky for candidate in candidates):
            return len(largest) <= _MOST_BULKY_ROWS
        return len(largest) * len(largest.types) <= _MOST_CELLS

    def some_rows(self, chosen: Ints) -> Sample:
        """Some of `rows`, with their columns."""
        sources, homes = self._order[chosen], self.homes[chosen]
        ends = np.cumsum([len(split.test) for split in self.splits])
        parts = [
            split.test.take(sources[homes == place] - (end - len(split.test)))
            for place, (split, end) in enumerate(zip(self.splits, ends, strict=True))
        ]
        back = np.argsort(np.argsort(homes, kind="stable"))
        columns = {name: np.concatenate([part.columns[name] for part in parts])[back] for name in self.rows.types}
        rows = self.rows.take(chosen)
        return Sample(columns, rows.types, rows.events, rows.weights)


def _positions(sample: Sample) -> Ints:
    return np.arange(len(sample)) if sample.positions is None else sample.positions
