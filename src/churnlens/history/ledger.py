"""Order lines become purchases. Written in Narwhals, so that Polars and Spark follow the same rules.

Nothing is merged across time: each line keeps its own time, and whatever is worked out for a line (but for `next`)
rests on that line and earlier ones alone. Filtering to ``time < cutoff`` therefore leaves no trace of later lines.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import narwhals as nw

from churnlens.history.clock import DAY

# A Narwhals frame, eager or lazy.
Frame = Any

ORDERS = "orders"
CUSTOMERS = "customers"


def slot(table: str, column: str) -> str:
    """Where a user's column is kept. Its own name could be one of ours, or hold dots that Spark reads as paths."""
    return "x" + hashlib.sha256(repr((table, column)).encode()).hexdigest()[:12]


class InTimeOrder(Protocol):
    """What an engine must do along each customer's rows, in order of time."""

    # The columns on which a customer's rows of one instant agree.
    moment: tuple[str, ...]

    def shifted(self, column: str, by: int) -> nw.Expr: ...

    def earliest(self, column: str) -> nw.Expr: ...

    def running_count(self, column: str) -> nw.Expr:
        """The sum so far of a column of ones and zeros."""

    def is_first(self, column: str) -> nw.Expr:
        """Whether the value is new. Values already differ between customers."""


@dataclass(frozen=True, slots=True)
class Ledger:
    """All that is known of some customers.

    rows: customer, id, time, amount, refund, purchase (the line opens an order) and the attributes' slots.
    purchases: those lines alone, with number, purchase_days, purchase_months, first, previous and next.
    copies: the lines dropped as exact repeats.
    sides: event tables (customer, time, known, slots) and the customer table (customer, time, slots), by name.
        One that can say when a customer left has that too, as `left`.
    """

    rows: Frame
    purchases: Frame
    copies: Frame
    sides: Mapping[str, Frame]


def build_ledger(lines: Frame, sides: Mapping[str, Frame], along: InTimeOrder) -> Ledger:
    """`lines` has two keys besides its data: `order`, equal for an order's purchase lines, and, if the log has order
    IDs, `line`, equal for exact repeats and null where the ID is blank.
    """
    schema = lines.collect_schema()
    copies = lines.head(0)
    if "line" in schema:
        lines = lines.with_columns(copy=~nw.col("line").is_null() & ~along.is_first("line"))
        lines, copies = lines.filter(~nw.col("copy")).drop("copy", "line"), lines.filter(nw.col("copy"))
    rows = lines.with_columns(purchase=~nw.col("refund") & along.is_first("order"))
    if attributes := [_per_order(name, dtype, along) for name, dtype in schema.items() if name.startswith("x")]:
        rows = rows.with_columns(attributes)
    return Ledger(rows, _in_sequence(rows.filter(nw.col("purchase")), along), copies, sides)


def _per_order(name: str, dtype: nw.dtypes.DType, along: InTimeOrder) -> nw.Expr:
    # Pooled over the lines of one instant, so that no result hangs on the order of rows in the file.
    values = nw.when(~nw.col("refund")).then(nw.col(name))
    pooled = values.mean() if dtype.is_numeric() else values.min()
    return nw.when(nw.col("purchase")).then(pooled.over(*along.moment)).alias(name)


def _in_sequence(purchases: Frame, along: InTimeOrder) -> Frame:
    time, previous = nw.col("time"), nw.col("previous")
    periods = {"purchase_days": DAY, "purchase_months": 30 * DAY}
    opens = {name: (time // size != previous // size).fill_null(True) for name, size in periods.items()}
    return (
        purchases.with_columns(previous=along.shifted("time", 1), next=along.shifted("time", -1))
        .with_columns(number=nw.lit(1, nw.Int32), **{name: flag.cast(nw.Int32) for name, flag in opens.items()})
        .with_columns(
            first=along.earliest("time"), **{name: along.running_count(name) for name in ("number", *periods)}
        )
    )
