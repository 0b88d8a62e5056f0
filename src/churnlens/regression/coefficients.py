"""The coefficient table."""

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from churnlens.regression.fitted import Regression


def coefficient_table(regression: Regression, level: float = 0.95) -> pl.DataFrame:
    """Wald tests, and `low` to `high` as the interval of the odds ratio. Collinear columns have no row."""
    fit = regression.fit
    estimates, errors = fit.coefficients[fit.free], np.sqrt(fit.covariance.diagonal()[fit.free])
    z, margin = estimates / errors, ndtri((1 + level) / 2) * errors
    with np.errstate(over="ignore"):
        odds_ratio, low, high = np.exp([estimates, estimates - margin, estimates + margin])
    return pl.DataFrame(
        {
            "term": [name for name, kept in zip(regression.encoding.names, fit.free, strict=True) if kept],
            "estimate": estimates,
            "std_error": errors,
            "z": z,
            "p_value": 2 * ndtr(-np.abs(z)),
            "odds_ratio": odds_ratio,
            "low": low,
            "high": high,
        }
    )
