"""Kaplan-Meier curves and the log-rank test, as R's survival package gives them."""

from dataclasses import dataclass

import numpy as np

from churnlens.arrays import Bools, Floats, Ints
from churnlens.evaluation.intervals import Z
from churnlens.records import Record


@dataclass(frozen=True, slots=True)
class Curve:
    """One entry per distinct time. Those censored at a time are still at risk at it."""

    time: Floats
    at_risk: Floats
    events: Floats
    censored: Floats
    survival: Floats
    std_error: Floats
    low: Floats
    high: Floats

    def at(self, time: float) -> tuple[float, float, float]:
        """Survival past `time` and its bounds. Undefined if some are left but nobody was followed that long."""
        if not len(self.time) or (time > self.time[-1] and self.survival[-1] > 0):
            return np.nan, np.nan, np.nan
        step = np.searchsorted(self.time, time, side="right") - 1
        return (1.0, 1.0, 1.0) if step < 0 else (self.survival[step], self.low[step], self.high[step])

    def median(self) -> tuple[float, float, float]:
        """The first times at which the curve and its bounds reach one half; NaN if they never do."""
        reached = [self.time[values <= 0.5 + 1e-12] for values in (self.survival, self.low, self.high)]
        median, low, high = (float(times[0]) if len(times) else np.nan for times in reached)
        return median, low, high

    def restricted_mean(self, horizon: float) -> tuple[float, float]:
        """The area under the curve up to `horizon`, and its standard error."""
        edges = np.minimum(np.concatenate([[0.0], self.time, [horizon]]), horizon)
        areas = np.diff(edges) * np.append(1.0, self.survival)
        beyond = np.cumsum(areas[::-1])[::-1][1:]
        return float(areas.sum()), float(np.sqrt(beyond**2 @ _greenwood_terms(self.at_risk, self.events)))


def kaplan_meier(times: Floats, events: Bools, counts: Floats | Ints | None = None) -> Curve:
    """S = product of (1 - d/r), with Greenwood's error and 95% log-log bounds, which are undefined where S = 0.

    >>> kaplan_meier(np.array([1.0, 2, 3, 4]), np.array([True, False, True, False])).survival
    array([0.75 , 0.75 , 0.375, 0.375])
    """
    if counts is None:
        times, events, counts = _tallied(times, events)
    time, position = np.unique(times, return_inverse=True)
    leaving, died = (np.bincount(position, w, len(time)).astype(float) for w in (counts, counts * events))
    at_risk = np.cumsum(leaving[::-1])[::-1]
    survival = np.cumprod(1 - died / at_risk)
    spread = np.where(survival > 0, np.sqrt(np.cumsum(_greenwood_terms(at_risk, died))), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        power = np.where(survival < 1, np.exp(Z * spread / np.log(survival)), 1.0)
    low, high = survival ** (1 / power), survival**power
    return Curve(time, at_risk, died, leaving - died, survival, survival * spread, low, high)


def _tallied(times: Floats, events: Bools) -> tuple[Floats, Bools, Ints]:
    """Equal rows as one, with their number. Sorting values is many times quicker than sorting positions."""
    distinct, counts = zip(*(np.unique_counts(times.compress(rows)) for rows in (~events, events)), strict=True)
    return np.concatenate(distinct), np.repeat([False, True], list(map(len, counts))), np.concatenate(counts)


def _greenwood_terms(at_risk: Floats, died: Floats) -> Floats:
    return np.divide(died, at_risk * (at_risk - died), out=np.zeros(len(died)), where=at_risk > died)


@dataclass(frozen=True, slots=True, repr=False)
class LogRank(Record):
    """Whether the groups' curves differ. `observed` and `expected` are events, by group."""

    chi2: float
    df: int
    p_value: float
    observed: tuple[float, ...]
    expected: tuple[float, ...]


def log_rank(curves: list[Curve]) -> LogRank:
    """The quadratic form in observed minus expected events, under the hypergeometric covariance."""
    from scipy.special import chdtrc

    time = np.unique(np.concatenate([curve.time[curve.events > 0] for curve in curves]))
    at_risk, died = np.zeros((2, len(curves), len(time)))
    for row, curve in enumerate(curves):
        at_risk[row] = np.append(curve.at_risk, 0)[np.searchsorted(curve.time, time)]
        died[row, np.searchsorted(time, curve.time[curve.events > 0])] = curve.events[curve.events > 0]
    everyone, deaths = at_risk.sum(axis=0), died.sum(axis=0)
    share = at_risk / everyone
    weight = deaths * (everyone - deaths) / np.maximum(everyone - 1, 1)
    covariance = np.diag(share @ weight) - (share * weight) @ share.T
    observed, expected = died.sum(axis=1), share @ deaths
    informative = np.flatnonzero(np.diag(covariance) > 1e-12)[1:]
    excess = (observed - expected)[informative]
    df = len(informative)
    chi2 = float(excess @ np.linalg.solve(covariance[np.ix_(informative, informative)], excess)) if df else np.nan
    return LogRank(chi2, df, float(chdtrc(df, chi2)), tuple(observed.tolist()), tuple(expected.tolist()))
