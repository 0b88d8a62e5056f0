"""What happened to customers, as named steps in time: the raw material of paths and of the flow chart."""

from collections.abc import Iterator

import narwhals as nw
import polars as pl

from churnlens.history.features import before, has_level, measure
from churnlens.history.layout import Layout
from churnlens.history.ledger import Ledger, slot
from churnlens.history.recipe import Feature, Recipe

_EXTREME = 0.9


def find_steps(ledger: Ledger, recipe: Recipe, cutoff: int) -> pl.DataFrame:
    """Columns customer, time (when it became known) and step, for all that lies before the cutoff.

    A step is an event, a refund, a category that changes between orders, or a figure in its top or bottom tenth.
    """
    found = [pl.DataFrame(schema={"customer": pl.UInt32, "time": pl.Int64, "step": pl.String})]
    orders = before(ledger.rows, cutoff).to_native()
    if recipe.tables[0].has_money:
        sums = orders.group_by("customer", "time").agg(pl.col("amount").sum(), pl.col("purchase", "refund").any())
        found += _extremes(sums.filter("purchase").select("customer", "time", value="amount").collect(), "order value")
        found.append(
            sums.filter("refund", ~pl.col("purchase")).select("customer", "time", step=pl.lit("refund")).collect()
        )
    tables = {table.name: table for table in recipe.tables}
    for feature in recipe.features:
        table = tables[feature.table]
        if table.role == "events":
            found += _of_event(ledger, table, feature, cutoff)
        elif feature.statistic in ("mean", "share"):
            rows = before(ledger.purchases, cutoff).select("customer", "time", value=measure(feature))
            values = rows.to_native().collect()
            if feature.level is None:
                found += _extremes(values, feature.meaning.removesuffix(" on average"))
            else:
                step = pl.lit(f"{feature.column}: {feature.level}")
                found.append(values.filter(value=feature.level).select("customer", "time", step=step))
    return pl.concat(found).filter(pl.col("time") < cutoff)


def _of_event(ledger: Ledger, table: Layout, feature: Feature, cutoff: int) -> Iterator[pl.DataFrame]:
    events = before(ledger.sides[table.name], cutoff).filter(has_level(table, feature.level))
    if feature.statistic == "count":
        if feature.level is None and table.event_type:
            events = events.filter(nw.col(slot(table.name, table.event_type)).is_null())
        step = ": ".join(filter(None, [table.name, feature.level]))
        yield events.to_native().select("customer", "time", step=pl.lit(step)).collect()
    elif feature.statistic == "mean":
        known = events.filter(nw.col("known") < cutoff)
        values = known.select("customer", time=nw.max_horizontal("time", "known"), value=measure(feature))
        yield from _extremes(values.to_native().collect(), feature.meaning.removesuffix(" on average"))


def _extremes(values: pl.DataFrame, name: str) -> Iterator[pl.DataFrame]:
    value = pl.col("value")
    # Rounded, so that a difference such as actual less estimate is not told apart from zero by its last digit.
    values = values.drop_nulls("value").with_columns(value.round(9))
    for word, signed in (("high", value), ("low", -value)):
        edge = signed.quantile(_EXTREME)
        # Where many share the value at the edge, only those beyond it are unusual.
        is_extreme = (signed > edge) | ((signed == edge) & ((signed >= edge).mean() <= 2 * (1 - _EXTREME)))
        yield values.filter(is_extreme).select("customer", "time", step=pl.lit(f"{word} {name}"))
