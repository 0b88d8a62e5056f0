"""Whether new customers still look like those that the model learnt from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from churnlens.arrays import BLANK, Columns, Floats, Ints, take
from churnlens.findings import Finding
from churnlens.models.model import TrainedModel
from churnlens.models.profile import Distribution, Profile, distribution
from churnlens.records import Record
from churnlens.tables import ColumnType
from churnlens.wording import count, listing, number, percent, printable

NOTICEABLE_PSI = 0.1

_NOTICEABLE_BLANKS = 0.05
_FALSE_ALARMS = 0.01  # for a whole file, so each column gets its part of this
_LEVEL_WITH_OWN_BIN, _POOLED_BIN = 0.02, 0.05
_ROWS_FOR_CONFIDENCE = 100
_MOST_GROWTH = 3  # times the mean; more is a change of units, or a model that is too old
_SCHEMA: dict[str, Any] = {
    "column": pl.String,
    "moved": pl.Boolean,
    "psi": pl.Float64,
    "noise": pl.Float64,
    "missing_before": pl.Float64,
    "missing_now": pl.Float64,
    "new_levels": pl.List(pl.String),
    "change": pl.String,
}


@dataclass(frozen=True, slots=True, repr=False)
class Shift(Record):
    """`psi` is the population stability index, and `noise` is what sampling alone would make it on average."""

    column: str
    moved: bool
    psi: float
    noise: float
    missing_before: float
    missing_now: float
    new_levels: tuple[str, ...]
    change: str | None  # in words, if it moved
    label: str = field(repr=False)  # the column in a sentence


@dataclass(frozen=True, slots=True, repr=False)
class Drift(Record):
    """`columns` has the largest shifts first. `rows` is how many were compared: a large file is sampled.

    `grown` has those features of an order log that have only risen with its length, and so do not count as moved.
    """

    rows: int
    moved: tuple[str, ...]
    scores: Shift
    columns: tuple[Shift, ...]
    grown: tuple[str, ...] = ()

    def to_frame(self) -> pl.DataFrame:
        """A row for each column."""
        return pl.DataFrame([shift.to_dict() for shift in self.columns], schema=_SCHEMA)

    @property
    def findings(self) -> tuple[Finding, ...]:
        advice = "Check the export; if the customers have really changed, fit again on recent data."
        found = [
            Finding(
                "column_drift",
                f"Column {shift.label} has moved since training: {shift.change} (PSI {shift.psi:.2f}). {advice}",
                shift.column,
                "warning",
                {"psi": shift.psi},
            )
            for shift in self.columns
            if shift.moved
        ]
        if self.scores.moved:
            message = f"The scores have moved since training: {self.scores.change} (PSI {self.scores.psi:.2f})."
            found.append(Finding("score_drift", message, None, "warning", {"psi": self.scores.psi}))
        if grown := [shift.label for shift in self.columns if shift.column in self.grown]:
            message = f"Higher than in training, as is natural in a longer log: {', '.join(grown)}."
            found.append(Finding("features_grown", message, details={"columns": list(self.grown)}))
        return tuple(found)

    @property
    def sentences(self) -> list[str]:
        moved = [shift for shift in self.columns if shift.moved]
        if not moved and not self.scores.moved:
            doubt = f", though {count(self.rows, 'row')} can show only a large change"
            return [f"No column has drifted since training{doubt if self.rows < _ROWS_FOR_CONFIDENCE else ''}."]
        named = [f"{shift.label} ({shift.change})" for shift in moved[:3]]
        named += [f"and {count(len(moved[3:]), 'more column')}"] if moved[3:] else []
        scores = f"have moved: {self.scores.change}" if self.scores.moved else "as a whole have moved little"
        return [
            f"Drift since training: {'; '.join(named)}." if moved else "No single column has drifted since training.",
            f"The scores {scores} (PSI {self.scores.psi:.2f}).",
        ]

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.sentences))

    def _repr_html_(self) -> str:
        return self.to_frame()._repr_html_()


def drift(
    model: TrainedModel, profile: Profile, columns: Columns, scores: Floats, new_levels: Mapping[str, Sequence[str]]
) -> Drift:
    rows = _comparable_rows(profile, columns, len(scores))
    columns, scores = take(columns, rows), scores[rows]
    sizes, chance = (profile.rows, len(rows)), _FALSE_ALARMS / (len(model.types) + 1)
    growing, grown = {name for name, feature in model.features.items() if feature.grows}, []

    def shift(name: str, before: Distribution, values: Floats, column: ColumnType | None) -> Shift:
        now = distribution(values, before.edges, len(column.levels) if column else 0)
        counts = np.array([before.shares, now.shares]) * np.array(sizes)[:, None]
        psi, noise, p_value = _stability(_pooled(counts) if column and column.kind == "category" else counts)
        blank_gap = abs(now.shares[BLANK] - before.shares[BLANK])
        blank_p_value = _stability(np.column_stack([counts[:, BLANK], counts[:, :BLANK].sum(axis=1)]))[2]
        moved = (psi - noise >= NOTICEABLE_PSI and p_value < chance) or (
            blank_gap >= _NOTICEABLE_BLANKS and blank_p_value < chance
        )
        more_blanks = now.shares[BLANK] - before.shares[BLANK] >= _NOTICEABLE_BLANKS
        if moved and name in growing and before.mean < now.mean <= _MOST_GROWTH * before.mean and not more_blanks:
            moved = False
            grown.append(name)
        unseen = tuple(new_levels.get(name, ())) if column else ()
        change = _change(before, now, column, unseen) if moved else None
        return Shift(
            name, moved, psi, noise, before.shares[BLANK], now.shares[BLANK], unseen, change, model.label(name)
        )

    shifts = [shift(name, profile.columns[name], columns[name], column) for name, column in model.types.items()]
    shifts.sort(key=lambda each: (not each.moved, each.noise - each.psi))
    moved = tuple(each.column for each in shifts if each.moved)
    return Drift(len(rows), moved, shift("probability", profile.scores, scores, None), tuple(shifts), tuple(grown))


def _comparable_rows(profile: Profile, columns: Columns, rows: int) -> Ints:
    """If training left out the rows with a blank, so does the comparison, unless there are now clearly more."""
    complete = np.ones(rows, bool)
    for values in columns.values() if profile.incomplete else ():
        complete &= ~np.isnan(values) if values.dtype.kind == "f" else values != BLANK
    share = profile.incomplete
    most = share + _NOTICEABLE_BLANKS + 3 * math.sqrt(share * (1 - share) / rows)
    return np.flatnonzero(complete) if complete.any() and 1 - complete.mean() <= most else np.arange(rows)


def _pooled(counts: Floats) -> Floats:
    """Rare levels are merged with their neighbours, since each would add more noise than news."""
    shares = counts[0, :-2] / counts[0].sum()
    rare = shares < _LEVEL_WITH_OWN_BIN
    pools = (shares[rare].cumsum() / _POOLED_BIN).astype(np.intp)
    merged = np.array([np.bincount(pools, row[:-2][rare]) for row in counts])
    return np.hstack([counts[:, :-2][:, ~rare], merged, counts[:, -2:]])


def _stability(counts: Floats) -> tuple[float, float, float]:
    """For two rows of counts: the PSI, its mean if nothing has changed, and the p-value of the G-test.

    PSI = Σ (p - q) ln(p / q). A bin that one row lacks is given half a customer there, or the other row's share if
    that is less.
    """
    from scipy.special import chdtrc, xlogy

    counts = counts[:, counts.any(axis=0)]
    sizes, freedom = counts.sum(axis=1, keepdims=True), counts.shape[1] - 1
    if not freedom:
        return 0.0, 0.0, 1.0
    shares = counts / sizes
    p, q = np.where(shares > 0, shares, np.minimum(0.5 / sizes, shares[::-1]))
    g = 2 * xlogy(counts, shares * sizes.sum() / counts.sum(axis=0)).sum()
    return float((p - q) @ (np.log(p) - np.log(q))), float(freedom * (1 / sizes).sum()), float(chdtrc(freedom, g))


def _change(before: Distribution, now: Distribution, column: ColumnType | None, unseen: Sequence[str]) -> str:
    """The largest part of a shift, in words. The scores have no `column`."""
    gaps = np.subtract(now.shares, before.shares)
    is_category = column is not None and column.kind == "category"
    # What one level gains, another loses, so a tie goes to the gainer, and blanks and new levels come first.
    place = int(np.argmax(np.abs(gaps) * np.where(gaps > 0, 1.001, 1)))
    if max(abs(gaps[-2:])) >= 0.5 * abs(gaps[place]):
        place = len(gaps) - 2 + int(np.argmax(abs(gaps[-2:])))
    shares = f"from {percent(before.shares[place])} to {percent(now.shares[place])}"
    if place == len(gaps) - 1:
        return f"blanks {_way(gaps[place])} {shares}"
    if column and is_category:
        if place == len(gaps) - 2:
            return f"{percent(now.shares[place])} are at new levels, {listing(unseen, 3)}"
        return f"{column.levels[place]!r} {_way(gaps[place])} {shares}"
    # The gap between the cumulative shares keeps one sign if the values have moved, and not if they have spread.
    first, second = (np.cumsum(each.shares[:-2]) / max(sum(each.shares[:-2]), 1e-12) for each in (before, now))
    ahead = first - second
    if abs(ahead.sum()) < 0.4 * np.abs(ahead).sum():
        return "more spread out" if ahead @ (first - 0.5) > 0 else "less spread out"
    by_mean = column is None or before.median == now.median
    old, new = (before.mean, now.mean) if by_mean else (before.median, now.median)
    middle = "the mean" if by_mean else "the median"
    if column and (days := column.days_back):
        return f"{middle} is {_shown(new + days, column)}, where {_shown(old + days, column)} was to be expected by now"
    return f"{middle} {_way(new - old)} from {_shown(old, column)} to {_shown(new, column)}"


def _way(gap: float) -> str:
    return "rose" if gap > 0 else "fell"


def _shown(value: float, column: ColumnType | None) -> str:
    if column is None:
        return percent(value)
    return str(np.datetime64(int(value), "D")) if column.kind == "date" and abs(value) < 1e6 else number(value)
