"""Every public function and command on awkward shapes, at one size and at ten times it, beside a peer if there is one.

ROWS sets the smaller size, and SHAPES picks shapes by name, separated by commas.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from rapidstats import metrics
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import churnlens as cl
from benchmarks import bench_fit
from benchmarks.customers import customer_table
from benchmarks.harness import extra_memory, seconds
from churnlens.history import delivery_company

ROWS = int(os.environ.get("ROWS", 20_000))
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


def pipeline():
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector("^x")), (OneHotEncoder(handle_unknown="ignore"), make_column_selector("^c[0-9]"))
    )
    return make_pipeline(encoder, LogisticRegression())


def command(folder, *arguments):
    return lambda: subprocess.run(
        [sys.executable, "-m", "churnlens", *arguments], cwd=folder, check=True, capture_output=True
    )


def table_jobs(table, folder):
    """Each job's name, and its runner followed by its peers'."""
    predictors = table.drop("customer_id", strict=False)
    frame, y = bench_fit.as_pandas(predictors), table["churned"].to_numpy()
    formula = "churned ~ " + " + ".join(predictors.columns[:-1])
    model, fitted = cl.logistic(table, formula), pipeline().fit(frame, y)
    scores = model.predict(table)
    arms = table.with_columns(
        arm=pl.int_range(pl.len()) % 10 > 0, probability=scores, tenure=pl.int_range(pl.len()) % 72
    )
    table.write_csv(folder / "t.csv")
    arms["arm", "probability", "churned"].write_csv(folder / "arms.csv")
    model.save(folder / "model.json")
    measures = metrics.roc_auc, metrics.average_precision, metrics.brier_loss
    fitters = (
        [bench_fit.glum]
        if table.width < 20 and table["c0"].n_unique() > 100
        else [bench_fit.scikit_learn, bench_fit.statsmodels]
    )

    def judged():
        found = cl.evaluate(y, scores)
        return found.auc, found.average_precision, found.brier

    return {
        "logistic": (lambda: bench_fit.ours(frame), *(lambda fit=fit: fit(frame.dropna()) for fit in fitters)),
        "logistic + goodness_of_fit": (lambda: cl.logistic(table, formula).goodness_of_fit(),),
        "predict": (lambda: model.predict(frame), lambda: fitted.predict_proba(frame)),
        "explain": (lambda: model.explain(table),),
        "drift": (lambda: model.drift(table),),
        "score": (lambda: model.score(table).results(),),
        "load + to_sql": (lambda: cl.load(folder / "model.json").to_sql("t"),),
        "evaluate": (judged, lambda: [measure(y, scores) for measure in measures]),
        "bootstrap": (lambda: cl.evaluate(y, scores).bootstrap(200),),
        "compare": (lambda: cl.compare(y, {"a": scores, "b": scores.round(1)}, payoff="tp=9,fp=-1").results(),),
        "campaign": (lambda: cl.campaign(arms, group="arm", control=False, outcome="churned").results(),),
        "survival": (lambda: cl.survival(arms, time="tenure", target="churned", by="arm"),),
        "study, linear": (
            lambda: cl.study(table, "churned", model="linear"),
            lambda: cross_val_predict(pipeline(), frame, y, method="predict_proba"),
        ),
        "study, auto, a quarter of the rows": (lambda: cl.study(table.gather_every(4), "churned").results(),),
        "churnlens fit": (command(folder, "fit", "t.csv", "--target", "churned", "--model", "linear", "-o", "fit"),),
        "churnlens score": (command(folder, "score", "model.json", "t.csv", "-o", "scored"),),
    } | (
        {
            "churnlens evaluate": (
                command(folder, "evaluate", "arms.csv", "--target", "churned", "--score", "probability", "-o", "e"),
            ),
            "churnlens campaign": (
                command(
                    folder,
                    "campaign",
                    "arms.csv",
                    "--outcome",
                    "churned",
                    "--group",
                    "arm",
                    "--control",
                    "false",
                    "-o",
                    "c",
                ),
            ),
            "churnlens sql": (command(folder, "sql", "model.json", "--table", "t"),),
        }
        if "customer_id" in table
        else {}
    )


def log_jobs(customers, folder):
    company = delivery_company(customers, seed=7)
    company.orders.write_csv(folder / "orders.csv")

    def call(name, *arguments):
        return (lambda: getattr(cl.OrderLog(**company.arguments()), name)(*arguments),)

    by_window = ("drop_off", "survival", "paths", "flow", "value", "study")
    return {
        "snapshots": call("snapshots", ["2024-10-01", "2025-01-01", "2025-04-01"], "30d"),
        "window_advice": call("window_advice"),
        "retention": call("retention"),
        **{name: call(name, "30d") for name in by_window},
        "churnlens orders": (
            command(folder, "orders", "orders.csv", "--id", "customer_id", "--time", "ordered_at", "-o", "o"),
        ),
    }


def best_time(work):
    first = seconds(work)[0]
    return first if first > 1 else min(first, seconds(work)[0], seconds(work)[0])


def report(shape, small, large):
    for job, (ours, *_) in large.items():
        times = []
        memory = extra_memory(lambda ours=ours, times=times: times.append(seconds(ours)[0]))
        own = best_time(small[job][0]), times[0] if times[0] > 1 else best_time(ours)
        peers = [min(map(best_time, jobs[job][1:]), default=None) for jobs in (small, large)]
        ratios = ", ".join(f"{peer / time:.1f}x" for peer, time in zip(peers, own, strict=True) if peer)
        cells = shape, job, f"{own[0]:.3f}", f"{own[1]:.3f}", f"{own[1] / own[0]:.1f}", f"{memory / 1e6:.0f}", ratios
        print("|", " | ".join(cells), "|", flush=True)


def main():
    warnings.simplefilter("ignore")
    wanted = os.environ["SHAPES"].split(",") if "SHAPES" in os.environ else [*SHAPES, "log"]
    print(
        "| Shape | Job | Small, s | 10x, s | Growth | Extra MB at 10x | Against the fastest peer |\n" + "|---" * 7 + "|"
    )
    for shape in wanted:
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as ten:
            sizes = (ROWS, Path(one)), (10 * ROWS, Path(ten))
            if shape == "log":
                report(shape, *(log_jobs(rows // 10, folder) for rows, folder in sizes))
            else:
                report(shape, *(table_jobs(SHAPES[shape](rows), folder) for rows, folder in sizes))


if __name__ == "__main__":
    main()
