"""How much a fitted model explains, in-sample."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import chdtrc, expit, logit

from churnlens.arrays import Floats
from churnlens.records import Record
from churnlens.regression.fitted import Regression
from churnlens.solver.block import Block
from churnlens.solver.design import Sums
from churnlens.solver.firth_fit import firth_overall_statistic
from churnlens.solver.linear_algebra import independent_columns, solve

PSEUDO_R2 = ("mcfadden", "cox_snell", "nagelkerke", "tjur")
PSEUDO_R2_BANDS = {"very good": 0.5, "good": 0.4, "reasonable": 0.2}


@dataclass(frozen=True, slots=True, repr=False)
class FitStatistics(Record):
    n: float  # rows, or the sum of their weights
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
    note: str | None = None  # why a figure is undefined, or is not the usual one


def band(pseudo_r2: float) -> str:
    """The usual rule of thumb.

    >>> band(0.03), band(0.28)
    ('weak', 'reasonable')
    """
    return next((name for name, floor in PSEUDO_R2_BANDS.items() if pseudo_r2 > floor), "weak")


def fit_statistics(regression: Regression) -> FitStatistics:
    """Of the probabilities on the table as it is: corrected for class weights, but not moved to a base rate."""
    fit, sample, design = regression.fit, regression.sample, regression.design
    point = fit.point.copy()
    if regression.options.class_weight or sample.has_sampling_weights:
        design = regression.design_as_sampled
        rate = sample.event_size / sample.size
        point[0] += regression.shift - (logit(regression.options.base_rate or rate) - logit(rate))
    n, events, null = design.totals.weight, design.totals.event_weight, design.totals.null_log_likelihood
    value, of_events, of_all = design.summed(partial(_sums, fit.layout.to_cells @ point))
    k = int(np.count_nonzero(fit.point[1:]) + 1 if regression.strength else fit.free.sum())
    gain = 2 * (value - null) if k > 1 else 0.0
    chi2, p_value, note = _overall_test(regression, max(gain, 0.0))
    deviance = math.nan if regression.no_likelihood or regression.separated else -2 * value
    cox_snell = -math.expm1(-gain / n)
    return FitStatistics(
        n=_whole(n),
        events=_whole(events),
        log_likelihood=float(value),
        null_log_likelihood=null,
        lr_chi2=chi2,
        df=k - 1,
        p_value=p_value,
        aic=2 * k + deviance,
        bic=k * math.log(n) + deviance,
        mcfadden=gain / (-2 * null),
        cox_snell=cox_snell,
        nagelkerke=cox_snell / -math.expm1(2 * null / n),
        tjur=float(of_events / events - (of_all - of_events) / (n - events)),
        note=note,
    )


def wald_statistic(regression: Regression, contrasts: Floats) -> float:
    """Of the hypothesis that `contrasts @ point` is 0. NaN if the covariance is singular, as with few clusters."""
    used = contrasts.any(axis=0)
    values = contrasts @ regression.fit.point
    spread = contrasts[:, used] @ regression.point_covariance[np.ix_(used, used)] @ contrasts[:, used].T
    if regression.errors != "model" and not independent_columns(spread, tolerance=1e-9).all():
        return math.nan
    return float(values @ solve(spread, values))


def _overall_test(regression: Regression, gain: float) -> tuple[float, float, str | None]:
    fit, notes = regression.fit, []
    df = int(fit.free.sum()) - 1
    if regression.no_likelihood:
        gain = math.nan
        notes.append(f"The likelihood-ratio test, AIC and BIC are undefined for {regression.no_likelihood}.")
    elif regression.separated:
        gain = firth_overall_statistic(regression.design, fit)
        notes.append("The likelihood ratio is Firth's penalised one. AIC and BIC are undefined for that fit.")
    statistic = gain if df else math.nan
    if df and regression.errors != "model":
        statistic = wald_statistic(regression, np.eye(len(fit.point))[fit.free][1:])
        if not math.isnan(statistic):
            notes.append(f"The p-value is from the {regression.errors} Wald test.")
    if regression.selection:
        notes.append("The p-value ignores the selection of terms.")
    return gain, float(chdtrc(df, statistic)), " ".join(notes) or None


def _whole(count: float) -> float:
    return int(count) if count == int(count) else float(count)


def _sums(cells: Floats, block: Block) -> Sums:
    probabilities = block.weighted(expit(block.logits(cells)))
    return block.row_fit(cells).log_likelihood, probabilities @ (block.signs > 0), probabilities.sum()
