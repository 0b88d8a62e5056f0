"""What the check-up costs: against our own fit, against the same loops over statsmodels, and against glum."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor

import churnlens as cl
from benchmarks.customers import customer_table
from benchmarks.harness import public, race, seconds
from churnlens.solver import Design
from churnlens.solver.elastic_net import ElasticNet

MILLION = (1_000_000, 24, [3, 4, 5, 6, 8, 12])


def fit(table, **options):
    model = cl.logistic(
        table, "churned ~ " + " + ".join(name for name in table.columns if name != "churned"), **options
    )
    model.coefficients()
    return model


def goodness_of_fit(job, table):
    rounds = []
    for _ in range(3):
        fitting, model = seconds(lambda: fit(table))
        rounds.append((fitting, seconds(lambda model=model: (model.goodness_of_fit(), model.hosmer_lemeshow()))[0]))
    fitting, testing = np.median(rounds, axis=0)
    outcome = "met" if testing <= 3 * fitting else "MISSED"
    print(
        f"All goodness-of-fit tests, {job}: {testing / fitting:.2f} fits (limit 3: {outcome}) "
        f"| tests {testing:.3g} s, fit {fitting:.3g} s"
    )


def refitter(frame, terms):
    """AIC of any subset of terms, with the design built once and each fit started from the last full one."""
    blocks = {term: pd.get_dummies(frame[[term]], drop_first=True, dtype=float).to_numpy(float) for term in terms}
    blocks = {term: block - block.mean(axis=0) for term, block in blocks.items()}  # or a warm start can diverge
    y, known = frame["churned"].to_numpy(float), {}

    def aic(kept, remember=False):
        x = np.column_stack([np.ones(len(y)), *(blocks[term] for term in kept)])
        names = ["", *(f"{term} {j}" for term in kept for j in range(blocks[term].shape[1]))]
        result = sm.Logit(y, x, check_rank=False).fit([known.get(name, 0) for name in names], disp=0, skip_hessian=True)
        if remember:
            known.update(zip(names, result.params, strict=True))
        return 2 * len(names) - 2 * result.llf

    return aic


def their_stepwise(frame, terms):
    aic, kept = refitter(frame, terms), set(terms)
    while True:
        current = aic(sorted(kept), remember=True)
        best, term = min((aic(sorted(kept ^ {term})), term) for term in terms)
        if best >= current:
            return current
        kept ^= {term}


def return_customers():
    frame = pd.read_csv(public("return_customers.csv"), index_col=0).drop(columns=["ID", "orderDate"])
    categories = {
        name: frame[name].astype(str).astype("category") for name in ("title", "websiteDesign", "paymentMethod")
    }
    return frame.assign(**categories).rename(columns={"returnCustomer": "churned"})


def drop_one(job, frame, rounds=5):
    terms = frame.columns.drop("churned").tolist()
    model, aic = fit(frame), refitter(frame.dropna(), terms)
    aic(terms, remember=True)
    race(
        f"Drop-one tests of a fitted model, {job}",
        lambda: model.drop_one()["aic"].to_list(),
        {"statsmodels": lambda: [aic([other for other in terms if other != term]) for term in terms]},
        10,
        rounds,
        agree=lambda a, b: np.allclose(a, b, rtol=1e-9),
    )


def stepwise(job, frame, rounds=3):
    race(
        f"Fit with stepwise selection by AIC, {job}",
        lambda: fit(frame, select="aic").fit_statistics().aic,
        {"statsmodels": lambda: their_stepwise(frame.dropna(), frame.columns.drop("churned").tolist())},
        10,
        rounds,
        agree=lambda a, b: np.isclose(a, b, rtol=1e-9),
    )


def lasso_path(job, table, rounds=3):
    """On a table of numbers."""
    x, y = table.drop("churned").to_numpy(), table["churned"].to_numpy()
    x = np.asfortranarray((x - x.mean(axis=0)) / x.std(axis=0))
    strengths = np.abs(x.T @ (y - y.mean())).max() / len(y) * np.geomspace(1, 1e-4, 100)

    def ours():
        design = Design.build(list(x.T), y == 1)
        return np.array([design.layout.coefficients(point) for point in ElasticNet(design, 1.0).path(strengths)])

    def glum():
        # Its default tolerance, 1e-4, stops short of the answer when events are rare.
        settings = {"l1_ratio": 1, "alpha_search": True, "gradient_tol": 1e-4 * min(1, 5 * y.mean())}
        model = GeneralizedLinearRegressor(family="binomial", alpha=list(strengths), **settings)
        return np.column_stack([model.fit(x, y).intercept_path_, model.coef_path_])

    def objectives(path):
        logits = path[:, :1] + path[:, 1:] @ x.T
        return (np.logaddexp(0, logits) - y * logits).mean(axis=1) + strengths * np.abs(path[:, 1:]).sum(axis=1)

    def as_good(a, b):
        return bool((objectives(a) <= objectives(b) + 1e-9).all()) and np.allclose(a, b, atol=5e-3)

    race(f"100-step lasso path, {job}", ours, {"glum": glum}, 5, rounds, as_good)


def whole_checkup():
    large = customer_table(*MILLION)
    rare = (pl.int_range(pl.len()) % 5000 == 0) & (pl.col("churned") == 0)
    separated = large.with_columns(c0=pl.when(rare).then(pl.lit("rare")).otherwise("c0"))
    cases = {
        "Telco, all columns": lambda: cl.logistic(public("telco.csv"), "Churn ~ ."),
        "1M rows x 30 columns": lambda: fit(large),
        "the same with one pure level (Firth)": lambda: fit(separated),
        "20,000 rows x 500 columns": lambda wide=customer_table(20_000, 500): fit(wide),  # noqa: B008
    }
    for job, fitted in cases.items():
        fitting, model = seconds(fitted)
        print(f"Whole check-up, {job}: {seconds(model.checkup)[0]:.3g} s | fit {fitting:.3g} s")


def main():
    warnings.simplefilter("ignore")
    fit(customer_table(500, 2, [3])).checkup()
    goodness_of_fit("1M rows, 24 numbers + 6 categories", customer_table(*MILLION))
    goodness_of_fit("1M rows, 50 numbers", customer_table(1_000_000, 50))
    drop_one("return_customers", return_customers())
    stepwise("return_customers", return_customers())
    lasso_path("100k rows x 50", customer_table(100_000, 50))
    whole_checkup()


if __name__ == "__main__":
    main()
