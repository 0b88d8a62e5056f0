"""The terms of an order log's linear models."""

from collections.abc import Collection

import numpy as np

from churnlens.arrays import Floats, take
from churnlens.findings import Finding
from churnlens.history import Recipe
from churnlens.regression.expressions import Apply, Column, compute
from churnlens.regression.formula import TermSpec
from churnlens.regression.formula_factors import FactorSpec
from churnlens.regression.learning import median
from churnlens.regression.sample import Sample
from churnlens.solver.design import spread_rows
from churnlens.wording import listing, option

_RFM_COLUMNS = ("recency_days", "orders", "spend", "tenure_days")
_PLAINEST = ("recency_days", "orders", "mean_order_value")
_MOST_INFLATION = 20  # the other features then explain 95% of it
_ROWS_TO_COMPARE = 50_000


def logged(name: str) -> TermSpec:
    return (FactorSpec(f"log1p({name})", Apply("log1p", (Apply("max", (Column(name), 0.0)),))),)


def history_terms(sample: Sample) -> list[TermSpec]:
    """Logged recency, frequency, spend and tenure, as far as the log has them."""
    return [logged(column) for column in _RFM_COLUMNS if column in sample.types]


def linear_terms(recipe: Recipe, sample: Sample, kept: Collection[str]) -> tuple[tuple[TermSpec, ...], list[Finding]]:
    """Counts, days and money enter as logs, and a feature that follows from the others does not enter.

    In logs, spend is orders plus spend per order. With all three, each gets a huge effect that the others cancel.
    """
    skewed = {feature.name for feature in recipe.features if feature.skewed}
    terms = {name: logged(name) if name in skewed else (FactorSpec.of(name),) for name in sample.types}
    some = take(sample.columns, spread_rows(len(sample), _ROWS_TO_COMPARE))
    numbers = [name for name, column in sample.types.items() if column.kind == "number"]
    spare = _implied({name: compute(terms[name][0].expression, some) for name in numbers}, {*kept, *_PLAINEST})
    message = (
        f"The linear model leaves out {listing(spare)}, which the other features nearly determine, so that the rest "
        f"have readable effects. Restore one with {option('keep')}."
    )
    findings = [Finding("implied_features", message, details={"features": spare})] if spare else []
    return tuple(term for name, term in terms.items() if name not in spare), findings


def _implied(columns: dict[str, Floats], protected: Collection[str]) -> list[str]:
    """The column of the greatest variance inflation goes, again and again. The outcome plays no part."""
    filled = {name: np.where(np.isnan(values), median(values), values) for name, values in columns.items()}
    names = np.array([name for name, values in filled.items() if values.min() < values.max()])
    if len(names) < 2:
        return []
    correlations = np.corrcoef([filled[name] for name in names]) + 1e-9 * np.eye(len(names))
    optional, inside = ~np.isin(names, list(protected)), np.ones(len(names), bool)
    while True:
        inflation = np.linalg.inv(correlations[np.ix_(inside, inside)]).diagonal() * optional[inside]
        if inflation.max() <= _MOST_INFLATION:
            return names[~inside].tolist()
        inside[np.flatnonzero(inside)[inflation.argmax()]] = False
