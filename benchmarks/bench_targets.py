"""Each job that has a target ratio, at the size that the target names, on each awkward shape.

SHAPES picks shapes by name, separated by commas, and JOBS picks jobs by a pattern.
"""

import os
import re
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import churnlens as cl
from benchmarks import (
    bench_checkup,
    bench_command,
    bench_evaluation,
    bench_fit,
    bench_ladder,
    bench_large_study,
    bench_reading,
    bench_scoring,
    bench_snapshots,
    bench_spark,
)
from benchmarks.harness import race
from benchmarks.shapes import WIDE, chosen, shaped, text_ids
from churnlens.analysis.customers import ColumnChoices, read_customers
from churnlens.models.flexible import fit_flexible
from churnlens.tables import open_table

# The public tables that some targets name, as invented ones of their size.
TELCO, RETURNS = (7_000, 3, [2, 3, 4, 3] * 4), (45_000, 10, [3, 3, 4])


def rows_for(shape, rows, numbers, levels=()):
    """A large table keeps its number of cells when it is made wide."""
    return max(rows * (numbers + len(levels)) // WIDE, min(rows, 7_000)) if shape == "wide" else rows


def table(shape, rows, *columns, **options):
    return shaped(shape, rows_for(shape, rows, *columns), *columns, **options)


def predictors(shape, *size):
    """For the jobs that take a formula, in which an ID has no part."""
    return table(shape, *size).drop("customer_id", strict=False)


def fit(shape):
    bench_fit.race_fit(f"Small fit, {shape}", bench_fit.as_pandas(predictors(shape, *bench_fit.SMALL)), 1, 21)
    frame = bench_fit.as_pandas(predictors(shape, *bench_fit.LARGE))
    bench_fit.race_fit(f"Large fit, {shape}", frame, {"wide": 3, "many levels": 6}.get(shape, 4))
    bench_fit.extra_share(frame)


def checkup(shape):
    bench_checkup.goodness_of_fit(shape, predictors(shape, *bench_checkup.MILLION))
    frame = bench_fit.as_pandas(predictors(shape, *RETURNS))
    slow_peer = shape in ("wide", "many levels")
    bench_checkup.drop_one(shape, frame, 1 if slow_peer else 5)
    if shape != "wide":  # where the peer would refit for an hour
        bench_checkup.stepwise(shape, frame, 1 if slow_peer else 3)
    if shape != "many levels":
        bench_checkup.lasso_path(shape, predictors(shape, 100_000, 50).drop_nulls(), rounds=1)


def evaluation(shape):
    if shape in ("0.5% churn", "sorted", "heavy ties"):  # scores have no other shape
        rows = predictors(shape, 10_000_000, 3)
        columns = rows["churned"].to_numpy() == 1, cl.logistic(rows, "churned ~ x0 + x1 + x2").predict(rows)
        bench_evaluation.measures(shape, *columns, target=5, rounds=1)
        bench_evaluation.bootstrap(shape, *(np.array(column[::100]) for column in columns), rounds=1)


def flexible(shape):
    sample = read_customers(open_table(table(shape, *TELCO)), ColumnChoices("churned"), None, seed=0).sample
    peer = {"EBM": partial(bench_ladder.one_bag_ebm, sample)}
    race(f"Flexible fit, {shape}", partial(fit_flexible, sample), peer, target=10, rounds=1 if shape == "wide" else 3)


def reading(shape):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        table(shape, 1_000_000, 6, [3, 4, 5, 2, 3]).write_csv(path, float_precision=3)
        peer = {"polars.read_csv": partial(pl.read_csv, path)}
        race(f"Reading a CSV, {shape}", partial(bench_reading.read_with_roles, path), peer, target=0.25)


def scoring(shape):
    rows = rows_for(shape, 10_000_000, *bench_scoring.TRAINING[1:])
    # A blank category has no counterpart in the peer's encoder.
    training = predictors(shape, *bench_scoring.TRAINING).drop_nulls("c0")
    bench_scoring.race_scoring(shape, training, (text_ids if shape == "text IDs" else bench_scoring.short_ids)(rows), 1)


def command(shape):
    large = 200_000 if shape == "many levels" else 1_000_000  # where the script's dense dummies would take minutes
    for rows, target, rounds in ((7_000, 1, 3), (large, 4, 1 if shape in ("wide", "many levels") else 3)):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            cells = shaped(shape, rows, *TELCO[1:])
            ids = cells["customer_id"] if shape == "text IDs" else bench_scoring.short_ids(cells.height)
            answers = pl.when(pl.col("churned") == 1).then(pl.lit("Yes")).otherwise(pl.lit("No"))
            cells = cells.with_columns(customerID=ids, Churn=answers).drop("customer_id", "churned", strict=False)
            cells.write_csv(path, float_precision=3)
            del cells, ids
            bench_command.race_on(f"fit on {rows:,} rows, {shape}", path, Path(folder), target, rounds)


def snapshots(shape):
    customer, time = pl.col("customer"), pl.col("time")
    changes = {
        "sorted": lambda orders: orders.sort(customer, time),
        "heavy ties": lambda orders: orders.with_columns(time.dt.truncate("1w")),
        "text IDs": lambda orders: orders.with_columns(customer=text_ids(orders.height // 10)[orders["customer"]]),
    }
    if shape in changes:  # the others are shapes of a table of customers
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "orders.parquet")
            changes[shape](bench_snapshots.simulated_orders(20_000_000)).write_parquet(path)
            bench_snapshots.race_snapshots(shape, path)


def study(shape):
    """At a tenth of the named size, where the peer takes a minute and not ten."""
    bench_large_study.race_study(shape, table(shape, 100_000, *bench_large_study.COLUMNS, bent=True))


def main():
    warnings.simplefilter("ignore")
    bench_checkup.fit(shaped("sorted", 500, 2, [3])).checkup()
    wanted = re.compile(os.environ.get("JOBS", "")).search
    for job in fit, checkup, evaluation, flexible, reading, scoring, command, snapshots, study:
        for shape in chosen() if wanted(job.__name__) else ():
            job(shape)
    if wanted("spark"):
        tables = ((shape, predictors(shape, bench_spark.ROWS, *bench_spark.COLUMNS)) for shape in chosen())
        bench_spark.race_on_spark(tables, {"LogisticRegression": bench_spark.quasi_newton})


if __name__ == "__main__":
    main()
