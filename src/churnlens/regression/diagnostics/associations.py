"""Each column against the outcome on its own, and the event rate at each of its levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from churnlens.arrays import Floats
from churnlens.evaluation.intervals import wilson
from churnlens.regression.diagnostics.one_column_tests import Figures, benjamini_hochberg, level_tests, number_tests
from churnlens.regression.learning import BLANK_LABEL, OTHER_LABEL
from churnlens.regression.sample import Sample
from churnlens.solver.design import spread_rows
from churnlens.threads import in_threads
from churnlens.wording import number

_BINS = 5
_FIGURES = (
    *("n", "statistic", "df", "p_value", "p_adjusted", "cramers_v", "point_biserial", "auc"),
    *("mean_events", "mean_others", "welch_t", "welch_df", "welch_p"),
)


@dataclass(frozen=True)
class Associations:
    tests: pl.DataFrame  # a row per column, the clearest first
    rates: pl.DataFrame  # a row per level, or per fifth of a number
    note: str | None


class _Counts(NamedTuple):
    labels: Sequence[str]
    sizes: Floats
    events: Floats


def associations(sample: Sample, most_rows: int | None = None, most_levels: int | None = None) -> Associations:
    """Numbers are judged on at most `most_rows` rows. Past `most_levels`, the rarest levels share one rate."""
    effect = sample.design_effect(sample.events - sample.event_size / sample.size)
    numbers = [name for name, column in sample.types.items() if column.kind != "category"]
    some = sample.take(spread_rows(len(sample), most_rows)) if most_rows and most_rows < len(sample) else sample

    def judged(name: str) -> tuple[Figures, _Counts]:
        return _number(some, name, effect) if name in numbers else _category(sample, name, effect, most_levels)

    names = list(sample.types)
    found = list(in_threads(judged, names))
    columns = {key: np.array([figures.get(key, np.nan) for figures, _ in found], float) for key in _FIGURES}
    columns["p_adjusted"] = benjamini_hochberg(columns["p_value"])
    tests = pl.DataFrame(
        {"column": names, "test": [figures["test"] for figures, _ in found], **columns},
        schema_overrides={"column": pl.String, "test": pl.String},
    )
    sizes, events = (np.concatenate([[], *(counts[part] for _, counts in found)]) for part in (1, 2))
    low, high = wilson(events, sizes, effect)
    levels = [(name, label) for name, (_, counts) in zip(names, found, strict=True) for label in counts.labels]
    rates = pl.DataFrame(levels, {"column": str, "level": str}, orient="row").with_columns(
        n=sizes, events=events, rate=events / sizes, low=low, high=high
    )
    notes = [f"Numbers are judged on a sample of {len(some):,} rows."] * (some is not sample and bool(numbers))
    notes += [f"Tests and intervals are approximate: scaled for a design effect of {effect:.2f}."] * (effect != 1)
    return Associations(tests.sort("p_value", maintain_order=True), rates, " ".join(notes) or None)


def _category(sample: Sample, name: str, effect: float, most_levels: int | None) -> tuple[Figures, _Counts]:
    sizes, events = sample.level_counts(name), sample.level_counts(name, sample.events)
    labels, seen = [*sample.types[name].levels, BLANK_LABEL], np.flatnonzero(sizes)
    figures = level_tests(sizes[seen], events[seen], effect) | {"n": sizes.sum()}
    if most_levels is None or len(seen) <= most_levels:
        return figures, _Counts([labels[level] for level in seen], sizes[seen], events[seen])
    shown = np.sort(np.argsort(-sizes, kind="stable")[: most_levels - 1])
    with_rest = (np.append(amounts[shown], np.delete(amounts, shown).sum()) for amounts in (sizes, events))
    return figures, _Counts([*(labels[level] for level in shown), OTHER_LABEL], *with_rest)


def _number(sample: Sample, name: str, effect: float) -> tuple[Figures, _Counts]:
    values, weights = sample.columns[name], sample.row_weights
    blank = np.isnan(values)
    order = np.argsort(values)[: len(values) - np.count_nonzero(blank)]
    figures: Figures = {"test": "none: it does not vary", "n": 0}
    counts = _Counts([], np.empty(0), np.empty(0))
    if len(order):
        ordered = values[order]
        starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
        distinct = ordered[starts]
        sizes, events = (np.add.reduceat(amounts[order], starts) for amounts in (weights, weights * sample.events))
        two = len(distinct) == 2
        figures = number_tests(distinct, sizes, events, effect) | {"n": sizes.sum()}
        figures |= level_tests(sizes, events, effect) if two else {}
        if figures["test"] == "Fisher":
            figures["statistic"] = np.nan
        counts = _binned(distinct, sizes, events, sample.types[name].kind != "number")
    if blank.any():
        extra = weights @ blank, weights @ (blank & sample.events)
        counts = _Counts([*counts.labels, BLANK_LABEL], *map(np.append, counts[1:], extra))
    return figures, counts


def _binned(values: Floats, sizes: Floats, events: Floats, dates: bool) -> _Counts:
    """A few distinct values as they are, and otherwise fifths, with equal values kept together."""

    def text(value: float) -> str:
        return str(np.datetime64(int(value), "D")) if dates else number(value)

    starts = np.arange(len(values))
    if len(values) > 2 * _BINS:
        reached = np.cumsum(sizes)
        starts = np.unique(np.append(0, np.searchsorted(reached, reached[-1] * np.arange(1, _BINS) / _BINS) + 1))
        starts = starts[starts < len(values)]
    ends = np.append(starts[1:], len(values)) - 1
    labels = [text(values[a]) + f" to {text(values[b])}" * int(b > a) for a, b in zip(starts, ends, strict=True)]
    return _Counts(labels, np.add.reduceat(sizes, starts), np.add.reduceat(events, starts))
