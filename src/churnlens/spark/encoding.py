"""The local code learns the encoding and the layout, from a census instead of from rows."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from msgspec.structs import replace

from churnlens.arrays import Floats
from churnlens.regression.expressions import Column, compute
from churnlens.regression.factors import Factor, Number
from churnlens.regression.formula_factors import FactorSpec
from churnlens.regression.learning import coded_terms, learn_factor, shaped_number
from churnlens.regression.sample import Sample
from churnlens.regression.terms import Encoding, Term
from churnlens.solver.design import Sums
from churnlens.solver.layout import Layout
from churnlens.spark.census import Census
from churnlens.spark.passes import Keyed
from churnlens.spark.rows import Reading, Rows
from churnlens.spark.summaries import Histogram

_ROWS_TO_PLAN_FROM = 257


def learn_encoding(reading: Reading, census: Census, splines: Mapping[FactorSpec, Number]) -> Encoding:
    numbers = reading.numbers

    def factor(spec: FactorSpec) -> Factor:
        if spec not in numbers:
            category = next(name for name in spec.columns if name in census.levels)
            return learn_factor(spec, census.by_level(category), None)
        if rule := census.quadratures.get(spec):
            number = shaped_number(spec, rule.values, rule.weights)
        else:
            number = splines.get(spec) or Number(spec.label, spec.expression, 0.0)
        return replace(number, fill=census.median(spec.expression))

    return Encoding(coded_terms(reading.formula.terms, {spec: factor(spec) for spec in reading.factors}))


def sketched_splines(reading: Reading, census: Census) -> dict[FactorSpec, Number]:
    """Knots near those of `exact_splines`, without a pass."""
    sketches = {spec: census.sketches[spec.expression] for spec in reading.numbers if spec.shape == "spline"}
    return {spec: shaped_number(spec, one.values, census.as_repeats(one.weights)) for spec, one in sketches.items()}


def exact_splines(rows: Rows, census: Census) -> dict[FactorSpec, Number]:
    """Knots at exact quantiles: each pass splits the bins around them, until those hold one value each."""
    edges = {spec: census.sketches[spec.expression].values for spec in rows.reading.numbers if spec.shape == "spline"}
    factors = {}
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

    pieces = encoding.pieces({name: random.permutation(column(name)) for name in census.types})
    return Layout.plan(list(pieces), len(census), encoding.names)


def with_absent_combinations(encoding: Encoding, rows: Rows) -> Encoding:
    """Terms that know which combinations of levels no row has, so that scoring can mark them. May take a pass."""
    crossed = [term for term in encoding.terms if len(term.categories) > 1]
    if not crossed:
        return encoding
    present = dict(zip((term.label for term in crossed), rows.summed(partial(_combinations, crossed)), strict=True))

    def marked(term: Term) -> Term:
        return replace(term, absent=tuple(map(tuple, np.argwhere(~present[term.label]).tolist())))

    return Encoding([marked(term) if term.label in present else term for term in encoding.terms])


def _combinations(terms: list[Term], sample: Sample) -> Sums:
    tables = tuple(np.zeros([len(factor.labels) for factor in term.categories], bool) for term in terms)
    for table, term in zip(tables, terms, strict=True):
        table[term.combinations_in(sample.columns)] = True
    return tables
