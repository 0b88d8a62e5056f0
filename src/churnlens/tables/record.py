"""One customer, read with a model's types, without the cost of a frame."""

from collections.abc import Mapping
from datetime import date
from math import isfinite, nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from churnlens.arrays import BLANK
from churnlens.tables.frames import plain_value
from churnlens.tables.raw import match_names
from churnlens.tables.schema import ColumnType
from churnlens.tables.sources import open_table

_EPOCH = date(1970, 1, 1).toordinal()


def conform_record(record: Mapping[str, object], types: Mapping[str, ColumnType]) -> dict[str, NDArray[Any]]:
    """Length-1 arrays, equal to those that a one-row table would give. Text columns are left out."""
    arrays: dict[str, NDArray[Any]] = {}
    unusual = {}
    for name, column in types.items():
        if column.kind == "text":
            continue
        key = name
        if key not in record and len(matches := match_names(name, [str(key) for key in record])) == 1:
            key = matches[0]
        if key not in record or (value := _convert(record[key], column)) is None:
            unusual[name] = column
        else:
            arrays[name] = np.array((value,), column.code_type if column.kind == "category" else np.float64)
    if unusual:
        arrays |= open_table({key: [value] for key, value in record.items()}).conformed(unusual).arrays()
        return {name: arrays[name] for name in types if name in arrays}
    return arrays


def _convert(value: Any, column: ColumnType) -> float | None:
    """None for a value that needs the table's rules, such as "1.234,50 €"."""
    if isinstance(value, np.float32) and column.kind == "category":
        value = float(str(value))  # as a frame spells it
    elif type(value) not in (str, int, float):
        value = plain_value(value)
    kind = type(value)
    if column.kind == "category":
        if value is None or value != value:
            return BLANK
        return column.index.code(str(value)) if kind in (str, int, float, bool) else None
    if value is None:
        return nan
    if column.kind == "number":
        if kind is float:
            return value if isfinite(value) else nan
        return value if kind in (int, bool) and abs(value) < 2**63 else None
    if kind is str and len(value) == 10 and value[4] == value[7] == "-":
        try:
            value = date.fromisoformat(value)
        except ValueError:
            return None
    return value.toordinal() - _EPOCH if type(value) is date else None
