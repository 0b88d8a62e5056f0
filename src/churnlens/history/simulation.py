"""A simulated delivery company whose causes of churn are known, for the demo and for tests."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from churnlens.arrays import Floats, Ints
from churnlens.history.clock import DAY, HOUR, instant

# What each mishap adds to the log-odds of never ordering again.
CAUSES = {
    "stock_out": 1.3,
    "late_delivery": 1.5,
    "fare_above_estimate": 1.0,
    "complaint_after_stock_out": 1.8,
    "coupon_channel": 0.6,
}

_START = instant("2024-01-01", "start")
_DAYS = 540
_MOST_ORDERS = 90
_ZONES = np.array(["centre", "east", "harbour", "north", "west"])
_CHANNELS = np.array(["advert", "coupon", "referral", "search"])


@dataclass(frozen=True, slots=True)
class DeliveryCompany:
    """The tables that such a company holds. `lifetime_spend` in `customers` is a trap: it knows the future."""

    orders: pl.DataFrame
    events: Mapping[str, pl.DataFrame]
    context: Mapping[str, pl.DataFrame]
    customers: pl.DataFrame

    def arguments(self) -> dict[str, Any]:
        """What `OrderLog` takes."""
        columns = {"id": "customer_id", "time": "ordered_at", "amount": "amount", "order_id": "order_id"}
        tables = {"orders": self.orders, "events": self.events, "context": self.context, "customers": self.customers}
        return tables | columns


def delivery_company(customers: int = 4000, seed: int = 0, causes: Mapping[str, float] = CAUSES) -> DeliveryCompany:
    """Eighteen months of orders. With ``causes={}`` the mishaps still happen but nobody leaves because of them.

    Driver calls, logins, billing tickets, the device and the way of paying never matter, nor does a complaint alone.
    """
    random = np.random.default_rng(seed)
    joined = random.uniform(0, _DAYS - 5, customers)
    zone, channel = random.integers(len(_ZONES), size=customers), random.integers(len(_CHANNELS), size=customers)
    hours = np.arange(_DAYS * 24)
    drivers = random.poisson(np.outer([16, 12, 8, 12, 14], 1 - 0.3 * np.sin(hours * np.pi / 12)))
    orders = _orders(random, joined, zone, channel, drivers, causes)
    ids = pl.Series("customer_id", [f"C{number:06d}" for number in range(1, customers + 1)])
    orders = orders.sort("day").with_columns(
        order_id=pl.format("O{}", pl.int_range(1_000_001, pl.len() + 1_000_001)),
        customer_id=pl.lit(ids).gather("who"),
    )
    supply = pl.DataFrame(
        {
            "zone": np.repeat(_ZONES, len(hours)),
            "hour": np.tile(_START + hours * HOUR, len(_ZONES)).astype("datetime64[us]"),
            "drivers_free": drivers.ravel(),
        }
    )
    people = pl.DataFrame(
        {
            "customer_id": ids,
            "signed_up": (_START // DAY + joined - random.exponential(2, customers)).astype("datetime64[D]"),
            "channel": _CHANNELS[channel],
            "device": random.choice(["android", "ios", "web"], customers),
            "lifetime_spend": np.bincount(orders["who"], orders["amount"], customers).round(2),
        }
    )
    log = orders.select("order_id", "customer_id", _time(0).alias("ordered_at"), "amount", "zone", "payment")
    return DeliveryCompany(log, _event_tables(orders), {"supply": supply}, people)


def _orders(
    random: np.random.Generator, joined: Floats, zone: Ints, channel: Ints, drivers: Ints, causes: Mapping[str, float]
) -> pl.DataFrame:
    """Everyone's first order, then the second of those who stay, and so on."""
    pace, basket = random.lognormal(np.log(10), 0.35, len(joined)), random.lognormal(np.log(32), 0.3, len(joined))
    who, day, rounds = np.arange(len(joined)), joined, []
    for number in range(1, _MOST_ORDERS + 1):
        n = len(who)
        to_assign = random.exponential(40 / (1 + drivers[zone[who], (day * 24).astype(int)]))
        overrun, surcharge = to_assign - 4 + random.normal(0, 4, n), (random.random(n) < 0.1) * random.uniform(2, 6, n)
        stock_out = random.random(n) < 0.12
        complaint = random.random(n) < np.where(stock_out, 0.4, 0.1)
        mishaps = {
            "stock_out": stock_out,
            "late_delivery": overrun > 7,
            "fare_above_estimate": surcharge > 0,
            "complaint_after_stock_out": stock_out & complaint,
            "coupon_channel": _CHANNELS[channel[who]] == "coupon",
        }
        order = {
            "who": who,
            "day": day,
            "amount": (basket[who] * random.lognormal(0, 0.3, n)).round(2),
            "zone": _ZONES[zone[who]],
            "payment": random.choice(["card", "cash", "wallet"], n),
            "minutes_to_assign": to_assign.round(1),
            "estimated_minutes": random.integers(25, 50, n).astype(float),
            "overrun": overrun,
            "estimated_fare": random.uniform(3, 8, n).round(2),
            "surcharge": surcharge,
            "driver_call": random.random(n) < 0.2,
            "complaint": complaint,
            "billing": random.random(n) < 0.05,
            "login": random.random(n) < 0.6,
            "delay": random.uniform(90, 900, n),
        }
        rounds.append(pl.DataFrame(order | mishaps))
        habit = -2.5 if number == 1 else -1.9 if number <= 6 else -3.9
        log_odds = habit + sum(effect * mishaps[cause] for cause, effect in causes.items())
        day = day + pace[who] * random.gamma(4, 0.25, n)
        stays = (random.logistic(size=n) > log_odds) & (day < _DAYS)
        who, day = who[stays], day[stays]
    return pl.concat(rounds)


def _time(minutes_later: pl.Expr | float) -> pl.Expr:
    seconds = (pl.col("day") * 86400 + minutes_later * 60).cast(pl.Int64)
    return (_START + seconds * 10**6).cast(pl.Datetime("us"))


def _event_tables(orders: pl.DataFrame) -> dict[str, pl.DataFrame]:
    def events(when: str | None, link: str, minutes: pl.Expr | float, *columns: str, **more: pl.Expr) -> pl.DataFrame:
        return orders.filter(when or True).select(link, _time(minutes).alias("time"), *columns, **more)

    def table(*kinds: pl.DataFrame) -> pl.DataFrame:
        rows = pl.concat(kinds, how="diagonal").sort("time", maintain_order=True)
        return rows.filter(pl.col("time").to_physical() < _START + _DAYS * DAY)

    taken, delay = (pl.col("estimated_minutes") + pl.col("overrun")).round(1), pl.col("delay")
    delivered = events(
        None,
        "order_id",
        taken,
        "minutes_to_assign",
        "estimated_minutes",
        "estimated_fare",
        event=pl.lit("delivered"),
        actual_minutes=taken,
        actual_fare=(pl.col("estimated_fare") + pl.col("surcharge")).round(2),
    )
    return {
        "delivery": table(
            events("stock_out", "order_id", 3, event=pl.lit("stock_out")),
            events("driver_call", "order_id", 6, event=pl.lit("driver_call")),
            delivered,
        ),
        "tickets": table(
            events("complaint", "customer_id", delay, topic=pl.lit("complaint")),
            events("billing", "customer_id", delay, topic=pl.lit("billing")),
        ),
        "logins": table(events("login", "customer_id", delay / 3)),
    }
