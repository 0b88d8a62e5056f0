"""Frozen results that turn into plain data and show themselves as small tables."""

import dataclasses
import datetime
import html
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from churnlens.wording import number, printable


def plain(value: Any) -> Any:
    """`value` as strict JSON data.

    Frames become lists of rows. An undefined figure (NaN) becomes None and an infinite one "Infinity" or "-Infinity".

    >>> plain({"auc": np.float64("nan"), "counts": np.arange(2)})
    {'auc': None, 'counts': [0, 1]}
    """
    if isinstance(value, float):
        if math.isfinite(value):
            return float(value)
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, pl.DataFrame):
        return plain(value.to_dicts())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, datetime.date):
        return value.isoformat()
    if dataclasses.is_dataclass(value):
        return plain(_shown_fields(value))
    return value


def _shown_fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record) if field.repr}


class Record:
    """Base of results declared with ``@dataclass(frozen=True, slots=True, repr=False)``.

    A field with ``repr=False`` is working state, and is left out of every view.
    """

    __slots__ = ()

    def to_dict(self) -> dict[str, Any]:
        return plain(self)

    def to_frame(self) -> pl.DataFrame:
        """The single-valued fields as one row."""
        return pl.DataFrame([self._single_values()])

    def _single_values(self) -> dict[str, Any]:
        return {name: value for name, value in _shown_fields(self).items() if value is None or np.isscalar(value)}

    def _cells(self) -> list[tuple[str, str]]:
        return [
            (name, number(value, 7) if isinstance(value, float) else printable(value))
            for name, value in self._single_values().items()
            if value is not None
        ]

    def __repr__(self) -> str:
        cells = self._cells()
        width = max((len(name) for name, _ in cells), default=0)
        return "\n".join([type(self).__name__, *(f"  {name:<{width}}  {text}" for name, text in cells)])

    def _repr_html_(self) -> str:
        rows = "".join(f"<tr><th>{name}</th><td>{html.escape(text)}</td></tr>" for name, text in self._cells())
        return f"<table><caption>{type(self).__name__}</caption>{rows}</table>"
