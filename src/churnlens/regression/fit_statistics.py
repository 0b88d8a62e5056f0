"""How much a fitted model explains, in-sample."""

import math
from dataclasses import dataclass
from functools import partial

from scipy.special import chdtrc, expit

from churnlens.arrays import Floats
from churnlens.records import Record
from churnlens.regression.fitted import Regression
from churnlens.solver.block import Block
from churnlens.solver.design import Sums


@dataclass(frozen=True, slots=True, repr=False)
class FitStatistics(Record):
    n: float  # rows, or the sum of their frequency weights
    events: float
    log_likelihood: float
    null_log_likelihood: float
    lr_chi2: float
    df: int
    p_value: float
    aic: float
    bic: float
    mcfadden: float
    cox_snell: float
    nagelkerke: float
    tjur: float


def fit_statistics(regression: Regression) -> FitStatistics:
    fit, totals = regression.fit, regression.design.totals
    n, events, k = totals.weight, totals.event_weight, int(fit.free.sum())
    null = events * math.log(events / n) + (n - events) * math.log1p(-events / n)
    chi2 = max(2 * (fit.log_likelihood - null), 0.0)
    cox_snell = -math.expm1(-chi2 / n)
    of_events, of_all = regression.design.summed(partial(_probability_sums, fit.layout.to_cells @ fit.point))
    return FitStatistics(
        n=_whole(n),
        events=_whole(events),
        log_likelihood=fit.log_likelihood,
        null_log_likelihood=null,
        lr_chi2=chi2,
        df=k - 1,
        p_value=float(chdtrc(k - 1, chi2)) if k > 1 else math.nan,
        aic=2 * k - 2 * fit.log_likelihood,
        bic=k * math.log(n) - 2 * fit.log_likelihood,
        mcfadden=1 - fit.log_likelihood / null,
        cox_snell=cox_snell,
        nagelkerke=cox_snell / -math.expm1(2 * null / n),
        tjur=float(of_events / events - (of_all - of_events) / (n - events)),
    )


def _whole(count: float) -> float:
    return int(count) if count == int(count) else float(count)


def _probability_sums(cells: Floats, block: Block) -> Sums:
    probabilities = block.weighted(expit(block.logits(cells)))
    return probabilities @ (block.signs > 0), probabilities.sum()
