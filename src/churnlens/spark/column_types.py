"""Each column's type, by the local rules. Text is settled from its distinct values, counted up on the executors."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
import polars as pl

from churnlens.solver.design import Sums
from churnlens.spark.passes import SparkFrame, as_polars, selected, summed, table_of
from churnlens.tables import ColumnType, Kind, RawTable, ReadOptions, Table
from churnlens.tables.raw import with_formats_shown
from churnlens.tables.schema import MAX_LEVELS
from churnlens.tables.spelling import unique_headers

Settle: TypeAlias = Callable[[RawTable], Table]

_MOST_CELLS = 1_000_000
_GLIMPSE = 1000


@dataclass(frozen=True)
class _Spellings:
    """How often each value occurs, until they are too many for a category even with a blank among them."""

    counts: pl.DataFrame

    def __add__(self, other: "_Spellings") -> "_Spellings":
        if self.counts.height >= MAX_LEVELS + 2:
            return self
        return _Spellings(pl.concat([self.counts, other.counts]).group_by("value").sum())

    def column(self) -> pl.Series:
        """Every value, as often as it occurs or, in a long column, in proportion."""
        values, rows = self.counts.sort("value")
        repeats = np.ceil(rows.to_numpy() * min(1, _MOST_CELLS / rows.sum())).astype(np.intp)
        return values.gather(np.repeat(np.arange(len(values)), repeats))


@dataclass(frozen=True)
class _Glimpse:
    """Some values of a column of numbers or dates, which say what they are."""

    values: pl.Series

    def __add__(self, other: "_Glimpse") -> "_Glimpse":
        if len(self.values) > _GLIMPSE:  # more than one part gives, so they have been merged and are distinct
            return self
        return _Glimpse(pl.concat([self.values, other.values]).unique())

    def column(self) -> pl.Series:
        return self.values.sort()


def spellings(counted: Sequence[str], cells: pl.DataFrame) -> Iterator[Sums]:
    """Text and the `counted` columns are counted, and the others glimpsed."""

    def of(values: pl.Series) -> _Spellings | _Glimpse:
        is_text = values.dtype in (pl.String, pl.Enum)
        if not (is_text or values.dtype == pl.Boolean or values.name in counted):
            filled = values.drop_nulls() if 0 < values.null_count() < len(values) else values
            return _Glimpse(filled[np.arange(min(len(filled), _GLIMPSE))])  # a copy: a slice would keep the whole
        counts = values.alias("value").value_counts().cast({"count": pl.Int64})
        return _Spellings(counts.cast({"value": pl.String}) if is_text else counts)

    if cells.height:
        yield tuple(map(of, cells))


def settled(names: Sequence[str], settle: Settle, options: ReadOptions, total: Sums) -> Sums:
    """Each column's type and findings. Their counts of cells are not those of the table."""
    tables = (
        settle(table_of(found.column().to_frame(name), options)) for name, found in zip(names, total, strict=True)
    )
    return tuple((table.types[name], table.findings) for name, table in zip(names, tables, strict=True))


def for_a_formula(kinds: Mapping[str, Kind], raw: RawTable) -> Table:
    (name,) = raw.columns
    table = raw.typed(kinds={name: kinds[name]} if name in kinds else {})
    return raw.typed(kinds={name: "category"}) if table.types[name].kind == "text" else table


def conformed(
    cells: pl.DataFrame, types: Mapping[str, ColumnType], options: ReadOptions, *, checked: bool = False
) -> Table:
    """Some rows of a table. They must show their columns' kinds, unless they are few or have been `checked` before."""
    packed = [name for name, column in types.items() if column.kind != "category" and cells[name].dtype == pl.Enum]
    raw = table_of(cells.cast(dict.fromkeys(packed, pl.String)) if packed else cells, options)
    return raw.conformed(types, is_part=checked or cells.height < _GLIMPSE)


def text_columns(frame: SparkFrame) -> set[str]:
    return {
        name for name, (_, dtype) in zip(unique_headers(frame.columns), frame.dtypes, strict=True) if dtype == "string"
    }


def with_formats(frame: SparkFrame, raw: RawTable, types: Mapping[str, ColumnType]) -> dict[str, ColumnType]:
    """A model's types, with the decimal mark and date order that this table's text shows as a whole.

    One batch may be too short to show them, and its reading must not depend on that.
    """
    texts = text_columns(frame)
    names = [name for name, t in types.items() if t.kind in ("number", "date") and raw.find(name) in texts]
    if not names:
        return dict(types)
    found = summed(
        selected(frame, [raw.find(name) for name in names]),
        lambda batches: (part for batch in batches for part in spellings((), as_polars(batch, names))),
        partial(settled, names, lambda one: one.conformed({n: types[n] for n in one.columns}), raw.options),
    )
    return with_formats_shown(types, (finding for _, findings in found for finding in findings))
