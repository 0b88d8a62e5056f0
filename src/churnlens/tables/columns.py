"""One column's type, settled on all of its cells."""

import math
import re
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from churnlens.errors import ColumnError
from churnlens.findings import Finding
from churnlens.tables.categories import (
    Encoded,
    conform_category,
    encode,
    encode_within_limit,
    glimpse,
    likely_spellings,
    read_category,
)
from churnlens.tables.dates import compact_dates, count_dates, counted_dates, plain_times, read_dates
from churnlens.tables.numbers import DecimalHints, count_numbers, read_numbers
from churnlens.tables.odd_cells import odd_cells
from churnlens.tables.schema import MICROSECONDS_A_DAY, ColumnType, Kind, TypedColumn
from churnlens.tables.spelling import MISSING, TRUTH, fold, words
from churnlens.tables.texts import read_text
from churnlens.wording import listing, option

_DIGIT = re.compile(r"\d")
# Cheap tests that every number or date passes, so that most categories skip the costly ones.
_NUMBER_LIKE = re.compile(r"(?:[\W_]|[A-Z]{3}|[A-Z]{1,2}[$]|kr|Rs){0,6}\d[-+\d.,'’\seE]*(?:\W|[A-Z]{3}|kr|zł|Kč){0,4}")
_DATE_LIKE = re.compile(r"\w[-/., ]+\w+[-/., ]+\d|\d[A-Za-z]{3}\d{2}|\d{8}[T ]\d")
_NAMED_AS_DATE = re.compile(r"(?!.* to date$)(?:date .*|.*(?:date|datum)|joined|created|signup|dob)")
_CODE = r"^\s*(?:0[0-9]{2,}|[0-9]{19,})\s*$"
_AMOUNT = re.compile(r"\W?(?!0[0-9])[0-9]+(?:[.,][0-9]+)*\s?[^\W\d]*")
_AS_FLOATS = (pl.Decimal, pl.Int128, pl.UInt128, pl.Float16, pl.Null)
_FEW_NUMBERS = 10
_STRAY_SHARE = 0.1


@dataclass(frozen=True)
class Hints:
    """What is known about a column from outside it."""

    decimal: DecimalHints = field(default_factory=DecimalHints)
    date_format: str | None = None
    trained_date_format: str | None = None
    is_part: bool = False  # of a column that has shown its kind, so that here most cells may be strays


def settle(values: pl.Series, kind: Kind | None, hints: Hints) -> TypedColumn:
    """The column as `kind`, or as whichever kind its cells make it."""
    if kind == "text" or (kind is None and is_opaque(values)):
        return read_text(values)
    if isinstance(values.dtype, pl.Duration) and kind in (None, "number"):
        return replace(_finite(_simplified(values)), type=ColumnType("number", duration=True))
    values = _simplified(values)
    if kind == "category":
        return read_category(encode_within_limit(values))
    if kind == "number":
        return _as_number(values, hints)
    dtype = values.dtype
    if kind == "date" or dtype.is_temporal():
        return _as_date(values, hints)
    if dtype.is_numeric():
        return _number_or_date_in_digits(_finite(values))
    return _infer(values, hints) if dtype == pl.String else _category_or_text(values, encode(values))


def conform(values: pl.Series, wanted: ColumnType, hints: Hints) -> TypedColumn:
    """The column as a model's training file had it."""
    if wanted.kind == "category":
        return conform_category(encode_within_limit(_simplified(values)), wanted)
    hints = replace(
        hints, decimal=replace(hints.decimal, trained=wanted.decimal), trained_date_format=wanted.date_format
    )
    return replace(settle(values, wanted.kind, hints), type=wanted)


def is_opaque(values: pl.Series) -> bool:
    """Whether the cells are lists, bytes or the like."""
    dtype = values.dtype
    return dtype.is_nested() or isinstance(dtype, (pl.Binary, pl.Object, pl.BaseExtension))


def _simplified(values: pl.Series) -> pl.Series:
    """With the rarer types of Polars turned into numbers, text and plain times."""
    dtype = values.dtype
    if is_opaque(values):
        raise ColumnError(f"Column {values.name!r} holds {dtype} values, not numbers, words or dates. Leave it out.")
    if isinstance(dtype, pl.Duration):
        return values.dt.total_microseconds() / MICROSECONDS_A_DAY
    if isinstance(dtype, _AS_FLOATS):
        return values.cast(pl.Float64)
    if isinstance(dtype, pl.Datetime):
        return plain_times(values)
    return values.cast(pl.String) if isinstance(dtype, pl.Time) else values


