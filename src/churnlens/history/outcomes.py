"""Who bought in the window after a contact list was drawn."""

import narwhals as nw
import polars as pl

from churnlens.errors import DataError
from churnlens.history.clock import DAY, as_moment, midnight
from churnlens.history.log import Log
from churnlens.history.opening import Sources, read_orders
from churnlens.history.recipe import Recipe
from churnlens.wording import count


def buyers_after(sources: Sources, recipe: Recipe, listed: int) -> tuple[pl.Series, Log]:
    """The IDs with a purchase at ``listed <= time < listed + window``, and the log. It must cover all of that."""
    log, who = read_orders(sources, recipe), recipe.population
    span, until = log.span, listed + who.window
    first, last = as_moment(midnight(listed)), as_moment(midnight(until - 1))
    window = f"Churn is no order in the {count(who.window_days, 'day')} from {first} to {last}"
    if span.end < until:
        raise DataError(f"{window}, but the log ends on {as_moment(midnight(span.end - 1))}. Wait for a later export.")
    # A list that is drawn late in a day may be followed by no order until the next.
    if span.start > midnight(listed - 1) + DAY:
        raise DataError(f"{window}, but the log begins on {as_moment(span.start)}. Export it from before {first}.")
    if not span.observes(listed, who.window):
        raise DataError(f"{window}, but the log has next to no orders on many of them. Export the missing orders.")
    within = nw.col("time").is_between(listed, until, closed="left")
    return log.gather(lambda ledger: ledger.purchases.lazy().filter(within).select("id").unique())["id"], log
