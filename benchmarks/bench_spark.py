"""A fit with standard errors beside Spark ML's two estimators, on one cluster of two executors. ROWS sets the size."""

import os
import tempfile
from pathlib import Path

import churnlens as cl
from benchmarks.customers import customer_table
from benchmarks.harness import race
from tests.spark.cluster import local_cluster

ROWS = int(os.environ.get("ROWS", 5_000_000))
NUMBERS = [f"x{j}" for j in range(10)]
LEVELS = {"c0": 3, "c1": 4, "c2": 6, "c3": 12}


def ours(frame):
    model = cl.logistic(frame, f"churned ~ {' + '.join([*NUMBERS, *LEVELS])}")
    assert model.coefficients()["std_error"].is_finite().all()
    return model._regression.fit.log_likelihood


def features(frame):
    from pyspark.ml import Pipeline
    from pyspark.ml.feature import OneHotEncoder, StringIndexer, VectorAssembler

    codes, dummies = ([f"{name}_{part}" for name in LEVELS] for part in ("code", "dummies"))
    stages = [
        StringIndexer(inputCols=list(LEVELS), outputCols=codes),
        OneHotEncoder(inputCols=codes, outputCols=dummies),
        VectorAssembler(inputCols=[*NUMBERS, *dummies], outputCol="features"),
    ]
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


def main():
    with tempfile.TemporaryDirectory() as folder, local_cluster(Path(folder), megabytes=4096) as spark:

        def table(rows):
            whole = customer_table(rows, len(NUMBERS), LEVELS.values())
            for number, part in enumerate(whole.iter_slices(-(-rows // 4))):
                part.write_parquet(Path(folder, str(rows), f"{number}.parquet"), mkdir=True)
            return spark.read.parquet(str(Path(folder, str(rows))))

        small, frame = table(100_000), table(ROWS)
        for fit in (ours, quasi_newton, reweighted):  # starts the workers and warms the JVM
            fit(small)

        def agree(value, model):
            # Untimed, as it is a further pass for the second estimator.
            summary = model.summary
            other = -summary.deviance / 2 if hasattr(summary, "deviance") else -summary.objectiveHistory[-1] * ROWS
            return abs(other - value) < 1e-8 * abs(value)

        race(
            f"Spark fit with errors, {ROWS:,} rows, {len(NUMBERS)} numbers + {len(LEVELS)} categories",
            lambda: ours(frame),
            {
                "LogisticRegression": lambda: quasi_newton(frame),
                "GeneralizedLinearRegression": lambda: reweighted(frame),
            },
            target=2,
            rounds=1,
            agree=agree,
        )


if __name__ == "__main__":
    main()
