"""From a data frame to coefficients with errors. Every runner gets the same pandas frame, with category columns."""

import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import LogisticRegression

import churnlens as cl
from benchmarks.customers import customer_table
from benchmarks.harness import extra_memory, race

SMALL = 7_000, 4, [2, 3, 4, 3, 2, 3, 4, 3]
LARGE = 1_000_000, 20, [3, 4, 5, 6, 8, 12]


def log_likelihood(y, logit):
    return float(y @ logit - np.logaddexp(0, logit).sum())


def ours(frame):
    model = cl.logistic(frame, "churned ~ " + " + ".join(name for name in frame.columns if name != "churned"))
    model.coefficients()
    return lambda: model.fit_statistics().log_likelihood


def dense(frame):
    x = pd.get_dummies(frame.drop(columns="churned"), drop_first=True, dtype=float)
    return x.to_numpy(), frame["churned"].to_numpy()


def scikit_learn(frame):
    x, y = dense(frame)
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8).fit(x, y)
    logit = model.decision_function(x)
    root = np.sqrt(1 / (2 + 2 * np.cosh(logit)))
    weighted = x * root[:, None]
    edge = root @ weighted
    np.linalg.inv(np.block([[root @ root, edge], [edge[:, None], weighted.T @ weighted]])).diagonal()
    return lambda: log_likelihood(y, logit)


def statsmodels(frame):
    x, y = dense(frame)
    fit = sm.Logit(y, sm.add_constant(x, has_constant="add"), check_rank=False).fit(disp=0)
    assert len(fit.bse)
    return lambda: fit.llf


def glum(frame):
    x, y = frame.drop(columns="churned"), frame["churned"].to_numpy()
    model = GeneralizedLinearRegressor(family="binomial", alpha=0, drop_first=True, gradient_tol=1e-8).fit(x, y)
    model.std_errors(x, y, robust=False, dispersion=1)
    return lambda: log_likelihood(y, model.linear_predictor(x))


def as_pandas(table):
    return table.to_pandas().astype(
        {name: "category" for name in table.columns if name[0] == "c" and name[1].isdigit()}
    )


def same_likelihood(a, b):
    return abs(a() - b()) < 1e-7 * abs(a())


def extra_share(frame):
    share = extra_memory(lambda: ours(frame)) / frame.memory_usage().sum()
    print(f"  extra memory: {share:.2f}x the table's (limit 1.5x)", flush=True)


def race_fit(job, frame, target, rounds=3):
    """Peers get the complete rows. Only glum takes many levels without minutes of dense dummies."""
    peers = {"scikit-learn": scikit_learn, "statsmodels": statsmodels, "glum": glum}
    if any(len(frame[name].cat.categories) > 100 for name in frame.select_dtypes("category")):
        peers = {"glum": glum}
    complete = frame.dropna if frame.isna().any(axis=None) else lambda: frame
    runners = {name: (lambda peer=peer: peer(complete())) for name, peer in peers.items()}
    race(job, lambda: ours(frame), runners, target, rounds, same_likelihood)


def main():
    warnings.simplefilter("ignore")
    ours(as_pandas(customer_table(500, 2, [3])))
    for job, shape, target, rounds in [
        ("7,000 rows, 4 numbers + 8 categories", SMALL, 1, 21),
        ("1M rows, 20 numbers + 6 categories", LARGE, 4, 3),
        ("1M rows, 50 numbers", (1_000_000, 50), 3, 3),
        ("500k rows, 10 numbers + 357 levels", (500_000, 10, [200, 100, 50, 7]), 6, 3),
    ]:
        table = customer_table(*shape)
        frame = as_pandas(table)
        race_fit(job, frame, target, rounds)
        if table.height > 100_000:
            ordered = frame.sort_values("churned", ignore_index=True)
            race("  sorted by outcome", lambda f=ordered: ours(f), {"shuffled": lambda f=frame: ours(f)}, rounds=5)
            race("  Polars frame, text categories", lambda t=table: ours(t), {"pandas": lambda f=frame: ours(f)})
            extra_share(frame)


if __name__ == "__main__":
    main()
