"""Tests of one column against the outcome, from counts per level or per distinct value."""

import math
from typing import Any

import numpy as np
from scipy.special import chdtrc, gammaln, ndtr, stdtr

from churnlens.arrays import Floats

Figures = dict[str, float | str]

_MOST_TABLES = 200_000
_EXPECTED = 5


def level_tests(sizes: Floats, events: Floats, design_effect: float = 1.0) -> Figures:
    """Pearson's chi-squared with Cramér's V. Where expected counts are small: Fisher's test, or else merged levels."""
    rate = events.sum() / sizes.sum()
    if len(sizes) < 2 or not 0 < rate < 1:
        return {"test": "none: it does not vary"}
    figures: Figures = {"cramers_v": math.sqrt(_pearson(sizes, events) / sizes.sum())}
    expected = np.outer(sizes, [rate, 1 - rate]) / design_effect
    test = "chi-squared"
    if expected.min() < 1 or (expected < _EXPECTED).mean() > 0.2:  # Cochran's rule
        if design_effect == 1 and not math.isnan(exact := fisher(sizes, events)):
            return figures | {"test": "Fisher", "p_value": exact}
        order = np.argsort(sizes, kind="stable")
        reached = np.cumsum(expected.min(axis=1)[order])
        groups = np.unique(np.maximum(reached // _EXPECTED, 1), return_inverse=True)[1]
        sizes, events = (np.bincount(groups, amounts[order]).astype(float) for amounts in (sizes, events))
        test += ", rare levels merged"
        if len(sizes) < 2:
            return figures | {"test": "none: too few rows"}
    chi2, df = _pearson(sizes, events) / design_effect, len(sizes) - 1
    return figures | {"test": test, "statistic": chi2, "df": df, "p_value": float(chdtrc(df, chi2))}


def _pearson(sizes: Floats, events: Floats) -> float:
    rate = events.sum() / sizes.sum()
    return float(((events - rate * sizes) ** 2 / sizes).sum() / (rate * (1 - rate)))


def fisher(sizes: Floats, events: Floats) -> float:
    """The two-sided exact p-value for any number of levels; NaN if there are too many tables to list.

    >>> round(fisher(np.array([4.0, 4.0]), np.array([3.0, 1.0])), 4)
    0.4857
    """
    events = events if 2 * events.sum() <= sizes.sum() else sizes - events
    total, largest = events.sum(), sizes.argmax()
    others = np.delete(sizes, largest)
    if np.log(np.minimum(others, total) + 1).sum() > math.log(_MOST_TABLES):
        return math.nan
    placed, ways = np.zeros(1), np.zeros(1)
    for size in others:
        own = np.arange(min(size, total) + 1)
        placed, ways = np.add.outer(placed, own).ravel(), np.add.outer(ways, _log_ways(size, own)).ravel()
    possible = (placed <= total) & (total - placed <= sizes[largest])
    ways = ways[possible] + _log_ways(sizes[largest], total - placed[possible])
    chances = np.exp(ways - ways.max())
    return float(chances[ways <= _log_ways(sizes, events).sum() + 1e-7].sum() / chances.sum())


def _log_ways(size: Any, chosen: Floats) -> Floats:
    return gammaln(size + 1) - gammaln(chosen + 1) - gammaln(size - chosen + 1)


def number_tests(values: Floats, sizes: Floats, events: Floats, design_effect: float = 1.0) -> Figures:
    """Mann-Whitney, Welch and the point-biserial r, from the counts at each distinct value, in rising order."""
    classes = events / design_effect, (sizes - events) / design_effect
    (n1, n0), ties = (counts.sum() for counts in classes), sizes / design_effect
    if len(values) < 2 or min(n1, n0) < 2:
        return {"test": "none: it does not vary" if len(values) < 2 else "none: too few rows"}
    n = n1 + n0
    u = classes[0] @ (np.cumsum(classes[1]) - classes[1] / 2)
    variance = n1 * n0 / 12 * (n + 1 - np.maximum(ties**3 - ties, 0).sum() / (n * (n - 1)))
    z = max(abs(u - n1 * n0 / 2) - 0.5, 0) / math.sqrt(max(variance, 1e-300))

    unit = np.abs(values).max()
    centred = (values - values[len(values) // 2]) / unit
    means = [counts @ centred / counts.sum() for counts in classes]
    squares = [counts @ (centred - mean) ** 2 for counts, mean in zip(classes, means, strict=True)]
    gap, a, b = means[0] - means[1], squares[0] / (n1 - 1) / n1, squares[1] / (n0 - 1) / n0
    between = gap**2 * n1 * n0 / n
    figures: Figures = {
        "test": "Mann-Whitney",
        "statistic": float(u) * design_effect**2,
        "p_value": 2 * ndtr(-z),
        "auc": u / (n1 * n0),
        "point_biserial": math.copysign(math.sqrt(between / (between + sum(squares))), gap),
        "mean_events": means[0] * unit + values[len(values) // 2],
        "mean_others": means[1] * unit + values[len(values) // 2],
    }
    if not a + b:
        return figures
    t, df = gap / math.sqrt(a + b), 1 / ((a / (a + b)) ** 2 / (n1 - 1) + (b / (a + b)) ** 2 / (n0 - 1))
    return figures | {"welch_t": t, "welch_df": df, "welch_p": 2 * stdtr(df, -abs(t))}


def benjamini_hochberg(p_values: Floats) -> Floats:
    """Adjusted for the false discovery rate. NaN stays NaN and does not count.

    >>> benjamini_hochberg(np.array([0.01, np.nan, 0.04])).tolist()
    [0.02, nan, 0.04]
    """
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum.accumulate((p_values[order] * len(order) / np.arange(1, len(order) + 1))[::-1])[::-1]
    return adjusted
