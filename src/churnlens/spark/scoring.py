"""Scores as a Spark DataFrame. Each executor runs the local code on its own batches."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl
from msgspec.structs import replace

from churnlens.history import Sources, reopen_log
from churnlens.history.layout import Layout
from churnlens.models.ageing import aged, day_counts
from churnlens.models.intake import is_log, split_options
from churnlens.models.log_recipe import LogRecipe
from churnlens.models.model import TrainedModel
from churnlens.models.scorer import probabilities
from churnlens.solver.design import Sums
from churnlens.spark.column_types import conformed, text_columns, with_formats
from churnlens.spark.passes import SparkFrame, as_polars, header, selected, summed
from churnlens.tables import ColumnType, RawTable, ReadOptions, is_spark

PROBABILITY = "probability"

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
        dates = {name: types[name] for name in model.recent_dates}
        types, self.findings = aged(_day_counts(frame, self.raw, dates), types, model.recent_dates)
        self.model = replace(model, types=types, recent_dates={})

    def with_scores(self) -> SparkFrame:
        """Every column, named as by `selected`, and `probability`."""
        from pyspark.sql.types import DoubleType, StructField, StructType

        rows = selected(self.frame, self.raw.columns)
        schema = StructType([*rows.schema, StructField(PROBABILITY, DoubleType())])
        return rows.mapInArrow(partial(_with_scores, self.model, self._places, self.raw.options), schema)


def _day_counts(frame: SparkFrame, raw: RawTable, dates: Mapping[str, ColumnType]) -> dict[str, Counter[float]]:
    if not dates:
        return {}
    counts = summed(selected(frame, list(raw.sources(dates).values())), partial(_counted, dates, raw.options))
    return dict(zip(dates, counts or [Counter() for _ in dates], strict=True))


def _counted(dates: Mapping[str, ColumnType], how: ReadOptions, batches: Any) -> Iterator[Sums]:
    for batch in filter(len, batches):
        columns = conformed(as_polars(batch, list(dates)), dates, how).arrays()
        yield tuple(day_counts(columns[name]) for name in dates)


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
