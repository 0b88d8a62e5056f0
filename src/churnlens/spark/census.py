"""The counts that an encoding is learnt from, which can be added up over the parcels."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from churnlens.arrays import Floats
from churnlens.errors import FormulaError
from churnlens.findings import Finding
from churnlens.regression.expressions import Column, Expression, compute
from churnlens.regression.formula_factors import FactorSpec
from churnlens.regression.learning import finite_values, quantiles
from churnlens.regression.preparing import incomplete_findings, usable_rows
from churnlens.regression.sample import Sample
from churnlens.solver.design import Sums, Totals
from churnlens.spark.passes import Keyed
from churnlens.spark.rows import Parcel, Reading
from churnlens.spark.summaries import Quadrature, Sketch
from churnlens.tables.odd_cells import merged_findings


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


def counts(reading: Reading, parcel: Parcel) -> Sums:
    """One parcel's part of what `census_from` takes."""
    sample, levels, sketches, quadratures = parcel.sample, Keyed(), Keyed(), Keyed()
    weights = sample.row_weights
    for name, column in sample.types.items() if len(sample) else ():
        if column.kind == "category":
            levels[name] = np.array([sample.level_counts(name, of)[:-1] for of in (~sample.events, sample.events)])
        else:
            sketches[Column(name)] = Sketch.of(sample.columns[name], weights)
    for spec in reading.numbers if len(sample) else ():
        if spec.expression not in sketches:
            try:
                sketches[spec.expression] = Sketch.of(finite_values(spec, sample), weights)
            except FormulaError as error:  # which has counted this parcel's rows alone
                raise FormulaError(f"In one part of the table: {error}") from None
        if spec.shape == "poly":
            quadratures[spec] = Quadrature.of(compute(spec.expression, sample.columns), weights, spec.degree)
    totals = np.array([len(sample), np.count_nonzero(sample.events), sample.size, sample.event_size], float)
    said = [finding for finding in parcel.table.findings if "cells" in finding.details]
    left_out, fractional = int(np.count_nonzero(~parcel.complete)), int(sample.has_sampling_weights)
    return len(parcel.complete), left_out, Keyed(parcel.blanks), said, totals, fractional, levels, sketches, quadratures


def census_from(reading: Reading, sums: Sums) -> Census:
    every, left_out, blanks, said, totals, fractional, levels, sketches, quadratures = sums
    size, events, weight, event_weight = totals.tolist()
    classes = np.array([False, True])[[size > events, events > 0]]
    census = Census(
        columns={},
        types=reading.predictors,
        events=classes,
        weights=None if reading.weights is None else np.ones(len(classes)),
        totals=Totals(int(size), int(events), weight, event_weight),
        with_outcome=every - blanks.get(reading.outcome.column, 0),
        fractional=fractional > 0,
        levels=levels,
        sketches=sketches,
        quadratures=quadratures,
        findings=(*reading.findings, *merged_findings([said]), *incomplete_findings(left_out, every, blanks)),
    )
    usable_rows(census, np.ones(len(classes), bool), reading.outcome)
    return census
