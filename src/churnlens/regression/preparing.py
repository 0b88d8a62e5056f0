"""From a table and a formula to the complete rows that an ordinary logistic regression uses."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from churnlens.arrays import Bools, Floats, Ints
from churnlens.errors import ColumnError, DataError, FormulaError, LabelError
from churnlens.findings import Finding, Severity
from churnlens.regression.formula import Formula, parse_formula
from churnlens.regression.sample import Sample
from churnlens.tables import Kind, Outcome, RawTable, Table, assign_roles, read_outcome
from churnlens.wording import count, listing, number, option


@dataclass(frozen=True)
class Prepared:
    formula: Formula
    outcome: Outcome
    sample: Sample
    findings: tuple[Finding, ...]


def prepare(raw: RawTable, text: str, positive: object, weights: str | None, cluster: str | None) -> Prepared:
    weights, cluster = weights and raw.find(weights, "weights"), cluster and raw.find(cluster, "cluster")
    findings: list[Finding] = []

    def everything(target: str | None) -> tuple[str, ...]:
        roles = assign_roles(raw, reserved=[name for name in (target, weights, cluster) if name])
        findings.extend(finding for finding in roles.findings if finding.column in roles.excluded)
        return roles.predictors

    formula = parse_formula(text, raw, everything)
    if formula.target is None:
        raise FormulaError(f"The formula {text!r} names no outcome. Put it first, as in Churn ~ tenure + C(plan).")
    kinds: dict[str, Kind] = dict.fromkeys(formula.categorical, "category")
    used = list(dict.fromkeys([formula.target, *formula.columns, *filter(None, [weights])]))
    table = raw.typed(used, kinds)
    if texts := [name for name in formula.columns if table.types[name].kind == "text"]:
        table = raw.typed(used, kinds | dict.fromkeys(texts, "category"))
    outcome = read_outcome(table.frame[formula.target], formula.target, positive, churn_job=False)
    findings += [*table.findings, *outcome.findings]

    types = {name: table.types[name] for name in formula.columns}
    clusters = cluster_codes(raw.typed([cluster], {cluster: "text"}).frame[cluster]) if cluster else None
    sample = Sample(table.arrays(types), types, outcome.events, read_weights(table, weights), clusters)
    complete = _complete_rows(table, outcome, findings)
    return Prepared(formula, outcome, usable_rows(sample, complete, outcome), tuple(findings))


def read_weights(table: Table, column: str | None) -> Floats | None:
    if column is None:
        return None
    remedy = f"{option('weights')} needs a number of customers, 0 or more, in every row."
    if table.types[column].kind != "number":
        raise ColumnError(f"Column {column!r} holds {table.frame[column].drop_nulls().first()!r}, but {remedy}")
    weights = table.arrays([column])[column]
    if not (weights >= 0).all():
        bad = weights[~(weights >= 0)][0]
        raise ColumnError(f"Column {column!r} holds {'a blank' if np.isnan(bad) else number(bad)}, but {remedy}")
    return weights


def cluster_codes(labels: pl.Series) -> Ints:
    """0, 1, ... for the distinct labels. Each blank stands alone."""
    codes = labels.rank("dense").fill_null(0).to_numpy().astype(np.intp) - 1
    blank = codes < 0
    codes[blank] = codes.max() + 1 + np.arange(np.count_nonzero(blank))
    return codes


def usable_rows(sample: Sample, wanted: Bools, outcome: Outcome) -> Sample:
    """The wanted rows that have some weight, which must hold both classes."""
    wanted = wanted if sample.weights is None else wanted & (sample.weights > 0)
    sample = sample if wanted.all() else sample.take(np.flatnonzero(wanted))
    if not len(sample):
        raise DataError("No row is left to fit: each has a blank or a weight of 0. Leave out the emptiest columns.")
    if sample.events.all() or not sample.events.any():
        only = outcome.positive if sample.events.all() else outcome.negative
        raise LabelError(
            f"Column {outcome.column!r} holds only {only!r} in the {count(len(sample), 'row')} that can be used. "
            "A model needs both outcomes: check the blanks and weights."
        )
    return sample


def _complete_rows(table: Table, outcome: Outcome, findings: list[Finding]) -> Bools:
    complete = outcome.known.copy()
    blanks = {series.name: series.null_count() for series in table.frame if series.null_count()}
    for name in blanks:
        complete &= table.frame[name].is_not_null().to_numpy()
    if not outcome.known.all():
        blanks[outcome.column] = int(np.count_nonzero(~outcome.known))
    if left_out := int(np.count_nonzero(~complete)):
        message = (
            f"{count(left_out, 'row')} of {len(complete):,} left out for a blank in {listing(blanks, last='or')}. "
            "In scoring, a blank number counts as its median and a blank category as the average level."
        )
        severity: Severity = "warning" if left_out > len(complete) / 20 else "note"
        details = {"rows": left_out, "blanks": blanks}
        findings.append(Finding("incomplete_rows", message, max(blanks, key=blanks.__getitem__), severity, details))
    return complete
