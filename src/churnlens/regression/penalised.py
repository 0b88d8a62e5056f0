"""A penalised fit, with its strength chosen by cross-validation."""

from dataclasses import dataclass

import numpy as np

from churnlens.arrays import Floats
from churnlens.errors import DataError
from churnlens.evaluation.folds import deal
from churnlens.regression.options import FitOptions
from churnlens.regression.sample import Sample
from churnlens.solver import Design, Fit
from churnlens.solver.elastic_net import ElasticNet
from churnlens.wording import option

FOLDS = 5

_LASSO_SHARE = {"ridge": 0.0, "elastic-net": 0.5, "lasso": 1.0}
_GRID = 40
# The search ends once the held-out loss has been above its best for this many strengths.
_PATIENCE = 8


@dataclass(frozen=True, slots=True)
class Strength:
    chosen: float
    tried: tuple[float, ...] = ()  # empty if the user stated it
    log_losses: tuple[float, ...] = ()  # held out, at each strength tried


def penalised_fit(design: Design, sample: Sample, options: FitOptions) -> tuple[Fit, Strength]:
    mix = _LASSO_SHARE[str(options.penalty)]
    net = ElasticNet(design, mix)
    if options.strength is None:
        strength = _cross_validated(design, _held_out_shares(sample, options.seed), mix, net.strengths(_GRID))
    else:
        strength = Strength(float(options.strength))
    return net.fit(strength.chosen), strength


def _cross_validated(design: Design, shares: Floats, mix: float, grid: Floats) -> Strength:
    pairs = ((design.thinned(1 - share), design.thinned(share)) for share in shares if 0 < share.mean() < 1)
    losses, weight = np.zeros(len(grid)), 0.0
    for training, held_out in pairs:
        if not 0 < training.totals.event_rows < training.totals.rows:
            continue
        own: list[float] = []
        for point in ElasticNet(training, mix).path(grid[: len(losses)], min(1e-6, 0.01 / training.totals.rows)):
            own.append(-held_out.sweep(point, False).value)
            # One fold's minimum may lie well before the others', so only a clear rise ends the search.
            if len(own) > np.argmin(own) + _PATIENCE and own[-1] > 1.5 * min(own):
                break
        losses = losses[: len(own)] + own
        weight += held_out.totals.weight
    if not weight:
        raise DataError(f"There are too few rows or clusters to cross-validate the penalty. Give {option('strength')}.")
    tried = tuple(grid[: len(losses)].tolist())
    return Strength(tried[int(losses.argmin())], tried, tuple((losses / weight).tolist()))


def _held_out_shares(sample: Sample, seed: int) -> Floats:
    """For each fold, the share of each row that it holds. Clusters stay whole; a row that counts many is split."""
    rng = np.random.default_rng(seed)
    if sample.clusters is not None and (sample.cluster_count or 0) >= FOLDS:
        folds = deal(sample.events, sample.clusters, FOLDS, rng)
    elif sample.weights is not None and not sample.has_sampling_weights:
        return rng.multinomial(sample.weights.astype(np.int64), np.full(FOLDS, 1 / FOLDS)).T / sample.weights
    else:
        folds = deal(sample.events, None, FOLDS, rng)
    return (folds == np.arange(FOLDS)[:, None]).astype(np.float32)
