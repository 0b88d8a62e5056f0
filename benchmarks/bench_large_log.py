"""Peak memory for six snapshots, and for the report's history section, of a folder of Parquet files.

ROWS sets the number of orders. There are ten to a customer.
"""

import os
import tempfile

import churnlens as cl
from benchmarks.bench_snapshots import CUTOFFS, write_orders
from benchmarks.harness import extra_memory, seconds
from churnlens.history import history_section


def job(folder):
    reading, log = seconds(lambda: cl.OrderLog(folder, id="customer", time="time", amount="amount"))
    print(f"Reading: {reading:.1f} s", flush=True)
    elapsed, size = seconds(lambda: log.snapshots(CUTOFFS, window="90d").shape)
    print(f"6 snapshots, {size[0]:,} rows by {size[1]} columns: {elapsed:.1f} s", flush=True)
    elapsed, _ = seconds(lambda: history_section(log.log, log.recipe(CUTOFFS[0], "90d"), log.window_advice()))
    print(f"History section: {elapsed:.1f} s", flush=True)


def main():
    rows = int(os.environ.get("ROWS", 100_000_000))
    with tempfile.TemporaryDirectory() as folder:
        write_orders(folder, rows)
        peak = extra_memory(lambda: job(folder)) / 1e9
    print(f"Peak memory for {rows:,} orders: {peak:.2f} GB (limit 6 GB: {'met' if peak < 6 else 'MISSED'})")


if __name__ == "__main__":
    main()
