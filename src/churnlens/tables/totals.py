"""Rows of totals and subtotals, wherever they lie. A label alone is not enough: a plan may be called Total."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from churnlens.arrays import Bools, Floats, Ints
from churnlens.errors import ColumnError
from churnlens.tables.numbers import DecimalHints, read_numbers
from churnlens.tables.spelling import MISSING

_AMOUNT = re.compile(r"\W{0,3}[0-9][0-9.,'’\s]*(?:[eE][-+]?[0-9]+)?\W{0,3}")
_SUBTOTAL = r"(?:sub|sous)[- ]?tot(?:al[es]?|aal)|zwischensumme"
_TOTAL = rf"{_SUBTOTAL}|(?:grand )?total(?:e|s|es)?|totaal|summe|gesamt(?:summe|ergebnis)?|ergebnis"
_LABEL = rf"(?i)\b(?:{_TOTAL}|sum|suma|somme|average|mean|avg|count)\b"
# Every label holds one of these, which are far cheaper to look for.
_STEMS = ["tota", "sum", "somme", "gesamt", "ergebnis", "average", "mean", "avg", "count"]
_ROWS_TO_KNOW_A_COLUMN = 20
_MOST_COLUMNS_ADDED = 12


def total_rows(body: pl.DataFrame) -> Ints:
    """The positions of the rows that sum up others, in a table of text cells."""
    if body.height < 3 or body.width < 2:
        return np.empty(0, np.intp)
    first_cells = body.head(_ROWS_TO_KNOW_A_COLUMN).to_dict(as_series=False)
    amounts = [name for name, cells in first_cells.items() if _holds_amounts(cells)]
    # The first column may be an ID in digits, and a label is often typed there.
    words = body.drop(name for name in amounts if name != body.columns[0])
    suspects = _suspects(words)
    if suspects.is_empty():
        return np.empty(0, np.intp)
    rows, labels = suspects["row"].to_numpy().astype(np.intp), suspects["label"]
    labelled, gaps, lack_words = labels.is_not_null().to_numpy(), _gaps(body, rows), _gaps(words, rows) > 0
    of_several, of_one = _adding_up(body.select(amounts[:_MOST_COLUMNS_ADDED]), rows, labelled & lack_words)
    if of_several.any() and 2 * np.count_nonzero(of_several | of_one) > len(rows):
        # The table has subtotals. Those of a higher level follow one, and sum more than the rows just above.
        follows = np.isin(rows - 1, rows)
        return rows[of_several | of_one | ((gaps > 0) & (labelled | follows))]
    return rows[_plainly_totals(labels, gaps, lack_words, of_several)]


def _holds_amounts(cells: Sequence[str | None]) -> bool:
    filled = [cell for cell in cells if cell and cell.strip().lower() not in MISSING]
    return 2 * sum(bool(_AMOUNT.fullmatch(cell)) for cell in filled) >= len(filled)


def _is_empty(cells: pl.Series) -> pl.Series:
    return cells.is_null() | (cells == "")


def _suspects(words: pl.DataFrame) -> pl.DataFrame:
    """`row` and `label` of the rows that have few words: none, or a label under the names of the groups above."""
    gappy = [_is_empty(cells) for cells in words if cells.has_nulls() or (cells == "").any()]
    fewest_gaps = words.width - max(2, words.width // 2)
    if len(gappy) < fewest_gaps:
        return pl.DataFrame()
    sparse = (pl.DataFrame(gappy).sum_horizontal() >= fewest_gaps).arg_true() if fewest_gaps > 0 else None
    rows = pl.Series(dtype=pl.UInt32)
    for cells in words:
        hits = (cells if sparse is None else cells[sparse]).str.contains_any(_STEMS, ascii_case_insensitive=True)
        rows.append(hits.arg_true() if sparse is None else sparse.filter(hits))
    if len(gappy) == words.width:
        rows.append((pl.DataFrame(gappy).sum_horizontal() == words.width).arg_true())
    return _with_labels(words, rows.unique().sort()) if len(rows) else pl.DataFrame()


def _with_labels(words: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """A label is a row's first word, leaving aside those that the row above or below has too."""
    above, own, below = (words[(rows.cast(pl.Int64) + step) % words.height] for step in (-1, 0, 1))
    news = [
        cells.set(_is_empty(cells) | cells.eq_missing(before) | cells.eq_missing(after), None)
        for before, cells, after in zip(above, own, below, strict=True)
    ]
    found = pl.select(
        row=rows,
        label=pl.coalesce(news).str.strip_chars(),
        wordless=pl.all_horizontal(map(_is_empty, own)),
    )
    return found.filter(pl.col("wordless") | pl.col("label").str.contains(_LABEL))


