"""Numbers as people write them: decimal commas, thousands marks, currency and percent signs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import polars as pl

from churnlens.errors import ColumnError
from churnlens.wording import listing, option

ROWS_FOR_A_MARK = 500

_CURRENCY = (
    r"(?:US|AU|CA|NZ|HK|[ACRS])?\p{Sc}|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR)"
    r"|kr\.?|zł|Kč|Rs\.?"
)
_SAME_CURRENCY = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "kr.": "kr", "Rs.": "Rs"}
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
# Groups of two are the Indian way: 1,23,456.
_WITH_POINT = rf"^-?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:,[0-9]{{2,3}})*,[0-9]{{3}})(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT}$"
_WITH_COMMA = rf"^-?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:\.[0-9]{{3}})+)(?:,[0-9]+)?|,[0-9]+){_EXPONENT}$"
_ONLY_WITH_POINT = r"^-?(?:[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,})|(?:0|[0-9]{4,})\.[0-9]{3})$"
_EITHER = r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_SPACED = r"^-?[1-9][0-9]{0,2}(?:[\s'’][0-9]{3})+(?:[.,][0-9]+)?$"


@dataclass(frozen=True)
class DecimalHints:
    """What decides whether 1,234 and 1.234 are over a thousand, when the column itself does not."""

    stated: str | None = None
    trained: str | None = None
    in_other_columns: Callable[[], set[str]] = set
    point_in_doubt: bool = False


@dataclass(frozen=True)
class Numbers:
    values: pl.Series
    decimal: str | None = None
    percent: bool = False


def read_numbers(text: pl.Series, hints: DecimalHints) -> Numbers:
    """Null where a cell is no number. Only what Polars cannot cast is cleaned, and each distinct spelling once."""
    if not any("." in cell for cell in text.head(64).to_list() if cell):
        whole = text.cast(pl.Int64, strict=False)
        if whole.null_count() == text.null_count():
            return Numbers(whole)
    plain = text.cast(pl.Float64, strict=False)
    odd = text.filter(plain.is_null()).drop_nulls() if plain.null_count() > text.null_count() else text.clear()
    all_plain = odd.is_empty() or not odd.str.contains(r"[\d\p{Sc}]").any()
    # Unless the file shows that its points are decimal points, Polars' reading of 1.234 is in doubt too.
    trusted = hints.stated != "," and (odd.is_empty() or not odd.str.contains(",", literal=True).any())
    trusted = trusted and (decimal_marks([text]) == {"."} or (all_plain and hints.in_other_columns() == {"."}))
    if trusted and all_plain:
        return Numbers(plain)
    distinct = (odd if trusted else text.drop_nulls()).unique()
    if distinct.is_empty():
        return Numbers(plain)
    bare = _bare(distinct)
    mark = "." if trusted else hints.stated or _settle_mark(bare, hints)
    if all_plain and mark != ",":
        return Numbers(plain, hints.stated)
    digits = _digits(bare, mark)
    values = digits.cast(pl.Float64, strict=False)
    _require_one_currency(distinct.filter(values.is_not_null()), text.name)
    signed = distinct.str.contains("%", literal=True) & values.is_not_null()
    # Beside a plain 15, "12%" is 12 with a stray sign.
    percent = signed.any() and not any((unsigned.abs() > 1).any() for unsigned in (plain, values.filter(~signed)))
    if percent:
        values = (digits + "e-2").cast(pl.Float64, strict=False).zip_with(signed, values)
    cells = text.replace_strict(distinct, values, default=None).fill_null(plain)
    matters = hints.stated or mark == "," or bare.str.contains(",", literal=True).any()
    return Numbers(cells, mark if matters else None, percent)


def _require_one_currency(amounts: pl.Series, column: str) -> None:
    marks = amounts.str.extract(f"({_CURRENCY})").drop_nulls().unique().to_list()
    if len({_SAME_CURRENCY.get(mark, mark) for mark in marks}) > 1:
        raise ColumnError(
            f"Column {column!r} mixes currencies: {listing(sorted(marks))}. Convert its amounts to one of them."
        )


def _digits(bare: pl.Series, mark: str | None) -> pl.Series:
    """With a decimal point and no grouping. A cell that only one mark can explain is read by that one."""
    cell = pl.first()
    readings = [
        pl.when(cell.str.contains(_WITH_POINT)).then(cell.str.replace_all(",", "", literal=True)),
        pl.when(cell.str.contains(_WITH_COMMA)).then(cell.str.replace_many([".", ","], ["", "."])),
    ]
    return bare.to_frame().select(pl.coalesce(readings[::-1] if mark == "," else readings)).to_series()


def count_numbers(text: pl.Series) -> int:
    """How many cells are numbers under either decimal mark."""
    return int(_bare(text).str.contains(f"{_WITH_POINT}|{_WITH_COMMA}").sum())


def decimal_marks(columns: Iterable[pl.Series]) -> set[str]:
    """The decimal marks that the first cells of these columns prove."""
    marks = set()
    for column in columns:
        if column.dtype == pl.String:
            head = column.head(ROWS_FOR_A_MARK)
            if head.str.contains(_ONLY_WITH_POINT).any():
                marks.add(".")
            else:
                marks |= _proven_marks(_bare(head))
    return marks


def _bare(text: pl.Series) -> pl.Series:
    """Without currency, percent sign and spaces, and with any minus in front."""
    if text.str.contains(r"^-?[0-9.,]*$").all():
        return text
    cell = (
        pl.first()
        .str.normalize("NFKC")
        .str.replace_all(r"[−–]", "-")
        .str.replace(r"^\s*\p{Sc}\s*-\s*$|^\s*-\s*\p{Sc}\s*$", "0")  # zero in a spreadsheet's accounting format
        .str.replace(_CURRENCY, "")
        .str.replace_all(r"^[\s'\u200b\u200e\ufeff]+|[\s%\u200b\u200e]+$", "")
        .str.replace(r"^\(\s*(.*?)\s*\)$|^(.*[0-9])-$|^-\s+(.*)$", "-${1}${2}${3}")
        .str.strip_prefix("+")
    )
    ungrouped = pl.when(pl.first().str.contains(_SPACED)).then(pl.first().str.replace_all(r"[\s'’]", ""))
    return text.to_frame().select(cell).select(ungrouped.otherwise(pl.first())).to_series()


def _proven_marks(bare: pl.Series) -> set[str]:
    point, comma = bare.str.contains(_WITH_POINT), bare.str.contains(_WITH_COMMA)
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def _settle_mark(bare: pl.Series, hints: DecimalHints) -> str | None:
    marks = _proven_marks(bare)
    if len(marks) == 1:
        return marks.pop()
    doubtful = bare.filter(bare.str.contains(_EITHER)).sort()
    if doubtful.is_empty():
        return None
    commas = doubtful.str.contains(",", literal=True).any()
    if not marks:
        # Whoever writes 1.200 beside 950 is not padding decimals.
        grouped = doubtful.str.ends_with("0").any() and bare.str.contains(r"^-?[1-9][0-9]{1,2}$").any()
        elsewhere = hints.in_other_columns()
        if len(elsewhere) == 1:
            return next(iter(elsewhere))
        if hints.trained:
            return hints.trained
        if not (commas or hints.point_in_doubt or grouped):
            return "."
    raise _doubt(doubtful)


def refuse_doubtful(text: pl.LazyFrame) -> None:
    """For one column's earlier rows, whose reading the later ones have contradicted."""
    cell = pl.first().cast(pl.String)
    if len(doubtful := text.select(cell).filter(cell.str.contains(_EITHER)).head(1).collect().to_series()):
        raise _doubt(doubtful)


def _doubt(doubtful: pl.Series) -> ColumnError:
    example = doubtful[0]
    return ColumnError(
        f"Column {doubtful.name!r} holds {example!r}, which could be {example.replace(',', '').replace('.', '')} or "
        f"{example.replace(',', '.')}. State the decimal mark, '.' or ',', with {option('decimal')}."
    )
