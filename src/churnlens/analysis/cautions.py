"""Doubts about a table that change nothing in how it is fitted."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from churnlens.arrays import take
from churnlens.findings import Finding
from churnlens.models.smooths import plausible_range
from churnlens.regression.diagnostics.inflation import variance_inflation
from churnlens.regression.factors import Levels
from churnlens.regression.fitted import Regression
from churnlens.regression.learning import OTHER_LABEL
from churnlens.regression.sample import Sample
from churnlens.solver.design import spread_rows
from churnlens.wording import count, listing, number, option

_CHURNERS_PER_TERM = 10
_ENTANGLED = 100  # times the variance that a coefficient would have on its own
_SPANS_OUT = 3
_ROWS_FOR_A_RANGE = 10_000


def column_cautions(sample: Sample) -> Iterator[Finding]:
    some = take(sample.columns, spread_rows(len(sample), _ROWS_FOR_A_RANGE))
    for name, column in sample.types.items():
        if column.kind == "date":
            yield Finding(
                "date_as_number",
                f"Column {name!r} is a date. In a later export, it is scored by how long ago it was.",
                name,
            )
        if column.kind == "category":
            continue
        values = sample.columns[name]
        if blanks := int(np.count_nonzero(np.isnan(values))):
            yield Finding(
                "blanks_filled",
                f"Column {name!r} is blank for {count(blanks, 'customer')}, who are kept: a blank counts as the "
                "median, with an effect of its own where there are enough.",
                name,
                details={"rows": blanks},
            )
        known = np.sort(some[name][~np.isnan(some[name])])
        if not len(known):
            continue
        low, high = np.quantile(known.clip(*plausible_range(known)), [0.02, 0.98])
        reach = _SPANS_OUT * (high - low)
        if reach and len(far := values[(values < low - reach) | (values > high + reach)]):
            yield Finding(
                "outliers",
                f"Column {name!r} has {count(len(far), 'value')} far outside its usual range, "
                f"such as {number(far[np.abs(far - low).argmax()])}. They are used as they are: "
                "blank them if they are errors or stand for unknown.",
                name,
                details={"rows": len(far)},
            )


def model_cautions(linear: Regression) -> Iterator[Finding]:
    sample = linear.sample
    rarer, terms = min(sample.event_size, sample.size - sample.event_size), int(linear.fit.free.sum()) - 1
    if rarer < _CHURNERS_PER_TERM * terms:
        who = "churner" if rarer == sample.event_size else "stayer"
        yield Finding(
            "few_churners",
            f"There are {count(rarer, who)} for the linear model's {count(terms, 'coefficient')}, below the customary "
            f"{_CHURNERS_PER_TERM} for each, so its odds ratios are unsteady. Add rows, or {option('drop')} columns.",
            severity="warning",
            details={"per_term": rarer / terms},
        )
    inflation = variance_inflation(linear).filter(pl.col("adjusted").is_not_nan(), pl.col("adjusted") ** 2 > _ENTANGLED)
    if inflation.height and all(len(term.factors) == 1 for term in linear.encoding.terms):
        yield Finding(
            "entangled_columns",
            f"{listing(inflation.sort('adjusted', descending=True)['term'])} can be worked out, nearly, from other "
            "columns. That harms no score, but their separate effects and reasons may be far off, even in sign. "
            f"To read them, {option('drop')} the first.",
            severity="warning",
        )
    levels = {f.column: f for term in linear.encoding.terms for f in term.factors if isinstance(f, Levels)}
    for name, factor in levels.items():
        known = sample.types[name].levels
        pairs = zip(known, factor.groups, strict=True)
        if pooled := [
            factor.labels[group] for level, group in pairs if group is not None and factor.labels[group] != level
        ]:
            home = f"as {OTHER_LABEL}" if pooled[0] == OTHER_LABEL else f"with {pooled[0]!r}"
            message = f"Column {name!r} has {count(len(pooled), 'rare level')} of {len(known):,}, pooled {home}."
            yield Finding("levels_pooled", message, name, details={"levels": len(pooled)})
