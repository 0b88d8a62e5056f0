"""Customer tables of awkward shapes, each a function of the number of rows."""

import numpy as np
import polars as pl

from benchmarks.customers import customer_table

NUMBERS = pl.col("^x.*$")


def usual(rows, **changes):
    return customer_table(**{"rows": rows, "numbers": 8, "levels": [3, 5, 9], "seed": 7} | changes)


def with_blanks(rows):
    rng = np.random.default_rng(0)
    names = [f"x{j}" for j in range(6)] + ["c0"]
    return usual(rows).with_columns(pl.when(pl.Series(rng.random(rows) > 0.15)).then(name) for name in names)


def with_text_ids(rows):
    rng = np.random.default_rng(0)
    return usual(rows).with_columns(customer_id=pl.Series([rng.bytes(16).hex() for _ in range(rows)]))


SHAPES = {
    "wide": lambda rows: usual(rows // 4, numbers=200),
    "many levels": lambda rows: usual(rows, levels=[400, 60, 4]),
    "0.5% churn": lambda rows: usual(rows, intercept=-6.0),
    "many blanks": with_blanks,
    "sorted": lambda rows: usual(rows).sort("churned"),
    "heavy ties": lambda rows: usual(rows, numbers=3, levels=[2]).with_columns((NUMBERS.median() < NUMBERS).cast(int)),
    "text IDs": with_text_ids,
}
