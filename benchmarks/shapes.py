"""Customer tables of awkward shapes."""

import os

import numpy as np
import polars as pl

from benchmarks.customers import customer_table

SHAPES = "wide", "many levels", "0.5% churn", "many blanks", "sorted", "heavy ties", "text IDs"
WIDE = 200
NUMBERS = pl.col("^x.*$")


def chosen(*others):
    """The shapes that SHAPES names, separated by commas, or else all."""
    return os.environ["SHAPES"].split(",") if "SHAPES" in os.environ else [*SHAPES, *others]


def text_ids(rows):
    digits = np.frombuffer(np.random.default_rng(0).bytes(16 * rows).hex().encode(), "S32")
    return pl.Series("customer_id", digits).cast(pl.String)


def shaped(shape, rows, numbers, levels=(), **options):
    """The customer table of this size, made awkward in one way."""
    if shape == "wide":
        numbers = WIDE
    elif shape == "many levels":
        levels = [400, 60, *levels[2:]]
    table = customer_table(rows, numbers, levels, -6.0 if shape == "0.5% churn" else -1.0, seed=7, **options)
    if shape == "many blanks":
        rng, names = np.random.default_rng(0), [*table.select(NUMBERS).columns[:6], *["c0"][: len(levels)]]
        return table.with_columns(pl.when(pl.Series(rng.random(rows) > 0.15)).then(name) for name in names)
    if shape == "heavy ties":
        return table.with_columns((NUMBERS.median() < NUMBERS).cast(int))
    if shape == "text IDs":
        return table.with_columns(text_ids(rows))
    return table.sort("churned") if shape == "sorted" else table
