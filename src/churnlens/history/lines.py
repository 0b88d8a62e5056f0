"""A user's columns under the ledger's names."""

import narwhals as nw

from churnlens.history.departures import exit_in_column, exit_in_event
from churnlens.history.layout import Layout
from churnlens.history.ledger import Frame, slot


def ledger_columns(frame: Frame, table: Layout, *also: str) -> Frame:
    """`frame` has the layout's columns in their slots, with times as microseconds."""

    def column(name: str) -> nw.Expr:
        return nw.col(slot(table.name, name))

    links = {"id": table.id, "order": table.order_id, "time": table.time}
    columns = {link: column(name) for link, name in links.items() if name}
    attributes = [
        column(name) if table.types[name].kind == "category" else column(name).cast(nw.Float64)
        for name in (*table.attributes, *filter(None, [table.event_type]))
    ]
    if table.role == "orders":
        factors = [column(name).cast(nw.Float64) for name in (table.amount, table.quantity, table.price) if name]
        columns |= _money(*factors)
    elif table.role == "events":
        # A row with several times, such as opened and closed, counts from the first; its figures, from the last.
        times = [columns["time"], *map(column, table.later_times)]
        is_complete = nw.all_horizontal((~time.is_null() for time in times), ignore_nulls=False)
        columns["known"] = nw.when(is_complete).then(nw.max_horizontal(times)) if table.later_times else times[0]
        types = column(table.event_type) if table.event_type else None
        if (left := exit_in_event(table.name, table.subject, types, times[0])) is not None:
            columns["left"] = left
    elif table.time is None:
        columns["time"] = nw.lit(None, nw.Int64)
    if table.exits:
        columns["left"] = nw.coalesce(
            exit_in_column(name, table.types[name], column(name)) for name in _dates_first(table)
        )
    return frame.select(*also, *attributes, **columns)


def _dates_first(table: Layout) -> list[str]:
    return sorted(table.exits, key=lambda name: table.types[name].kind != "date")


def _money(amount: nw.Expr | None = None, price: nw.Expr | None = None) -> dict[str, nw.Expr]:
    if amount is None:
        return {"amount": nw.lit(0.0), "refund": nw.lit(False)}
    if price is None:
        return {"amount": amount.fill_null(0.0), "refund": (amount < 0).fill_null(False)}
    # Either sign marks a return: one with both is still no sale, and nor is one at a price of zero.
    refund, size = ((amount < 0) | (price < 0)).fill_null(False), (amount * price).abs().fill_null(0.0)
    return {"amount": nw.when(refund).then(0.0 - size).otherwise(size), "refund": refund}


def with_owners(events: Frame, lines: Frame) -> Frame:
    """Events linked by order, under the customer's ID. Whose they are was not known until the order was placed."""
    owners = lines.group_by("order", "id").agg(placed=nw.col("time").min())
    return (
        events.join(owners, on="order").with_columns(time=nw.max_horizontal("time", "placed")).drop("order", "placed")
    )


def first_rows(customers: Frame) -> Frame:
    """Of a customer's several rows, the one with the earliest sign-up."""
    earliest = nw.col("time").min().over("id")
    return customers.unique().filter((nw.col("time") == earliest).fill_null(False) | earliest.is_null())
