"""Small, seeded inputs for each kind of report."""

import numpy as np
import polars as pl

MONEY = {"value": 200, "offer_cost": 15, "save_rate": 0.3}
MARKUP = "<img src=x onerror=alert(1)></script>"
ODD_NAME = "a.b[0] \"q\" 'r' \\ \x01\x1b {{7*7}}"
LONG_NAME = "a_very_long_name_" * 12


def customers(rows=900, seed=0):
    random = np.random.default_rng(seed)
    tenure, calls, plan = random.uniform(0, 60, rows).round(1), random.poisson(2, rows), random.integers(0, 3, rows)
    risk = 1 / (1 + np.exp(0.8 + 0.05 * tenure - 0.5 * calls - 0.6 * plan))
    return pl.DataFrame(
        {
            "customer_id": [f"CUST-{n:07}" for n in range(rows)],
            "tenure": tenure,
            "calls": calls,
            "plan": pl.Series(["gold", "silver", "basic"]).gather(plan),
            "worth": random.uniform(50, 400, rows).round(2),
            "risk": risk,
            "churned": (random.random(rows) < risk).astype(int),
        }
    )


def table(**options):
    return customers(**options).drop("risk")


def oddly_named():
    levels = {"gold": MARKUP, "silver": ODD_NAME, "basic": "constructor"}
    names = {"tenure": ODD_NAME, "plan": MARKUP, "calls": LONG_NAME}
    return table().with_columns(pl.col("plan").replace(levels)).rename(names)


def orders(people=500, seed=0):
    random = np.random.default_rng(seed)
    owners = np.repeat(np.arange(people), random.geometric(0.2, people))
    waits = pl.DataFrame({"owner": owners, "wait": random.integers(1, 25, len(owners))})
    days = random.integers(0, 330, people)[owners] + waits.select(pl.col("wait").cum_sum().over("owner"))["wait"]
    log = {
        "who": [f"CUST-{n:07}" for n in owners],
        "day": np.datetime64("2024-01-01") + np.asarray(days),
        "amount": random.uniform(5, 50, len(owners)).round(2),
        "channel": pl.Series([MARKUP, ODD_NAME, "constructor"]).gather(owners % 3),
    }
    return pl.DataFrame(log).filter(pl.col("day") < pl.date(2025, 1, 1))


def campaign(effect=0.5):
    """Two groups of the same customers with the same luck, so that only the effect parts them."""
    base, luck = customers(1500).drop("customer_id"), np.random.default_rng(1).random(1500)
    return pl.concat(
        base.with_columns(group=pl.lit(group), churned=(pl.col("risk") * kept > pl.Series(luck)).cast(int))
        for group, kept in [("control", 1), (MARKUP, 1 - effect)]
    )
