"""The audit of an order log's features. Counts and times come from before each cutoff; other columns may not."""

from dataclasses import replace

import numpy as np

from churnlens.analysis.audit import audit, without
from churnlens.analysis.backtest import history_terms
from churnlens.arrays import Bools
from churnlens.findings import Finding
from churnlens.history import Log, Recipe
from churnlens.history.ledger import CUSTOMERS
from churnlens.regression.fit_statistics import fit_statistics
from churnlens.regression.formula_factors import FactorSpec
from churnlens.regression.learning import Pooling
from churnlens.regression.regress import regress
from churnlens.regression.sample import Sample
from churnlens.solver.design import spread_rows
from churnlens.wording import option, percent

# What is known at sign-up adds little to what a customer's own orders say. Today's status or tier adds far more.
_MOST_ADDED = 0.06
_CLEAR_CHI2 = 30
_MOST_ROWS = 20_000


def audit_features(
    everything: Sample, latest: Bools, log: Log, recipe: Recipe, seed: int
) -> tuple[Sample, dict[str, str], list[Finding]]:
    """As `audit`. `latest` marks the rows of the last cutoff."""
    asked = {(table.name, name) for table in log.tables for name in table.kept}
    sources = {feature.name: feature for feature in recipe.features if feature.column}
    kept = [name for name, feature in sources.items() if (feature.table, feature.column) in asked]
    sample, excluded, said = audit(everything, kept, seed, trusted=set(recipe.names) - set(sources))
    # Twins are features of our own making, which the user can neither help nor name; the receipt lists them.
    findings = [
        replace(each, message=f"{each.message} It is made from the column {sources[str(each.column)].column!r}.")
        for each in said
        if each.code != "twin_column"
    ]
    flagged = {each.column for each in said if each.code == "leak_kept"}
    for name, feature in sources.items():
        if feature.table != CUSTOMERS or feature.statistic != "value" or name in {*excluded, *flagged}:
            continue
        if name in sample.types and (added := _added_to_history(name, everything, latest)) > _MOST_ADDED:
            sign = f"it explains {percent(added, 0)} of churn beyond what the orders do, as a rewritten column would"
            if name in kept:
                message = f"Column {feature.column!r} is used on request, but {sign}. If so, no figure here will hold."
                findings.append(Finding("leak_kept", message, name, "serious"))
                continue
            excluded[name] = f"gives away the outcome: {sign}"
            message = (
                f"Column {feature.column!r} of the customers is left out: {sign}. If it never changes after sign-up, "
                f"restore it with {option('keep')}."
            )
            findings.append(Finding("leak", message, name, "warning"))
    return without(sample, excluded), excluded, findings


def _added_to_history(name: str, everything: Sample, latest: Bools) -> float:
    """The clear rise in McFadden's R² over recency, frequency, spend and tenure, at the last cutoff or before."""
    rises = [0.0]
    for rows in map(np.flatnonzero, (latest, ~latest)):
        part = everything.take(rows[spread_rows(len(rows), _MOST_ROWS)])
        if part.events.all() or not part.events.any():
            continue
        terms, pooling = history_terms(part), Pooling(20)
        before, after = (fit_statistics(regress(t, part, pooling)) for t in (terms, [*terms, (FactorSpec.of(name),)]))
        if (chi2 := after.lr_chi2 - before.lr_chi2 - 2 * (after.df - before.df)) > _CLEAR_CHI2:
            rises.append(chi2 / (-2 * after.null_log_likelihood))
    return max(rises)
