"""What each column of each table is for, settled from names and types alone."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from churnlens.errors import ColumnError, OptionError
from churnlens.findings import Finding
from churnlens.history.departures import event_subject, exit_columns
from churnlens.history.ledger import CUSTOMERS, ORDERS
from churnlens.tables import ColumnType, Kind, RawTable
from churnlens.tables.spelling import words
from churnlens.wording import listing, option

Role = Literal["orders", "events", "context", "customers"]
# Gives the type of every column of a table, some of them forced.
TypesOf = Callable[[Mapping[str, Kind]], Mapping[str, ColumnType]]

_FAR_TOO_MANY_LEVELS = 1000
_REWRITTEN = re.compile(
    r"\b(status|order state|refund\w*|return(s|ed)?|cancel\w*|churn\w*|chargeback|disputed?|resol\w+|closed|deleted"
    r"|lifetime|ltv|clv|rfm|next|last|latest|final|current|updated|(in)?active|lapsed|dormant|retained)\b"
)
_LABEL = re.compile(r"\b(id|no|nr|number|code|key|zip|postcode|index|sku)$|^(unnamed|column \d|(year|month|week|day)$)")
_SIGN_UP = re.compile(r"\b(sign\w*|regist\w+|join\w*|creat\w+|since|start\w*|acqui\w+|opened|enrol\w+|first)\b")
_EVENT_TYPE = re.compile(r"\b(type|event|kind|action|topic|category|reason)\b")
_MONEY = {
    "amount": re.compile(r"(order |line |net |total )?(amount|total|revenue|sales)|(order|dollar) value"),
    "quantity": re.compile(r"quantity|qty"),
    "price": re.compile(r"(unit ?)?price"),
}


@dataclass(frozen=True, slots=True)
class Layout:
    """How one table is read. `attributes` may become features; `kept` were asked for by name.

    `exits` are the columns that say who has left, and `subject` is what an event table's "closed" is about.
    """

    name: str
    role: Role
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    id: str | None = None
    order_id: str | None = None
    time: str | None = None
    amount: str | None = None
    quantity: str | None = None
    price: str | None = None
    hour: str | None = None
    event_type: str | None = None
    later_times: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    exits: tuple[str, ...] = ()
    subject: str = "other"

    @property
    def structure(self) -> tuple[str, ...]:
        """The columns with a fixed job."""
        single = self.id, self.order_id, self.time, self.amount, self.quantity, self.price, self.hour, self.event_type
        exits = (name for name in self.exits if name not in self.attributes)
        return tuple(dict.fromkeys(name for name in (*single, *self.later_times, *self.keys, *exits) if name))

    @property
    def has_money(self) -> bool:
        return bool(self.amount or self.price)


def phrase(name: str) -> str:
    """
    >>> phrase("InvoiceNo"), phrase("is_last-order")
    ('invoice no', 'is last order')
    """
    return " ".join(words(name))


class Surveyor:
    """Lays out the order table, then the tables that hang on it, and gathers the findings."""

    def __init__(self, keep: Sequence[str], drop: Sequence[str]) -> None:
        self._keep, self._drop = keep, drop
        self.unmatched = {*keep, *drop}
        self.findings: list[Finding] = []

    def orders(self, raw: RawTable, types_of: TypesOf, named: Mapping[str, str | None]) -> Layout:
        found = {role: raw.find(name, role) for role, name in named.items() if name is not None}
        if len(set(found.values())) < len(found):
            raise OptionError(f"{listing(map(option, found))} must each name a different column.")
        if ("quantity" in found) != ("price" in found) or {"amount", "price"} <= found.keys():
            raise OptionError(f"Give either {option('amount')}, or both {option('quantity')} and {option('price')}.")
        if found["id"] in ("cutoff", "churned", "next_spend"):
            raise ColumnError(f"Snapshots have a column {found['id']!r} of their own. Rename the ID column.")
        kinds: dict[str, Kind] = {"id": "text", "order_id": "text", "time": "date"}
        types = self._types(raw, types_of, {name: kinds.get(role, "number") for role, name in found.items()})
        if not found.keys() & _MONEY.keys():
            found |= self._assumed_money(types)
        return self._with_attributes(raw, Layout(ORDERS, "orders", types, **found))  # type: ignore[arg-type]

    def side(self, name: str, role: Role, raw: RawTable, types_of: TypesOf, orders: Layout) -> Layout:
        link = {} if role == "context" else _link(raw, role, orders)
        types = self._types(raw, types_of, dict.fromkeys(link.values(), "text"))
        layout = Layout(name, role, types, link.get("id"), link.get("order_id"))
        dates = [column for column, type in types.items() if type.kind == "date"]
        if role == "customers":
            sign_ups = [column for column in dates if _SIGN_UP.search(phrase(column))]
            layout = self._with_attributes(raw, replace(layout, time=next(iter(sign_ups), None)))
            return replace(layout, exits=exit_columns(types))
        if not dates:
            raise ColumnError(
                f"The {role} table {name!r} has no column of dates or times, so nothing shows what was known at a "
                "cutoff. Add each row's time, or move what is known on ordering into the order table."
            )
        # Beside a time of its own, a column named as in the order table is the order's time, copied.
        time, *others = sorted(dates, key=lambda column: phrase(column) == phrase(orders.time or ""))
        if role == "context":
            return self._with_attributes(raw, _as_context(replace(layout, time=time), orders))
        kept = self._named(raw, self._keep)
        categories = [
            column
            for column, type in types.items()
            if type.kind == "category" and (column in kept or not _is_label_or_rewritten(column))
        ]
        categories.sort(key=lambda column: (column not in kept, not _EVENT_TYPE.search(phrase(column))))
        event_type = next(iter(categories), None)
        levels = [level for level in types[event_type].levels if " " not in phrase(level)] if event_type else []
        subject = event_subject(phrase(name), map(phrase, [*raw.columns, *levels]))
        layout = replace(layout, time=time, later_times=tuple(others), event_type=event_type, subject=subject)
        return self._with_attributes(raw, layout)

    def _named(self, raw: RawTable, names: Sequence[str]) -> set[str]:
        found = {name: raw.find(name) for name in names if raw.has(name)}
        self.unmatched -= found.keys()
        return set(found.values())

    def _types(self, raw: RawTable, types_of: TypesOf, kinds: Mapping[str, Kind]) -> dict[str, ColumnType]:
        dropped: dict[str, Kind] = dict.fromkeys(self._named(raw, self._drop), "text")
        if needed := sorted(dropped.keys() & kinds.keys()):
            raise OptionError(f"{option('drop')} names {listing(needed)}, which the log cannot do without.")
        return {name: type for name, type in types_of({**kinds, **dropped}).items() if name not in dropped}

    def _assumed_money(self, types: Mapping[str, ColumnType]) -> dict[str, str]:
        numbers = [name for name, type in types.items() if type.kind == "number"]
        matches = {role: [name for name in numbers if like.fullmatch(phrase(name))] for role, like in _MONEY.items()}
        for roles in (["amount"], ["quantity", "price"]):
            if all(len(matches[role]) == 1 for role in roles):
                found = {role: matches[role][0] for role in roles}
                message = f"The amount is taken to be {' × '.join(map(repr, found.values()))}. "
                self.findings.append(Finding("amount_assumed", message + f"{option('amount')} names another column."))
                return found
        return {}

    def _with_attributes(self, raw: RawTable, layout: Layout) -> Layout:
        kept, attributes = self._named(raw, self._keep), []
        for column, type in layout.types.items():
            if column in layout.structure or type.kind == "text":
                continue
            if (layout.role == "events" and type.kind != "number") or (layout.role, type.kind) == ("context", "date"):
                continue
            if column not in kept and (reason := _doubt(column, type, layout.role)):
                self.findings.append(left_out(layout, column, reason))
            else:
                attributes.append(column)
        return replace(layout, attributes=tuple(attributes), kept=tuple(name for name in layout.types if name in kept))


def left_out(layout: Layout, column: str, reason: str) -> Finding:
    message = f"{column!r} in {layout.name} is left out: {reason}. {option('keep')} brings it in."
    return Finding("history_column_left_out", message, column, details={"table": layout.name, "reason": reason})


def _doubt(column: str, type: ColumnType, role: Role) -> str | None:
    """Why the column should not become a feature, if there is a reason."""
    kind = type.kind
    if len(type.levels) > _FAR_TOO_MANY_LEVELS:
        return "it has too many different values"
    if role == CUSTOMERS and kind != "category":
        return "a customer table holds today's figures and dates, which can know the future"
    if kind == "date":
        return "it may have been filled in after the order"
    if role != "context" and _REWRITTEN.search(phrase(column)):
        return "its name suggests that it is rewritten later"
    if kind == "number" and _LABEL.search(phrase(column)):
        return "its name suggests a label, not a quantity"
    return None


def _is_label_or_rewritten(column: str) -> bool:
    return bool(
        _REWRITTEN.search(phrase(column)) or (_LABEL.search(phrase(column)) and not _EVENT_TYPE.search(phrase(column)))
    )


def _link(raw: RawTable, role: Role, orders: Layout) -> dict[str, str]:
    links = {"id": orders.id, "order_id": orders.order_id if role == "events" else None}
    for link, column in links.items():
        if column and raw.has(column):
            return {link: raw.find(column)}
    hint = ""
    if role == "events" and not orders.order_id:
        hint = f", or name the order table's order column with {option('order_id')}"
    wanted = listing(filter(None, links.values()), last="or")
    raise ColumnError(f"The {role} table ({raw.name}) has no column {wanted} to link it by. Rename its column{hint}.")


def _as_context(layout: Layout, orders: Layout) -> Layout:
    numbers = [name for name, type in layout.types.items() if type.kind == "number"]
    hour = next((name for name in numbers if phrase(name) in ("hour", "hour of day")), None)
    shared = {phrase(name) for name, type in orders.types.items() if type.kind != "date" and name != orders.amount}
    keys = tuple(name for name in layout.types if phrase(name) in shared and name not in (layout.time, hour))
    return replace(layout, hour=hour, keys=keys)
