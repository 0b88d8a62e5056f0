"""Categories. Only the distinct values are cleaned; the cells are touched once, to be encoded."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from churnlens.arrays import UNSEEN
from churnlens.errors import LimitError
from churnlens.findings import Finding
from churnlens.tables.frames import picked
from churnlens.tables.schema import MAX_LEVELS, ColumnType, TypedColumn
from churnlens.tables.spelling import BOOLEANS, MISSING, NO_VALUE, TRUTH, fold, numeral, tidy
from churnlens.wording import count, listing, option

_PADDED_OR_GROUPED = re.compile(r"0\d|\+|.*[eE]|[1-9]\d{0,2},\d{3}$")


@dataclass(frozen=True)
class Encoded:
    """A column as its distinct spellings, and an Enum over exactly those."""

    spellings: list[str]
    cells: pl.Series
    ordered: bool = False  # the user declared this order, as for a factor in R

    def relabelled(self, labels: Sequence[str | None], levels: Sequence[str]) -> pl.Series:
        """The cells with each spelling replaced by its label."""
        if self.spellings == list(labels) == list(levels):
            return self.cells
        return picked(self.cells.to_physical(), labels, levels).alias(self.cells.name)


def glimpse(values: pl.Series, size: int = 64) -> pl.Series:
    """Cells spread over the whole column, since tables come sorted."""
    return values[pl.Series(np.arange(0, len(values), len(values) // size | 1, dtype=np.uint32))]


def likely_spellings(text: pl.Series) -> list[str]:
    return sorted(cell for cell in set(glimpse(text).to_list()) if cell is not None)


def encode(values: pl.Series) -> Encoded | None:
    """None if there are too many distinct values."""
    dtype = values.dtype
    if isinstance(dtype, pl.String):
        return _encode_text(values)
    if isinstance(dtype, pl.Enum):
        declared = dtype.categories.to_list()
        return _encode_declared(values, declared) if len(declared) <= MAX_LEVELS else encode(values.cast(pl.String))
    if isinstance(dtype, pl.Boolean):
        truths = ["False", "True"]
        cells = picked(values.cast(pl.UInt32), truths, truths).alias(values.name)
        return replace(_encode_declared(cells, truths), ordered=False)
    values = values.fill_nan(None) if dtype.is_float() else values
    distinct = values.unique().drop_nulls()
    if len(distinct) > MAX_LEVELS:
        return None
    labels = distinct.cast(pl.String)
    spellings = labels.unique().sort().to_list()
    if not spellings:
        return Encoded([], pl.Series(values.name, dtype=pl.Enum([])).extend_constant(None, len(values)))
    labels = labels.cast(pl.Enum(spellings))
    if not isinstance(dtype, pl.Categorical):
        return Encoded(spellings, values.replace_strict(distinct, labels, default=None))
    # Its codes are small numbers, so a table of them is twice as fast as a search.
    codes = distinct.to_physical().to_numpy()
    places = np.zeros(int(codes.max()) + 1, np.uint32)
    places[codes] = np.arange(len(codes))
    return Encoded(spellings, labels.gather(places).gather(values.to_physical()))


def _encode_text(text: pl.Series) -> Encoded | None:
    """One pass is enough if a glimpse shows every spelling."""
    spellings = likely_spellings(text)
    cells = text.cast(pl.Enum(spellings), strict=False)
    if cells.null_count() > text.null_count():
        others = text.filter(cells.is_null()).unique().drop_nulls()
        if len(spellings) + len(others) > MAX_LEVELS:
            return None
        spellings = sorted(spellings + others.to_list())
        cells = text.cast(pl.Enum(spellings))
    return Encoded(spellings, cells)


def _encode_declared(values: pl.Series, declared: list[str]) -> Encoded:
    """Without the levels that no row has. The first rows usually show that there are none."""
    if len(set(values.head(64).to_list()) - {None}) == len(declared) or values.drop_nulls().n_unique() == len(declared):
        return Encoded(declared, values, ordered=True)
    used = values.unique().drop_nulls().sort().to_list()
    return Encoded(used, values.cast(pl.String).cast(pl.Enum(used)), ordered=True)


def encode_within_limit(values: pl.Series) -> Encoded:
    if (encoded := encode(values)) is None:
        raise LimitError(
            f"Column {values.name!r} has more than {MAX_LEVELS:,} different values, the limit for a category. "
            f"Group them, or leave the column out with {option('drop')}."
        )
    return encoded


def read_category(encoded: Encoded) -> TypedColumn:
    """Spellings that differ only in spaces, letter case or Unicode form become one level, under the commonest."""
    labels, numeric = _labels(encoded.spellings)
    keys = [label and fold(label) for label in labels]
    # "Y", "yes" and "1" are one answer, but beside an "N" an "F" is no "false".
    if all(key is None or key in TRUTH for key in keys) and not {"f", "n"} <= set(keys):
        keys = [key and str(TRUTH[key]) for key in keys]
    findings = []
    if len(set(keys)) < len(set(labels)):
        labels, merged = _commonest(encoded, labels, keys)
        message = (
            f"Column {encoded.cells.name!r} spells {count(len(merged), 'value')} in more than one way; "
            f"each is one level: {listing(merged)}."
        )
        findings.append(Finding("spellings_merged", message, encoded.cells.name, details={"levels": len(merged)}))
    levels = sorted({label for label in labels if label is not None})
    if numeric:
        levels.sort(key=lambda level: float(level.replace(",", ".")))
    elif encoded.ordered:
        levels = list(dict.fromkeys(label for label in labels if label is not None))
    pairs = zip(encoded.spellings, labels, strict=True)
    others = [] if numeric else sorted(text for text, label in pairs if label and not _same_but_case(text, label))
    column = ColumnType("category", tuple(levels), merged=tuple(others))
    return TypedColumn(encoded.relabelled(labels, levels), column, tuple(findings))


def _same_but_case(text: str, label: str) -> bool:
    return text == label or (text.isascii() and text.lower() == label.lower())


def _labels(spellings: Sequence[str]) -> tuple[list[str | None], bool]:
    """Each spelling cleaned, or None for a blank; and whether all are numbers."""
    tidied = [tidy(spelling) for spelling in spellings]
    present = [text for text in tidied if text.casefold() not in MISSING]
    if present and all(text.casefold() in BOOLEANS for text in present):
        return [BOOLEANS.get(text.casefold()) for text in tidied], False
    if present and all(map(numeral, present)):
        shortest = {text: text if _PADDED_OR_GROUPED.match(text) else numeral(text) for text in present}
        return [shortest.get(text) for text in tidied], True
    return [None if text.casefold() in NO_VALUE else _without_point_zero(text) for text in tidied], False


def _without_point_zero(text: str) -> str:
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def _commonest(
    encoded: Encoded, labels: Sequence[str | None], keys: Sequence[str | None]
) -> tuple[list[str | None], list[str]]:
    cells = np.bincount(encoded.cells.drop_nulls().to_physical().to_numpy(), minlength=len(labels))
    uses: Counter[tuple[str, str]] = Counter()
    for key, label, amount in zip(keys, labels, cells.tolist(), strict=True):
        if key and label:
            uses[key, label] += amount
    chosen: dict[str | None, str] = {}
    merged = set()
    for key, label in sorted(uses, key=lambda pair: (-uses[pair], pair)):
        if chosen.setdefault(key, label) != label:
            merged.add(chosen[key])
    return [chosen.get(key) for key in keys], sorted(merged)


def conform_category(encoded: Encoded, wanted: ColumnType) -> TypedColumn:
    """The Enum's levels are the model's, followed by any that it has not seen."""
    unseen: dict[str, str] = {}
    labels: list[str | None] = []
    for spelling in encoded.spellings:
        code = wanted.index.code(spelling)
        if code == UNSEEN:
            label = _without_point_zero(tidy(spelling))
            labels.append(unseen.setdefault(fold(label), label))
        else:
            labels.append(wanted.levels[code] if code >= 0 else None)
    levels = dict.fromkeys([*wanted.levels, *sorted(unseen.values())])
    return TypedColumn(encoded.relabelled(labels, list(levels)), wanted)
