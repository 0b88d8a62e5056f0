"""Features and labels at one cutoff, written once in Narwhals.

Every feature reads `before(frame, cutoff)` or the last purchase before the cutoff; only the outcomes look further.
"""

import math
from collections.abc import Mapping

import narwhals as nw

from churnlens.history.clock import DAY
from churnlens.history.departures import departures
from churnlens.history.layout import Layout
from churnlens.history.ledger import Frame, Ledger, slot
from churnlens.history.recipe import Feature, Population, Recipe


def before(frame: Frame, cutoff: int) -> Frame:
    # A row at the cutoff belongs to the outcome window; counting it here would leak the label.
    return frame.lazy().filter(nw.col("time") < cutoff)


def last_purchases(purchases: Frame, cutoff: nw.Expr, who: Population) -> Frame:
    """Each active customer's last purchase before the cutoff."""
    time, following, number = nw.col("time"), nw.col("next"), nw.col("number")
    wanted = (time < cutoff) & (time >= cutoff - who.active_within_days * DAY) & (following >= cutoff).fill_null(True)
    if who.order_numbers:
        first, last = who.order_numbers
        wanted &= number >= first if last is None else number.is_between(first, last)
    return purchases.lazy().filter(wanted)


def churned(cutoff: nw.Expr, who: Population) -> nw.Expr:
    """The label of a row of `last_purchases`, if its window was observed."""
    return (nw.col("next") >= cutoff + who.window).fill_null(True)


def snapshot(ledger: Ledger, recipe: Recipe, cutoff: int, end: int, next_spend: bool) -> Frame:
    """Columns id, churned, f0, f1, ... (the recipe's features) and, if asked for, next_spend."""
    who, at = recipe.population, nw.lit(cutoff, nw.Int64)
    active = last_purchases(ledger.purchases, at, who)
    if (gone := departures(ledger, active, cutoff, end)) is not None:
        active = active.join(gone, on="customer", how="anti")
    history = before(ledger.rows, cutoff).join(active.select("customer"), on="customer", how="semi")
    sums, values = _order_features(recipe, cutoff)
    frame = active.join(_per_customer(history, sums), on="customer", how="left")
    for table in recipe.tables:
        features = {f"f{i}": feature for i, feature in enumerate(recipe.features) if feature.table == table.name}
        if features and table.role == "events":
            events = before(ledger.sides[table.name], cutoff)
            events = events.join(active.select("customer", last_order="time"), on="customer")
            sums, more = _event_features(table, features, cutoff, who)
            frame, values = frame.join(_per_customer(events, sums), on="customer", how="left"), values | more
        elif features and table.role == "customers":
            known = ledger.sides[table.name].lazy().filter((nw.col("time") < cutoff).fill_null(True))
            frame = frame.join(known.rename({"time": "signed_up"}), on="customer", how="left")
            values |= {name: _customer_feature(feature, cutoff) for name, feature in features.items()}
    observed = cutoff + who.window <= end
    columns = {"churned": churned(at, who) if observed else nw.lit(None, nw.Boolean)}
    columns |= {f"f{i}": values[f"f{i}"] for i in range(len(recipe.features))}
    if next_spend:
        later = ledger.rows.lazy().filter(nw.col("time").is_between(cutoff, cutoff + who.window, closed="left"))
        frame = frame.join(_per_customer(later, {"later": (nw.col("amount"), "sum")}), on="customer", how="left")
        columns["next_spend"] = nw.col("later").fill_null(0.0) if observed else nw.lit(None, nw.Float64)
    return frame.select("id", **columns)


def measure(feature: Feature) -> nw.Expr:
    assert feature.column is not None
    value = nw.col(slot(feature.table, feature.column))
    return value if feature.minus is None else value - nw.col(slot(feature.table, feature.minus))


def has_level(table: Layout, level: str | None) -> nw.Expr:
    """Whether an event is of this type; any will do if there is none."""
    if level is None or table.event_type is None:
        return ~nw.col("time").is_null()
    return (nw.col(slot(table.name, table.event_type)) == nw.lit(level)).fill_null(False)


_Sums = dict[str, tuple[nw.Expr, str]]
_Values = dict[str, nw.Expr]


