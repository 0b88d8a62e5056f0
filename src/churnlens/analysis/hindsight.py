"""The audit of an order log's features. Counts and times come from before each cutoff; other columns may not."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from churnlens.analysis.audit import audit, without
from churnlens.analysis.rewriting import STRONG, History, Terms
from churnlens.arrays import BLANK, Bools, Floats, Ints
from churnlens.findings import Finding
from churnlens.history import Feature, Recipe
from churnlens.history.layout import Layout
from churnlens.regression.sample import Sample
from churnlens.tables import ColumnType
from churnlens.wording import option, percent

_NUMBER = ColumnType("number")
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class _Suspect:
    """A source column, or being in a table at all, with the features that rest on it."""

    name: str
    features: Sequence[str]
    terms: Terms
    is_fixed: bool
    since: int = 0
    column: str | None = None


def audit_features(
    everything: Sample, cutoffs: Ints, recipe: Recipe, kept: Collection[str], dropped: Collection[str], seed: int
) -> tuple[Sample, dict[str, str], list[Finding]]:
    """As `audit`. `cutoffs` numbers each row's cutoff from 0, and `kept` and `dropped` name features."""
    history, everything = History(everything, cutoffs), without(everything, dropped)
    excluded, findings = _rewritten(history, everything, cutoffs, recipe, kept)
    sources = {feature.name: (feature.table, feature.column) for feature in recipe.features if feature.column}
    flagged = {name for finding in findings if finding.code == "leak_kept" for name in finding.details["features"]}
    trusted = set(recipe.names) - set(sources) | flagged
    sample, others, said = audit(without(everything, excluded), kept, seed, trusted=trusted)
    # Twins are features of our own making, and no fault of the user's; the receipt lists them.
    findings += [
        replace(each, message=f"{each.message} It is made from the column {sources[str(each.column)][1]!r}.")
        for each in said
        if each.code != "twin_column"
    ]
    # If the last value of a column gives the outcome away, so does its mean.
    leaks = {sources[str(each.column)]: others[str(each.column)] for each in said if each.code == "leak"}
    siblings = {name: leaks[sources[name]] for name in sample.types if sources.get(name) in leaks and name not in kept}
    return without(sample, siblings), excluded | others | siblings, findings


def _rewritten(
    history: History, everything: Sample, cutoffs: Ints, recipe: Recipe, kept: Collection[str]
) -> tuple[dict[str, str], list[Finding]]:
    findings = []
    excluded: dict[str, str] = {}
    for suspect in (each for table in recipe.tables for each in _suspects(table, recipe, everything, cutoffs)):
        if not (names := [name for name in suspect.features if name in everything.types and name not in excluded]):
            continue
        found = history.evidence(suspect.terms, suspect.is_fixed, suspect.since)
        asked, others = [name for name in names if name in kept], [name for name in names if name not in kept]
        if found.sign and asked:
            message = f"{suspect.name} is used on request, but {found.sign}. If so, no figure here will hold."
            findings.append(Finding("leak_kept", message, suspect.column, "serious", {"features": asked}))
        if found.sign and others:
            excluded |= dict.fromkeys(others, f"gives away the outcome: {found.sign}")
            remedy = (
                f"If it was known at the time, restore it with {option('keep')}."
                if suspect.column
                else "Export the table with the rows of former customers too."
            )
            message = f"{suspect.name} is left out: {found.sign}. {remedy}"
            findings.append(Finding("leak", message, suspect.column, "warning", {"features": others}))
        elif others and suspect.column and suspect.is_fixed and found.added > STRONG:
            message = (
                f"{suspect.name} explains {percent(found.added, 0)} of churn beyond what the orders do. It is used; "
                f"if it holds today's value, not that at the time, remove it with {option('drop')}."
            )
            findings.append(Finding("strong_column", message, suspect.column, "warning"))
    return excluded, findings


def _suspects(table: Layout, recipe: Recipe, sample: Sample, cutoffs: Ints) -> Iterator[_Suspect]:
    features = [feature for feature in recipe.features if feature.table == table.name]
    counts = {f.name: sample.columns[f.name] > 0 for f in features if f.statistic == "count"}
    since = 0
    if table.role != "orders" and features:
        present = np.any(list(counts.values()) or [_is_known(sample.columns[f.name]) for f in features], axis=0)
        since = int(cutoffs[present].min(initial=cutoffs.max()))
        seen = cutoffs >= since
        if _absence_is_a_risk(present[seen], sample.events[seen]):
            name = f"Table {table.name!r}, by who is missing from it,"
            yield _Suspect(name, [f.name for f in features], {"present": (1.0 * present, _NUMBER)}, True, since)
    if table.event_type and (table.name, table.event_type) in recipe.fixed and len(counts) > 1:
        terms: Terms = {name: (1.0 * has, _NUMBER) for name, has in counts.items()}
        name, typed = f"Column {table.event_type!r} of {table.name}", [f.name for f in features if f.level]
        yield _Suspect(name, typed, terms, True, since, table.event_type)
    for column in table.attributes:
        made = [feature for feature in features if column in (feature.column, feature.minus)]
        is_fixed = (table.name, column) in recipe.fixed
        own = [feature for feature in made if feature.column == column and feature.name in sample.types]
        # A category that changes between orders was written at the time.
        if own and (is_fixed or table.types[column].kind != "category"):
            terms = {feature.name: _term(feature, sample) for feature in own[: 1 if is_fixed and not counts else None]}
            yield _Suspect(f"Column {column!r} of {table.name}", [f.name for f in made], terms, is_fixed, since, column)


def _is_known(values: Floats | Ints) -> Bools:
    return ~np.isnan(values) if values.dtype.kind == "f" else values != BLANK


def _absence_is_a_risk(present: Bools, events: Bools) -> bool:
    enough = min(present.sum(), (~present).sum()) >= _FEWEST_ROWS
    return bool(enough and events[~present].mean() > events[present].mean())


def _term(feature: Feature, sample: Sample) -> tuple[Floats | Ints, ColumnType]:
    """Numbers are logged, as the history is, so that a total shows whether it is a factor or a divisor."""
    values = sample.columns[feature.name]
    if feature.kind == "category":
        return values, sample.types[feature.name]
    return (np.arcsinh(values) if (values <= 0).any() else np.log(values)), _NUMBER
