"""Class weights, and the shift in log-odds that makes probabilities true again. For any kind of model."""

import numpy as np
from scipy.special import expit, logit

from churnlens.arrays import Floats
from churnlens.regression.sample import Sample

_MOST_STEPS = 100


def balanced_weights(sample: Sample) -> Floats:
    """Row weights, the sample's own included, under which the classes weigh the same and the total is unchanged."""
    rate = sample.event_size / sample.size
    return np.where(sample.events, 0.5 / rate, 0.5 / (1 - rate)) * sample.row_weights


def probability_shift(logits: Floats, sample: Sample, base_rate: float | None = None) -> float:
    """What to add to a model's log-odds, given their values on the sample's rows.

    It makes the mean probability equal the sample's event rate, whatever class weights the model had. With
    `base_rate` it then adds logit(base_rate) - logit(that rate), which undoes sampling by class.
    """
    weights = sample.row_weights / sample.size
    own = float(logit(sample.event_size / sample.size))
    shift = 0.0
    for _ in range(_MOST_STEPS):
        rates = expit(logits + shift)
        mean = weights @ rates
        slope = weights @ (rates * (1 - rates)) / (mean * (1 - mean))
        step = float(np.clip((own - logit(mean)) / max(slope, 1e-9), -2, 2))
        shift += step
        if abs(step) < 1e-10:
            break
    return shift if base_rate is None else shift + float(logit(base_rate)) - own
