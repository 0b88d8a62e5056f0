"""Whether probabilities mean what they say."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from churnlens.arrays import Bools, Floats
from churnlens.evaluation.intervals import Z, two_sided_p, wilson
from churnlens.evaluation.ranking import BLOCK, ratio
from churnlens.evaluation.scored import Scored
from churnlens.records import Record
from churnlens.threads import in_threads


def squared_error(events: Bools, scores: Floats) -> Floats:
    return np.square(scores - events)


def surprise(events: Bools, scores: Floats) -> Floats:
    """Minus the log of the probability given to what happened: infinite for a wrong 0 or 1, and never clipped."""
    with np.errstate(divide="ignore"):
        return 0.0 - np.log(np.abs(scores - ~events))


LOSSES: dict[str, Callable[[Bools, Floats], Floats]] = {"brier": squared_error, "log_loss": surprise}


def mean_loss(scored: Scored, name: str) -> float:
    if not scored.is_probability:
        return math.nan

    def total(start: int) -> float:
        rows = slice(start, start + BLOCK)
        losses = LOSSES[name](scored.events[rows], scored.scores[rows])
        return float((losses if scored.weights is None else losses * scored.weights[rows]).sum())

    return sum(in_threads(total, range(0, len(scored.scores), BLOCK))) / scored.n


@dataclass(frozen=True, slots=True, repr=False)
class Calibration(Record):
    """`intercept` and `slope` come from a logistic fit of the outcome on logit(score), and are ideally 0 and 1.

    `in_the_large` is the intercept with the slope held at 1. Scores of exactly 0 or 1 have no logit, and are left out
    of these fits.
    """

    mean_score: float = math.nan
    observed_rate: float = math.nan
    intercept: float = math.nan
    intercept_low: float = math.nan
    intercept_high: float = math.nan
    slope: float = math.nan
    slope_low: float = math.nan
    slope_high: float = math.nan
    in_the_large: float = math.nan
    in_the_large_low: float = math.nan
    in_the_large_high: float = math.nan
    spiegelhalter_z: float = math.nan
    spiegelhalter_p: float = math.nan

    @property
    def faults(self) -> list[str]:
        """What is wrong with the probabilities, both beyond chance and by enough to matter."""
        if self.slope_low <= 0:
            return ["not clearly related to the outcome"]
        found = {
            "too high": self.in_the_large_high < 0 and self.in_the_large < -0.1,
            "too low": self.in_the_large_low > 0 and self.in_the_large > 0.1,
            "too extreme": self.slope_high < 1 and self.slope < 0.9,
            "too cautious": self.slope_low > 1 and self.slope > 1.1,
        }
        return [fault for fault, present in found.items() if present]


def wrongly_certain(scored: Scored) -> float:
    """Customers scored exactly 0 or 1 for whom the opposite happened."""
    return scored.total(scored.scores == ~scored.events) if scored.is_probability else 0.0


def _uncertain(scored: Scored) -> tuple[Scored, Floats] | None:
    """The rows that have a logit, and their logits."""
    inside = (scored.scores > 0) & (scored.scores < 1)
    if not inside.any():
        return None
    if not inside.all():
        scored = Scored(*scored.arrays(inside))
    return scored, np.log(scored.scores / (1 - scored.scores))


def _covariance(scored: Scored, parts: list[Floats]) -> Floats:
    """The covariance of the totals of `parts`, summed by customer."""
    assert scored.clusters is not None
    sums: Any = np.stack([np.bincount(scored.clusters, scored.weighted(part)) for part in parts])
    return sums @ sums.T


def _fitted(scored: Scored, logits: Floats, names: list[str]) -> dict[str, float]:
    """The named coefficients with their limits: intercept and slope, or one intercept beside a slope of 1."""
    from churnlens.solver import Design, maximum_likelihood

    sloped = len(names) == 2
    if scored.events.all() or not scored.events.any() or (sloped and np.ptp(logits) < 1e-9):
        return {}
    columns, offset = ([logits], None) if sloped else ([], logits)
    fit = maximum_likelihood(Design.build(columns, events=scored.events, weights=scored.weights, offset=offset))
    if fit.status != "converged":
        return {}
    covariance = fit.covariance
    if scored.clusters is not None:
        linear = fit.coefficients[0] + logits * (fit.coefficients[1] if sloped else 1.0)
        residuals = scored.events - 0.5 * (1 + np.tanh(linear / 2))
        covariance = covariance @ _covariance(scored, [residuals, *(residuals * x for x in columns)]) @ covariance
    figures: dict[str, float] = {}
    for name, value, reach in zip(names, fit.coefficients, Z * np.sqrt(np.diag(covariance)), strict=True):
        figures |= {name: float(value), f"{name}_low": float(value - reach), f"{name}_high": float(value + reach)}
    return figures


def calibration(scored: Scored) -> Calibration:
    if not scored.is_probability:
        return Calibration(observed_rate=scored.base_rate)
    scores = scored.scores
    tilt = 1 - 2 * scores
    terms = (scored.events - scores) * tilt
    variance = scored.total(tilt * tilt * scores * (1 - scores))
    if scored.clusters is not None and (independent := scored.variance(terms, clustered=False)):
        variance *= max(scored.variance(terms) / independent, 1.0)
    z = ratio(scored.total(terms), math.sqrt(variance))
    figures: dict[str, float] = {}
    if rows := _uncertain(scored):
        figures = _fitted(*rows, ["intercept", "slope"]) | _fitted(*rows, ["in_the_large"])
    return Calibration(
        scored.total(scores) / scored.n, scored.base_rate, **figures, spiegelhalter_z=z, spiegelhalter_p=two_sided_p(z)
    )


def looks_calibrated(scored: Scored) -> bool:
    """Whether the scores are probabilities that pass the score test of intercept 0 and slope 1, at the 5% level."""
    if not scored.is_probability or wrongly_certain(scored) > 0.01 * scored.n or not (rows := _uncertain(scored)):
        return False
    scored, logits = rows
    residuals, spread = scored.events - scored.scores, scored.scores * (1 - scored.scores)
    parts = [residuals, residuals * logits]
    if scored.clusters is None:
        moments = [scored.total(spread), scored.total(spread * logits), scored.total(spread * logits * logits)]
        covariance: Any = [moments[:2], moments[1:]]
    else:
        covariance = _covariance(scored, parts)
    gradient = np.array([scored.total(part) for part in parts])
    chi2 = gradient @ np.linalg.pinv(covariance, rcond=1e-12) @ gradient
    return bool(math.exp(-chi2 / 2) >= 0.05)


def reliability(scored: Scored, bins: int) -> pl.DataFrame:
    """Predicted against observed rates in groups of about equal size, lowest first. Equal scores share a group."""
    curve = scored.ranking.curve
    edges = np.unique(curve.reaching(np.linspace(0, scored.n, bins + 1)))
    customers, events = np.diff(curve.flagged[edges]), np.diff(curve.tp[edges])
    expected = np.add.reduceat((curve.thresholds[1:] * np.diff(curve.flagged))[: edges[-1]], edges[:-1])
    low, high = wilson(events, customers, scored.design_effect(scored.events, np.ones(len(scored.events))))
    columns = {"customers": customers, "predicted": expected / customers, "observed": events / customers}
    columns |= {"low": low, "high": high}
    lowest_first = slice(None, None, -1) if scored.is_probability else slice(0)
    return pl.DataFrame({name: values[lowest_first] for name, values in columns.items()})
