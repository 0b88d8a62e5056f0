"""All that is needed to rebuild the same feature columns from a newer log."""

import datetime
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from churnlens.errors import ModelFileError
from churnlens.findings import Finding
from churnlens.history.clock import DAY, OrderNumbers
from churnlens.history.layout import Layout, phrase
from churnlens.records import Record
from churnlens.tables import ColumnType, Kind

# For each kind of table, what can be worked out from it and how that reads. {} is the column, or the type of event.
STATISTICS = {
    "orders": {
        "recency_days": "days since the last order",
        "orders": "orders so far",
        "purchase_days": "days with an order",
        "purchase_months": "30-day periods with an order",
        "tenure_days": "days since the first order",
        "last_gap_days": "days between the last two orders",
        "mean_gap_days": "days between orders, on average",
        "overdue": "silence as a multiple of the usual gap",
        "orders_recent": "orders in the last window",
        "orders_latest": "orders in the last third of a window",
        "orders_trend": "trend in orders within the last window",
        "orders_decayed": "orders, the recent ones counting more",
        "spend": "spend so far",
        "mean_order_value": "spend per order",
        "spend_recent": "spend in the last window",
        "refunded": "amount refunded",
        "last": "{} on the last order",
        "mean": "{} on average",
        "share": "share of orders with {}",
        "days_since": "days since {}",
    },
    "events": {
        "count": "{} events so far",
        "recent": "{} events in the last window",
        "since_order": "{} events since the last order",
        "days_since": "days since the last {} event",
        "mean": "{} on average",
        "latest": "{} since the last order",
    },
    "customers": {
        "value": "{}",
        "days_since": "days since {}",
        "days_since_sign_up": "days since signing up",
        "days_to_first_order": "days from signing up to the first order",
    },
}
STATISTICS["context"] = STATISTICS["orders"]
MONEY = ("spend", "mean_order_value", "spend_recent", "refunded")
# These count from the log's start, or from a fixed day, so they rise as it grows longer.
_GROWING = (
    "orders",
    "purchase_days",
    "purchase_months",
    "tenure_days",
    "spend",
    "refunded",
    "count",
    "mean_gap_days",
    "days_since",
    "days_since_sign_up",
)
_OF_GAPS = ("last_gap_days", "mean_gap_days", "overdue")
# One customer's value in words. {s} makes a plural.
_PHRASES = {
    "recency_days": "last order {value} day{s} ago",
    "orders": "{value} order{s} so far",
    "purchase_days": "ordered on {value} day{s}",
    "purchase_months": "ordered in {value} month{s}",
    "tenure_days": "first order {value} day{s} ago",
    "last_gap_days": "{value} day{s} between the last two orders",
    "mean_gap_days": "usually {value} day{s} between orders",
    "overdue": "silent for {value} times the usual gap",
    "orders_recent": "{value} order{s} in the last window",
    "orders_latest": "{value} order{s} in the last third of a window",
    "orders_decayed": "{value} recent order{s} (older ones count less)",
}
_UNSKEWED = ("orders_trend", "last", "mean", "share", "latest", "value")


@dataclass(frozen=True, slots=True)
class Feature:
    """A statistic of one table: of `column` (less `minus`, if given), over the rows with `level`."""

    name: str
    meaning: str
    table: str
    statistic: str
    column: str | None = None
    minus: str | None = None
    level: str | None = None
    kind: Kind = "number"

    @property
    def columns(self) -> set[str]:
        return set(filter(None, (self.column, self.minus)))

    @property
    def skewed(self) -> bool:
        """Counts, days and money, which a linear model should take as sign(x) log(1 + |x|)."""
        return self.statistic not in _UNSKEWED

    @property
    def grows(self) -> bool:
        return self.statistic in _GROWING

    @property
    def needs_two_orders(self) -> bool:
        return self.statistic in _OF_GAPS

    @property
    def phrase(self) -> str | None:
        """For those that read badly as "<meaning> is <value>"."""
        return _PHRASES.get(self.statistic)


@dataclass(frozen=True, slots=True)
class Population:
    """Who is in a snapshot, and how long a silence is churn."""

    window_days: int
    active_within_days: int
    order_numbers: OrderNumbers | None = None

    @property
    def window(self) -> int:
        return self.window_days * DAY


