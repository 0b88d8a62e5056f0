"""IDs and free text, which are kept exactly as written."""

import numpy as np
import polars as pl

from churnlens.arrays import Ints
from churnlens.errors import ColumnError
from churnlens.findings import Finding
from churnlens.tables.categories import glimpse
from churnlens.tables.schema import ColumnType, TypedColumn
from churnlens.wording import count

FORMULA_START = r"\s*[=+\-@]|[\t\r]"


def read_text(values: pl.Series) -> TypedColumn:
    """Only an empty cell is blank. What may have split or merged IDs is reported, not repaired."""
    if values.dtype != pl.String:
        return TypedColumn(values.fill_nan(None) if values.dtype.is_float() else values, ColumnType("text"))
    name, findings = values.name, []
    bare = values.str.strip_chars()
    lengths = bare.str.len_bytes()
    if lengths.min() == 0:
        values, bare = values.set(lengths.eq_missing(0), None), bare.set(lengths.eq_missing(0), None)
    if (lengths != values.str.len_bytes()).any() and (twins := values.n_unique() - bare.n_unique()):
        message = (
            f"In column {name!r}, {count(twins, 'value')} would equal another but for spaces at the ends. "
            "IDs are kept exactly as written, so they stay apart: trim them in the file if they are the same."
        )
        findings.append(Finding("ids_differ_by_spaces", message, name, "warning", {"values": twins}))
    if glimpse(values, 1000).str.contains(r"^[0-9][.,][0-9]{1,5}E\+[0-9]{2}$").any():
        message = (
            f"Column {name!r} holds values in the form 1.23E+15: a spreadsheet has rounded them, so different IDs may "
            "now be equal. Export the file again with this column as text."
        )
        findings.append(Finding("ids_rounded", message, name, "serious"))
    return TypedColumn(values, ColumnType("text"), tuple(findings))


def ends_in_point_zero(ids: pl.Series) -> bool:
    """pandas writes whole numbers so when one is blank. If every ID ends that way, taking it off merges none."""
    text = _as_text(ids)
    return text.str.ends_with(".0").all() and text.str.contains(r"^[0-9]+\.0$").all()


def _as_text(ids: pl.Series) -> pl.Series:
    try:
        return ids.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise ColumnError(f"Column {ids.name!r} holds {ids.dtype} values, which cannot be IDs. Use another.") from None


def id_keys(values: pl.Series, may_strip: bool = True) -> pl.Series:
    """IDs as text for matching across files, without the apostrophe that our CSV files put before a formula.

    Part of a column `may_strip` an ending of ".0" only if the whole `ends_in_point_zero`.

    >>> id_keys(pl.Series([17.0, 2.5])).to_list(), id_keys(pl.Series(["007", "'=1"])).to_list()
    (['17', '2.5'], ['007', '=1'])
    """
    text = _as_text(values)
    if values.dtype.is_float() or values.dtype.is_decimal():
        whole = values.cast(pl.Int128, strict=False)
        return whole.cast(pl.String).zip_with((whole == values).fill_null(False), text.replace("NaN", None))
    if may_strip and ends_in_point_zero(text):
        return text.str.strip_suffix(".0")
    return text.str.replace(rf"^'+({FORMULA_START})", "${1}") if text.str.starts_with("'").any() else text


def cluster_codes(labels: pl.Series) -> Ints:
    """0, 1, ... for the distinct labels. Each blank stands alone."""
    codes = labels.rank("dense").fill_null(0).to_numpy().astype(np.intp) - 1
    blank = codes < 0
    codes[blank] = codes.max() + 1 + np.arange(np.count_nonzero(blank))
    return codes
