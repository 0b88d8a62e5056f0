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
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import churnlens as cl
from benchmarks.customers import customer_table
from benchmarks.harness import race

TRAINING = 200_000, 10, [3, 4, 5, 6, 8, 12]
PIECE = 500_000


def write_customers(table, path, ids):
    """Rows drawn from `table`, each with an ID of its own and without the outcome."""
    pieces = (
        table.drop("churned").sample(len(part), with_replacement=True, seed=seed).with_columns(part)
        for seed, part in enumerate(ids.to_frame().iter_slices(PIECE))
    )
    pl.concat([piece.lazy() for piece in pieces]).sink_parquet(path)


def same_model_in_scikit_learn(table, model):
    """Fitted to the complete rows, and with our stand-ins for blank numbers, so that the scores can be compared."""
    encoder = make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector("^x")),
        (OneHotEncoder(drop="first"), make_column_selector("^c[0-9]")),
    )
    classifier = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
    frame = table.drop_nulls().to_pandas()
    pipeline = make_pipeline(encoder, classifier).fit(frame.drop(columns="churned"), frame["churned"])
    numbers = [number for term in model._regression.encoding.terms for number in term.numbers]
    encoder.named_transformers_["simpleimputer"].statistics_ = np.array([number.fill for number in numbers])
    return pipeline


def peak_memory_of(command, folder):
    """Runs the command, and gives the most bytes that it held."""
    process, peak = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    assert process.returncode == 0, process.stderr.read()
    return peak


def short_ids(rows):
    return pl.select(customer_id=pl.format("C-{}", pl.int_range(rows) + 10**8)).to_series()


def race_scoring(name, table, ids, rounds=3):
    """The file has a row for each of `ids`."""
    model = cl.logistic(table, "churned ~ " + " + ".join(table.drop("churned").columns))
    pipeline = same_model_in_scikit_learn(table, model)

    customers = table.drop("churned").head(200).to_dicts()
    race(
        f"One customer from a dict, 200 times, {name}",
        lambda: [model.predict(customer)[0] for customer in customers],
        {"scikit-learn": lambda: [pipeline.predict_proba(pd.DataFrame([customer]))[0, 1] for customer in customers]},
        target=10,
        agree=lambda a, b: np.allclose(a, b, rtol=0, atol=1e-7),
    )

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        model.save(folder / "model.json")
        write_customers(table, folder / "new.parquet", ids)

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

        jobs = [("scores and drift", ["--capacity", "0"], 3), ("and a list of 10% with reasons", [], None)]
        for job, options, target in jobs:
            work = partial(ours, *options)
            peaks.clear()
            race(f"{len(ids):,} rows, {job}, {name}", work, {"scikit-learn": scikit_learn}, target, rounds, same_scores)
            peak = max(peaks) / 1e9
            print(f"  peak memory: {peak:.2f} GB (limit 1 GB: {'met' if peak < 1 else 'MISSED'})")


if __name__ == "__main__":
    race_scoring("16 columns", customer_table(*TRAINING), short_ids(int(os.environ.get("ROWS", 10_000_000))))
