"""What a report is made of, beside charts. The templates only lay these out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from churnlens.report.drawing import Chart
from churnlens.report.formats import Section, text
from churnlens.wording import UNDEFINED, count

_MOST_ROWS = 200

Mark = Literal["good", "doubt", "bad", "neutral"]


@dataclass(frozen=True)
class Column:
    heading: str
    cell: Callable[[Section], str]
    numeric: bool


def figures(heading: str, key: str, shown: Callable[[Any], str]) -> Column:
    return Column(heading, lambda row: shown(row[key]), True)


def optional(heading: str, key: str, shown: Callable[[Any], str]) -> Column:
    """Of a figure that applies only to some rows, and is blank in the others."""
    return Column(heading, lambda row: "" if row[key] is None else shown(row[key]), True)


def words(heading: str, key: str, shown: Callable[[Any], str] = text) -> Column:
    return Column(heading, lambda row: shown(row[key]), False)


def interval(shown: Callable[[Any], str], low: str = "low", high: str = "high") -> Column:
    return Column("95% range", lambda row: span(shown, row[low], row[high]), True)


def span(shown: Callable[[Any], str], low: Any, high: Any) -> str:
    return UNDEFINED if low is None or high is None else f"{shown(low)} to {shown(high)}"


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]


def table(title: str, rows: Sequence[Section], *columns: Column, note: str = "") -> Table | None:
    """None if there are no rows. A column with nothing in it is left out."""
    if not rows:
        return None
    kept = [column for column in columns if any(map(column.cell, rows[:_MOST_ROWS]))]
    if len(rows) > _MOST_ROWS:
        note = f"{note} results.json holds {count(len(rows) - _MOST_ROWS, 'more row')}.".strip()
    return Table(title, note, kept, [[column.cell(row) for column in kept] for row in rows[:_MOST_ROWS]])


def facts(title: str, *rows: tuple[str, str, str]) -> Table | None:
    """Rows of a measure, its figure and what it means."""
    columns = words("Measure", "name"), figures("Figure", "figure", str), words("How to read it", "meaning")
    return table(title, [dict(zip(("name", "figure", "meaning"), row, strict=True)) for row in rows], *columns)


@dataclass(frozen=True)
class Bullets:
    title: str
    items: Sequence[str]


def bullets(title: str, items: Iterable[str]) -> Bullets | None:
    return Bullets(title, kept) if (kept := list(items)) else None


@dataclass(frozen=True)
class Code:
    title: str
    code: str


# A string is a paragraph, and None is a part that these results do not have.
Block = str | Chart | Table | Bullets | Code | None


@dataclass(frozen=True)
class Question:
    question: str
    mark: Mark
    answer: str
    evidence: Sequence[Block]
