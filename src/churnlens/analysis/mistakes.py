"""Whom the model gets wrong: the churners that it misses and the stayers that it flags, column by column."""

from dataclasses import dataclass

import numpy as np

from churnlens.arrays import Bools
from churnlens.regression.learning import BLANK_LABEL, median
from churnlens.regression.sample import Sample
from churnlens.wording import number, percent

_MOST_COLUMNS = 5
_FEWEST_ROWS = 10
_CLEAR_Z = 3


@dataclass(frozen=True)
class Contrast:
    column: str
    gap: float  # the standardised difference between the two sets of customers
    sentence: str


def mistake_profiles(tested: Sample, flagged: Bools) -> dict[str, list[Contrast]]:
    """The missed churners beside those caught, and the false alarms beside the stayers who were left alone."""
    left, stayed = tested.events, ~tested.events
    return {
        "missed": _contrasts(tested, left & ~flagged, left & flagged, "missed churners", "those caught"),
        "false_alarms": _contrasts(tested, stayed & flagged, stayed & ~flagged, "false alarms", "other stayers"),
    }


def _contrasts(sample: Sample, wrong: Bools, right: Bools, these: str, those: str) -> list[Contrast]:
    if min(wrong.sum(), right.sum()) < _FEWEST_ROWS:
        return []
    sides = sample.take(np.flatnonzero(wrong)), sample.take(np.flatnonzero(right))
    noise = np.sqrt(sum(1 / len(side) for side in sides))
    found = filter(None, (_contrast(name, *sides, these, those) for name in sample.types))
    return sorted((c for c in found if c.gap > _CLEAR_Z * noise), key=lambda c: -c.gap)[:_MOST_COLUMNS]


def _contrast(name: str, wrong: Sample, right: Sample, these: str, those: str) -> Contrast | None:
    column = wrong.types[name]
    if column.kind == "category":
        a, b = (side.level_counts(name) / side.size for side in (wrong, right))
        gaps = (a - b) / np.sqrt(np.maximum((a + b) / 2 * (1 - (a + b) / 2), 1e-9))
        top = int(np.argmax(a - b))
        level = (*column.levels, BLANK_LABEL)[top]
        shares = f"{percent(a[top], 0)} of {these}, against {percent(b[top], 0)} of {those}"
        return Contrast(name, float(gaps[top]), f"{name} is {level} for {shares}.")
    a, b = (values[~np.isnan(values)] for values in (wrong.columns[name], right.columns[name]))
    if min(len(a), len(b)) < _FEWEST_ROWS or not (spread := np.sqrt((a.var() + b.var()) / 2)):
        return None
    middles = median(a), median(b)
    word, figures = ("Median", middles) if middles[0] != middles[1] else ("Mean", (a.mean(), b.mean()))
    shown = [str(np.datetime64(int(x), "D")) if column.kind == "date" else number(x, 3) for x in figures]
    sentence = f"{word} {name} is {shown[0]} among {these}, against {shown[1]} among {those}."
    return Contrast(name, float(abs(a.mean() - b.mean()) / spread), sentence)
