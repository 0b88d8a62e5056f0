"""From a table and a formula to the complete rows that an ordinary logistic regression uses."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from churnlens.arrays import Bools, Floats
from churnlens.errors import ColumnError, DataError, FormulaError, LabelError
from churnlens.findings import Finding, Severity
from churnlens.regression.formula import Formula, parse_formula
from churnlens.regression.sample import Sample
from churnlens.tables import Kind, Outcome, RawTable, Roles, Table, assign_roles, cluster_codes, read_outcome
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
    formula, target = read_formula(
        text, raw, lambda held: assign_roles(raw, reserved=held), [weights, cluster], findings
    )
    kinds: dict[str, Kind] = dict.fromkeys(formula.categorical, "category")
    used = list(dict.fromkeys([target, *formula.columns, *filter(None, [weights])]))
    table = raw.typed(used, kinds)
    if texts := [name for name in formula.columns if table.types[name].kind == "text"]:
        table = raw.typed(used, kinds | dict.fromkeys(texts, "category"))
    outcome = read_outcome(table.frame[target], target, positive, churn_job=False)
    findings += [*table.findings, *outcome.findings]

    types = {name: table.types[name] for name in formula.columns}
    clusters = cluster_codes(raw.typed([cluster], {cluster: "text"}).frame[cluster]) if cluster else None
    sample = Sample(table.uncopied(types), types, outcome.events, read_weights(table, weights), clusters)
    complete, blanks = complete_rows(table, sample, outcome)
    findings += incomplete_findings(int(np.count_nonzero(~complete)), len(complete), blanks)
    return Prepared(formula, outcome, usable_rows(sample, complete, outcome), tuple(findings))


def read_formula(
    text: str,
    raw: RawTable,
    roles_without: Callable[[list[str]], Roles],
    reserved: Sequence[str | None],
    findings: list[Finding],
) -> tuple[Formula, str]:
    """The formula and its target. Why a dot passes over a column is added to `findings`."""

    def everything(target: str | None) -> tuple[str, ...]:
        roles = roles_without([name for name in (target, *reserved) if name])
        findings.extend(finding for finding in roles.findings if finding.column in roles.excluded)
        return roles.predictors

    formula = parse_formula(text, raw, everything)
    if formula.target is None:
        raise FormulaError(f"The formula {text!r} names no outcome. Put it first, as in Churn ~ tenure + C(plan).")
    return formula, formula.target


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


def usable_rows(sample: Sample, wanted: Bools, outcome: Outcome) -> Sample:
    """The wanted rows that have some weight, which must hold both classes."""
    wanted = wanted if sample.weights is None else wanted & (sample.weights > 0)
    usable = sample if wanted.all() else sample.take(np.flatnonzero(wanted))
    if not len(usable):
        raise DataError(f"No row is left to fit: each has a blank or a weight of 0. {_remedy(sample)}")
    if usable.events.all() or not usable.events.any():
        only = outcome.positive if usable.events.all() else outcome.negative
        raise LabelError(
            f"Column {outcome.column!r} holds only {only!r} in the {count(len(usable), 'row')} that can be used. "
            f"A model needs both outcomes. {_remedy(sample)}"
        )
    return usable


def _remedy(sample: Sample) -> str:
    def blanks(name: str) -> int:
        return int(np.count_nonzero(sample.is_blank(name)))

    emptiest = max(sample.columns.keys() & sample.types.keys(), key=lambda name: (blanks(name), name), default=None)
    if emptiest is None or not blanks(emptiest):
        return "Check the outcomes and weights."
    return f"Leave out {emptiest!r}, which is blank in {count(blanks(emptiest), 'row')}."


def complete_rows(table: Table, sample: Sample, outcome: Outcome) -> tuple[Bools, dict[str, int]]:
    """The rows with no blank, and the number of blanks in each column that has any."""
    blanks = {name: nulls for name in sample.types if (nulls := table.frame.get_column(name).null_count())}
    complete = outcome.known
    for name in blanks:
        complete = complete & ~sample.is_blank(name)
    if not outcome.known.all():
        blanks[outcome.column] = int(np.count_nonzero(~outcome.known))
    return complete, blanks


def incomplete_findings(left_out: int, rows: int, blanks: Mapping[str, int]) -> Iterator[Finding]:
    if left_out:
        message = (
            f"{count(left_out, 'row')} of {rows:,} left out for a blank in {listing(blanks, last='or')}. "
            "In scoring, a blank number counts as its median and a blank category as the average level."
        )
        severity: Severity = "warning" if left_out > rows / 20 else "note"
        details = {"rows": left_out, "blanks": dict(blanks)}
        yield Finding("incomplete_rows", message, max(blanks, key=blanks.__getitem__), severity, details)
