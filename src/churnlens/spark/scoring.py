"""Scores as a Spark DataFrame. Each executor runs the local code on its own batches."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from churnlens.arrays import Floats
from churnlens.history import Sources, reopen_log
from churnlens.history.layout import Layout
from churnlens.models.ageing import FEWEST_DATES, GRACE_DAYS, RECENT, aged_to, unknown_age
from churnlens.models.intake import is_log, split_options
from churnlens.models.log_recipe import LogRecipe
from churnlens.models.model import TrainedModel
from churnlens.models.scorer import probabilities
from churnlens.regression.learning import quantiles
from churnlens.solver.design import Sums
from churnlens.spark.column_types import conformed, text_columns, with_formats
from churnlens.spark.passes import SparkFrame, as_polars, header, selected, summed
from churnlens.spark.summaries import Histogram
from churnlens.tables import ColumnType, RawTable, ReadOptions, is_spark

PROBABILITY = "probability"

_DAYS = 2000
_TYPES: dict[str, tuple[Any, str]] = {
    "number": (pl.Float64, "double"),
    "date": (pl.Datetime("us"), "timestamp_ntz"),
    "category": (pl.String, "string"),
}


def scored(model: TrainedModel, frame: SparkFrame, options: Mapping[str, Any]) -> SparkFrame:
    """The frame's columns and `probability`. From an order log, those of the customers who are active as it ends."""
    intake = SparkIntake(model, frame, options)
    return named(intake.with_scores(), intake.frame.columns)


def named(scores: SparkFrame, names: Sequence[str]) -> SparkFrame:
    """With these names for the columns before `probability`."""
    return scores.toDF(*(f"{name}_given" if name.lower() == PROBABILITY else name for name in names), PROBABILITY)


class SparkIntake:
    """The customers to be scored, a row each. `model` has settled all that only the whole table can show."""

    def __init__(self, model: TrainedModel, frame: SparkFrame, options: Mapping[str, Any]) -> None:
        sides, how = split_options(options)
        self.from_log = is_log(model, header(frame, how), sides)
        if self.from_log and model.log:
            frame, how = _today(model.log, Sources(frame, options=how, **sides)), ReadOptions()
        self.frame, self.raw = frame, header(frame, how)
        self._places = {name: self.raw.columns.index(own) for name, own in self.raw.sources(model.types).items()}
        types = with_formats(frame, self.raw, model.types)
        types, self.findings = aged_to(_recent_dates(frame, self.raw, model, types), types, model.recent_dates)
        self.model = replace(model, types=types, recent_dates={})

    def with_scores(self) -> SparkFrame:
        """Every column, named as by `selected`, and `probability`."""
        from pyspark.sql.types import DoubleType, StructField, StructType

        rows = selected(self.frame, self.raw.columns)
        schema = StructType([*rows.schema, StructField(PROBABILITY, DoubleType())])
        return rows.mapInArrow(partial(_with_scores, self.model, self._places, self.raw.options), schema)


def _recent_dates(
    frame: SparkFrame, raw: RawTable, model: TrainedModel, types: Mapping[str, ColumnType]
) -> dict[str, float]:
    """Exact, from bins of a day that are split up for as long as they hold differing times."""
    edges = {name: round(day) + np.arange(-_DAYS, _DAYS, 1.0) for name, (day, _) in model.recent_dates.items()}
    found, looks_later = {}, False
    while edges:
        dates = {name: types[name] for name in edges}
        work = partial(_date_histograms, dates, edges, raw.options)
        histograms = summed(selected(frame, list(raw.sources(dates).values())), work)
        edges = {}
        for name, histogram in zip(dates, histograms, strict=False):
            bins = histogram.filled()
            looks_later |= (bins.highs > model.recent_dates[name][1] + GRACE_DAYS).any()
            if bins.weights.sum() >= FEWEST_DATES:
                recent = quantiles(bins.lows, bins.weights, np.array([RECENT]))
                found[name] = float(recent[0])
                if (finer := bins.finer_edges(recent)) is not None:
                    edges[name] = finer
    if looks_later and not found:
        raise unknown_age(model.recent_dates, f"fewer than {FEWEST_DATES} dates")
    return found


def _date_histograms(
    types: Mapping[str, ColumnType], edges: Mapping[str, Floats], how: ReadOptions, batches: Any
) -> Iterator[Sums]:
    for batch in filter(len, batches):
        columns = conformed(as_polars(batch, list(types)), types, how).arrays()
        known = {name: days[~np.isnan(days)] for name, days in columns.items()}
        yield tuple(Histogram.of(days, np.ones(len(days)), edges[name]) for name, days in known.items())


def _with_scores(model: TrainedModel, places: Mapping[str, int], how: ReadOptions, batches: Any) -> Iterator[Any]:
    import pyarrow as pa

    for batch in filter(len, batches):
        cells = as_polars(batch.select(list(places.values())), list(places)) if places else None
        columns = {} if cells is None else conformed(cells, model.types, how).arrays()
        yield batch.append_column(PROBABILITY, pa.array(probabilities(model.scorer, columns, len(batch))))


def _today(log: LogRecipe, sources: Sources) -> SparkFrame:
    layouts = {table.name: table for table in log.recipe.tables}

    def cleaned(name: str, frame: Any) -> Any:
        return _cleaned(frame, layouts[name], sources.options) if name in layouts and is_spark(frame) else frame

    opened = reopen_log(sources.mapped(cleaned), log.recipe)
    return opened.snapshots([opened.span.end], log.recipe).drop("churned", "cutoff")


def _cleaned(frame: SparkFrame, layout: Layout, how: ReadOptions) -> SparkFrame:
    """Text read as the numbers, dates and levels that it was in training."""
    from pyspark.sql.types import DataType, StructField, StructType

    raw = header(frame, how)
    texts = text_columns(frame)
    types = {
        name: t for name, t in layout.types.items() if t.kind != "text" and raw.has(name) and raw.find(name) in texts
    }
    if not types:
        return frame
    places = {name: raw.columns.index(raw.find(name)) for name in types}
    rows = selected(frame, raw.columns)
    fields = list(rows.schema)
    for name, place in places.items():
        fields[place] = StructField(fields[place].name, DataType.fromDDL(_TYPES[types[name].kind][1]))
    work = partial(_with_clean_cells, with_formats(frame, raw, types), places, how)
    return rows.mapInArrow(work, StructType(fields)).toDF(*frame.columns)


def _with_clean_cells(
    types: Mapping[str, ColumnType], places: Mapping[str, int], how: ReadOptions, batches: Any
) -> Iterator[Any]:
    for batch in filter(len, batches):
        table = conformed(as_polars(batch.select(list(places.values())), list(places)), types, how)
        for name, place in places.items():
            kind = types[name].kind
            values = table.frame[name].cast(_TYPES[kind][0]).to_arrow(compat_level=pl.CompatLevel.oldest())
            values = values.cast(batch.column(place).type) if kind == "category" else values
            batch = batch.set_column(place, batch.schema.names[place], values)
        yield batch
