"""One pass that counts what an encoding is learnt from. The local code then learns it from those counts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import msgspec
import numpy as np
import polars as pl

from churnlens.arrays import Floats
from churnlens.errors import FormulaError
from churnlens.findings import Finding
from churnlens.models.intake import merged_findings
from churnlens.regression.expressions import Column, Expression, compute
from churnlens.regression.factors import Factor, Number
from churnlens.regression.formula_factors import FactorSpec
from churnlens.regression.learning import coded_terms, finite_values, learn_factor, quantiles, shaped_number
from churnlens.regression.preparing import incomplete_findings, usable_rows
from churnlens.regression.sample import Sample
from churnlens.regression.terms import Encoding
from churnlens.solver.design import Sums, Totals
from churnlens.solver.layout import Layout
from churnlens.spark.passes import Keyed
from churnlens.spark.rows import Reading, Rows
from churnlens.spark.summaries import Histogram, Quadrature, Sketch

_ROWS_TO_PLAN_FROM = 257


@dataclass(frozen=True, kw_only=True)
class Census(Sample):
    """A sample of which only sums are known. Its own rows are just the classes that occur."""

    totals: Totals
    with_outcome: int  # rows, complete or not
    fractional: bool  # whether some weight is not whole
    levels: Mapping[str, Floats]  # for each category, the weight at each level: of non-events, then of events
    sketches: Mapping[Expression, Sketch]
    quadratures: Mapping[FactorSpec, Quadrature]
    findings: tuple[Finding, ...]

    def __len__(self) -> int:
        return self.totals.rows

    @property
    def size(self) -> float:
        return self.totals.weight

    @property
    def event_size(self) -> float:
        return self.totals.event_weight

    @property
    def has_sampling_weights(self) -> bool:
        return self.fractional

    def by_level(self, column: str) -> Sample:
        """A category and the outcome, as one weighted row for each pair of them."""
        events, codes = np.nonzero(self.levels[column])
        return Sample({column: codes}, self.types, events == 1, self.levels[column][events, codes])

    def as_repeats(self, weights: Floats) -> Floats:
        """Sums of weights on the scale on which `quantiles` would count the rows' own."""
        return weights / min(self.size / len(self), 1)

    def quantiles(self, expression: Expression, shares: Floats) -> Floats:
        sketch = self.sketches[expression]
        return quantiles(sketch.values, self.as_repeats(sketch.weights), shares)

    def median(self, expression: Expression) -> float:
        return float(self.quantiles(expression, np.array([0.5]))[0])


def take_census(rows: Rows) -> Census:
    reading = rows.reading
    work = partial(_count, reading, _numbers(rows))
    every, left_out, blanks, said, totals, fractional, levels, sketches, quadratures = rows.parcels.summed(work)
    size, events, weight, event_weight = totals.tolist()
    classes = np.array([False, True])[[size > events, events > 0]]
    counted = [finding for finding in merged_findings([said]) if "cells" in finding.details]
    census = Census(
        columns={},
        types={name: reading.types[name] for name in reading.predictors},
        events=classes,
        weights=None if reading.weights is None else np.ones(len(classes)),
        totals=Totals(int(size), int(events), weight, event_weight),
        with_outcome=every - blanks.get(reading.outcome.column, 0),
        fractional=fractional > 0,
        levels=levels,
        sketches=sketches,
        quadratures=quadratures,
        findings=(*rows.findings, *counted, *incomplete_findings(left_out, every, blanks)),
    )
    usable_rows(census, np.ones(len(classes), bool), reading.outcome)
    return census


def _numbers(rows: Rows) -> list[FactorSpec]:
    specs = dict.fromkeys(spec for term in rows.formula.terms for spec in term)
    return [spec for spec in specs if all(rows.reading.types[name].kind != "category" for name in spec.columns)]


