"""Scoring with a linear model, beside a scikit-learn pipeline with the same coefficients.

ROWS sets the size of the Parquet file, by default ten million rows. churnlens runs as the whole
command, Parquet to Parquet, so its time includes starting Python and measuring drift; the pipeline only scores.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import psutil
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import churnlens as cl
from benchmarks.customers import customer_table
from benchmarks.harness import race

NUMBERS = [f"x{j}" for j in range(10)]
LEVELS = {"c0": 3, "c1": 4, "c2": 5, "c3": 6, "c4": 8, "c5": 12}
PIECE = 500_000


def write_customers(table, path, rows):
    """Rows drawn from `table`, each with an ID of its own and without the outcome."""
    pieces = (
        table.drop("churned")
        .sample(min(PIECE, rows - start), with_replacement=True, seed=start)
        .with_columns(customer_id=pl.format("C-{}", pl.int_range(pl.len()) + 10**8 + start))
        for start in range(0, rows, PIECE)
    )
    pl.concat([piece.lazy() for piece in pieces]).sink_parquet(path)


def same_model_in_scikit_learn(table):
    encoder = make_column_transformer(
        (SimpleImputer(strategy="median"), NUMBERS), (OneHotEncoder(drop="first"), list(LEVELS))
    )
    classifier = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
    return make_pipeline(encoder, classifier).fit(table.drop("churned").to_pandas(), table["churned"].to_numpy())


def peak_memory_of(command, folder):
    """Runs the command, and gives the most bytes that it held."""
    process, peak = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    assert process.returncode == 0, process.stderr.read()
    return peak


def main():
    rows = int(os.environ.get("ROWS", 10_000_000))
    table = customer_table(200_000, len(NUMBERS), LEVELS.values())
    model = cl.logistic(table, "churned ~ " + " + ".join([*NUMBERS, *LEVELS]))
    pipeline = same_model_in_scikit_learn(table)

    customers = table.drop("churned").head(200).to_dicts()
    race(
        "one customer from a dict, 200 times",
        lambda: [model.predict(customer)[0] for customer in customers],
        {"scikit-learn": lambda: [pipeline.predict_proba(pd.DataFrame([customer]))[0, 1] for customer in customers]},
        target=10,
        agree=lambda a, b: np.allclose(a, b, rtol=0, atol=1e-7),
    )

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model.save(folder / "model.json")
        write_customers(table, folder / "new.parquet", rows)

        peaks = []

        def ours(*options):
            command = ["score", "model.json", "new.parquet", "--format", "parquet", "-o", "scored", *options]
            peaks.append(peak_memory_of([sys.executable, "-m", "churnlens", *command], folder))
            return folder / "scored" / "scores.parquet"

        def scikit_learn():
            new = pd.read_parquet(folder / "new.parquet")
            new[["customer_id"]].assign(probability=pipeline.predict_proba(new)[:, 1]).to_parquet(folder / "peer")
            return folder / "peer"

        def same_scores(*files):
            a, b = (pl.read_parquet(file) for file in files)
            return (
                a["customer_id"].equals(b["customer_id"]) and (a["probability"] - b["probability"]).abs().max() < 1e-7
            )

        for job, options in [("scores and drift", ["--capacity", "0"]), ("and a list of 10% with reasons", [])]:
            work = partial(ours, *options)
            peaks.clear()
            race(f"{rows:,} rows, {job}", work, {"scikit-learn": scikit_learn}, 3, agree=same_scores)
            peak = max(peaks) / 1e9
            print(f"  peak memory: {peak:.2f} GB (limit 1 GB: {'met' if peak < 1 else 'MISSED'})")


if __name__ == "__main__":
    main()