def _gaps(body: pl.DataFrame, rows: Ints) -> Ints:
    """For each of these rows, its empty cells in the columns that all other rows fill in."""
    gaps = np.zeros(len(rows), np.intp)
    for cells in body:
        empty = _is_empty(cells)
        own = empty[rows]
        if own.sum() == empty.sum():
            gaps += own.to_numpy()
    return gaps


def _plainly_totals(labels: pl.Series, gaps: Ints, lack_words: Bools, add_up: Bools) -> Bools:
    """Judged on all the rows of a label. The more it could be a name, the more gaps it takes, unless it adds up.

    A missing figure is not enough: a plan called Total may have no limit on calls.
    """
    label, fewest_gaps = pl.col("label"), pl.col("gaps").min().over("label")
    bare, lacking = label.str.contains(rf"(?i)^\W*(?:{_TOTAL})\W*$"), pl.col("lack_words").all().over("label")
    plain = (
        label.str.contains(rf"(?i)\b(?:{_SUBTOTAL})\b")
        | (bare & lacking)
        | (label.str.contains(rf"(?i)\b(?:{_TOTAL})\b") & lacking & (fewest_gaps >= 2))
        | (label.is_not_null() & pl.col("add_up").all().over("label") & (bare | (fewest_gaps >= 1)))
    )
    judged = pl.DataFrame({"label": labels, "gaps": gaps, "lack_words": lack_words, "add_up": add_up})
    return judged.select(plain.fill_null(False)).to_series().to_numpy()


def _adding_up(amounts: pl.DataFrame, rows: Ints, may_average: Bools) -> tuple[Bools, Bools]:
    """Whether most of each row's figures sum up several rows; and whether they repeat a group of one row.

    Small whole numbers add up by chance, and an average looks like any customer: alone, they prove nothing.
    """
    figures, of_several, of_one = np.zeros((3, len(rows)), np.intp)
    telling = np.zeros(len(rows), bool)
    for values in map(_numbers, amounts):
        stated, others = np.nan_to_num(values[rows]), values.copy()
        others[rows] = np.nan
        totals, counts, terms = (
            _over_groups(parts, rows) for parts in (np.nan_to_num(others), ~np.isnan(others), np.abs(others) > 0)
        )
        summed = np.isclose(stated, totals, rtol=1e-4, atol=0)
        averaged = np.isclose(stated, totals / np.maximum(counts, 1), rtol=5e-3, atol=0) | (stated == counts)
        adds_up = (stated != 0) & ((summed | (averaged & may_average)) & (terms > 1)).any(axis=0)
        telling |= adds_up & ((stated % 1 != 0) | (np.abs(stated) > min(2 * np.nan_to_num(others).max(), 99)))
        figures += stated != 0
        of_several += adds_up
        of_one += (stated != 0) & (summed & (terms == 1)).any(axis=0)
    return telling & (2 * of_several > figures), 2 * (of_several + of_one) > figures


def _over_groups(values: Floats | Bools, rows: Ints) -> Floats:
    """For each of the rows, three sums: from the one before it, up to the one after it, and over the whole table."""
    running = np.cumsum(values, dtype=float)
    groups = np.diff(running[rows], prepend=0, append=running[-1])
    return np.array([groups[:-1], groups[1:], np.full(len(rows), running[-1])])


def _numbers(cells: pl.Series) -> Floats:
    """NaN where there is none. Whoever uses the column is asked about a doubtful decimal mark."""
    values = pl.repeat(None, len(cells), eager=True)
    with suppress(ColumnError):  # of mixed currencies, which is for the column's reader to refuse
        values = read_numbers(cells, DecimalHints(trained=".")).values
    numbers = values.cast(pl.Float64).to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)
