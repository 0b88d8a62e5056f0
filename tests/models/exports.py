"""Exports of one invented business on different days, whole and in awkward parts."""

from datetime import date
from functools import cache

import numpy as np
import polars as pl

import churnlens as cl

ROW = pl.int_range(pl.len())
DATES = ("joined", "seen", "billed")


def day(days_later):
    return pl.lit(date(2024, 6, 30)) + pl.duration(days=days_later)


def export(days_later=0, rows=3000, seed=1):
    rng = np.random.default_rng(seed)
    tenure = rng.integers(0, 1500, rows)
    idle = np.minimum(rng.exponential(18, rows).astype(int), tenure)
    churn = rng.random(rows) < 1 / (1 + np.exp(2 + tenure / 1200 - idle / 22))
    ages = pl.DataFrame({"joined": tenure, "seen": idle, "billed": rng.integers(-30, 0, rows), "churn": churn})
    return ages.with_columns(day(days_later - pl.col(name)).alias(name) for name in DATES)


@cache
def model_on(*columns):
    return cl.study(export(seed=0), "churn", formula=" + ".join(columns)).model


def with_some(table, every, **days):
    return table.with_columns(
        pl.when(ROW % every == 0).then(day(gap)).otherwise(name).alias(name) for name, gap in days.items()
    )


def awkward_exports(rows=3000):
    """By name: a table, and how many days after training's it was exported; None where it cannot show that."""
    later = export(31, rows)
    return {
        "the same day": (export(0, rows), 0),
        "the active on the same day": (export(0, rows).filter(pl.col("seen") > day(-3)), 0),
        "a week later": (export(7, rows), 7),
        "a year later": (export(365, rows), 365),
        "many joined yesterday": (with_some(later, 33, joined=30, seen=30), 31),
        "some start next year": (with_some(later, 50, joined=200), 31),
        "mistyped visits": (with_some(later, 50, seen=30000), 31),
        "nobody joined since": (later.filter(pl.col("joined") <= day(0)), 31),
        "no day of joining": (later.with_columns(joined=pl.lit(None, pl.Date)), 31),
        "only the idle": (later.filter(pl.col("seen") <= day(-15)), None),
        "visits stand still": (later.with_columns(export(0, rows)["seen"]), None),
        "columns disagree": (later.with_columns(export(900, rows)["joined"]), None),
        "an older export": (export(-60, rows), None),
    }