@dataclass(frozen=True, slots=True, repr=False)
class Recipe(Record):
    """`tables` starts with the order table. `start` and `days` are those of the log that it was chosen on.

    `findings` and `fixed`, the tables and columns that never change within a customer, are not saved.
    """

    population: Population
    tables: tuple[Layout, ...]
    features: tuple[Feature, ...]
    start: datetime.date
    days: int
    findings: tuple[Finding, ...] = field(default=(), repr=False, compare=False)
    fixed: frozenset[tuple[str, str]] = field(default=frozenset(), repr=False, compare=False)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    def kept_from(self, table: Layout) -> list[str]:
        """The features that are made from the columns of a table that were asked for by name."""
        own = [feature for feature in self.features if feature.table == table.name]
        return [
            each.name for each in own if each.column in table.kept or (each.level and table.event_type in table.kept)
        ]

    def without(self, names: Collection[str]) -> "Recipe":
        return replace(self, features=tuple(feature for feature in self.features if feature.name not in names))

    def pruned(self, also_tables: Collection[str] = ()) -> "Recipe":
        """With just the tables and columns that a newer log must have: for the features, and to show who has left."""
        wanted = {self.tables[0].name, *also_tables, *(feature.table for feature in self.features)}
        tables = [table for table in self.tables if table.name in wanted or table.exits]
        keys = {phrase(key) for table in tables for key in table.keys}
        return replace(self, tables=tuple(self._pruned(table, keys) for table in tables))

    def _pruned(self, table: Layout, keys: set[str]) -> Layout:
        used = {name for feature in self.features if feature.table == table.name for name in feature.columns}
        needed = {*used, *table.structure, *table.exits}
        types = {
            name: type
            for name, type in table.types.items()
            if name in needed or (table.role == "orders" and phrase(name) in keys)
        }
        types |= {name: ColumnType("text") for name in {*table.exits} - used if types[name].kind != "date"}
        return replace(table, types=types, attributes=tuple(name for name in table.attributes if name in used), kept=())

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Recipe":
        """The inverse of `to_dict`."""
        try:
            tables = tuple(map(_layout, data["tables"]))
            features = tuple(Feature(**feature) for feature in data["features"])
            start, days = datetime.date.fromisoformat(data["start"]), int(data["days"])
            recipe = cls(Population(**_tupled(data["population"])), tables, features, start, days)
            if recipe._is_sound():
                return recipe
        except (AttributeError, IndexError, KeyError, OverflowError, TypeError, ValueError):
            pass
        raise ModelFileError("The model's recipe for order-log features is damaged. Fit the model again.")

    def _is_sound(self) -> bool:
        tables, who = {table.name: table for table in self.tables}, self.population
        first, last = who.order_numbers or (1, None)
        return (
            all(type(number) is int and 0 < number < 2**20 for number in (who.window_days, who.active_within_days))
            and 0 < first <= (last or first)
            and self.tables[0].role == "orders"
            and None not in (self.tables[0].id, self.tables[0].time)
            and all(map(_is_sound_table, self.tables))
            and len(set(self.names)) == len(self.features)
            and all(_is_sound_feature(feature, tables[feature.table]) for feature in self.features)
        )


def _is_sound_table(table: Layout) -> bool:
    kinds = {name: type.kind for name, type in table.types.items()}
    return (
        table.role in STATISTICS
        and bool(table.id or table.order_id) == (table.role != "context")
        and isinstance(table.subject, str)
        and {*table.structure, *table.attributes} <= kinds.keys()
        and set(kinds.values()) <= set(get_args(Kind))
        and ((table.time is None and table.role == "customers") or kinds[table.time or ""] == "date")
        and all(isinstance(level, str) for type in table.types.values() for level in type.levels)
    )


def _is_sound_feature(feature: Feature, table: Layout) -> bool:
    template = STATISTICS[table.role][feature.statistic]
    needs_column = feature.statistic in ("mean", "latest") if table.role == "events" else "{}" in template
    return (
        all(isinstance(text, str) for text in (feature.name, feature.meaning))
        and isinstance(feature.level, str | None)
        and (feature.column in table.attributes if needs_column else feature.column is None)
        and (feature.minus is None or feature.minus in table.attributes)
    )


def _layout(table: Mapping[str, Any]) -> Layout:
    types = {name: ColumnType(**_tupled(type)) for name, type in table["types"].items()}
    return Layout(**_tupled({**table, "types": types}))


def _tupled(record: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in record.items()}
