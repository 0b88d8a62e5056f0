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


def goodness_of_fit():
    for job, shape in [("24 numbers + 6 categories", MILLION), ("50 numbers", (1_000_000, 50))]:
        table = customer_table(*shape)
        rounds = []
        for _ in range(3):
            fitting, model = seconds(lambda table=table: fit(table))
            rounds.append((fitting, seconds(lambda model=model: (model.goodness_of_fit(), model.hosmer_lemeshow()))[0]))
        fitting, testing = np.median(rounds, axis=0)
        outcome = "met" if testing <= 3 * fitting else "MISSED"
        print(
            f"All goodness-of-fit tests, 1M rows, {job}: {testing / fitting:.2f} fits (limit 3: {outcome}) "
            f"| tests {testing:.3g} s, fit {fitting:.3g} s"
        )


def refitter(frame, terms):
    """AIC of any subset of terms, with the design built once and each fit started from the last full one."""
    blocks = {term: pd.get_dummies(frame[[term]], drop_first=True, dtype=float).to_numpy(float) for term in terms}
    y, known = frame["returnCustomer"].to_numpy(float), {}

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


def term_search():
    frame = pd.read_csv(public("return_customers.csv"), index_col=0).drop(columns=["ID", "orderDate"])
    frame = frame.astype(dict.fromkeys(["title", "websiteDesign", "paymentMethod"], "category"))
    terms = [name for name in frame.columns if name != "returnCustomer"]
    formula = "returnCustomer ~ " + " + ".join(terms).replace("websiteDesign", "C(websiteDesign)")
    model, aic = cl.logistic(frame, formula, positive=1), refitter(frame, terms)
    aic(terms, remember=True)
    race(
        "Drop-one tests of a fitted model, return_customers",
        lambda: model.drop_one()["aic"].to_list(),
        {"statsmodels": lambda: [aic([other for other in terms if other != term]) for term in terms]},
        target=10,
        rounds=5,
        agree=lambda a, b: np.allclose(a, b, rtol=1e-9),
    )
    race(
        "Fit with stepwise selection by AIC, return_customers",
        lambda: cl.logistic(frame, formula, positive=1, select="aic").fit_statistics().aic,
        {"statsmodels": lambda: their_stepwise(frame, terms)},
        target=10,
        agree=lambda a, b: np.isclose(a, b, rtol=1e-9),
    )


def lasso_path():
    table = customer_table(100_000, 50)
    x, y = table.drop("churned").to_numpy(), table["churned"].to_numpy()
    x = np.asfortranarray((x - x.mean(axis=0)) / x.std(axis=0))
    strengths = np.abs(x.T @ (y - y.mean())).max() / len(y) * np.geomspace(1, 1e-4, 100)

    def ours():
        design = Design.build(list(x.T), y == 1)
        return np.array([design.layout.coefficients(point) for point in ElasticNet(design, 1.0).path(strengths)])

    def glum():
        model = GeneralizedLinearRegressor(family="binomial", l1_ratio=1, alpha_search=True, alpha=list(strengths))
        return np.column_stack([model.fit(x, y).intercept_path_, model.coef_path_])

    def objectives(path):
        logits = path[:, :1] + path[:, 1:] @ x.T
        return (np.logaddexp(0, logits) - y * logits).mean(axis=1) + strengths * np.abs(path[:, 1:]).sum(axis=1)

    def as_good(a, b):
        return bool((objectives(a) <= objectives(b) + 1e-9).all()) and np.allclose(a, b, atol=5e-3)

    race("100-step lasso path, 100k rows x 50", ours, {"glum": glum}, target=5, agree=as_good)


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
    for part in (goodness_of_fit, term_search, lasso_path, whole_checkup):
        part()


if __name__ == "__main__":
    main()
