"""The rows that a regression learns from, left on the executors: `regression.preparing`, a parcel at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from churnlens.arrays import Bools
from churnlens.errors import DataError
from churnlens.findings import Finding
from churnlens.regression.formula import Formula
from churnlens.regression.formula_factors import FactorSpec
from churnlens.regression.preparing import complete_rows, read_formula, read_weights
from churnlens.regression.sample import Sample
from churnlens.solver.design import Sums
from churnlens.spark.column_types import conformed, for_a_formula, settled, spellings
from churnlens.spark.parcels import Parcels
from churnlens.spark.passes import NAME, SparkFrame, as_polars, header, selected, summed, table_of
from churnlens.tables import ColumnType, Kind, Outcome, RawTable, ReadOptions, Roles, Table, assign_roles, read_outcome

_CELLS_FOR_ROLES = 2_000_000


@dataclass(frozen=True)
class Parcel:
    """`sample` holds those of the table's rows that are complete and have some weight."""

    table: Table
    complete: Bools
    blanks: Mapping[str, int]
    sample: Sample


@dataclass(frozen=True)
class Reading:
    """What an executor needs to read a parcel. `outcome` has a row for each of the target's levels, then a blank."""

    formula: Formula
    types: Mapping[str, ColumnType]
    outcome: Outcome
    weights: str | None
    options: ReadOptions
    findings: tuple[Finding, ...]  # those that count no cells

    @property
    def predictors(self) -> dict[str, ColumnType]:
        return {name: self.types[name] for name in self.formula.columns}

    @property
    def factors(self) -> list[FactorSpec]:
        return list(dict.fromkeys(spec for term in self.formula.terms for spec in term))

    @property
    def numbers(self) -> list[FactorSpec]:
        """The factors that use no category."""
        return [spec for spec in self.factors if all(self.types[name].kind != "category" for name in spec.columns)]

    def parcel(self, cells: pl.DataFrame, *, checked: bool = False) -> Parcel:
        table, target = conformed(cells, self.types, self.options, checked=checked), self.outcome.column
        codes = table.arrays([target])[target]
        outcome = replace(self.outcome, events=self.outcome.events[codes], known=self.outcome.known[codes])
        weights = read_weights(table, self.weights)
        sample = Sample(table.arrays(self.predictors), self.predictors, outcome.events, weights)
        complete, blanks = complete_rows(table, sample, outcome)
        wanted = complete if weights is None else complete & (weights > 0)
        return Parcel(table, complete, blanks, sample if wanted.all() else sample.take(np.flatnonzero(wanted)))


@dataclass(frozen=True)
class Rows:
    reading: Reading
    parcels: Parcels

    def summed(self, work: Callable[[Sample], Sums]) -> Sums:
        """One pass."""
        return self.parcels.summed(partial(_on_sample, self.reading, work))


def _on_sample(reading: Reading, work: Callable[[Sample], Sums], cells: pl.DataFrame) -> Iterator[Sums]:
    if len(sample := reading.parcel(cells, checked=True).sample):
        yield work(sample)


def open_rows(frame: SparkFrame, text: str, positive: object, weights: str | None, options: ReadOptions) -> Rows:
    """Makes the first pass, which caches the formula's columns and settles their types."""
    raw = header(frame, options)
    weights, findings = weights and raw.find(weights, "weights"), list(raw.findings)
    formula, target = read_formula(text, raw, partial(_roles, frame, raw), [weights], findings)
    kinds: dict[str, Kind] = dict.fromkeys([target, *formula.categorical], "category")
    used = list(dict.fromkeys([target, *formula.columns, *filter(None, [weights])]))
    parcels = Parcels(frame, used, kinds, partial(spellings, list(kinds)))
    found = parcels.fill(partial(settled, used, partial(for_a_formula, kinds), options))
    if not found:
        raise DataError(f"There are no rows in {NAME}.")
    types = {name: column for name, (column, _) in zip(used, found, strict=True)}
    outcome = read_outcome(pl.Series([*types[target].levels, None], dtype=pl.String), target, positive, churn_job=False)
    findings += [finding for _, said in found for finding in said if "cells" not in finding.details]
    findings += [finding for finding in outcome.findings if "rows" not in finding.details]
    return Rows(Reading(formula, types, outcome, weights, options, tuple(findings)), parcels)


def _roles(frame: SparkFrame, raw: RawTable, reserved: list[str]) -> Roles:
    """For a dot: judged on one executor from a sample, except that only the whole can show a column to be constant."""
    import pyarrow as pa
    from pyspark.sql import functions

    def judge(batches: Iterator[Any]) -> Iterator[Sums]:
        if rows := list(batches):
            cells = as_polars(pa.Table.from_batches(rows), raw.columns)
            roles = assign_roles(table_of(cells, raw.options), reserved=reserved)
            yield (replace(roles, table=Table(NAME, pl.DataFrame(), {})),)

    share = min(1.0, _CELLS_FOR_ROLES / len(raw.columns) / max(frame.count(), 1))
    found = summed(selected(frame, raw.columns).sample(share, 0).repartition(1), judge)
    if not found:
        raise DataError(f"There are no rows in {NAME}.")
    roles: Roles = found[0]
    dull = [str(each.column) for each in roles.findings if each.code in ("constant_column", "empty_column")]
    if share == 1 or not dull:
        return roles
    columns = selected(frame, dull)
    sizes = columns.agg(*(functions.count_distinct(functions.struct(name)) for name in columns.columns)).first()
    varied = {name for name, size in zip(dull, sizes, strict=True) if size > 1}
    return replace(
        roles,
        predictors=tuple(name for name in raw.columns if name in varied or name in roles.predictors),
        excluded={name: reason for name, reason in roles.excluded.items() if name not in varied},
    )