def _infer(text: pl.Series, hints: Hints) -> TypedColumn:
    likely = likely_spellings(text)
    if typed := _number_or_date(text, likely, hints):
        return typed
    encoded = encode(text)
    # A glimpse of a column that is nearly all blank says nothing.
    if encoded and all(fold(cell) in MISSING for cell in likely):
        typed = _number_or_date(text, encoded.spellings, hints)
    return typed or _category_or_text(text, encoded)


def _category_or_text(values: pl.Series, encoded: Encoded | None) -> TypedColumn:
    return _with_doubt(read_category(encoded)) if encoded else read_text(values)


def _with_doubt(column: TypedColumn) -> TypedColumn:
    """Amounts with units, or among too many words, must not pass for categories unremarked."""
    levels, name = column.type.levels, column.values.name
    if len(levels) <= 2 * _FEW_NUMBERS or 2 * sum(bool(_AMOUNT.fullmatch(level)) for level in levels) <= len(levels):
        return column
    message = (
        f"Column {name!r} is read as a category of {len(levels):,} levels, because too many of its cells are not plain "
        "numbers. If it holds amounts, take the words and units out of them."
    )
    return replace(column, findings=(*column.findings, Finding("numbers_as_category", message, name, "warning")))


def _number_or_date(values: pl.Series, examples: list[str], hints: Hints) -> TypedColumn | None:
    """The examples say what is worth trying; the whole column decides."""
    with_digits = [cell for cell in examples[:500] if _DIGIT.search(cell) and len(cell) < 60 and cell != "#DIV/0!"]
    if not with_digits:
        return None
    numbers = [cell for cell in with_digits if _NUMBER_LIKE.fullmatch(cell)]
    if 2 * len(numbers) > len(with_digits) and 2 * count_numbers(pl.Series(numbers)) > len(with_digits):
        column, strays = _parse_numbers(values, hints)
        if _few(strays, column.values) and not _is_coded(values, column.values):
            return _number_or_date_in_digits(_with_strays(column, strays, hints))
        return None
    dates = [cell for cell in with_digits if _DATE_LIKE.search(cell)]
    if 2 * len(dates) > len(with_digits) and 2 * count_dates(pl.Series(dates)) > len(with_digits):
        # Counted before the order is settled, so that codes which only resemble dates raise no question.
        spread = glimpse(values.drop_nulls(), 1000)
        filled = spread.filter(~_is_missing(spread))
        if count_dates(filled) >= 0.6 * len(filled):
            return _as_date(values, hints)
    return None


def _few(strays: pl.Series, numbers: pl.Series) -> bool:
    """Whether the cells that are no numbers are slips in a number column, rather than levels or codes."""
    if strays.is_empty():
        return True
    distinct = strays.unique()
    with_digits = distinct.str.contains("[0-9]").sum()
    varied = numbers.drop_nulls().n_unique() > _FEW_NUMBERS
    if not varied and (with_digits or all(fold(word) in TRUTH for word in distinct)):
        return False  # 0, 1, 2, 3+
    share = len(strays) / (len(strays) + numbers.count())
    if varied and len(distinct) <= 5:
        return share < 0.5
    return (share <= _STRAY_SHARE and with_digits <= max(20, len(numbers) / 100)) or (
        len(strays) <= 2 and share <= 0.25
    )


def _is_coded(text: pl.Series, numbers: pl.Series) -> bool:
    """Leading zeros and very long digits would not survive as numbers."""
    if numbers.dtype.is_float() and any("." in cell or "," in cell for cell in likely_spellings(text)):
        return False
    lengths = text.str.len_bytes()
    suspects = (lengths > 18) | ((lengths > 2) & text.str.starts_with("0"))
    return suspects.any() and text.filter(suspects).str.contains(_CODE).any()


