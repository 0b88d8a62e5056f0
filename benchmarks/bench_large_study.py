"""The default study of a million rows, beside one 5-fold run of early-stopped LightGBM on all of them."""

import os
import warnings

import churnlens as cl
from benchmarks.bench_ladder import lightgbm_auc
from benchmarks.customers import customer_table
from benchmarks.harness import race
from churnlens.analysis.customers import ColumnChoices, read_customers
from churnlens.tables import open_table

ROWS = int(os.environ.get("ROWS", 1_000_000))
COLUMNS = 24, [3, 4, 5, 6, 8, 12]


def race_study(job, table):
    sample = read_customers(open_table(table), ColumnChoices("churned"), None, seed=0).sample

    def ours():
        results = cl.study(table, "churned").results()
        print(f"  churnlens chose {results['model']['kind']}: AUC {results['evaluation']['auc']:.4f}")

    def peer():
        print(f"  LightGBM: AUC {lightgbm_auc(sample):.4f}")

    race(f"Default study, {job}", ours, {"LightGBM": peer}, target=1, rounds=1)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    race_study(f"{ROWS:,} rows x 30 columns", customer_table(ROWS, *COLUMNS, bent=True))
