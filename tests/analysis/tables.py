"""Invented customer tables whose truth is known."""

import numpy as np
import polars as pl


def customers(rows=2000, seed=0, logit=None):
    """An ID, three numbers, a plan and the outcome. By default the truth is linear."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, rows))
    plan = rng.choice(["basic", "plus", "pro"], rows)
    true = logit(a, b, c, plan) if logit else -1.2 + a - 0.8 * b + 0.9 * (plan == "basic")
    left = rng.random(rows) < 1 / (1 + np.exp(-true))
    ids = [f"C{seed}-{i:05d}" for i in range(rows)]
    return pl.DataFrame(
        {"customer_id": ids, "a": a, "b": b, "c": c, "plan": plan, "churn": np.where(left, "Yes", "No")}
    )


def codes(result):
    return {finding.code for finding in result.findings}
