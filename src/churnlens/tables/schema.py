"""The records that the reader takes and gives, and its limits."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from churnlens.arrays import BLANK, UNSEEN, Columns, Widened
from churnlens.errors import ColumnError, LimitError, OptionError, last_taker_of_options
from churnlens.findings import Finding
from churnlens.tables.spelling import LevelIndex
from churnlens.wording import option

MAX_COLUMNS = 5_000
MAX_LEVELS = 100_000
MICROSECONDS_A_DAY = 86_400_000_000
_ROWS_WORTH_A_QUERY = 50_000  # a query is slow to start, and then several times as quick as `to_numpy` at nulls

# A path, a glob, a database URI, a Polars, pandas or Arrow table, or a dict of columns.
Source: TypeAlias = Any
Kind: TypeAlias = Literal["number", "category", "date", "text"]


@dataclass(frozen=True)
class ReadOptions:
    """What the user may state about a source. Whatever is None is worked out from the source itself."""

    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    query: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise OptionError(f"{option('decimal')} must be '.' or ',', not {self.decimal!r}.")


ReadOptions.__init__ = last_taker_of_options(ReadOptions.__init__)  # type: ignore[method-assign]


@dataclass(frozen=True)
class ColumnType:
    """How a column was read. `date_format` and `decimal` settle an otherwise ambiguous file to be scored."""

    kind: Kind
    levels: tuple[str, ...] = ()
    date_format: str | None = None
    decimal: str | None = None
    merged: tuple[str, ...] = ()  # other spellings of its levels that were seen, for SQL to know them too
    days_back: int = 0  # taken off a date's days, to score a later table by age
    duration: bool = False  # a number that came as lengths of time, and counts their days

    @cached_property
    def index(self) -> LevelIndex:
        return LevelIndex(self.levels)

    @cached_property
    def code_type(self) -> np.dtype[Any]:
        """The smallest signed integer that holds a category's codes, even when shifted to count from UNSEEN."""
        return np.min_scalar_type(UNSEEN - len(self.levels))


@dataclass(frozen=True)
class TypedColumn:
    values: pl.Series
    type: ColumnType
    findings: tuple[Finding, ...] = ()
    array: NDArray[Any] | None = None  # what `to_array` would give, if it is at hand


@dataclass(frozen=True)
class Table:
    """Clean columns: numbers are finite or null, categories are Enums, times are UTC, and text is as it came."""

    name: str
    frame: pl.DataFrame
    types: Mapping[str, ColumnType]
    findings: tuple[Finding, ...] = ()
    # Not an argument, so that a copy with another frame starts without them.
    _at_hand: dict[str, NDArray[Any]] = field(init=False, default_factory=dict, repr=False, compare=False)

    @classmethod
    def of(cls, name: str, columns: Mapping[str, TypedColumn], findings: tuple[Finding, ...]) -> "Table":
        table = cls(
            name,
            pl.DataFrame([column.values.alias(header) for header, column in columns.items()]),
            {header: column.type for header, column in columns.items()},
            (*findings, *(finding for column in columns.values() for finding in column.findings)),
        )
        table._at_hand.update({header: column.array for header, column in columns.items() if column.array is not None})
        return table

    def arrays(self, columns: Iterable[str] | None = None) -> dict[str, NDArray[Any]]:
        """The columns, by default all but text, as `churnlens.arrays.Columns`. Floats share the frame's memory."""
        if columns is None:
            columns = [name for name, column in self.types.items() if column.kind != "text"]
        return {
            name: self._at_hand[name]
            if name in self._at_hand
            else to_array(self.frame.get_column(name), self.types[name])
            for name in columns
        }

    def uncopied(self, columns: Collection[str]) -> Columns:
        """The same as `arrays`, but whole numbers are made floats a few rows at a time, as they are read."""
        numbers = (self.frame.get_column(name) for name in columns if self.types[name].kind == "number")
        narrow = {v.name: v.to_numpy() for v in numbers if v.dtype != pl.Float64 and not v.has_nulls()}
        return Widened(narrow | self.arrays(name for name in columns if name not in narrow), set(narrow))


def to_array(values: pl.Series, column: ColumnType) -> NDArray[Any]:
    if column.kind == "number":
        return _floats(values)
    if column.kind == "date":
        ticks = _floats(values.to_physical())
        return (ticks if values.dtype == pl.Date else ticks / MICROSECONDS_A_DAY) - column.days_back
    if column.kind == "text":
        raise ColumnError(f"Column {values.name!r} holds IDs or free text, which a model cannot use. Leave it out.")
    codes = _filled(values.to_physical(), BLANK, pl.Int32)
    if codes.max(initial=0) >= len(column.levels):
        codes = np.where(codes >= len(column.levels), np.int32(UNSEEN), codes)
    return codes.astype(column.code_type)


def _floats(values: pl.Series) -> NDArray[np.float64]:
    return _filled(values, np.nan, pl.Float64).astype(np.float64, copy=False)


def _filled(values: pl.Series, blank: float, dtype: type[pl.DataType]) -> NDArray[Any]:
    """With `blank`, which is NaN or below every value, for each null."""
    if not values.has_nulls():
        return values.to_numpy()
    if len(values) < _ROWS_WORTH_A_QUERY:
        return np.fmax(values.to_numpy(), blank)
    return values.cast(dtype).fill_null(blank).to_numpy()


def check_width(width: int, name: str) -> None:
    if width > MAX_COLUMNS:
        raise LimitError(f"There are {width:,} columns in {name}; the limit is {MAX_COLUMNS:,}. Export fewer.")
