"""The whole `fit` command, report included, against the script that an analyst would write instead."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import public, race

CHURNLENS = str(Path(sys.executable).with_name("churnlens"))

# Levels that follow from another column are dropped, or statsmodels' Newton steps would not converge.
SCRIPT = """
import sys
import matplotlib
matplotlib.use("Agg")
import matplotlib.pyplot as plt
import pandas as pd
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

table = pd.read_csv(sys.argv[1], na_values=" ")
churned = (table.pop("Churn") == "Yes").astype(int)
columns = pd.get_dummies(table.drop(columns="customerID"), drop_first=True, dtype=float)
columns = columns.drop(columns=[name for name in columns if name.endswith(" service")])
columns = columns.fillna(columns.median())
model = make_pipeline(StandardScaler(), LogisticRegression())
folds = StratifiedKFold(5, shuffle=True, random_state=0)
scores = cross_val_predict(model, columns, churned, cv=folds, method="predict_proba")[:, 1]
print(sm.Logit(churned, sm.add_constant(columns)).fit(disp=0).summary())
plt.plot(*roc_curve(churned, scores)[:2])
plt.savefig(sys.argv[2])
print(roc_auc_score(churned, scores))
"""


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def enlarged(telco, rows, path):
    """Telco's customers drawn again, with new IDs and with noise on the charges, so that no two rows are copies."""
    noise = np.random.default_rng(0).normal(1, 0.05, (2, rows))
    table = pl.read_csv(telco, null_values=" ").sample(rows, with_replacement=True, seed=0)
    table.with_columns(
        customerID=pl.format("C{}", pl.int_range(rows)),
        MonthlyCharges=(pl.col("MonthlyCharges") * noise[0]).round(2),
        TotalCharges=(pl.col("TotalCharges") * noise[1]).round(2),
    ).write_csv(path)
    return path


def race_on(job, table, folder, target, rounds):
    def ours():
        run(CHURNLENS, "fit", table, "--target", "Churn", "--model", "linear", "-o", folder / "out")
        return json.loads((folder / "out" / "results.json").read_text())["evaluation"]["auc"]

    def script():
        return float(run(sys.executable, "-c", SCRIPT, table, folder / "roc.png").split()[-1])

    # The folds differ, which shows where churners are few. Ours can be the higher, since it merges rare levels.
    noise = max(0.005, 0.2 / (pl.read_csv(table, columns=["Churn"]).to_series() == "Yes").sum() ** 0.5)
    race(job, ours, {"plain script": script}, target, rounds, agree=lambda a, b: -noise < a - b < noise + 0.05)
    print(f"  report.html: {(folder / 'out' / 'report.html').stat().st_size / 1000:.0f} KB (limit 1,000)")


def main():
    peer = {"import typer": lambda: run(sys.executable, "-c", "import typer")}
    race("churnlens --help", lambda: run(CHURNLENS, "--help"), peer, target=1 / 3, rounds=9)
    with tempfile.TemporaryDirectory() as name:
        folder, telco = Path(name), public("telco.csv")
        race_on("fit on Telco, report included", telco, folder, target=1, rounds=5)
        race_on("fit on 1M rows, report included", enlarged(telco, 1_000_000, folder / "large.csv"), folder, 4, 5)


if __name__ == "__main__":
    main()
