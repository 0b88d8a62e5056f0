"""Columns cut into ordered bins, from which rules such as "Age > 41 and Plan is Basic" are made."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from churnlens.arrays import Bools, Floats, Ints
from churnlens.models.smooths import regrouped
from churnlens.regression.expressions import Apply, Column
from churnlens.regression.factors import Factor, Levels, Number
from churnlens.regression.learning import median
from churnlens.regression.sample import Sample
from churnlens.regression.terms import Term

BINS = 20


@dataclass(frozen=True, eq=False)
class Binned:
    main: Factor  # the column's own term in the model
    bins: Ints  # per row, below BINS
    edges: Floats  # a number's upper bin limits; a category's groups, in the order of their bins
    fill: float = 0.0
    is_date: bool = False

    @property
    def column(self) -> str:
        return self.main.columns[0]


class Condition(NamedTuple):
    binned: Binned
    cut: int
    above: bool

    def holds(self, rows: slice = slice(None)) -> Bools:
        return self.binned.bins[rows] > self.cut if self.above else self.binned.bins[rows] <= self.cut

    def factor(self) -> Factor:
        binned = self.binned
        if isinstance(binned.main, Levels):
            groups = binned.edges[self.cut + 1 :] if self.above else binned.edges[: self.cut + 1]
            return regrouped(binned.main, [groups.astype(int).tolist()])
        edge = float(binned.edges[self.cut])
        shown = np.datetime64(int(edge), "D") if binned.is_date else f"{edge:,.6g}"
        expression = Apply(">" if self.above else "<=", (Column(binned.column), edge))
        label = f"{binned.column} {'>' if self.above else '≤'} {shown}"
        return Number(label, expression, float((binned.fill > edge) == self.above))


def rule_term(conditions: tuple[Condition, ...]) -> Term:
    factors = tuple(condition.factor() for condition in conditions)
    parts = (f"{f.column} is {f.labels[1]}" if isinstance(f, Levels) else f.label for f in factors)
    return Term(" and ".join(parts), factors)


def bin_column(main: Factor, sample: Sample) -> Binned | None:
    """Numbers at their quantiles, categories in the order of their event rates. None if there is nothing to cut."""
    if isinstance(main, Levels):
        if len(main.labels) > BINS // 2:  # a rule that lists many levels is a memorised answer, and unreadable
            return None
        groups = main.values(sample.columns)
        size = len(main.labels)
        rates = np.bincount(groups, sample.events, size) / np.maximum(np.bincount(groups, minlength=size), 1)
        order = np.argsort(rates, kind="stable")
        return Binned(main, np.argsort(order)[groups], order.astype(float))
    (column,) = main.columns
    values = sample.columns[column]
    fill = median(values)
    values = np.where(np.isnan(values), fill, values)
    ordered = np.sort(values)
    distinct = ordered[np.append(np.diff(ordered) > 0, True)]
    edges = distinct if len(distinct) <= BINS else np.unique(ordered[np.arange(1, BINS) * len(ordered) // BINS])
    edges = edges[edges < distinct[-1]]
    is_date = sample.types[column].kind == "date"
    return Binned(main, np.searchsorted(edges, values), edges, fill, is_date) if len(edges) else None
