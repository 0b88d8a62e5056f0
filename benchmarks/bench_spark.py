"""A fit with standard errors beside Spark ML's two estimators, on one cluster of two executors. ROWS sets the size."""

import os
import tempfile
from functools import partial
from pathlib import Path

import churnlens as cl
from benchmarks.customers import customer_table
from benchmarks.harness import race
from tests.spark.cluster import local_cluster

ROWS = int(os.environ.get("ROWS", 5_000_000))
COLUMNS = 10, [3, 4, 6, 12]


def ours(frame):
    model = cl.logistic(frame, f"churned ~ {' + '.join(frame.drop('churned').columns)}")
    assert model.coefficients()["std_error"].is_finite().all()
    return model._regression


def features(frame):
    from pyspark.ml import Pipeline
    from pyspark.ml.feature import OneHotEncoder, StringIndexer, VectorAssembler

    numbers = [name for name in frame.columns if name.startswith("x")]
    categories = frame.drop("churned", *numbers).columns
    codes, dummies = ([f"{name}_{part}" for name in categories] for part in ("code", "dummies"))
    stages = [
        StringIndexer(inputCols=categories, outputCols=codes),
        OneHotEncoder(inputCols=codes, outputCols=dummies),
        VectorAssembler(inputCols=[*numbers, *dummies], outputCol="features"),
    ]
    frame = frame.dropna()
    return Pipeline(stages=stages).fit(frame).transform(frame).selectExpr("features", "double(churned) AS label")


def quasi_newton(frame):
    """Gives no errors, and caches its own blocks. Its default tolerance is enough for the same log-likelihood."""
    from pyspark.ml.classification import LogisticRegression

    return LogisticRegression().fit(features(frame))


def reweighted(frame):
    """Reads its input at every iteration, so that is cached."""
    from pyspark.ml.regression import GeneralizedLinearRegression

    rows = features(frame).cache()
    model = GeneralizedLinearRegression(family="binomial").fit(rows)
    rows.unpersist()
    return model


def agree(regression, model):
    # Untimed, as it is a further pass for the second estimator.
    summary, value = model.summary, regression.fit.log_likelihood
    if hasattr(summary, "deviance"):
        return abs(summary.deviance / 2 + value) < 1e-8 * abs(value)
    return abs(summary.objectiveHistory[-1] * len(regression.sample) + value) < 1e-8 * abs(value)


def race_on_spark(tables, peers):
    """`tables` gives pairs of a name and a table."""
    with tempfile.TemporaryDirectory() as folder, local_cluster(Path(folder), megabytes=4096) as spark:

        def stored(table):
            place = Path(tempfile.mkdtemp(dir=folder))
            for number, part in enumerate(table.iter_slices(-(-table.height // 4))):
                part.write_parquet(place / f"{number}.parquet")
            return spark.read.parquet(str(place))

        small = stored(customer_table(100_000, *COLUMNS))
        for fit in (ours, *peers.values()):  # starts the workers and warms the JVM
            fit(small)
        for name, table in tables:
            frame = stored(table)
            runners = {peer: partial(fit, frame) for peer, fit in peers.items()}
            race(f"Spark fit with errors, {name}", partial(ours, frame), runners, target=2, rounds=3, agree=agree)


if __name__ == "__main__":
    race_on_spark(
        [(f"{ROWS:,} rows, 10 numbers + 4 categories", customer_table(ROWS, *COLUMNS))],
        {"LogisticRegression": quasi_newton, "GeneralizedLinearRegression": reweighted},
    )