def _count(reading: Reading, numbers: list[FactorSpec], cells: pl.DataFrame) -> Iterator[Sums]:
    parcel = reading.parcel(cells)
    sample, levels, sketches, quadratures = parcel.sample, Keyed(), Keyed(), Keyed()
    weights = sample.row_weights
    for name, column in sample.types.items() if len(sample) else ():
        if column.kind == "category":
            levels[name] = np.array([sample.level_counts(name, of)[:-1] for of in (~sample.events, sample.events)])
        else:
            sketches[Column(name)] = Sketch.of(sample.columns[name], weights)
    for spec in numbers if len(sample) else ():
        if spec.expression not in sketches:
            try:
                sketches[spec.expression] = Sketch.of(finite_values(spec, sample), weights)
            except FormulaError as error:  # which has counted this parcel's rows alone
                raise FormulaError(str(error).replace("finite value in", "finite value in at least", 1)) from None
        if spec.shape == "poly":
            quadratures[spec] = Quadrature.of(compute(spec.expression, sample.columns), weights, spec.degree)
    totals = np.array([len(sample), np.count_nonzero(sample.events), sample.size, sample.event_size], float)
    said = [finding for finding in parcel.table.findings if "cells" in finding.details]
    left_out, fractional = int(np.count_nonzero(~parcel.complete)), int(sample.has_sampling_weights)
    yield cells.height, left_out, Keyed(parcel.blanks), said, totals, fractional, levels, sketches, quadratures


def learn_encoding(rows: Rows, census: Census) -> Encoding:
    numbers = _numbers(rows)
    factors: dict[FactorSpec, Factor] = {}
    for spec in dict.fromkeys(spec for term in rows.formula.terms for spec in term):
        if spec not in numbers:
            category = next(name for name in spec.columns if name in census.levels)
            factors[spec] = learn_factor(spec, census.by_level(category), None)
    shaped = _splines(rows, census, [spec for spec in numbers if spec.shape == "spline"])
    shaped |= {spec: shaped_number(spec, rule.values, rule.weights) for spec, rule in census.quadratures.items()}
    for spec in numbers:
        factor = shaped.get(spec) or Number(spec.label, spec.expression, 0.0)
        factors[spec] = msgspec.structs.replace(factor, fill=census.median(spec.expression))
    return Encoding(coded_terms(rows.formula.terms, factors))


def _splines(rows: Rows, census: Census, specs: list[FactorSpec]) -> dict[FactorSpec, Number]:
    """Knots at exact quantiles: each pass splits the bins around them, until those hold one value each."""
    edges, factors = {spec: census.sketches[spec.expression].values for spec in specs}, {}
    while edges:
        (histograms,) = rows.summed(partial(_histograms, edges))
        edges = {}
        for spec, histogram in histograms.items():
            bins = histogram.filled()
            factors[spec] = shaped_number(spec, bins.lows, census.as_repeats(bins.weights))
            if isinstance(spec.knots, int) and (finer := bins.finer_edges(np.array(factors[spec].knots))) is not None:
                edges[spec] = finer
    return factors


def _histograms(edges: Mapping[FactorSpec, Floats], sample: Sample) -> Sums:
    values = {spec: compute(spec.expression, sample.columns) for spec in edges}
    return (Keyed({spec: Histogram.of(values[spec], sample.row_weights, edges[spec]) for spec in edges}),)


def plan_layout(encoding: Encoding, census: Census) -> Layout:
    """From made-up rows in which each column, on its own, is spread as in the table."""
    random, shares = np.random.default_rng(0), (np.arange(_ROWS_TO_PLAN_FROM) + 0.5) / _ROWS_TO_PLAN_FROM

    def column(name: str) -> Floats:
        if name not in census.levels:
            return census.quantiles(Column(name), shares)
        sizes = census.levels[name].sum(axis=0)
        return np.searchsorted(sizes.cumsum(), shares * sizes.sum())

    return Layout.plan(encoding.pieces({name: random.permutation(column(name)) for name in census.types}), len(census))
