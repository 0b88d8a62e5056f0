"""The bootstrap. A resample gives each customer a Poisson(1) count, so nothing is ever sorted again."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from churnlens.arrays import Floats, Ints
from churnlens.errors import OptionError
from churnlens.evaluation.calibration import LOSSES, mean_loss
from churnlens.evaluation.confusion import rates
from churnlens.evaluation.curves import top
from churnlens.evaluation.discrimination import RANKING_MEASURES
from churnlens.evaluation.goal import DEFAULT_SHARE
from churnlens.evaluation.intervals import Estimate
from churnlens.evaluation.ranking import Pile, Steps, run_ends
from churnlens.evaluation.scored import Scored
from churnlens.threads import in_threads
from churnlens.wording import option

_LEVELS = 1 << 16
_TABLED = 8
_BATCH = 50
# With more distinct amounts than this, the resampled total is as good as normal.
_MOST_CELLS = 1000


@cache
def _poisson_table() -> Ints:
    """For each mean up to _TABLED, the Poisson quantile of each 16-bit number: far quicker than a general sampler."""
    counts = np.arange(40)
    factorials = np.maximum(counts, 1).astype(float).cumprod()
    rows = []
    for mean in range(1, _TABLED + 1):
        edges = np.rint((math.exp(-mean) * float(mean) ** counts / factorials).cumsum() * _LEVELS).astype(int)
        rows.append(np.repeat(counts.astype(np.uint8), np.diff(edges, prepend=0)))
    return np.concatenate(rows)


class _Draws:
    """Poisson counts for cells that hold `sizes` customers."""

    def __init__(self, sizes: Floats) -> None:
        tabled = (sizes <= _TABLED) & (sizes == np.floor(sizes))
        self._rows = np.where(tabled, sizes - 1, 0).astype(np.intp) * _LEVELS
        self._large = np.flatnonzero(~tabled)
        self._means = sizes[self._large]
        self._type = np.int32 if sizes.sum() < 1e9 else np.int64

    def __call__(self, generator: np.random.Generator, resamples: int = 1) -> Any:
        cells = len(self._rows)
        bits = generator.bit_generator.random_raw((cells * resamples + 3) // 4).view(np.uint16)
        counts = _poisson_table().take(bits[: cells * resamples].reshape(resamples, cells) + self._rows, mode="clip")
        counts = counts.astype(self._type)
        if len(self._large):
            counts[:, self._large] = generator.poisson(self._means, (resamples, len(self._large)))
        return counts


def generator(seed: int, stream: int = 0) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64([int(seed) % 2**64, stream]))


def resampled_total(scored: Scored, amounts: Floats, estimate: float, seed: int) -> Estimate:
    """The percentile interval of a total, from 2,000 resamples of the counts of customers with each distinct amount."""
    units: Any
    if scored.clusters is None:
        units, sizes = amounts, scored.weights
        mean = scored.total(amounts) / scored.n
    else:
        centred = scored.weighted(amounts - scored.total(amounts) / scored.n)
        units, sizes, mean = np.bincount(scored.clusters, centred), None, 0.0
    cells, counts = np.unique(units, return_counts=True)
    if len(cells) > _MOST_CELLS:
        return Estimate.normal(estimate, scored.variance(amounts))
    held: Any = counts.astype(float) if sizes is None else np.bincount(cells.searchsorted(units), sizes)
    totals = np.einsum("rc,c->r", _Draws(held)(generator(seed), 2000), cells - mean)
    low, high = np.round(estimate + np.quantile(totals, [0.025, 0.975]), 9)
    return Estimate(estimate, float(low), float(high))


@dataclass(frozen=True)
class _Cells:
    """What is resampled: events from the highest score down, then the others likewise."""

    keys: tuple[Floats, Floats]
    draws: _Draws
    owners: Ints | None = None
    weights: Floats | None = None

    @staticmethod
    def of(scored: Scored) -> "_Cells":
        if scored.clusters is not None:
            order = np.lexsort((-scored.scores, ~scored.events))
            events, others = np.split(-scored.scores[order], [np.count_nonzero(scored.events)])
            weights = None if scored.weights is None else scored.weights[order]
            return _Cells((events, others), _Draws(np.ones(scored.clusters.max() + 1)), scored.clusters[order], weights)
        # Customers with the same score and outcome are one cell, so row order and weights make no difference.
        piles = [(pile, run_ends(pile.keys)) for pile in (scored.ranking.events, scored.ranking.others)]
        events, others = (pile.keys[ends] for pile, ends in piles)
        sizes = np.concatenate([np.diff(pile.first(ends + 1), prepend=0) for pile, ends in piles])
        return _Cells((events, others), _Draws(sizes))

    def counts(self, generator: np.random.Generator) -> Any:
        counts = self.draws(generator)[0]
        counts = counts if self.owners is None else counts.take(self.owners)
        return counts if self.weights is None else counts * self.weights


def _top_lift(steps: Steps) -> float:
    if not steps.positives:
        return math.nan
    wanted = DEFAULT_SHARE * (steps.positives + steps.negatives)
    reach = steps.tp.searchsorted(steps.tp.dtype.type(wanted)) + 1
    step = min(int((steps.tp[:reach] + steps.fp[:reach]).searchsorted(steps.tp.dtype.type(wanted))), len(steps.tp) - 1)
    above = steps.tp[step] - steps.events[step]
    ends = [above + steps.fp_above[step], steps.tp[step] + steps.fp[step]]
    return float(np.interp(wanted, ends, [above, steps.tp[step]])) / steps.positives / DEFAULT_SHARE


def _resampled(scored: Scored, resamples: int, seed: int, threshold: float) -> dict[str, Floats]:
    """Each measure, and the four counts at the threshold, in each resample."""
    cells = _Cells.of(scored)
    events, others = cells.keys
    ends = run_ends(events) + 1
    above, through = Pile(others, None).bracket(events[ends - 1])
    flagged = [keys.searchsorted(-scored.ranking.as_score(threshold), "right") for keys in cells.keys]
    outcomes, scores = np.arange(len(events) + len(others)) < len(events), -np.concatenate(cells.keys)
    losses = np.zeros((len(LOSSES), len(scores)), dtype=np.float32)
    if scored.is_probability:
        losses[:] = [loss(outcomes, scores) for loss in LOSSES.values()]
    infinite = np.flatnonzero(np.isinf(losses[-1]))
    losses[-1, infinite] = 0

    def one(counts: Any) -> list[float]:
        running = np.zeros(len(counts) + 1, dtype=counts.dtype)
        np.cumsum(counts, out=running[1:])
        tp, fp = running[: len(events) + 1], running[len(events) :]
        positives, everybody = tp[-1], fp[-1]
        # Single precision halves the work, and its error is far below that of resampling.
        single = counts.astype(np.float32)
        fp_through = (fp.take(through) - positives).astype(np.float32)
        fp_above = fp_through if above is through else (fp.take(above) - positives).astype(np.float32)
        tied = len(ends) < len(events)
        reached = (tp.take(ends) if tied else tp[1:]).astype(np.float32)
        found = np.diff(reached, prepend=np.float32(0)) if tied else single[: len(events)]
        steps = Steps(found, reached, fp_above, fp_through, float(positives), float(everybody - positives))
        brier, log_loss = np.einsum("lc,c->l", losses, single) / everybody if everybody else (math.nan, math.nan)
        caught, alarms = tp[flagged[0]], fp[flagged[1]] - positives
        return [
            *(measure([steps]) for measure in RANKING_MEASURES.values()),
            _top_lift(steps),
            brier,
            math.inf if counts[infinite].any() else log_loss,
            *(caught, alarms, positives - caught, everybody - positives - alarms),
        ]

    def batch(start: int) -> list[list[float]]:
        stream = generator(seed, start)
        return [one(cells.counts(stream)) for _ in range(min(_BATCH, resamples - start))]

    mapper: Any = in_threads if len(scores) > 20_000 else map
    table = np.concatenate(list(mapper(batch, range(0, resamples, _BATCH))), dtype=np.float64).T
    return dict(zip([*RANKING_MEASURES, "top_decile_lift", *LOSSES], table, strict=False)) | rates(*table[-4:])


def bootstrap(scored: Scored, resamples: int, seed: int, threshold: float | None) -> pl.DataFrame:
    if not isinstance(resamples, int | np.integer) or resamples < 2:
        raise OptionError(f"{option('resamples')} must be a whole number of 2 or more, not {resamples!r}.")
    estimates = {name: measure(scored.ranking.steps) for name, measure in RANKING_MEASURES.items()}
    estimates["top_decile_lift"] = top(scored, DEFAULT_SHARE * scored.n).lift
    if scored.is_probability:
        estimates |= {name: mean_loss(scored, name) for name in LOSSES}
    if threshold is not None:
        estimates |= rates(*scored.ranking.counts(threshold))
    resampled = _resampled(scored, resamples, seed, math.inf if threshold is None else threshold)
    rows = []
    for name, estimate in estimates.items():
        defined = resampled[name][~np.isnan(resampled[name])]
        # Order statistics, since interpolation has no meaning beside an infinite log loss.
        limits = np.quantile(defined, [0.025, 0.975], method="nearest") if len(defined) else [math.nan, math.nan]
        rows.append((name, estimate, *map(float, limits)))
    return pl.DataFrame(rows, schema=["metric", "estimate", "low", "high"], orient="row")
