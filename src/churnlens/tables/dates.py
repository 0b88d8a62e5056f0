"""Dates and times as people write them, with one order of day and month for a whole column."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import polars as pl

from churnlens.errors import ColumnError, OptionError
from churnlens.tables.schema import MICROSECONDS_A_DAY
from churnlens.wording import option

_MONTHS = {
    name: str(number)
    for number, names in enumerate(
        [
            "jan january januar janv janvier ene enero",
            "feb february februar févr fév février febrero",
            "mar march mär mrz märz mars marzo",
            "apr april avr avril abr abril",
            "may mai mayo",
            "jun june juni juin junio",
            "jul july juli juil juillet julio",
            "aug august août ago agosto",
            "sep sept september septembre septiembre",
            "oct october okt oktober octobre octubre",
            "nov november novembre noviembre",
            "dec december dez dezember déc décembre dic diciembre",
        ],
        1,
    )
    for name in names.split()
}
_FORMATS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", "ymd": "%y/%m/%d"}
_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    r"(?P<a>[0-9]{1,4}|\p{L}+)(?:st|nd|rd|th)?[-/., ]+(?P<b>[0-9]{1,2}|\p{L}+)(?:st|nd|rd|th)?[-/., ]+"
    r"(?P<c>[0-9]{4}|[0-9]{1,2})"
    r"(?:(?:t|,? |, at | at )(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9](?:[.,][0-9]+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)? ?(?:(?P<sign>[+-])(?P<east_hours>[0-9]{1,2}):?(?P<east_minutes>[0-9]{2})?)?)?$"
)
_ISO = [
    "%Y-%m-%d",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.f%#z",
    "%Y-%m-%d %H:%M:%S%.f%#z",
]
_YEAR_1000 = date(1000, 1, 1)
_EXCEL_DAYS_AT_1970 = 25_569
_FIRST_YEAR_OF_1900S = 40


@dataclass(frozen=True)
class Dates:
    values: pl.Series
    format: str | None = None


def read_dates(text: pl.Series, stated: str | None, trained: str | None = None) -> Dates:
    """Null where a cell is no date. `stated` must fit; `trained` only decides between readings that both fit."""
    order = _order(stated) if stated else None
    iso = _read_iso(text)
    if iso.null_count() == text.null_count():
        return Dates(iso)
    distinct = text.filter(iso.is_null()).unique().drop_nulls().sort()
    parts = _parts(distinct)
    readings = {name: _moments(parts, name) for name in _FORMATS}
    order, mattered = _settle_order(distinct, readings, order, _order(trained) if trained else None)
    moments = readings[order]
    if stated and "%" in stated and moments.has_nulls():
        with suppress(pl.exceptions.PolarsError):  # a pattern that is good only for its order
            exact = distinct.str.strip_chars().str.to_datetime(stated, time_unit="us", strict=False)
            moments = moments.fill_null(plain_times(exact).cast(moments.dtype))
    values = text.replace_strict(distinct, moments, default=None).fill_null(iso.cast(moments.dtype))
    return Dates(plain_times(values), stated or (_FORMATS[order] if mattered else None))


def count_dates(text: pl.Series) -> int:
    """How many cells are dates under some order of day, month and year."""
    iso = _read_iso(text)
    parts = _parts(text.filter(iso.is_null())).drop_nulls("a")
    if parts.is_empty():
        return iso.count()
    return iso.count() + pl.select(pl.coalesce(_moments(parts, order) for order in _FORMATS)).to_series().count()


def plain_times(values: pl.Series) -> pl.Series:
    """Dates if all are at midnight, else microseconds in UTC without a zone."""
    if not isinstance(values.dtype, pl.Datetime):
        return values
    if values.dtype.time_zone:
        values = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    values = values.dt.cast_time_unit("us")
    timed = any((part.to_physical() % MICROSECONDS_A_DAY != 0).any() for part in (values.head(64), values))
    return values if timed else values.cast(pl.Date)


def compact_dates(numbers: pl.Series) -> pl.Series | None:
    """Numbers such as 19970101 as dates, if every one is."""
    if not (numbers.head(8).is_between(19000101, 20991231).all() and numbers.is_between(19000101, 20991231).all()):
        return None
    distinct = numbers.unique().drop_nulls()
    dates = distinct.cast(pl.String).str.strip_suffix(".0").str.to_date("%Y%m%d", strict=False)
    return None if dates.is_empty() or dates.has_nulls() else numbers.replace_strict(distinct, dates, default=None)


def counted_dates(numbers: pl.Series) -> pl.Series | None:
    """Excel's day counts, or Unix seconds, milliseconds or microseconds: their plausible ranges do not overlap."""
    values = numbers.cast(pl.Float64)
    if values.is_between(10_000, 80_000).all():
        ticks = ((values - _EXCEL_DAYS_AT_1970) * 86_400).round().cast(pl.Int64) * 1_000_000
        return plain_times(ticks.cast(pl.Datetime("us")))
    for a_second in (1, 1_000, 1_000_000):
        if values.is_between(3e8 * a_second, 4e9 * a_second).all():
            return plain_times((values * (1_000_000 // a_second)).round().cast(pl.Int64).cast(pl.Datetime("us")))
    return None


def _order(date_format: str) -> str:
    """
    >>> _order("%d/%m/%Y"), _order("month-first"), _order("YYYY-MM-DD")
    ('dmy', 'mdy', 'ymd')
    """
    if named := re.fullmatch(r"(day|month|year)[-_ ]?first", date_format.lower()):
        return {"day": "dmy", "month": "mdy", "year": "ymd"}[named[1]]
    fields = "".join(re.findall(r"%-?([demBbYyF])", date_format)) if "%" in date_format else date_format
    letters = re.findall("[dmy]", fields.lower().translate(str.maketrans("ebf", "dmy")))
    order = "".join(dict.fromkeys(letters))
    if order in ("y", "ym", "my", *_FORMATS):
        return order if order in _FORMATS else "ymd"
    raise OptionError(
        f"{option('date_format')} must be day-first, month-first, year-first or a pattern such as %d/%m/%Y, "
        f"not {date_format!r}."
    )


def _read_iso(text: pl.Series) -> pl.Series:
    """The cells in the ISO form that the column starts with, which Polars reads fastest; null for the others."""
    first = str(text.first(ignore_nulls=True))
    for pattern in _ISO if re.match("[0-9]{4}-", first) else ():
        dtype = pl.Datetime("us") if "%H" in pattern else pl.Date()
        if pl.Series([first]).str.strptime(dtype, pattern, strict=False).count():
            values = plain_times(text.str.strptime(dtype, pattern, strict=False, cache=False))
            # Polars would take 24-01-31 for the year 24.
            too_early = (values.dt.date() < _YEAR_1000).fill_null(False)
            return values.set(too_early, None) if too_early.any() else values
    return pl.Series(text.name, dtype=pl.Date).extend_constant(None, len(text))


def _parts(text: pl.Series) -> pl.DataFrame:
    cell = (
        pl.first()
        .str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_all(r"\s+", " ")
        .str.strip_chars(" '")
        .str.replace(r"^((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})($|[t ])", "${1}-${2}-${3}${4}")
        .str.replace(r"^([0-9]{1,2})(\p{L}{3})([0-9]{2,4})", "${1}-${2}-${3}")
    )
    return text.to_frame().select(cell.str.extract_groups(_PARTS).struct.unnest())


def _moments(parts: pl.DataFrame, order: str) -> pl.Series:
    """A four-digit year in front or a month's name fixes a cell's reading, whatever the column's order."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = (a.str.contains("^[0-9]{4}$")) | (pl.lit(order == "ymd") & (c.str.len_bytes() <= 2))
    month_first = a.is_in(list(_MONTHS)) | (pl.lit(order == "mdy") & ~b.is_in(list(_MONTHS)))
    unread = pl.lit(order == "ymd") & ~year_first & a.str.contains("^[0-9]") & b.str.contains("^[0-9]")
    year = pl.when(year_first).then(a).when(~unread).then(c)
    century = pl.when(year.str.len_bytes() == 4).then(pl.lit("")).when(year.str.len_bytes() == 2)
    century_digits = century.then(pl.when(year < str(_FIRST_YEAR_OF_1900S)).then(pl.lit("20")).otherwise(pl.lit("19")))
    month = pl.when(~year_first & month_first).then(a).otherwise(b).replace(_MONTHS)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    days = pl.concat_str(century_digits + year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)

    def amount(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    hour = pl.when(pl.col("half").is_null()).then(amount("hour")).otherwise(amount("hour") % 12)
    hour += 12 * pl.col("half").eq_missing("pm")
    east = (amount("east_hours") * 60 + amount("east_minutes")) * (1 - 2 * pl.col("sign").eq_missing("-").cast(pl.Int8))
    seconds = pl.when(amount("hour") < 24).then((hour * 60 + amount("minute") - east) * 60 + amount("second"))
    ticks = days.cast(pl.Int64) * MICROSECONDS_A_DAY + (seconds * 1e6).round().cast(pl.Int64)
    return parts.lazy().select(ticks.cast(pl.Datetime("us"))).collect().to_series()


def _settle_order(
    text: pl.Series, readings: dict[str, pl.Series], stated: str | None, trained: str | None
) -> tuple[str, bool]:
    """The column's order, and whether another would have read it differently."""
    best = stated or max(readings, key=lambda order: readings[order].count())
    chosen = readings[best]
    for order in ("dmy", "mdy"):
        misfits = text.filter(chosen.is_null() & readings[order].is_not_null())
        if len(misfits) and stated:
            raise ColumnError(f"Column {text.name!r} holds {misfits[0]!r}, which does not fit {option('date_format')}.")
        if len(misfits):
            other = text.filter(chosen.is_not_null() & readings[order].is_null())[0]
            raise ColumnError(
                f"Column {text.name!r} mixes orders of day and month, as in {other!r} and {misfits[0]!r}. "
                "Write all its dates the same way."
            )
    rivals = [order for order, reading in readings.items() if reading.count() == chosen.count()]
    rivals = [order for order in rivals if order == best or not readings[order].equals(chosen)]
    if stated or len(rivals) == 1:
        return best, not readings["dmy"].equals(readings["mdy"]) or best == "ymd"
    if trained in rivals:
        return str(trained), True
    # Nearly any 25/02/24 could be year first. Take that seriously only if it brings the dates closer together.
    if "ymd" in rivals and _span(readings["ymd"]) >= _span(chosen):
        rivals.remove("ymd")
    if len(rivals) == 1:
        return best, True
    row = (chosen != readings[rivals[1]]).arg_true()[0]
    choices = " or ".join(f"{readings[order][row]:%d %B %Y} ({_FORMATS[order]})" for order in rivals[:2])
    raise ColumnError(
        f"Column {text.name!r} holds dates such as {text[row]!r}, which could be {choices}. "
        f"Give the format with {option('date_format')}."
    )


def _span(moments: pl.Series) -> int:
    ticks = moments.drop_nulls().to_physical().to_numpy()
    return int(ticks.max() - ticks.min())
