"""Outcomes beside scores, and the sampling error of a sum over their rows."""

from functools import cached_property
from typing import Any

import numpy as np

from churnlens.arrays import Bools, Floats, Ints
from churnlens.errors import DataError
from churnlens.evaluation.ranking import Ranking, run_ends


class Scored:
    """Clean arrays of one length. `weights` count customers; rows that share a `clusters` label are one customer.

    Rows of weight 0, and those whose outcome is not `known`, are left out.
    """

    def __init__(
        self,
        events: Bools,
        scores: Floats,
        weights: Floats | None = None,
        clusters: Any = None,
        known: Bools | None = None,
    ) -> None:
        self._given_rows = len(events)
        kept = known if weights is None else (weights > 0) & (True if known is None else known)
        self._kept = None if kept is None or kept.all() else kept
        self._precision = np.float32 if scores.dtype == np.float32 else np.float64
        self.events: Bools = self.aligned(events, "outcomes").astype(bool, copy=False)
        self.scores: Floats = self.aligned(scores, "scores").astype(np.float64, copy=False)
        self.weights: Floats | None = None if weights is None else self.aligned(weights, "weights").astype(np.float64)
        self._labels = None if clusters is None else self.aligned(clusters, "clusters")
        if not len(self.events):
            raise DataError("There are no customers to judge the scores on.")

    def aligned(self, column: Any, name: str) -> Any:
        """A column of the rows as they were given, without those that are left out."""
        if len(column) != self._given_rows:
            raise DataError(f"There are {self._given_rows:,} outcomes but {len(column):,} {name}. Give one for each.")
        return column if self._kept is None else np.asarray(column)[self._kept]

    def rescored(self, scores: Floats) -> "Scored":
        return Scored(self.events, scores, self.weights, self.clusters)

    def arrays(self, rows: Any) -> tuple[Bools, Floats, Floats | None, Ints | None]:
        """Events, scores, weights and clusters of some of the rows."""
        weights = None if self.weights is None else self.weights[rows]
        return self.events[rows], self.scores[rows], weights, None if self.clusters is None else self.clusters[rows]

    @cached_property
    def clusters(self) -> Ints | None:
        """Each row's customer, as a small whole number."""
        labels = self._labels
        if labels is None or (labels.dtype.kind == "i" and labels.min() >= 0 and labels.max() < 4 * len(labels)):
            return labels
        return np.unique(labels, return_inverse=True)[1]

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.events, self.scores, self.weights, self._precision)

    @cached_property
    def points(self) -> Ints:
        """For each row, the first point of the ranking's curve that flags it."""
        order = self.scores.argsort()[::-1]
        ends = run_ends(self.scores[order])
        points = np.empty(len(order), dtype=np.intp)
        points[order] = np.repeat(np.arange(1, len(ends) + 1), np.diff(ends, prepend=-1))
        return points

    @cached_property
    def n(self) -> float:
        """The number of customers."""
        return len(self.events) if self.weights is None else float(self.weights.sum())

    @cached_property
    def positives(self) -> float:
        return int(np.count_nonzero(self.events)) if self.weights is None else self.total(self.events)

    @property
    def base_rate(self) -> float:
        return self.positives / self.n

    @cached_property
    def is_probability(self) -> bool:
        """Whether all scores lie between 0 and 1. Others (points, days silent) get the ranking measures only."""
        piles = (self.ranking.events, self.ranking.others)
        return all(pile.keys[0] >= -1 and pile.keys[-1] <= 0 for pile in piles if len(pile.keys))

    def weighted(self, amounts: Any) -> Any:
        return amounts if self.weights is None else amounts * self.weights

    def total(self, amounts: Any) -> float:
        return float(self.weighted(amounts).sum())

    def variance(self, amounts: Floats, *, clustered: bool = True) -> float:
        """The sampling variance of `total(amounts)` among so many customers."""
        centred = amounts - self.total(amounts) / self.n
        if self.clusters is None or not clustered:
            return self.total(np.square(centred, out=centred))
        return float(np.square(np.bincount(self.clusters, self.weighted(centred))).sum())

    def design_effect(self, hits: Any, trials: Any) -> float:
        """How many times repeated customers inflate the variance of the rate total(hits) / total(trials)."""
        if self.clusters is None or not (size := self.total(trials)):
            return 1.0
        residuals = hits - self.total(hits) / size * trials
        independent = self.variance(residuals, clustered=False)
        return max(self.variance(residuals) / independent, 1.0) if independent else 1.0
