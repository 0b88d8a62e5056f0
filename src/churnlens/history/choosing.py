"""Which features a log can give. Only rows before the cutoff have a say, so no later row can add or remove a column."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count as counting

import polars as pl

from churnlens.findings import Finding
from churnlens.history.clock import as_moment
from churnlens.history.layout import Layout, left_out, phrase
from churnlens.history.ledger import slot
from churnlens.history.log import Log
from churnlens.history.recipe import MONEY, STATISTICS, Feature, Population, Recipe
from churnlens.history.tallies import CHANGES, FILLED, tally
from churnlens.wording import listing

MOST_LEVELS = 60
MOST_EVENT_TYPES = 20
_MOST_SHARES = 5
_FEWEST_EVENTS = 10
_FEWEST_REPEATS = 20
_FEW_CHANGES = 0.02

_ESTIMATE = re.compile(r"\b(estimated?|est|expected|promised|quoted|predicted)\b")
_ACTUAL = re.compile(r"\bactual\b")


def choose_recipe(log: Log, cutoff: int, who: Population) -> Recipe:
    chooser = _Chooser(log, cutoff)
    features = [feature for table in log.tables for feature in chooser.features(table)]
    taken = {"cutoff", "churned", "next_spend", str(log.tables[0].id).lower()}
    for position, feature in enumerate(features):
        names = (feature.name if n == 1 else f"{feature.name}_{n}" for n in counting(1))
        features[position] = replace(feature, name=next(name for name in names if name.lower() not in taken))
        taken.add(features[position].name.lower())
    tables = tuple(map(chooser.with_levels_seen, log.tables))
    start, fixed = as_moment(log.span.start), frozenset(chooser.fixed)
    return Recipe(who, tables, tuple(features), start, log.span.days, tuple(chooser.findings), fixed).pruned()


class _Chooser:
    def __init__(self, log: Log, cutoff: int) -> None:
        self._tallies = tally(log, cutoff)
        self._levels: dict[tuple[str, str], Sequence[str]] = {}
        self._id = phrase(str(log.tables[0].id))
        self.findings: list[Finding] = []
        self.fixed: set[tuple[str, str]] = set()

    def features(self, table: Layout) -> Iterator[Feature]:
        by_role = {"events": self._of_events, "customers": self._of_customers}
        return by_role.get(table.role, self._of_orders)(table)

    def with_levels_seen(self, table: Layout) -> Layout:
        """With only the levels, and their spellings, of the rows before the cutoff."""
        types = {
            name: replace(type, levels=tuple(sorted(self._levels.get((table.name, name), ()))))
            for name, type in table.types.items()
        }
        return replace(table, types=types)

    def _commonest_levels(self, table: Layout, column: str, most: int) -> list[str]:
        counts = self._tallies[table.name, column].group_by("level").sum()
        if column == table.event_type and counts.height > most:
            # Free text must not end up in features' names.
            counts = counts.filter(pl.col("rows") >= _FEWEST_EVENTS)
        levels = counts.sort("rows", "level", descending=[True, False])["level"].head(most + 1).to_list()
        self._levels[table.name, column] = levels
        return levels

    def _usable_levels(self, table: Layout, column: str) -> list[str]:
        levels = self._commonest_levels(table, column, MOST_LEVELS)
        if len(levels) > MOST_LEVELS and column not in table.kept:
            self.findings.append(left_out(table, column, "it has too many different values"))
            return []
        return levels if len(levels) > 1 or column in table.kept else []

    def _changing(self, table: Layout) -> dict[str, bool]:
        """Whether each column changes from one of a customer's rows to the next, as no lifetime total does."""
        names = filter(None, (*table.attributes, table.event_type))
        changing = {
            name: self._customers(table, name, "changed") > _FEW_CHANGES * self._customers(table, name, "could")
            for name in names
        }
        self.fixed |= {(table.name, name) for name, changes in changing.items() if not changes}
        return changing

    def _customers(self, table: Layout, column: str, flag: str) -> int:
        return int(self._tallies[table.name, CHANGES][flag + slot(table.name, column)].sum())

    def _is_by_customer(self, table: Layout) -> bool:
        return table.role != "context" or self._id in map(phrase, table.keys)

    def _is_copied_total(self, table: Layout, column: str) -> bool:
        """Whether a number is left out for never changing. A side table's must have had the chance to."""
        if column in table.kept or (table.name, column) not in self.fixed or not self._is_by_customer(table):
            return False
        if table.role != "orders" and self._customers(table, column, "could") < _FEWEST_REPEATS:
            return False
        reason = "it stays the same on all of a customer's rows, as a lifetime total copied onto each would"
        self.findings.append(left_out(table, column, reason))
        return True

    def _of_orders(self, table: Layout) -> Iterator[Feature]:
        if table.role == "orders":
            for name, meaning in STATISTICS["orders"].items():
                if "{}" not in meaning and (table.has_money or name not in MONEY):
                    yield Feature(name, meaning, table.name, name)
        numbers, changing = [], self._changing(table)
        if table.role == "context" and not any(changing.values()) and not self._is_by_customer(table):
            message = f"No figure in {table.name} varies over the orders. Check that its times and keys match theirs."
            self.findings.append(Finding("context_unmatched", message, severity="warning"))
        for column, changes in changing.items():
            kind = table.types[column].kind
            if kind == "date":
                yield _feature(table, "days_since", column)
            elif kind == "category":
                if levels := self._usable_levels(table, column):
                    yield replace(_feature(table, "last", column), kind="category")
                if changes and len(levels) <= _MOST_SHARES:
                    yield from (_feature(table, "share", column, level=level) for level in levels[1:])
            elif not self._is_copied_total(table, column):
                numbers.append(column)
        for column, minus in _measures(numbers):
            yield from (_feature(table, statistic, column, minus) for statistic in ("last", "mean"))

    def _of_events(self, table: Layout) -> Iterator[Feature]:
        found = self._commonest_levels(table, table.event_type, MOST_EVENT_TYPES) if table.event_type else []
        filled = self._tallies[table.name, FILLED]
        if filled["level"].drop_nulls().n_unique() > MOST_EVENT_TYPES:
            message = f"{table.name} has over {MOST_EVENT_TYPES} types of event. Only the commonest get features."
            self.findings.append(Finding("many_event_types", message, table.event_type))
        if filled.is_empty():
            message = f"{listing([table.name])} has no event of a buying customer before the first cutoff: no features."
            self.findings.append(Finding("events_too_late", message, severity="warning"))
            return
        levels: list[str | None] = [*sorted(found[:MOST_EVENT_TYPES])]
        if set(filled["level"]) - set(levels):
            levels.insert(0, None)
        figures = [n for n in self._changing(table) if n != table.event_type and not self._is_copied_total(table, n)]
        for level in levels:
            for statistic in ("count", "recent", "since_order", "days_since"):
                yield _feature(table, statistic, level=level)
            rows = filled if level is None else filled.filter(pl.col("level") == level)
            numbers = [name for name in figures if rows[slot(table.name, name)].sum()]
            for column, minus in _measures(numbers):
                yield from (_feature(table, statistic, column, minus, level) for statistic in ("mean", "latest"))

    def _of_customers(self, table: Layout) -> Iterator[Feature]:
        if table.time:
            for name in ("days_since_sign_up", "days_to_first_order"):
                yield Feature(name, STATISTICS["customers"][name], table.name, name)
        for column in table.attributes:
            self.fixed.add((table.name, column))
            kind = table.types[column].kind
            if kind == "date":
                yield _feature(table, "days_since", column)
            elif kind == "number" or self._usable_levels(table, column):
                yield Feature(column, column, table.name, "value", column, kind=kind)


