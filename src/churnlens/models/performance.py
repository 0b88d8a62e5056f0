"""Whether the model did as well on a scored file's outcomes as it promised."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from churnlens.arrays import Floats
from churnlens.evaluation import Calibration, Evaluation
from churnlens.evaluation.intervals import Z
from churnlens.findings import Finding
from churnlens.models.model import Promise
from churnlens.models.outcomes import Outcomes
from churnlens.records import Record
from churnlens.solver.design import spread_rows
from churnlens.wording import count, percent

_MOST_ROWS_JUDGED = 500_000
_BEYOND_CHANCE = 2.576  # standard errors: 1% of files that are as promised go past it
_NOTICEABLE_AUC, _NOTICEABLE_LOG_ODDS, _NOTICEABLE_SLOPE = 0.02, 0.1, 0.2


@dataclass(frozen=True, slots=True, repr=False)
class Performance(Record):
    """On the rows with an outcome, or a sample of very many. The promised figures are undefined without a promise."""

    rows: int
    auc: float
    auc_low: float
    auc_high: float
    brier: float
    calibration: Calibration
    promised_auc: float
    promised_brier: float
    promised_event_rate: float
    worse_than_promised: bool
    better_than_promised: bool
    miscalibrated: bool

    @property
    def sentences(self) -> list[str]:
        ranking = f"On {count(self.rows, 'customer')} with an outcome, the AUC is {self.auc:.3f}"
        if not math.isnan(self.auc_low):
            ranking += f" ({self.auc_low:.3f} to {self.auc_high:.3f})"
        if not math.isnan(self.promised_auc):
            way = (
                "clearly below"
                if self.worse_than_promised
                else "clearly above"
                if self.better_than_promised
                else "against"
            )
            ranking += f", {way} the {self.promised_auc:.3f} promised"
        fit = self.calibration
        rates = f"The model expected a rate of {percent(fit.mean_score)}, and it was {percent(fit.observed_rate)}"
        if self.miscalibrated:
            rates += f", with a calibration slope of {fit.slope:.2f}" if _is_tilted(fit) else ""
            rates += ": the probabilities are off"
        return [f"{ranking}. This is out of sample only if they were not in the training table.", f"{rates}."]

    @property
    def findings(self) -> Iterator[Finding]:
        if self.worse_than_promised:
            message = (
                f"The AUC is {self.auc:.3f} on this file's outcomes, and {self.promised_auc:.3f} was promised. "
                "Fit again on recent data."
            )
            yield Finding("performance_fell", message, None, "serious")
        if self.miscalibrated:
            message = f"{self.sentences[1]} Expected gains rest on them, so fit again on recent data."
            yield Finding("calibration_drift", message, None, "warning")


def performance(promise: Promise | None, outcomes: Outcomes, scores: Floats) -> Performance | None:
    """None unless both outcomes occur: a file of current customers, all marked as staying, tests nothing."""
    rows = np.flatnonzero(outcomes.known)
    rows = rows[spread_rows(len(rows), _MOST_ROWS_JUDGED)]
    events = outcomes.events[rows]
    if events.all() or not events.any():
        return None
    judged = Evaluation(events, scores[rows])
    area, fit = judged.auc_interval(), judged.calibration()
    figures = (promise.auc, promise.auc_low, promise.brier, promise.event_rate) if promise else (None,) * 4
    auc, auc_low, brier, rate = (math.nan if figure is None else figure for figure in figures)
    # The limit that is not clipped at 1 shows how far each interval reaches.
    reach = math.hypot(area.estimate - area.low, 0 if math.isnan(auc_low) else auc - auc_low)
    gain = area.estimate - auc
    differs = _is_off(gain, reach, _NOTICEABLE_AUC)
    better = differs and gain > 0
    shifted = _is_off(fit.in_the_large, fit.in_the_large_high - fit.in_the_large, _NOTICEABLE_LOG_ODDS)
    # On its own training rows a model looks both better than promised and too timid, which is no reason to refit.
    tilted = _is_tilted(fit) and not (better and fit.slope > 1)
    return Performance(
        rows=len(rows),
        auc=area.estimate,
        auc_low=area.low,
        auc_high=area.high,
        brier=judged.brier,
        calibration=fit,
        promised_auc=auc,
        promised_brier=brier,
        promised_event_rate=rate,
        worse_than_promised=differs and gain < 0,
        better_than_promised=better,
        miscalibrated=shifted or tilted,
    )


def _is_tilted(fit: Calibration) -> bool:
    return _is_off(fit.slope - 1, fit.slope_high - fit.slope, _NOTICEABLE_SLOPE)


def _is_off(gap: float, reach: float, noticeable: float) -> bool:
    return abs(gap) >= noticeable and abs(gap) > _BEYOND_CHANCE * reach / Z
