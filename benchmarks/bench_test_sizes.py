"""How often the goodness-of-fit tests reject a correct model at the 5% level, and if advice finds planted terms."""

import sys
from collections import Counter

import numpy as np
from scipy.special import expit

from churnlens.regression.diagnostics.advice import form_advice
from churnlens.regression.diagnostics.goodness_of_fit import TESTS, GoodnessOfFit
from churnlens.regression.diagnostics.verdict import fit_verdict
from churnlens.regression.fit_statistics import fit_statistics
from churnlens.regression.formula_factors import FactorSpec
from churnlens.regression.regress import regress
from churnlens.regression.sample import Sample
from churnlens.tables import ColumnType

RUNS = 2000
LIMIT = 0.09


def normal(rng, rows, strength=1.0, intercept=-1.0):
    a, b, c, d = rng.normal(size=(4, rows))
    return {"a": a, "b": b, "c": c, "d": d}, intercept + strength * (0.8 * a - 0.5 * b + 0.3 * c)


def mixed(rng, rows):
    tenure, spend = rng.integers(1, 73, rows).astype(float), rng.lognormal(3, 0.8, rows)
    calls, plan = rng.poisson(1.2, rows).astype(float), rng.choice(4, rows, p=[0.55, 0.3, 0.1, 0.05])
    logits = -0.03 * tenure + 0.01 * spend + 0.3 * calls + np.array([-0.6, -1.2, -1.5, 0])[plan]
    return {"tenure": tenure, "spend": spend, "calls": calls, "plan": plan}, logits


def categorical(rng, rows):
    a, b, c = (rng.integers(0, levels, rows) for levels in (3, 4, 2))
    return {"a": a, "b": b, "c": c}, -1.5 + 0.6 * a - 0.3 * b + 0.8 * c


CORRECT = {
    "200 rows": lambda rng: normal(rng, 200),
    "2,000 rows": lambda rng: normal(rng, 2000),
    "weak effects": lambda rng: normal(rng, 1000, strength=0.2),
    "strong effects": lambda rng: normal(rng, 1000, strength=3),
    "rare churn": lambda rng: normal(rng, 2000, intercept=-3.8),
    "skewed and mixed": lambda rng: mixed(rng, 1000),
    "categories only": lambda rng: categorical(rng, 1000),
}
PLANTED = {"spline(b)": lambda x: 0.3 * x["b"] ** 2, "a:d": lambda x: 0.4 * x["a"] * x["d"]}


def fitted(rng, columns, logits):
    types = {
        name: ColumnType("number") if values.dtype == float else ColumnType("category", tuple("pqrs"))
        for name, values in columns.items()
    }
    sample = Sample(columns, types, rng.random(len(logits)) < expit(logits))
    return regress([(FactorSpec.of(name),) for name in columns], sample)


def rejections(make, runs=RUNS):
    """Each test's share of the runs in which it applied, and the shares with advice and with a verdict of misfit."""
    rng = np.random.default_rng(1)
    rejected, applied = Counter(), Counter(advice=runs, verdict=runs)
    for _ in range(runs):
        regression = fitted(rng, *make(rng))
        goodness, advice = GoodnessOfFit(regression), form_advice(regression)
        applied.update(name for name, test in goodness.tests.items() if not np.isnan(test.p_value))
        rejected.update(name for name, test in goodness.tests.items() if test.p_value < 0.05)
        rejected["advice"] += bool(advice.suggestions)
        rejected["verdict"] += fit_verdict(regression, fit_statistics(regression), goodness, advice).form == "misfit"
    return {name: rejected[name] / applied[name] for name in (*TESTS, "advice", "verdict")}


def found(term, runs):
    """The share of runs in which the planted term is the first suggestion."""
    rng = np.random.default_rng(2)
    hits = 0
    for _ in range(runs):
        columns, logits = normal(rng, 2000)
        hits += form_advice(fitted(rng, columns, logits + PLANTED[term](columns))).suggestions[:1] == (term,)
    return hits / runs


def main():
    worst = 0
    for job, make in CORRECT.items():
        rates = rejections(make)
        worst = max(worst, *(rates[name] for name in TESTS))
        print(f"{job}: " + ", ".join(f"{name} {rate:.1%}" for name, rate in rates.items()), flush=True)
    print(f"Highest rejection rate in {RUNS:,} runs: {worst:.1%} (limit {LIMIT:.0%})")
    shares = {term: found(term, 500) for term in PLANTED}
    print("Planted term suggested first: " + ", ".join(f"{term} {share:.1%}" for term, share in shares.items()))
    if worst > LIMIT or min(shares.values()) < 0.9:
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
