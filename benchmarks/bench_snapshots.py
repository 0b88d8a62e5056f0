"""Six snapshots of a large order log from Parquet, beside hand-written DuckDB and Polars giving the same columns.

ROWS sets the number of orders. There are ten to a customer.
"""

import datetime
import math
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import churnlens as cl
from benchmarks.harness import extra_memory, race

DAY = 86_400 * 10**6
DAYS = 730
WINDOW = 90 * DAY
START = datetime.datetime(2023, 1, 1)
CUTOFFS = [START + datetime.timedelta(days=DAYS - 10 - 90 * back) for back in range(6, 0, -1)]
TIMES = [(cutoff - datetime.datetime(1970, 1, 1)) // datetime.timedelta(microseconds=1) for cutoff in CUTOFFS]


def simulated_orders(rows, seed=0, first_customer=0):
    """In order of time, as an export is. Customers join, order at their own pace, and leave; 2% of rows are refunds."""
    random, customers = np.random.default_rng(seed), rows // 10
    joined = random.uniform(0, DAYS, customers)
    stay = np.minimum(random.exponential(300, customers), DAYS - joined)
    weight = stay * random.gamma(1.5, size=customers)
    who = np.repeat(np.arange(customers), 1 + random.multinomial(rows - customers, weight / weight.sum()))
    seconds = ((joined[who] + stay[who] * random.random(rows)) * 86_400).astype(np.int64)
    amount = random.lognormal(3.3, 0.6, rows).round(2) * np.where(random.random(rows) < 0.02, -1, 1)
    time = np.datetime64(START, "us") + seconds * 10**6
    ids = first_customer + random.permutation(customers)
    return pl.DataFrame({"customer": ids[who], "time": time, "amount": amount}).sort("time")


def ours(path):
    return cl.OrderLog(path, id="customer", time="time", amount="amount").snapshots(CUTOFFS, window="90d")


def by_duckdb(path):
    one_cutoff = """
        SELECT customer, make_timestamp({c})::DATE AS cutoff, NOT bool_or(bought AND t >= {c}) AS churned,
            ({c} - max(t) FILTER (past)) / {DAY} AS recency_days,
            count(*) FILTER (past) AS orders,
            count(*) FILTER (past AND new_day) AS purchase_days,
            count(*) FILTER (past AND new_month) AS purchase_months,
            ({c} - min(t) FILTER (past)) / {DAY} AS tenure_days,
            (max(t) FILTER (past) - max(previous) FILTER (past)) / {DAY} AS last_gap_days,
            (tenure_days - recency_days) / nullif(orders - 1, 0) AS mean_gap_days,
            recency_days / (mean_gap_days + 1) AS overdue,
            count(*) FILTER (past AND t >= {c} - {W}) AS orders_recent,
            count(*) FILTER (past AND t >= {c} - {W} // 3) AS orders_latest,
            (orders_latest - orders_recent / 3) / (orders_recent + 1) AS orders_trend,
            sum(exp((t - {c}) * {rate})) FILTER (past) AS orders_decayed,
            sum(amount) FILTER (t < {c}) AS spend,
            spend / orders AS mean_order_value,
            sum(amount) FILTER (t < {c} AND t >= {c} - {W}) AS spend_recent,
            coalesce(sum(refunded) FILTER (t < {c}), 0) AS refunded
        FROM (
            SELECT *, bought AND t < {c} AS past FROM merged WHERE t < {c} + {W}
            AND customer IN (SELECT customer FROM merged WHERE bought AND t < {c} AND t >= {c} - {W})
        ) GROUP BY customer
    """
    with duckdb.connect() as database:
        database.execute(
            f"""
            CREATE TEMP TABLE merged AS
            SELECT *, coalesce(t // {DAY} != previous // {DAY}, true) AS new_day,
                coalesce(t // {30 * DAY} != previous // {30 * DAY}, true) AS new_month
            FROM (
                SELECT *, lag(t) OVER (PARTITION BY customer, bought ORDER BY t) AS previous
                FROM (
                    SELECT customer, epoch_us(time) AS t, sum(amount) AS amount, max(amount) >= 0 AS bought,
                        sum(greatest(-amount, 0)) AS refunded
                    FROM read_parquet(?) GROUP BY ALL
                )
            )
            """,
            [str(path)],
        )
        rate = repr(2 * math.log(2) / WINDOW)
        parts = [one_cutoff.format(c=c, W=WINDOW, DAY=DAY, rate=rate) for c in TIMES]
        return pl.concat(database.sql(f"{part} ORDER BY customer").pl() for part in parts)


def by_polars(path):
    t, amount, bought = pl.col("t"), pl.col("amount"), pl.col("bought")
    same = (pl.col("customer").shift() == pl.col("customer")) & bought.shift()
    merged = (
        pl.scan_parquet(path)
        .group_by("customer", t=pl.col("time").to_physical())
        .agg(amount.sum(), bought=amount.max() >= 0, refunded=(-amount).clip(0).sum())
        .sort("customer", "bought", "t")
        .with_columns(previous=pl.when(same, bought).then(t.shift()))
        .with_columns(
            new_day=bought & (t // DAY).ne_missing(pl.col("previous") // DAY),
            new_month=bought & (t // (30 * DAY)).ne_missing(pl.col("previous") // (30 * DAY)),
        )
        .collect()
        .lazy()
    )
    frames = []
    for cutoff, c in zip(CUTOFFS, TIMES, strict=True):
        active = merged.filter(bought, t < c, t >= c - WINDOW)
        returned = merged.filter(bought, t >= c, t < c + WINDOW).select("customer", churned=False).unique("customer")
        totals = (
            merged.filter(t < c)
            .join(active, on="customer", how="semi")
            .group_by("customer")
            .agg(
                last=pl.when(bought).then(t).max(),
                first=pl.when(bought).then(t).min(),
                previous=pl.col("previous").max(),
                orders=bought.sum(),
                purchase_days=pl.col("new_day").sum(),
                purchase_months=pl.col("new_month").sum(),
                orders_recent=(bought & (t >= c - WINDOW)).sum(),
                orders_latest=(bought & (t >= c - WINDOW // 3)).sum(),
                orders_decayed=(bought * ((t - c) * (2 * math.log(2) / WINDOW)).exp()).sum(),
                spend=amount.sum(),
                spend_recent=(amount * (t >= c - WINDOW)).sum(),
                refunded=pl.col("refunded").sum(),
            )
        )
        last, first, orders, recent = map(pl.col, ("last", "first", "orders", "orders_recent"))
        mean_gap = pl.when(orders > 1).then((last - first) / DAY / (orders - 1))
        frame = totals.join(returned, on="customer", how="left").with_columns(
            pl.col("churned").fill_null(True),
            cutoff=cutoff.date(),
            recency_days=(c - last) / DAY,
            tenure_days=(c - first) / DAY,
            last_gap_days=(last - pl.col("previous")) / DAY,
            mean_gap_days=mean_gap,
            overdue=(c - last) / DAY / (mean_gap + 1),
            orders_trend=(pl.col("orders_latest") - recent / 3) / (recent + 1),
            mean_order_value=pl.col("spend") / orders,
        )
        frames.append(frame.drop("last", "first", "previous").sort("customer").collect())
    return pl.concat(frames)


def agree(left, right):
    assert_frame_equal(left, right, check_dtypes=False, check_column_order=False, rel_tol=1e-7, abs_tol=1e-7)
    return True


def write_orders(folder, rows, rows_a_file=20_000_000):
    """In another process, so that the making leaves no freed memory behind to flatter the measuring."""

    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        for start in range(0, rows, rows_a_file):
            pool.submit(_write_file, Path(folder) / f"{start}.parquet", min(rows_a_file, rows - start), start).result()


def _write_file(path, rows, start):
    simulated_orders(rows, seed=start, first_customer=start // 10).write_parquet(path)


def race_snapshots(job, path, rounds=3):
    memory = extra_memory(lambda: ours(path))
    peers = {"DuckDB": lambda: by_duckdb(path), "Polars": lambda: by_polars(path)}
    race(f"6 snapshots, {job}", lambda: ours(path), peers, 1.5, rounds, agree)
    print(f"  peak memory: {memory / 1e9:.2f} GB (limit 4 GB)", flush=True)


def main():
    rows = int(os.environ.get("ROWS", 20_000_000))
    with tempfile.TemporaryDirectory() as folder:
        write_orders(folder, rows, rows_a_file=rows)
        race_snapshots(f"{rows:,} orders", Path(folder) / "0.parquet")


if __name__ == "__main__":
    main()
