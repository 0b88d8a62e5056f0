"""What contact changed: one contacted group against the control group."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from churnlens.action.power import smallest_detectable_drop
from churnlens.arrays import Bools, Floats
from churnlens.evaluation.intervals import UNDEFINED, Estimate, Z, rate_estimate, two_sided_p
from churnlens.evaluation.ranking import ratio
from churnlens.records import Record

_BANDS = {1: ["all"], 2: ["lower", "higher"], 3: ["lower", "middle", "higher"]}


@dataclass(frozen=True)
class Trial:
    """Customers with known outcomes. `events` are churn, unless `wanted` says they are what the campaign was after."""

    events: Bools
    contacted: Bools
    wanted: bool = False
    values: Floats | None = None
    offer_cost: float | None = None
    risks: Floats | None = None
    promised: Floats | None = None

    def among(self, rows: Bools) -> "Trial":
        values, risks, promised = (None if x is None else x[rows] for x in (self.values, self.risks, self.promised))
        return Trial(self.events[rows], self.contacted[rows], self.wanted, values, self.offer_cost, risks, promised)


@dataclass(frozen=True, slots=True, repr=False)
class Effect(Record):
    """`difference` is the event's rate among the contacted minus that among the controls.

    `save_rate` is the share of those who would have been lost that contact kept, and `saved` their number.
    `value_kept` is what they are worth; `gain` is that less `spend`. Each low and high bounds a 95% interval.
    """

    group: str
    contacted: int
    control: int
    contacted_rate: float
    control_rate: float
    difference: float
    low: float
    high: float
    p_value: float
    save_rate: float
    save_rate_low: float
    save_rate_high: float
    saved: float
    detectable_effect: float
    predicted_rate: float
    value_kept: float
    value_kept_low: float
    value_kept_high: float
    spend: float
    gain: float
    gain_low: float
    gain_high: float
    promised_gain: float


def _difference(first: Estimate, second: Estimate) -> Estimate:
    """Newcombe's interval, from the Wilson interval of each rate."""
    gap = first.estimate - second.estimate
    below = math.hypot(first.estimate - first.low, second.high - second.estimate)
    above = math.hypot(first.high - first.estimate, second.estimate - second.low)
    return Estimate(gap, gap - below, gap + above)


def _rate(events: Bools) -> Estimate:
    return rate_estimate(int(np.count_nonzero(events)), len(events))


def _share_of_value(lost: Bools, values: Floats) -> Estimate:
    """The share of value lost, with Wilson's interval for the number of equal customers that would be as precise."""
    total = values.sum()
    if not total:
        return UNDEFINED
    share = values[lost].sum() / total
    variance = np.square(values * (lost - share)).sum() / total**2
    equivalent = share * (1 - share) / variance if variance > 0 else total**2 / np.square(values).sum()
    return rate_estimate(share * equivalent, equivalent)


def _save_rate(contacted: Bools, control: Bools) -> Estimate:
    """One minus the ratio of losses. The interval is on the log scale, with a half added to each count."""
    (a, n), (b, m) = ((int(np.count_nonzero(lost)), len(lost)) for lost in (contacted, control))
    if not (b and n):
        return UNDEFINED
    centre = (a + 0.5) / (n + 0.5) / ((b + 0.5) / (m + 0.5))
    reach = math.exp(Z * math.sqrt(max(1 / (a + 0.5) - 1 / (n + 0.5) + 1 / (b + 0.5) - 1 / (m + 0.5), 0)))
    estimate = 1 - a * m / (n * b)
    return Estimate(estimate, min(1 - centre * reach, estimate), max(1 - centre / reach, estimate))


def effect(trial: Trial, group: str) -> Effect:
    treated, untreated = trial.contacted, ~trial.contacted
    contacted, control = int(np.count_nonzero(treated)), int(np.count_nonzero(untreated))
    first, second = _rate(trial.events[treated]), _rate(trial.events[untreated])
    gap, pooled = _difference(first, second), _rate(trial.events).estimate
    z = ratio(gap.estimate, math.sqrt(pooled * (1 - pooled) * ratio(contacted + control, contacted * control)))
    lost = trial.events != trial.wanted
    save_rate = _save_rate(lost[treated], lost[untreated])
    kept = UNDEFINED
    if trial.values is not None:
        values = np.maximum(trial.values, 0)
        shares = [_share_of_value(lost[rows], values[rows]) for rows in (untreated, treated)]
        kept = _difference(*shares).scaled(float(values[treated].sum()))
    spend = math.nan if trial.offer_cost is None else trial.offer_cost * contacted
    gain = kept.scaled(1, -spend)
    return Effect(
        group=group,
        contacted=contacted,
        control=control,
        contacted_rate=first.estimate,
        control_rate=second.estimate,
        difference=gap.estimate,
        low=gap.low,
        high=gap.high,
        p_value=two_sided_p(z),
        save_rate=save_rate.estimate,
        save_rate_low=save_rate.low,
        save_rate_high=save_rate.high,
        saved=gap.estimate * contacted * (1 if trial.wanted else -1),
        detectable_effect=smallest_detectable_drop(_rate(lost[untreated]).estimate, contacted, control),
        predicted_rate=math.nan if trial.risks is None else float(trial.risks.mean()),
        value_kept=kept.estimate,
        value_kept_low=kept.low,
        value_kept_high=kept.high,
        spend=spend,
        gain=gain.estimate,
        gain_low=gain.low,
        gain_high=gain.high,
        promised_gain=math.nan if trial.promised is None else float(trial.promised[treated].sum()),
    )


def by_risk(trial: Trial, group: str) -> pl.DataFrame:
    """The effect in each third of the risks, highest first. Equal risks share a band, so there may be fewer."""
    if trial.risks is None:
        return pl.DataFrame()
    bands = np.quantile(trial.risks, [1 / 3, 2 / 3], method="lower").searchsorted(trial.risks)
    present = np.flatnonzero(np.bincount(bands))
    rows = []
    for band, name in zip(present, _BANDS[len(present)], strict=True):
        risks = trial.risks[bands == band]
        limits = pl.DataFrame({"band": name, "risk_from": risks.min(), "risk_to": risks.max()})
        rows.append(limits.hstack(effect(trial.among(bands == band), group).to_frame()))
    return pl.concat(rows[::-1])
