"""Which rows pull hardest on the coefficients: leverage and Cook's distance."""

import numpy as np
import polars as pl
from scipy.special import expit

from churnlens.errors import OptionError
from churnlens.regression.fitted import Regression
from churnlens.wording import option

# Rules of thumb: Cook's distance above which a row moves the coefficients by about their joint confidence region.
COOKS_BANDS = {"high": 1.0, "notable": 0.5}


def influence(regression: Regression, top: int | None = None, most_rows: int | None = None) -> pl.DataFrame:
    """row (of the table, from 1), probability, Pearson's residual, leverage, cooks_distance and its reading.

    Rows come by falling Cook's distance. With `most_rows`, only that many of the worst fitted are examined.
    """
    if regression.strength:
        raise OptionError(f"Influence is undefined for a penalised fit. Leave out {option('penalty')}.")
    if top is not None and not (isinstance(top, int) and top > 0):
        raise OptionError(f"{option('top')} must be a whole number above 0, or None for every row, not {top!r}.")
    fit, design, numbers = regression.fit, regression.design, regression.sample.row_numbers
    logits, weights = np.clip(regression.logits, -200, 200), design.weights
    signs = np.where(regression.sample.events, 1.0, -1.0)
    residuals = signs * np.exp(-signs * logits / 2) * np.sqrt(weights)
    if most_rows is not None and most_rows < len(numbers):
        rows = np.sort(np.argpartition(-np.abs(residuals), most_rows)[:most_rows])
        design = design.thinned(np.bincount(rows, minlength=len(numbers)).astype(float))
        logits, weights, residuals, numbers = logits[rows], weights[rows], residuals[rows], numbers[rows]
    leverages = np.clip(weights * design.quadratic(fit.point_covariance) / (2 + 2 * np.cosh(logits)), 0, 1)
    # A row that has a coefficient to itself cannot be left out, so it has no distance.
    rest = np.where(leverages < 1 - 1e-9, 1 - leverages, np.nan)
    distances = residuals**2 * leverages / (fit.free.sum() * rest**2)
    keys = -np.nan_to_num(distances).astype(np.float32)  # rounded, so that equal rows tie and keep their order
    rows = np.arange(len(keys)) if not top or top >= len(keys) else np.flatnonzero(keys <= np.partition(keys, top)[top])
    rows = rows[np.argsort(keys[rows], kind="stable")][:top]
    reading = np.select([distances[rows] > floor for floor in COOKS_BANDS.values()], list(COOKS_BANDS), "ordinary")
    return pl.DataFrame(
        {
            "row": numbers[rows],
            "probability": expit(logits[rows] + regression.shift),
            "residual": residuals[rows],
            "leverage": leverages[rows],
            "cooks_distance": distances[rows],
            "reading": reading,
        }
    )
