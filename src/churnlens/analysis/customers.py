"""A customer table made ready for a study: roles settled, leaks and twins out, and repeats kept together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from churnlens.analysis.audit import audit
from churnlens.analysis.cautions import column_cautions
from churnlens.analysis.leaks import telltales
from churnlens.analysis.repeats import joined, repeated_customers, repeated_rows
from churnlens.analysis.trial import VALUE
from churnlens.analysis.validation import FEWEST_OF_A_CLASS
from churnlens.arrays import Floats, Ints
from churnlens.errors import DataError, FormulaError, OptionError
from churnlens.evaluation import Goal
from churnlens.findings import Finding
from churnlens.models.telltales import Telltale
from churnlens.regression.formula import TermSpec, parse_formula
from churnlens.regression.formula_factors import FactorSpec
from churnlens.regression.preparing import read_weights, usable_rows
from churnlens.regression.sample import Sample
from churnlens.tables import Outcome, RawTable, Roles, Table, assign_roles, cluster_codes, read_outcome
from churnlens.wording import count, listing, option


@dataclass(frozen=True)
class ColumnChoices:
    """What the user has said about the columns."""

    target: str
    churned: object = None
    id: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    formula: str | None = None
    weights: str | None = None
    group: str | None = None
    time: str | None = None


@dataclass(frozen=True)
class Customers:
    table: Table  # every row
    id: str | None
    outcome: Outcome
    sample: Sample  # the rows whose outcome is known; its clusters are whatever a random split must not part
    independent: bool  # False if the clusters are customers or named groups, for which errors must allow
    terms: tuple[TermSpec, ...]
    excluded: Mapping[str, str]
    telltales: tuple[Telltale, ...]
    findings: tuple[Finding, ...]


def read_customers(raw: RawTable, choices: ColumnChoices, values: Floats | None, seed: int) -> Customers:
    target = raw.find(choices.target, "target")
    weights, time = (
        name and raw.find(name, role) for name, role in ((choices.weights, "weights"), (choices.time, "time"))
    )
    group = choices.group and raw.find(choices.group, "group")
    named = None if choices.formula is None else parse_formula(choices.formula, raw, lambda _: ())
    if named and named.target not in (None, target):
        raise FormulaError(
            f"The formula models {named.target!r}, but {option('target')} is {target!r}. Make them agree."
        )
    reserved = [name for name in (target, weights, time) if name]
    if named and (taken := [name for name in named.columns if name in reserved]):
        raise FormulaError(f"The formula uses {listing(taken)}, which already has another job. Take it out.")
    kept = {raw.find(name, "keep") for name in choices.keep} | set(named.columns if named else ())
    categorical = [*choices.categorical, *(named.categorical if named else ())]
    roles = assign_roles(raw, reserved=reserved, id=choices.id, drop=choices.drop, keep=kept, categorical=categorical)
    table = roles.table
    outcome = read_outcome(table.frame[target], target, choices.churned, churn_job=True)
    findings = [*outcome.findings, *table.findings, *roles.findings]
    excluded = dict(roles.excluded)

    def terms_over(columns: Sequence[str]) -> tuple[tuple[TermSpec, ...], list[str]]:
        if choices.formula is None:
            return tuple((FactorSpec.of(name),) for name in columns), list(columns)
        formula = parse_formula(choices.formula, raw, lambda _: columns)
        return formula.terms, [name for name in table.types if name in formula.columns]

    usable = [name for name in roles.predictors if name != group or name in kept]
    if group in roles.predictors and group not in usable:
        excluded[group] = "the grouping for validation"
    predictors = _require_predictors(terms_over(usable)[1], excluded)
    owners = _owners(raw, roles, group, findings)
    copies, notes = (None, []) if weights else repeated_rows(pl.DataFrame([table.frame[name] for name in predictors]))
    columns = table.arrays(predictors) | ({} if values is None else {VALUE: values})
    clusters = joined([codes for codes in (*owners, copies) if codes is not None])
    types = {name: table.types[name] for name in predictors}
    sample = Sample(columns, types, outcome.events, _weights(table, weights), clusters)
    sample = _with_enough_of_each(usable_rows(sample, outcome.known, outcome), outcome)

    sample, left_out, said = audit(sample, kept, seed)
    excluded |= left_out
    leaks = {each.column: types[each.column] for each in said if each.code == "leak" and each.column}
    signs = telltales(replace(sample, types=leaks), seed) if leaks else ()
    terms, predictors = terms_over(list(sample.types))
    _require_predictors(predictors, excluded)
    findings += [*said, *notes, *column_cautions(sample)]
    return Customers(table, roles.id, outcome, sample, not owners, terms, excluded, signs, tuple(findings))


def _owners(raw: RawTable, roles: Roles, group: str | None, findings: list[Finding]) -> list[Ints]:
    """Who each row belongs to, by every column that says so and repeats: the ID, an e-mail address, a phone number."""
    owners = []
    others = [str(finding.column) for finding in roles.findings if finding.code == "other_id"]
    for name in filter(None, [roles.id, *others]):
        labels = roles.table.frame[name] if name == roles.id else raw.typed([name], {name: "text"}).frame.to_series()
        codes, said = repeated_customers(labels, sure=name == roles.id)
        owners += [] if codes is None else [codes]
        findings += said
    if group:
        owners.append(cluster_codes(raw.typed([group], {group: "text"}).frame.to_series()))
    return owners


def _weights(table: Table, column: str | None) -> Floats | None:
    """Counts as they are. Sampling weights have no scale of their own, and are given a mean of 1."""
    weights = read_weights(table, column)
    return weights if weights is None or (weights == np.floor(weights)).all() else weights / weights[weights > 0].mean()


def _require_predictors(predictors: list[str], excluded: Mapping[str, str]) -> list[str]:
    if not predictors:
        reasons = "; ".join(f"{name!r}: {reason}" for name, reason in list(excluded.items())[:5])
        remedy = f" Left out: {reasons}. Restore one with {option('keep')}." if excluded else " Add some to the table."
        raise DataError(f"There is no column to predict from.{remedy}")
    return predictors


def _with_enough_of_each(sample: Sample, outcome: Outcome) -> Sample:
    sizes = (sample.event_size, sample.size - sample.event_size)
    if sample.has_sampling_weights:
        sizes = int(sample.events.sum()), int((~sample.events).sum())
    for label, size in zip((outcome.positive, outcome.negative), sizes, strict=True):
        if size < FEWEST_OF_A_CLASS:
            raise DataError(
                f"Column {outcome.column!r} is {label!r} for only {count(size, 'customer')}. "
                f"Validating a model takes at least {FEWEST_OF_A_CLASS} of each outcome: add more rows."
            )
    return sample


def read_test_file(raw: RawTable, customers: Customers, choices: ColumnChoices, values: Floats | None) -> Sample:
    """A separate table with outcomes, read as the training table was."""
    types, trained_on = customers.sample.types, customers.outcome
    column = raw.find(trained_on.column, "target")
    outcome = read_outcome(raw.typed([column]).frame.to_series(), column, trained_on.positive, churn_job=True)
    columns = raw.conformed(types).arrays() | ({} if values is None else {VALUE: values})
    name = choices.weights and raw.find(choices.weights, "weights")
    weights = _weights(raw.typed([name]), name) if name else None
    return usable_rows(Sample(columns, types, outcome.events, weights), outcome.known, outcome)


def value_column(raw: RawTable, name: str) -> Floats:
    name = raw.find(name, "value")
    return raw.typed([name], {name: "number"}).arrays()[name]


def read_values(raw: RawTable, goal: Goal, findings: list[Finding]) -> Floats | None:
    """Each row's value, if the goal has one for each customer."""
    if goal.payoff is None or not goal.payoff.varies:
        return None
    payoff = goal.payoff.with_values(value_column(raw, goal.value_column)) if goal.value_column else goal.payoff
    rows = raw.height
    if payoff.values is None or len(payoff.values) != rows:
        raise OptionError(f"{option('value')} needs a number for each of the {rows:,} rows of {raw.name}, or a column.")
    findings += payoff.findings()
    return payoff.values
