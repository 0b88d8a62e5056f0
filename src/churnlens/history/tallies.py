"""The counts from which features are chosen, all from rows before the cutoff and in one pass over the log."""

from functools import partial

import narwhals as nw
import polars as pl

from churnlens.history.features import before
from churnlens.history.layout import Layout
from churnlens.history.ledger import Frame, Ledger, slot
from churnlens.history.log import Log, Query

_MOST_LEVELS_COUNTED = 1000
# Keys that no column's name can equal.
FILLED, CHANGES = range(2)


def tally(log: Log, cutoff: int) -> dict[tuple[str, str | int], pl.DataFrame]:
    """By table and category, the rows of each level. By table and FILLED or CHANGES, `_filled` or `_changes`."""
    queries: dict[tuple[str, str | int], Query] = {}
    for table in log.tables:
        for column in filter(None, (*table.attributes, table.event_type)):
            if table.types[column].kind == "category":
                queries[table.name, column] = partial(_levels, table, column, cutoff)
        if table.role == "events":
            queries[table.name, FILLED] = partial(_filled, table, cutoff)
        if (table.attributes or table.event_type) and table.role != "customers":
            queries[table.name, CHANGES] = partial(_changes, table, cutoff)
    return dict(zip(queries, log.gather_each(list(queries.values())) if queries else [], strict=True))


def _rows(table: Layout, cutoff: int, ledger: Ledger) -> Frame:
    purchases = before(ledger.purchases, cutoff)
    if table.role in ("orders", "context"):
        return purchases
    rows = ledger.sides[table.name].lazy().filter((nw.col("time") < cutoff).fill_null(True))
    return rows.join(purchases.select("customer"), on="customer", how="semi")


def _levels(table: Layout, column: str, cutoff: int, ledger: Ledger) -> Frame:
    levels = _rows(table, cutoff, ledger).select(level=slot(table.name, column)).drop_nulls()
    counts = levels.group_by("level").agg(rows=nw.len())
    return counts.sort("rows", "level", descending=[True, False]).head(_MOST_LEVELS_COUNTED)


def _filled(table: Layout, cutoff: int, ledger: Ledger) -> Frame:
    """For each type of event, how often each figure is given."""
    slots = [slot(table.name, name) for name in table.attributes]
    level = nw.col(slot(table.name, table.event_type)) if table.event_type else nw.lit(None, nw.String)
    known = [nw.when(nw.col("known") < cutoff).then(nw.col(name)).alias(name) for name in slots]
    rows = _rows(table, cutoff, ledger).with_columns(*known, level=level)
    return rows.group_by("level").agg(*(nw.col(name).count() for name in slots), rows=nw.len())


def _changes(table: Layout, cutoff: int, ledger: Ledger) -> Frame:
    """For each column, the customers for whom it changed between rows, and those for whom it could have."""
    rows, ends, flags = _rows(table, cutoff, ledger), {}, {}
    if table.role == "events":
        rows = rows.filter(nw.col("known") < cutoff)
    else:
        ends["days"] = nw.col("purchase_days").max()
    for column in filter(None, (*table.attributes, table.event_type)):
        name, is_text = slot(table.name, column), table.types[column].kind == "category"
        ends |= {f"low{name}": nw.col(name).min(), f"high{name}": nw.col(name).max()}
        if table.role == "events":
            ends[f"rows{name}"] = nw.col(name).count()
        is_repeated = nw.col(f"rows{name}" if table.role == "events" else "days") > 1
        low, high = nw.col(f"low{name}"), nw.col(f"high{name}")
        flags[f"changed{name}"] = low != high if is_text else high - low > high.abs() * 1e-9
        # A rare extra, such as a coupon, is zero on all the orders of most customers.
        flags[f"could{name}"] = is_repeated & (~high.is_null() if is_text else high != 0)
    customers = rows.group_by("customer").agg(**ends)
    return customers.select(flag.cast(nw.Int64).sum().alias(name) for name, flag in flags.items())
