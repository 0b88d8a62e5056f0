"""Logs for the tests, and a plain Python statement of the rules to check the product against."""

import datetime as dt
import math

import numpy as np
import polars as pl

START = dt.datetime(2024, 1, 1)
CUTOFF = dt.datetime(2024, 4, 1)
COLUMNS = {"id": "customer", "time": "time", "amount": "amount", "order_id": "order"}


def times(random, n, first=0, last=180):
    """Coarse, so that rows often share an instant, or fall on the cutoff."""
    return [START + dt.timedelta(hours=12 * int(step)) for step in random.integers(2 * first, 2 * last, n)]


def messy_tables(seed, first=0, last=180, n=400, new=()):
    """Orders of several lines and times, refunds, copies and blanks, with every kind of side table."""
    random = np.random.default_rng(seed)

    def blanked(values):
        return [None if random.random() < 0.05 else value for value in np.asarray(values).tolist()]

    def pick(*words):
        return blanked(random.choice([*words, *new], n))

    number = random.integers(0, 300 + 50 * len(new), n)
    orders = pl.DataFrame(
        {
            "order": blanked([f"O{k}" for k in number]),
            "customer": blanked([f"C{k % 40 if k < 300 else k}" for k in number]),
            "time": times(random, n, first, last),
            "amount": blanked(random.normal(30, 25, n).round(2)),
            "zone": pick("east", "west"),
            "tip.paid": blanked(random.random(n).round(3)),
        }
    )
    delivery = {
        "order": [f"O{k}" for k in random.integers(0, 350, n)],
        "at": times(random, n, first, last),
        "event": pick("late", "stock_out"),
        "estimated_fare": random.random(n),
        "actual_fare": blanked(random.random(n)),
    }
    opened = times(random, n, first, last)
    tickets = {
        "customer": [f"C{k}" for k in random.choice([*range(40), *range(300, 320)], n)],
        "opened": opened,
        "closed": [time + dt.timedelta(days=int(random.integers(20))) for time in opened],
        "stars": random.integers(1, 6, n),
    }
    supply = {"zone": pick("east", "west"), "at": times(random, n, first, last), "drivers": random.random(n)}
    people = {
        "customer": [f"C{k}" for k in range(40)],
        "signed_up": times(random, 40, first, min(last, first + 110)),
        "channel": random.choice(["ad", "friend", *new], 40),
        "lifetime_spend": random.random(40),
    }
    frames = {"delivery": delivery, "tickets": tickets, "supply": supply, "customers": people}
    return {"orders": pl.concat([orders, orders.head(25)])} | {name: pl.DataFrame(f) for name, f in frames.items()}


def arguments(tables):
    events = {name: tables[name] for name in ("delivery", "tickets")}
    context = {"supply": tables["supply"]} if "supply" in tables else None
    return {
        "orders": tables["orders"],
        "events": events,
        "context": context,
        "customers": tables["customers"],
    } | COLUMNS


def by_hand(orders, cutoff, window_days):
    """The main features and the label of each active customer, row by row."""
    window, lines, result = dt.timedelta(days=window_days), {}, {}
    for position, row in enumerate(orders.drop_nulls("customer").iter_rows(named=True)):
        lines.setdefault(row["customer"], {})[tuple(row.values()) if row["order"] else position] = row
    for customer, rows in lines.items():
        placed = {}
        for row in sorted(rows.values(), key=lambda row: row["time"]):
            if (row["amount"] or 0) >= 0:
                placed.setdefault(row["order"] or row["time"], row["time"])
        past = sorted(time for time in placed.values() if time < cutoff)
        if not past or past[-1] < cutoff - window:
            continue
        ages = [(cutoff - time) / dt.timedelta(days=1) for time in past]
        money = [(row["time"], row["amount"] or 0) for row in rows.values() if row["time"] < cutoff]
        result[customer] = {
            "churned": not any(cutoff <= time < cutoff + window for time in placed.values()),
            "recency_days": ages[-1],
            "orders": len(past),
            "purchase_days": len({time.date() for time in past}),
            "tenure_days": ages[0],
            "last_gap_days": ages[-2] - ages[-1] if len(ages) > 1 else None,
            "mean_gap_days": (ages[0] - ages[-1]) / (len(ages) - 1) if len(ages) > 1 else None,
            "orders_recent": sum(age <= window_days for age in ages),
            "orders_decayed": sum(0.5 ** (age / (window_days / 2)) for age in ages),
            "spend": math.fsum(amount for _, amount in money),
            "spend_recent": math.fsum(amount for time, amount in money if time >= cutoff - window),
            "refunded": -math.fsum(min(amount, 0) for _, amount in money),
        }
    return result
