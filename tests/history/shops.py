"""A shop whose customers order at their own pace until they leave, with the truth about each beside the orders."""

import datetime as dt
from functools import cache

import numpy as np
import polars as pl

import churnlens as cl

ORDER = ("customer", "date", "amount")


@cache
def shop(customers=1500, seed=0, risks=(0.14, 0.14), one_star=None):
    """Two years. `risks` of leaving after an order go by plan, unless it got one star and `one_star` is given."""
    random, rows = np.random.default_rng(seed), []
    for customer in range(customers):
        day, pace, plan, own = random.uniform(0, 700), random.gamma(4, 5), int(random.integers(2)), []
        gone = False
        while day < 730 and not gone:
            stars = int(random.integers(1, 6))
            own.append((dt.datetime(2023, 1, 1) + dt.timedelta(seconds=int(day * 86400)), random.gamma(5, 8), stars))
            gone = random.random() < (one_star if one_star and stars == 1 else risks[plan])
            day += random.exponential(pace)
        rows += [(f"C{customer}", *order, "ab"[plan], gone, len(own), own[-1][0]) for order in own]
    return pl.DataFrame(rows, [*ORDER, "stars", "plan", "gone", "total", "last"], orient="row")


def people(orders):
    return orders.group_by("customer", maintain_order=True).agg(
        pl.col("gone", "total", "last").first(), joined=pl.col("date").min().dt.date()
    )


def log_of(orders, *columns, added=None, **options):
    return cl.OrderLog(orders.select(*ORDER, *columns, **added or {}), *ORDER, **options)


def study_of(orders, *columns, **options):
    return log_of(orders, *columns, **options).study("60d", model="linear")


def said(result, code):
    return [finding for finding in result.findings if finding.code == code]