def _measures(numbers: Sequence[str]) -> list[tuple[str, str | None]]:
    """Each column, except that an actual figure is taken less its estimate: the surprise is what annoys.

    >>> _measures(["estimated_fare", "actual_fare", "tip"])
    [('estimated_fare', None), ('actual_fare', 'estimated_fare'), ('tip', None)]
    """
    estimates = {
        tuple(_ESTIMATE.sub("", phrase(name)).split()): name for name in numbers if _ESTIMATE.search(phrase(name))
    }
    return [(name, estimates.get(tuple(_ACTUAL.sub("", phrase(name)).split()))) for name in numbers]


def _feature(
    table: Layout, statistic: str, column: str | None = None, minus: str | None = None, level: str | None = None
) -> Feature:
    quantity = f"{_ACTUAL.sub('', phrase(column or '')).strip()} over estimate" if minus else column
    if table.role == "events":
        subject = [level or table.name, quantity] if column else [table.name, level]
        parts = [*subject, statistic]
    else:
        subject = [table.name if table.role == "context" else None, quantity, level]
        parts = [statistic, *subject]
    name = "_".join(re.findall(r"[^\W_]+", " ".join(filter(None, parts))))
    what = f"{quantity} ({subject[0]})" if table.role == "events" and column else " ".join(filter(None, subject))
    meaning = STATISTICS[table.role][statistic].format(what.replace("_", " "))
    return Feature(name, meaning, table.name, statistic, column, minus, level)
