"""Columns that repeat an earlier one, in other units or under other labels."""

from collections.abc import Collection, Iterator

import numpy as np

from churnlens.arrays import Floats, Ints, take
from churnlens.findings import Finding
from churnlens.regression.sample import Sample
from churnlens.solver.design import spread_rows
from churnlens.wording import option

_ROWS_TO_SCREEN = 2000
_FEWEST_ROWS = 50  # below this, two columns may agree by chance
_CORRELATION = 0.99995


def find_twins(sample: Sample, kept: Collection[str]) -> tuple[dict[str, str], list[Finding]]:
    """The later column of each pair, with the reason for leaving it out."""
    twins: dict[str, str] = {}
    if len(sample) >= _FEWEST_ROWS:
        for first, later in (*_number_twins(sample), *_category_twins(sample)):
            if later not in kept and first not in twins:
                twins.setdefault(later, first)
    findings = [
        Finding(
            "twin_column",
            f"Column {name!r} is left out because it says the same as {first!r}. Use both with {option('keep')}.",
            name,
            details={"twin_of": first},
        )
        for name, first in twins.items()
    ]
    return {name: f"a twin of {first!r}" for name, first in twins.items()}, findings


def _number_twins(sample: Sample) -> Iterator[tuple[str, str]]:
    names = [name for name, column in sample.types.items() if column.kind != "category"]
    if len(names) < 2:
        return
    some = take(sample.columns, spread_rows(len(sample), _ROWS_TO_SCREEN))
    units = np.array([_unit(some[name]) for name in names])
    matched: set[int] = set()
    for a, b in np.argwhere(np.triu(np.abs(units @ units.T) >= _CORRELATION, 1)).tolist():
        if b not in matched and _proportional(sample.columns[names[a]], sample.columns[names[b]]):
            matched.add(b)
            yield names[a], names[b]


def _unit(values: Floats) -> Floats:
    """Centred and of length one, with blanks at the centre."""
    known = ~np.isnan(values)
    centred = np.where(known, values - values[known].mean(), 0) if known.any() else np.zeros(len(values))
    centred /= np.abs(centred).max() or 1
    return centred / (np.linalg.norm(centred) or 1)


def _proportional(a: Floats, b: Floats) -> bool:
    if not np.array_equal(np.isnan(a), np.isnan(b)) or abs(_unit(a) @ _unit(b)) < _CORRELATION:
        return False
    # A shared stand-in such as 999999 would make any two columns correlate.
    inner = (a > np.nanmin(a)) & (a < np.nanmax(a)) | (b > np.nanmin(b)) & (b < np.nanmax(b))
    if not inner.any():
        return True
    a, b = _unit(a[inner]), _unit(b[inner])
    return bool(abs(a @ b) >= 0.999 or not (a.any() or b.any()))


def _category_twins(sample: Sample) -> Iterator[tuple[str, str]]:
    some = take(sample.columns, spread_rows(len(sample), _ROWS_TO_SCREEN))
    firsts: dict[bytes, str] = {}
    for name, column in sample.types.items():
        if column.kind == "category":
            first = firsts.setdefault(_pattern(some[name]).tobytes(), name)
            if first != name and np.array_equal(_pattern(sample.columns[first]), _pattern(sample.columns[name])):
                yield first, name


def _pattern(codes: Ints) -> Ints:
    """Each row as the first row with its level: the same for any relabelling."""
    _, first, level = np.unique(codes, return_index=True, return_inverse=True)
    return first[level]
