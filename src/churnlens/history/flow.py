"""How customers move through their first orders: what each order met with, and what came next."""

from collections.abc import Sequence

import polars as pl

from churnlens.history.clock import DAY
from churnlens.history.local import LocalLog
from churnlens.history.recipe import Recipe
from churnlens.history.steps import find_steps

ORDERS_SHOWN = 6
UNEVENTFUL, LEFT, TOO_SOON, WENT_ON = "no trouble", "left", "too soon to say", "went on"
_AFTERMATH = 2 * DAY


def order_flow(log: LocalLog, recipe: Recipe, troubles: Sequence[str]) -> pl.DataFrame:
    """Links for a flow chart of the log's sample: order_number, state, next_state and customers.

    An order's state is the first of `troubles` that came within two days of it and before the next order. The next
    state is the next order's, or "left" (none within a window), "too soon to say" or, at the last, "went on".
    """
    window, end, time, following = recipe.population.window, log.span.end, pl.col("time"), pl.col("next")
    orders = log.sample.purchases.with_columns(until=log.span.watched_until()).to_native()
    orders = orders.filter(pl.col("number") <= ORDERS_SHOWN, time < end)
    steps = find_steps(log.sample, recipe, end).filter(pl.col("step").is_in(troubles)).rename({"time": "at"})
    met = (
        steps.sort("at")
        .join_asof(orders.sort("time", "number"), left_on="at", right_on="time", by="customer", check_sortedness=False)
        .filter(pl.col("at") < pl.min_horizontal(time + _AFTERMATH, following))
        .group_by("customer", "number")
        .agg(state=pl.col("step").cast(pl.Enum(troubles)).min().cast(pl.String))
    )
    goes_on = ((following <= time + window) & (following < end)).fill_null(False)
    orders = orders.join(met, on=["customer", "number"], how="left").sort("customer", "number")
    orders = orders.with_columns(pl.col("state").fill_null(UNEVENTFUL if troubles else "ordered"))
    next_state = (
        pl.when(goes_on)
        .then(pl.col("state").shift(-1).over("customer").fill_null(WENT_ON))
        .when(time + window < pl.col("until"))
        .then(pl.lit(LEFT))
        .otherwise(pl.lit(TOO_SOON))
    )
    unbroken = (~goes_on).shift(1, fill_value=False).cum_sum().over("customer") == 0
    links = orders.with_columns(next_state=next_state).filter(unbroken).rename({"number": "order_number"})
    keys = "order_number", "state", "next_state"
    return links.group_by(keys).len("customers").sort(keys)
