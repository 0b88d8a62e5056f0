"""Generalised variance inflation factors: how much the other terms blur each term's coefficients."""

import math

import numpy as np
import polars as pl

from churnlens.regression.fitted import Regression

# The usual limits of 10 and 5 for a plain VIF, which is the adjusted figure squared.
GVIF_BANDS = {"high": 10.0, "moderate": 5.0}

_SCHEMA = {"term": str, "df": int, "gvif": float, "adjusted": float, "reading": str}


def variance_inflation(regression: Regression) -> pl.DataFrame:
    """From the model's own covariance, as in R's car::vif. `adjusted` is GVIF^(1 / 2df)."""
    fit = regression.fit
    rows = []
    for term, span in zip(regression.encoding.terms, regression.encoding.spans, strict=True):
        own = span.start + np.flatnonzero(fit.free[span])
        if regression.strength or not len(own):
            reason = "undefined for a penalised fit" if regression.strength else "dropped as collinear or constant"
            rows.append((term.label, len(own), math.nan, math.nan, reason))
            continue
        at, means = np.ix_(own, own), fit.information[0, own]
        alone = fit.information[at] - np.outer(means, means) / fit.information[0, 0]
        log_gvif = max(np.linalg.slogdet(fit.point_covariance[at])[1] + np.linalg.slogdet(alone)[1], 0)
        adjusted = math.exp(log_gvif / (2 * len(own)))
        reading = next((name for name, floor in GVIF_BANDS.items() if adjusted**2 > floor), "low")
        rows.append((term.label, len(own), math.exp(log_gvif) if log_gvif < 700 else math.inf, adjusted, reading))
    return pl.DataFrame(rows, _SCHEMA, orient="row")
