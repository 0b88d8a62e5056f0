"""Seeded outcomes and scores."""

import numpy as np


def calibrated(rows, seed=0, decimals=None):
    """Outcomes, their true probabilities, and a weaker rule."""
    rng = np.random.default_rng(seed)
    trait = rng.normal(size=rows)
    scores = 1 / (1 + np.exp(1 - 1.3 * trait))
    if decimals is not None:
        scores = scores.round(decimals).clip(0.02, 0.98)
    return rng.random(rows) < scores, scores, (10 * (trait + rng.normal(size=rows))).round()


def from_counts(*cells):
    """Rows from (score, events, others) triples."""
    actual = np.concatenate([np.repeat([1, 0], [events, others]) for _, events, others in cells])
    return actual, np.concatenate([np.full(events + others, score) for score, events, others in cells])


def leaves(value, path=""):
    """Nested results as one flat dict."""
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, item in items for name, leaf in leaves(item, f"{path}.{key}").items()}
