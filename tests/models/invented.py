"""Invented customers, and a model of each kind fitted to them.

`python -m tests.models.invented` writes the stored files of tests/data/models for the current format version. Those of
earlier versions stay, since they must go on loading.
"""

from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl

import churnlens as cl
from churnlens.api.model import Model
from churnlens.models.boosted import fit_boosted
from churnlens.models.file import FORMAT_VERSION
from churnlens.models.flexible import fit_flexible
from churnlens.models.model import Promise, trained_model
from churnlens.regression.sample import Sample
from churnlens.tables import open_table, read_outcome
from tests.support import ROOT

KINDS = ("linear", "flexible", "boosted")
STORED = ROOT / "tests" / "data" / "models"
COLUMNS = ["tenure", "spend", "calls", "plan", "region", "autopay", "joined"]
FORMULA = "churn ~ spline(tenure) + log(spend) * plan + poly(calls, 2) + region + autopay + joined"
PROMISE = Promise(rows=3000.0, event_rate=0.3, auc=0.78, auc_low=0.76, auc_high=0.8, brier=0.16)


def customers(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    tenure, calls = rng.integers(1, 73, rows), rng.poisson(1.5, rows)
    spend = rng.lognormal(4, 0.9, rows).round(2)
    plan = rng.choice(["Monthly", "One year", "Two year"], rows, p=[0.5, 0.3, 0.2])
    log_odds = -2.4 + 1.5 * (plan == "Monthly") + 2 * np.exp(-tenure / 12) + 0.2 * calls + 0.3 * np.log(spend / 55)
    log_odds += 1.5 * ((calls > 2) & (tenure > 40))
    return pl.DataFrame(
        {
            "customer_id": [f"{number:06}" for number in range(rows)],
            "tenure": tenure,
            "spend": pl.Series(np.where(rng.random(rows) < 0.03, np.nan, spend)).fill_nan(None),
            "calls": calls,
            "plan": plan,
            "region": rng.choice(["North", "South", "East", "Île"], rows),
            "autopay": rng.random(rows) < 0.4,
            "joined": [date(2020, 1, 1) + timedelta(int(days)) for days in rng.integers(0, 1500, rows)],
            "churn": np.where(rng.random(rows) < 1 / (1 + np.exp(-log_odds)), "Yes", "No"),
        }
    )


def awkward_customers(rows=40):
    """With a blank in every column, an unseen level, and values far outside those of training."""
    row = pl.int_range(pl.len())
    frame = customers(rows, seed=1).drop("churn")
    frame = frame.with_columns(pl.when(row != place).then(name).alias(name) for place, name in enumerate(COLUMNS))
    odd = {"region": "West", "plan": "Weekly", "spend": 0.0, "tenure": 900, "calls": 60}
    return frame.with_columns(
        pl.when(row == 10 + place).then(pl.lit(value)).otherwise(name).alias(name)
        for place, (name, value) in enumerate(odd.items())
    )


@cache
def model_of(kind, rows=3000):
    if kind == "linear":
        return cl.logistic(customers(rows), FORMULA)
    table = open_table(customers(rows)).typed([*COLUMNS, "churn"])
    outcome = read_outcome(table.frame["churn"], "churn", None, churn_job=True)
    sample = Sample(table.arrays(COLUMNS), {name: table.types[name] for name in COLUMNS}, outcome.events)
    if kind == "flexible":
        scorer = fit_flexible(sample).equation
    else:
        scorer = fit_boosted(sample, np.arange(0, len(sample), 6), seed=0).trees
    return Model(trained_model(kind, scorer, sample, outcome, "customer_id", PROMISE))


if __name__ == "__main__":
    folder = STORED / f"version_{FORMAT_VERSION}"
    new = awkward_customers()
    models = {kind: model_of(kind, 300 if kind == "boosted" else 3000) for kind in KINDS}
    for kind, model in models.items():
        model.save(folder / f"{kind}.json")
    new.with_columns(**{kind: model.predict(new) for kind, model in models.items()}).write_csv(folder / "expected.csv")
