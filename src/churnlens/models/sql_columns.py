"""A database's columns, read in SQL as `predict` reads a table's."""

import unicodedata
from typing import Any

from sqlglot import exp

from churnlens.models.sql_values import Sql, Value, as_double, binary, built, call, case
from churnlens.tables import ColumnType
from churnlens.tables.spelling import numeral

ALIAS = "customer"

_SECONDS_A_DAY = 86_400
_JULIAN_DAY_OF_1970 = 2_440_587.5
# What a blank, a boolean or a flag may be as text. The column's own index says which level, if any, each one means.
_COMMON_SPELLINGS = ("", "nan", "true", "false", "1", "0", "yes", "no", "y", "n")


def _column(name: str) -> Sql:
    # Qualified, because SQLite takes an unknown quoted name for a string.
    return Sql(exp.column(name, ALIAS, quoted=True))


def days_since_1970(name: str, dialect: str) -> Sql:
    return binary(exp.Div, as_double(_seconds(_column(name), dialect)), _SECONDS_A_DAY)


def number(name: str, column: ColumnType, dialect: str) -> Sql:
    """A double, in days for an interval; null for a blank, an infinity or NaN."""
    if column.duration and dialect in ("postgres", "duckdb"):
        return binary(exp.Div, as_double(call(exp.TimeToUnix, _column(name))), _SECONDS_A_DAY)
    value = as_double(_column(name))
    return case([(binary(exp.LT, call(exp.Abs, value), 1e308), value)])


def _seconds(time: Sql, dialect: str) -> Sql:
    if dialect == "sqlite":
        days = built(lambda node: exp.Anonymous(this="JULIANDAY", expressions=[node]), time) - _JULIAN_DAY_OF_1970
        return binary(exp.Div, call(exp.Round, days * (1000 * _SECONDS_A_DAY)), 1000)
    if dialect in ("postgres", "duckdb"):
        return call(exp.TimeToUnix, time)
    start = exp.cast(exp.Literal.string("1970-01-01 00:00:00"), "timestamp")
    return built(
        lambda node: exp.TimestampDiff(this=exp.cast(node, "timestamp"), expression=start, unit=exp.var("SECOND")), time
    )


def _is_numbered(column: ColumnType) -> bool:
    return all(map(numeral, column.levels))


def level_key(name: str, column: ColumnType) -> Sql:
    """A category as text, without what `spellings` ignores: letter case, stray spaces and a number's final zeros."""
    text = built(lambda node: exp.Cast(this=node, to=exp.DataType.build("text")), _column(name))
    for odd in _odd_spaces(column):
        text = call(exp.Replace, text, odd, " ")
    text = call(exp.Lower, call(exp.Trim, text))
    if _is_numbered(column):
        text = case([(binary(exp.Like, text, "%.%"), built(_without_final_zeros, text))], text)
    return call(exp.Coalesce, text, "")


def _without_final_zeros(node: Any) -> Any:
    for ending in "0.":
        node = exp.Trim(this=node, expression=exp.Literal.string(ending), position="TRAILING")
    return node


def spellings(column: ColumnType) -> list[tuple[Value, int]]:
    """What `level_key` may give, each with the code that `predict` gives it."""
    written = [variant for level in column.levels if "\0" not in level for variant in _variants(level)]
    written += [_as_keyed(text, column) for text in column.merged if "\0" not in text]
    if not _is_numbered(column):
        written += [f"{level}.0" for level in column.levels if level.isdigit()]
    codes = {
        text.lower() if text.isascii() else text: column.index.code(text) for text in (*written, *_COMMON_SPELLINGS)
    }
    # Databases differ in which letters they can lower, so each lowers both sides itself.
    return [(text if text.isascii() else call(exp.Lower, text), code) for text, code in codes.items()]


def _as_keyed(text: str, column: ColumnType) -> str:
    """With its spaces as `level_key` leaves them."""
    for odd in _odd_spaces(column):
        text = text.replace(odd, " ")
    return text.strip(" ")


def _odd_spaces(column: ColumnType) -> tuple[str, ...]:
    return ("\N{NO-BREAK SPACE}", "   ", "  ", "  ") if any(" " in level for level in column.levels) else ()


def _variants(level: str) -> list[str]:
    if level.isascii():
        return [level, numeral(level) or level]
    return [level, level.lower(), level.upper(), level.title(), unicodedata.normalize("NFD", level)]
