"""Invented customers whose true model is known."""

import numpy as np
import polars as pl
from scipy.special import expit

FORMULA = "churned ~ a + b + c + plan"


def customers(rows=2000, seed=0, extra=lambda x: 0):
    """`FORMULA` is the true model (c has no effect), unless `extra` adds to the log-odds."""
    rng = np.random.default_rng(seed)
    x = dict(zip("abc", rng.normal(size=(3, rows)), strict=True))
    x["plan"] = rng.choice(["basic", "gold", "plus"], rows)
    logits = -1 + 0.8 * x["a"] - 0.5 * x["b"] + 0.6 * (x["plan"] == "gold") + extra(x)
    return pl.DataFrame(x | {"churned": (rng.random(rows) < expit(logits)) * 1})


def codes(model):
    return {finding.code for finding in model.findings}
