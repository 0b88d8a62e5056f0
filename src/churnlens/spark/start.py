"""The census, and in the same pass a sample, which one executor fits to give the solver a start."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from churnlens.arrays import Floats
from churnlens.errors import FormulaError
from churnlens.regression.sample import Sample
from churnlens.solver.design import Sums, spread_rows
from churnlens.solver.likelihood import rough_peak
from churnlens.spark.census import Census, census_from, counts
from churnlens.spark.encoding import learn_encoding, sketched_splines
from churnlens.spark.rows import Reading, Rows

_CELLS_TO_START_FROM = 5_000_000
_FEWEST_OF_A_CLASS = 8000


def census_and_start(rows: Rows) -> tuple[Census, Floats]:
    """The start is the sample's coefficients. It is empty if the sample's terms cannot be learnt."""
    reading = rows.reading
    of_a_class = max(_FEWEST_OF_A_CLASS, _CELLS_TO_START_FROM / len(reading.types) / 2)
    work = partial(_counted_and_thinned, reading, of_a_class / rows.parcels.rows)
    census, start = rows.parcels.summed(work, partial(_fitted, reading), nulls=True)
    return census, start


def _counted_and_thinned(reading: Reading, share: float, cells: pl.DataFrame) -> Iterator[Sums]:
    parcel = reading.parcel(cells)
    yield [_thinned(parcel.sample, int(share * cells.height) + 1)], *counts(reading, parcel)


def _thinned(sample: Sample, most: int) -> Sample:
    """At most so many rows of each class, weighted to stand for the rest."""
    factors = np.zeros(len(sample))
    for rows in (np.flatnonzero(~sample.events), np.flatnonzero(sample.events)):
        kept = rows[spread_rows(len(rows), most)]
        factors[kept] = len(rows) / max(len(kept), 1)
    kept = np.flatnonzero(factors)
    # Not `sample.take`, whose columns are taken on first use, and so would be pickled whole.
    columns = {name: values[kept] for name, values in sample.columns.items()}
    return Sample(columns, sample.types, sample.events[kept], sample.row_weights[kept] * factors[kept])


def _fitted(reading: Reading, total: Sums) -> Sums:
    parts, census = total[0], census_from(reading, total[1:])
    try:
        encoding = learn_encoding(reading, census, sketched_splines(reading, census))
    except FormulaError:  # the sketch may lack values that the table has; if not, the driver says so
        return census, np.empty(0)
    columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in census.types}
    events, weights = np.concatenate([p.events for p in parts]), np.concatenate([p.row_weights for p in parts])
    design = Sample(columns, census.types, events, weights).design(encoding)
    peak = rough_peak(design, design, np.ones(design.layout.columns, bool))
    return census, design.layout.coefficients(peak.point)
