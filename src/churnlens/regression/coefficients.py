"""The coefficient table."""

from typing import Literal

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from churnlens.arrays import Ints
from churnlens.errors import OptionError
from churnlens.regression.fitted import Regression
from churnlens.threads import single_blas_thread
from churnlens.wording import option

Interval = Literal["wald", "profile"]

# In the units of `Design.cost`.
_BUDGET = 1.5e9
_PEAKS_PER_COLUMN = 5
# The standard error, in log-odds per typical spread of the column, above which a Wald test of Firth's fit misleads.
_FRAGILE_ERROR = 0.4


def coefficient_table(regression: Regression, level: float = 0.95, interval: Interval | None = None) -> pl.DataFrame:
    """Tests, and `low` to `high` as the interval of the odds ratio. Collinear columns have no row.

    Unless the fit is the plain one, a last column, `basis`, says what each row's test rests on.
    """
    if not (isinstance(level, float) and 0 < level < 1):
        raise OptionError(f"{option('level')} must be between 0 and 1, such as 0.95, not {level!r}.")
    fit, estimates = regression.fit, regression.coefficients
    errors = np.sqrt(np.abs(fit.layout.covariance(regression.point_covariance).diagonal()))
    errors[regression.within_one_cluster] = np.nan
    reach = float(ndtri((1 + level) / 2))
    z = estimates / np.where(errors > 0, errors, np.nan)
    limits = np.array([estimates - reach * errors, estimates + reach * errors])
    profiled = _profiled(regression, interval)
    contrasts = fit.layout.coefficients(np.eye(len(estimates))) if len(profiled) else np.empty(0)
    for j in profiled:
        with single_blas_thread():
            profile, shift = regression.profile[0], regression.shift * (j == 0)
            limits[:, j] = np.add(profile.limits(contrasts[j], reach), shift)
            if regression.separated and not shift:
                z[j] = np.sign(estimates[j]) * np.sqrt(profile.fall(contrasts[j : j + 1]))
    with np.errstate(over="ignore"):
        odds_ratio, low, high = np.exp([estimates, *limits])
    table = {
        "term": regression.encoding.names,
        "estimate": estimates,
        "std_error": errors,
        "z": z,
        "p_value": 2 * ndtr(-np.abs(z)),
        "odds_ratio": odds_ratio,
        "low": low,
        "high": high,
    }
    if regression.method != "maximum likelihood" or regression.errors != "model" or regression.selection:
        table["basis"] = [basis(regression, bool(regression.separated) and j in profiled) for j in range(len(z))]
    frame = pl.DataFrame([pl.Series(name, values) for name, values in table.items()])
    return frame if fit.free.all() else frame.filter(fit.free)


def basis(regression: Regression, by_likelihood: bool = False) -> str:
    """The name of a test, with what qualifies it."""
    if regression.errors == "none":
        return f"none for {regression.no_likelihood if regression.strength else 'a single cluster'}"
    if by_likelihood:
        name = "penalised likelihood ratio" if regression.separated else "likelihood ratio"
    else:
        name = "Wald" if regression.errors == "model" else f"{regression.errors} Wald"
    return f"{name}, after selection" if regression.selection else name


def fragile_columns(regression: Regression) -> Ints:
    """The design columns of a Firth fit that rest on so few rows that their likelihood is far from quadratic.

    Those that separate come first, and then the least certain.
    """
    assert regression.separated is not None and regression.separated.runaway is not None
    reach = np.abs(regression.separated.runaway)
    separating, variances = reach > 1e-4 * reach.max(), regression.fit.point_covariance.diagonal()
    order = np.lexsort((-variances, ~separating))
    return order[(regression.fit.free & (separating | (variances > _FRAGILE_ERROR**2)))[order]]


def _profiled(regression: Regression, interval: Interval | None) -> Ints:
    """The design columns to profile. For Firth's fit, by default: all in a small table, else the most fragile."""
    fit = regression.fit
    if interval not in (None, "wald", "profile"):
        raise OptionError(f"{option('interval')} must be 'wald' or 'profile', not {interval!r}.")
    if interval == "profile":
        if regression.errors != "model":
            kind = regression.no_likelihood or f"a fit with {regression.errors} errors"
            raise OptionError(f"Profile intervals do not hold for {kind}. Leave out {option('interval')}.")
        return np.flatnonzero(fit.free)
    if interval == "wald" or not regression.separated or regression.errors != "model":
        return np.empty(0, int)
    profile, swept = regression.profile
    affordable = int(_BUDGET / (_PEAKS_PER_COLUMN * profile.effort * swept.cost))
    if swept is regression.design and affordable >= fit.free.sum():
        return np.flatnonzero(fit.free)
    return fragile_columns(regression)[:affordable]
