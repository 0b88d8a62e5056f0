"""Invented customer tables of a chosen shape."""

import numpy as np
import polars as pl


def customer_table(rows, numbers, levels=(), intercept=-1.0, seed=0, bent=False):
    """Columns x0.., c0.. and `churned`, from a logistic model; `bent` adds curves and interactions."""
    rng = np.random.default_rng(seed)
    columns, logit = {}, np.full(rows, intercept)
    standard = rng.normal(size=(numbers, rows))
    for j, z in enumerate(standard):
        columns[f"x{j}"] = z * 10 ** rng.uniform(-1, 2) + rng.uniform(0, 100)
        logit += z * rng.normal(0, 1.2 / np.sqrt(numbers))
    if bent:
        a, b, c, d = standard[:4]
        logit += 0.4 * (a**2 - 1) + 0.5 * b * c + 1.2 * ((c > 0.5) & (d < 0)) + 0.5 * np.sin(2 * d)
    for j, size in enumerate(levels):
        codes = rng.integers(0, size, rows)
        columns[f"c{j}"] = pl.Series([f"level {i}" for i in range(size)]).gather(codes)
        logit += rng.normal(0, 0.3, size)[codes]
    columns["churned"] = (rng.random(rows) < 1 / (1 + np.exp(-logit))).astype(np.int8)
    return pl.DataFrame(columns)
