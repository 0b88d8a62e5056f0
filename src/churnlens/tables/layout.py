"""Where the table lies in a sheet or text file: under its titles, above its totals, between empty rows."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from churnlens.arrays import Ints
from churnlens.findings import Finding, Severity
from churnlens.tables.spelling import MISSING, fold, tidy, unique_headers
from churnlens.tables.totals import total_rows
from churnlens.wording import count, listing

HEAD_ROWS = 100
_FOOT_ROWS = 12
_FIGURE = re.compile(r"\W{0,3}[0-9][-0-9.,:/ ]*\W{0,3}")
_UNIT = re.compile(r"\D{1,20}")
_TOTAL = re.compile(
    r"\W*(?:(?:grand|sub|overall)[- ]?)?(?:totals?|totale?s?|totaal|sum|summe|gesamt\w*|somme|suma|average|mean|avg)"
    r"(?: g[eé]n[eé]ral| of .*| \(.*| all.*)?\W*"
)

_SKIPPED: dict[str, tuple[str, Severity]] = {
    "title_rows": ("above the header", "note"),
    "empty_rows": ("with nothing in any cell", "note"),
    "repeated_headers": ("where the header is repeated", "note"),
    "units_row": ("of units or dashes under the header", "note"),
    "footer_rows": ("of totals or notes under the table", "warning"),
    "subtotal_rows": ("of totals or subtotals", "warning"),
}

Row = Sequence[str | None]


def header_row(rows: Sequence[Row]) -> int | None:
    """The position of the header among the first rows, or None if all are empty."""
    filled = [(position, cells) for position, row in enumerate(rows) if (cells := _filled(row))]
    if not filled:
        return None
    widths = Counter(len(cells) for _, cells in filled if len(cells) > 1)
    typical = max(widths, key=lambda width: (widths[width], width), default=1)
    wide = [(position, cells) for position, cells in filled if 2 * len(cells) + (0 not in cells) > typical]
    for place, (position, cells) in enumerate(wide[:-1]):
        if not _is_title(cells, [later for _, later in wide[place + 1 :]]):
            return position
    return wide[-1][0]


def _filled(row: Row) -> dict[int, str]:
    return {position: cell.strip() for position, cell in enumerate(row) if cell and cell.strip()}


def _is_title(cells: dict[int, str], below: list[dict[int, str]]) -> bool:
    """Whether a row such as "Exported, 2024-01-31" has a better header under it."""
    dated = len(cells) == 2 and any(map(_FIGURE.fullmatch, cells.values()))
    labelled = dated or next(iter(cells.values())).endswith(":")
    for place, rival in enumerate(below[:10]):
        if len(rival) > len(cells) or (len(rival) == len(cells) and labelled):
            recurs = any(row.get(column) == cell for row in below[place + 1 :] for column, cell in rival.items())
            if not recurs and not any(re.search("^[^a-zA-Z]*[0-9][^a-zA-Z]*$", cell) for cell in rival.values()):
                return place + 1 < len(below) and (labelled or min(rival) in cells)
            if len(rival) > len(cells):
                return False
    return False


def trim(header: Row, body: pl.DataFrame, rows_above: int) -> tuple[pl.DataFrame, list[Finding]]:
    """The text cells under a header as a table: named columns, and only the rows that are records."""
    named = _filled(header)
    kept = [position for position, cells in enumerate(body) if position in named or not _is_blank(cells).all()]
    headers = [named.get(position, "") for position in kept]
    body = body[:, kept]
    repeats = [partial(_repeats, header[position] if position in named else None) for position in kept]
    steps: dict[str, Callable[[pl.DataFrame], pl.DataFrame]] = {
        "empty_rows": partial(_without, [_is_blank] * body.width),
        "repeated_headers": partial(_without, repeats),
        "units_row": lambda rows: rows.slice(1) if _starts_with_units(rows) else rows,
        "footer_rows": _without_footers,
        "subtotal_rows": lambda rows: _dropped(rows, total_rows(rows)),
    }
    findings = [_skipped("title_rows", rows_above)] if rows_above else []
    for code, step in steps.items():
        height, body = body.height, step(body)
        if body.height < height:
            findings.append(_skipped(code, height - body.height))
    body.columns = list(unique_headers(headers))
    return body, [*findings, *repeated_names(headers)]


def _skipped(code: str, rows: int) -> Finding:
    what, severity = _SKIPPED[code]
    return Finding(code, f"Skipped {count(rows, 'row')} {what}.", severity=severity, details={"rows": rows})


def repeated_names(headers: Sequence[object]) -> list[Finding]:
    repeated = [name for name, uses in Counter(tidy(str(header)) for header in headers).items() if name and uses > 1]
    if not repeated:
        return []
    message = f"More than one column is called {listing(repeated)}; the later ones end in _2, _3 and so on."
    return [Finding("repeated_column_names", message, severity="warning")]


def _is_blank(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars(" \t\r\n\xa0\x1a").fill_null("") == ""


def _repeats(header: str | None, cells: pl.Series) -> pl.Series:
    return _is_blank(cells) if header is None else cells.eq_missing(header) | cells.eq_missing(f"\ufeff{header}")


def _without(tests: Sequence[Callable[[pl.Series], pl.Series]], body: pl.DataFrame) -> pl.DataFrame:
    """Drops the rows where each column passes its test. Usually the first column rules out all of them."""
    rows = None
    for column, test in zip(body.get_columns(), tests, strict=True):
        rows = test(column).arg_true() if rows is None else rows.filter(test(column.gather(rows)))
        if rows.is_empty():
            return body
    return body if rows is None else _dropped(body, rows)


def _dropped(body: pl.DataFrame, rows: pl.Series | Ints) -> pl.DataFrame:
    return body.filter(pl.repeat(True, body.height, eager=True).scatter(rows, False)) if len(rows) else body


def _without_footers(body: pl.DataFrame) -> pl.DataFrame:
    fewest = max(1, body.height - _FOOT_ROWS)
    while body.height > fewest and _ends_in_footer(body):
        body = body.head(-1)
    return body


def _starts_with_units(body: pl.DataFrame) -> bool:
    """Whether the first row has no figure where the others have them, and no value that a record would have."""
    if body.height < 3 or body.width < 2:
        return False
    cells, below = _filled(body.row(0)), [_filled(row) for row in body.slice(1, 20).rows()]
    if cells and all(re.fullmatch(r"[-=+:]{3,}", cell) for cell in cells.values()):
        return True
    return (
        0 not in cells
        and all(0 in row for row in below)
        and all(
            _UNIT.fullmatch(cell)
            and 2 * sum(bool(_FIGURE.fullmatch(row.get(column, ""))) for row in below) > len(below)
            for column, cell in cells.items()
        )
    )


def _ends_in_footer(body: pl.DataFrame) -> bool:
    """Whether the last row is a total or a note. A customer called Total has a full row like any other."""
    cells = _filled(body.row(-1))
    if not cells:
        return False
    place, first = next(iter(cells.items()))
    above = body.head(min(HEAD_ROWS, max(1, body.height - _FOOT_ROWS, body.height // 2))).get_columns()
    gap = any(position not in cells and not _is_blank(column).any() for position, column in enumerate(above))
    worded = [cell for cell in cells.values() if not _FIGURE.fullmatch(cell) and fold(cell) not in MISSING]
    if worded and _TOTAL.fullmatch(fold(worded[0])):
        recurs = any((column.head(-1) == worded[0]).any() for column in body.get_columns())
        return not recurs and (gap or len(worded) == 1)
    if gap and len(cells) == 1 and place == 0 and worded:
        return bool(re.search(r"[\s:]|^\W+$", first)) and (body.width > 2 or not above[0].str.contains(r"\S \S").any())
    return False
