"""The share who do not order again after their first, second, third ... order, and what lowering it is worth."""

import narwhals as nw
import numpy as np
import polars as pl

from churnlens.history.clock import DAY, HOUR
from churnlens.history.features import before
from churnlens.history.kaplan_meier import kaplan_meier
from churnlens.history.ledger import Frame, Ledger
from churnlens.history.log import Log

_EXACT_UP_TO_ROWS = 200_000
_FEW_CUSTOMERS = 30


def drop_off(log: Log, window_days: int, up_to: int) -> pl.DataFrame:
    """By Kaplan-Meier, the share with no next order within the window (its last instant included), with 95% bounds.

    A recent order counts for as long as it was watched. NaN where nobody was watched for a whole window.
    """
    window, span = window_days * DAY, log.span
    # Whole hours keep the summary of a large log small.
    unit = 1 if span.rows <= _EXACT_UP_TO_ROWS else HOUR

    def query(ledger: Ledger) -> Frame:
        time, until = nw.col("time"), span.watched_until()
        returned = ((nw.col("next") < until) & (nw.col("next") <= time + window)).fill_null(False)
        waited = nw.when(returned).then(nw.col("next") - time + (unit - 1)).otherwise(until - span.tick - time)
        purchases = before(ledger.purchases, span.end).filter(nw.col("number") <= up_to)
        waits = purchases.select("number", returned=returned, wait=waited.clip(0, window) // unit)
        return waits.group_by("number", "returned", "wait").agg(customers=nw.len())

    rows = []
    for (number,), waits in log.gather(query).sort("number").group_by("number", maintain_order=True):
        curve = kaplan_meier(*(waits[name].to_numpy() for name in ("wait", "returned", "customers")))
        rows.append((number, waits["customers"].sum(), *map(float, curve.at(window // unit))))
    schema = {"order_number": pl.Int64, "customers": pl.Int64} | dict.fromkeys(("drop_off", "low", "high"), pl.Float64)
    return pl.DataFrame(rows, schema, orient="row")


def with_worth(table: pl.DataFrame, order_value: float) -> pl.DataFrame:
    """Adds `value_if_kept`, the later orders of one customer who goes on, and `point_worth`, that for 1% of all.

    V(k) = order_value + (1 - drop_off(k + 1)) V(k + 1). Nothing is assumed past the last order number that enough
    customers reached, so both figures err on the low side.

    >>> table = pl.DataFrame({"customers": [1000, 500, 400], "drop_off": [0.5, 0.2, 0.5]})
    >>> with_worth(table, 10)["value_if_kept"].to_list()
    [22.0, 15.0, 10.0]
    """
    going_on = np.where(table["customers"] >= _FEW_CUSTOMERS, 1 - table["drop_off"].to_numpy(), np.nan)
    values, later = np.full(len(table), np.nan), 0.0
    for position in reversed(range(int(np.cumprod(~np.isnan(going_on)).sum()))):
        values[position] = order_value + later
        later = going_on[position] * values[position]
    return table.with_columns(value_if_kept=values, point_worth=values * table["customers"].to_numpy() / 100)