def _per_customer(rows: Frame, sums: _Sums) -> Frame:
    """Each entry is a value per row and the name of the method that reduces it."""
    rows = rows.select("customer", **{name: value for name, (value, _) in sums.items()})
    return rows.group_by("customer").agg(getattr(nw.col(name), how)() for name, (_, how) in sums.items())


def _days(length: nw.Expr) -> nw.Expr:
    return length / float(DAY)


def _order_features(recipe: Recipe, cutoff: int) -> tuple[_Sums, _Values]:
    window, time, bought, amount = recipe.population.window, nw.col("time"), nw.col("purchase"), nw.col("amount")
    is_recent = time >= cutoff - window
    # The weight of an order halves every half window.
    weight = ((time - cutoff) * (2 * math.log(2) / window)).exp()
    sums: _Sums = {
        "orders_recent": ((bought & is_recent).cast(nw.Int32), "sum"),
        # The trend stays inside one window: an early cutoff has no more history than that.
        "orders_latest": ((bought & (time >= cutoff - window // 3)).cast(nw.Int32), "sum"),
        "orders_decayed": (nw.when(bought).then(weight).otherwise(0.0), "sum"),
        "spend": (amount, "sum"),
        "spend_recent": (nw.when(is_recent).then(amount).otherwise(0.0), "sum"),
        "refunded": (nw.when(nw.col("refund")).then(amount.abs()).otherwise(0.0), "sum"),
    }
    orders, recent, latest = nw.col("number"), nw.col("orders_recent"), nw.col("orders_latest")
    recency = _days(cutoff - time)
    mean_gap = nw.when(orders > 1).then(_days(time - nw.col("first")) / (orders - 1))
    core = {name: nw.col(name) for name in (*sums, "purchase_days", "purchase_months")} | {
        "recency_days": recency,
        "orders": orders,
        "tenure_days": _days(cutoff - nw.col("first")),
        "last_gap_days": _days(time - nw.col("previous")),
        "mean_gap_days": mean_gap,
        "overdue": recency / (mean_gap + 1),
        "orders_recent": recent.cast(nw.Int32),
        "orders_latest": latest.cast(nw.Int32),
        "orders_trend": (latest - recent / 3) / (recent + 1),
        "mean_order_value": nw.col("spend") / orders,
    }
    tables = {table.name for table in recipe.tables if table.role in ("orders", "context")}
    values = {}
    for position, feature in enumerate(recipe.features):
        name, statistic = f"f{position}", feature.statistic
        if feature.table not in tables:
            continue
        if statistic in core:
            values[name] = core[statistic]
        elif statistic in ("last", "days_since"):
            values[name] = measure(feature) if statistic == "last" else _days(cutoff - measure(feature))
        else:
            each = measure(feature) if statistic == "mean" else measure(feature) == nw.lit(feature.level)
            sums[name], values[name] = (each.cast(nw.Float64), "mean"), nw.col(name)
    return sums, values


def _event_features(
    table: Layout, features: Mapping[str, Feature], cutoff: int, who: Population
) -> tuple[_Sums, _Values]:
    time = nw.col("time")
    is_latest = time >= nw.col("last_order")
    periods = {"recent": time >= cutoff - who.window, "since_order": is_latest, "latest": is_latest}
    sums: _Sums = {}
    values = {}
    for name, feature in features.items():
        counted = has_level(table, feature.level)
        if feature.statistic in periods:
            counted &= periods[feature.statistic]
        if feature.column is not None:
            sums[name] = nw.when(counted & (nw.col("known") < cutoff)).then(measure(feature)), "mean"
            values[name] = nw.col(name)
        elif feature.statistic == "days_since":
            sums[name], values[name] = (nw.when(counted).then(time), "max"), _days(cutoff - nw.col(name))
        else:
            sums[name], values[name] = (counted.cast(nw.Int32), "sum"), nw.col(name).fill_null(0).cast(nw.Int32)
    return sums, values


def _customer_feature(feature: Feature, cutoff: int) -> nw.Expr:
    if feature.column is not None:
        return measure(feature) if feature.statistic == "value" else _days(cutoff - measure(feature))
    until = cutoff if feature.statistic == "days_since_sign_up" else nw.col("first")
    return _days(until - nw.col("signed_up"))
