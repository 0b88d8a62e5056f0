"""Columns from pandas, NumPy and plain Python as Polars series, without importing pandas or pyarrow."""

import sys
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from churnlens.errors import ColumnError, DataError


def is_pandas(value: object, kind: str) -> bool:
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], kind))


def is_spark(value: object) -> bool:
    return "pyspark" in sys.modules and any(kind.__module__.startswith("pyspark.") for kind in type(value).__mro__)


def refuse_spark(value: object) -> None:
    """Spark offers its rows as an Arrow stream, which would quietly bring them all to this machine."""
    if is_spark(value):
        raise DataError(
            "Spark input is not supported here, and nothing is collected silently. If the rows fit in memory, pass "
            "frame.toArrow(); otherwise pass a sample, such as frame.sample(0.01).toArrow()."
        )


def pandas_columns(frame: Any) -> tuple[list[object], list[Callable[[], pl.Series]]]:
    """Headers, and for each a function that converts the column. A named index is a column too."""
    headers = frame.columns.tolist()
    unique = frame.columns.is_unique

    def convert(position: int) -> pl.Series:
        return _from_pandas(frame[headers[position]] if unique else frame.iloc[:, position])

    def convert_index(name: object) -> pl.Series:
        return _from_pandas(frame.index.get_level_values(name))

    indexes = [name for name in frame.index.names if name is not None and name not in headers]
    readers = [partial(convert_index, name) for name in indexes]
    return [*indexes, *headers], [*readers, *(partial(convert, position) for position in range(len(headers)))]


def to_series(values: Any, name: str = "") -> pl.Series:
    """Any one-dimensional array-like. Cells of mixed types become text, as they would be in a file."""
    if isinstance(values, pl.Series):
        return values
    refuse_spark(values)
    if is_pandas(values, "Series") or is_pandas(values, "Index"):
        return _from_pandas(values).alias(name)
    if hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_c_stream__"):
        series = pl.Series(name, values)
        is_one_column = series.dtype == pl.Struct and len(series.struct.fields) == 1
        return series.struct.unnest().to_series() if is_one_column else series
    if isinstance(values, Sequence) and not isinstance(values, str | bytes):
        return _from_objects(list(values)).alias(name)
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ColumnError(
            f"{name or 'A column'} must be a list of values, one for each row, not {type(values).__name__}."
        )
    series = _from_numpy(array).alias(name)
    return series.set(pl.Series(np.ma.getmaskarray(values).ravel()), None) if np.ma.is_masked(values) else series


def _from_numpy(array: Any) -> pl.Series:
    if array.dtype.kind in "mM":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind in "biuf" and array.dtype.isnative and array.dtype.itemsize <= 8:
        return pl.Series(array)
    return _from_objects(array.tolist())


def _from_pandas(column: Any) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return _from_numpy(column.values)
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(column.array.__arrow_array__())
    if getattr(dtype, "tz", None) is not None:
        return _from_numpy(column.array.tz_convert(None).to_numpy())
    if dtype.name == "category":
        return _from_pandas_categories(column.array)
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "biuf":
        filled = pl.Series(column.to_numpy(dtype.numpy_dtype, na_value=0))
        return filled.set(pl.Series(np.asarray(column.isna())), None)
    return _from_objects(column.to_numpy(object, na_value=None).tolist())


def _from_pandas_categories(values: Any) -> pl.Series:
    labels = np.asarray(values.categories).tolist()
    if not all(type(label) is str and label.isascii() for label in labels):
        labels = to_series(values.categories).cast(pl.String).to_list()
    blanks = values.codes.min(initial=0) < 0  # coded as -1, which becomes null in the slower cast of Polars
    codes = pl.Series(values.codes).cast(pl.UInt32, strict=False) if blanks else pl.Series(values.codes.astype("u4"))
    return picked(codes, labels, [label for label in dict.fromkeys(labels) if label is not None])


def picked(codes: pl.Series, labels: Sequence[str | None], levels: Sequence[str]) -> pl.Series:
    """The label at each code, as an Enum of `levels`."""
    return pl.Series(labels, dtype=pl.String).cast(pl.Enum(levels))[codes]


def _from_objects(cells: list[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds not in ({str}, {int}, {float}, {bool}, {date}):
        cells = [plain_value(cell) for cell in cells]
        kinds = set(map(type, cells)) - {type(None)}
    dtype = _dtypes().get(frozenset(kinds))
    try:
        if dtype is not None:
            return pl.Series(cells, dtype=dtype)
        if kinds & {list, dict, tuple, set, bytes, np.ndarray}:
            return pl.Series(cells, dtype=pl.Object)
    except (TypeError, OverflowError, UnicodeError):
        pass  # such as whole numbers past 64 bits, which keep their digits as text
    return pl.Series(
        [None if cell is None else str(cell).encode(errors="replace").decode() for cell in cells], dtype=pl.String
    )


@cache
def _dtypes() -> dict[frozenset[type], Any]:
    single = {
        str: pl.String,
        int: pl.Int64,
        float: pl.Float64,
        bool: pl.Boolean,
        date: pl.Date,
        datetime: pl.Datetime("us"),
    }
    return {frozenset([kind]): dtype for kind, dtype in single.items()} | {frozenset([int, float]): pl.Float64}


def plain_value(cell: Any) -> Any:
    """A cell as a built-in value, with None for every kind of blank and times in UTC."""
    if isinstance(cell, np.generic):
        cell = cell.astype("M8[us]").item() if isinstance(cell, np.datetime64) else cell.item()
    if type(cell).__name__ in ("NAType", "NaTType") or (isinstance(cell, float) and cell != cell):
        return None
    if isinstance(cell, timedelta):
        return cell / timedelta(days=1)
    if isinstance(cell, datetime):
        moment = cell.astimezone(UTC) if cell.tzinfo else cell
        return datetime.combine(moment.date(), moment.time())
    return cell