def _is_missing(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().is_in(list(MISSING))


def _strays(text: pl.Series, parsed: pl.Series) -> pl.Series:
    """The cells that hold something, but nothing that could be read."""
    if parsed.null_count() == text.null_count():
        return text.clear()
    unread = text.filter(parsed.is_null()).drop_nulls()
    return unread.filter(~_is_missing(unread))


def _with_strays(column: TypedColumn, strays: pl.Series, hints: Hints) -> TypedColumn:
    if strays.is_empty():
        return column
    name, kind = strays.name, column.type.kind
    shown = [word[:40] for word in strays.unique(maintain_order=True).head(5)]
    if len(strays) > column.values.count() and not hints.is_part:
        raise ColumnError(
            f"Column {name!r} should hold {kind}s, but holds {listing(shown)}. Correct it or use another."
        )
    finding = odd_cells("stray_values", name, len(strays), kind=kind, examples=shown)
    return replace(column, findings=(*column.findings, finding))


def _finite(values: pl.Series) -> TypedColumn:
    findings, cells = [], None
    if values.dtype.is_float() and not math.isfinite(values.sum()):
        cells = values.to_numpy()
        if infinite := int(np.count_nonzero(np.isinf(cells))):
            findings.append(odd_cells("infinite_values", values.name, infinite))
            cells = np.where(np.isinf(cells), np.nan, cells)
        values = pl.Series(values.name, cells, nan_to_null=True)
    if blanks := values.null_count():
        findings.append(odd_cells("blank_numbers", values.name, blanks))
    array = cells if cells is not None and cells.dtype == np.float64 else None
    return TypedColumn(values, ColumnType("number"), tuple(findings), array)


def _parse_numbers(text: pl.Series, hints: Hints) -> tuple[TypedColumn, pl.Series]:
    numbers = read_numbers(text, hints.decimal)
    column = _finite(numbers.values.rechunk())  # so that its array can share its memory
    findings = list(column.findings)
    if numbers.decimal and not hints.decimal.stated:
        role = "the decimal mark, and points group thousands" if numbers.decimal == "," else "a thousands mark"
        message = f"In column {text.name!r} the comma is read as {role}. Override with {option('decimal')}."
        findings.append(Finding("decimal_mark", message, text.name, details={"decimal": numbers.decimal}))
    if numbers.percent:
        findings.append(Finding("percentages", f"Column {text.name!r} holds percentages: 5% is 0.05.", text.name))
    typed = TypedColumn(column.values, ColumnType("number", decimal=numbers.decimal), tuple(findings))
    return typed, _strays(text, numbers.values)


def _number_or_date_in_digits(column: TypedColumn) -> TypedColumn:
    """19970101 is a date under any header; Excel's 45292 only under one that says so."""
    values, dates = column.values, None
    first = values.first(ignore_nulls=True)
    if isinstance(first, int | float) and 19e6 < first < 21e6:
        dates = compact_dates(values)
    elif isinstance(first, int | float) and first > 1e4 and _NAMED_AS_DATE.fullmatch(" ".join(words(values.name))):
        dates = counted_dates(values)
    if dates is None:
        return column
    return TypedColumn(dates, ColumnType("date"), tuple(f for f in column.findings if f.code == "stray_values"))


def _as_number(values: pl.Series, hints: Hints) -> TypedColumn:
    if values.dtype.is_temporal():
        raise ColumnError(f"Column {values.name!r} should hold numbers, but holds dates. Use another column.")
    if values.dtype == pl.Boolean:
        return _finite(values.cast(pl.Int8))
    if values.dtype.is_numeric():
        return _finite(values)
    text = values.cast(pl.String)
    column, strays = _parse_numbers(text, hints)
    truths = {word: TRUTH.get(fold(word)) for word in strays.unique().head(20)}
    if truths and None not in truths.values() and column.values.is_in([0.0, 1.0]).all():
        column, strays = _parse_numbers(text.replace({word: str(int(bool(truths[word]))) for word in truths}), hints)
    return _with_strays(column, strays, hints)


def _as_date(values: pl.Series, hints: Hints) -> TypedColumn:
    if values.dtype.is_temporal():
        return TypedColumn(values, ColumnType("date"))
    if not hints.date_format or "%" not in hints.date_format or re.search(r"[-/. ]", hints.date_format):
        numbers = _finite(values.cast(pl.Float64, strict=False)).values if _holds_numbers(values) else None
        for read in (compact_dates, counted_dates):
            if numbers is not None and (dates := read(numbers)) is not None:
                column = TypedColumn(dates, ColumnType("date"))
                return _with_strays(column, _strays(values, dates), hints) if values.dtype == pl.String else column
    text = values.cast(pl.String)
    parsed = read_dates(text, hints.date_format, hints.trained_date_format)
    findings = []
    if parsed.format and not hints.date_format:
        message = (
            f"Column {text.name!r} is read as dates in the order {parsed.format}, which {option('date_format')} sets."
        )
        findings.append(Finding("date_order", message, text.name, details={"format": parsed.format}))
    column = TypedColumn(parsed.values, ColumnType("date", date_format=parsed.format), tuple(findings))
    return _with_strays(column, _strays(text, parsed.values), hints)


def _holds_numbers(values: pl.Series) -> bool:
    if values.dtype != pl.String:
        return values.dtype.is_numeric()
    cells = glimpse(values.drop_nulls())
    return 2 * cells.cast(pl.Float64, strict=False).count() > len(cells)
