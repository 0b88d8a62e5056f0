"""Reading and typing, beside a bare `polars.read_csv`, and from frames that are already in memory."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import extra_memory, race, seconds
from churnlens.tables import assign_roles, conform_record, open_table


def customers(rows, numbers, categories):
    random = np.random.default_rng(0)
    plans = pl.Series(["Basic", "Family", "Month-to-month", "Electronic check", "No internet service"])
    columns = {f"amount_{i}": random.gamma(2, 40, rows).round(2) for i in range(numbers)}
    columns |= {f"plan_{i}": plans.gather(random.integers(0, 2 + i % 4, rows)) for i in range(categories)}
    return pl.DataFrame(columns)


def write_customers(path, rows):
    random = np.random.default_rng(1)
    customers(rows, 4, 5).with_columns(
        customer_id=pl.format("C{}", pl.int_range(rows)),
        tenure=random.integers(0, 72, rows),
        joined=pl.Series(random.integers(17_000, 20_000, rows)).cast(pl.Date),
        churned=random.integers(0, 2, rows),
    ).write_csv(path)


def read(path):
    return open_table(path).typed(kinds={"customer_id": "text"}).frame


def read_with_roles(path):
    return assign_roles(open_table(path), reserved=["churned"]).table.frame


def same_amounts(ours, theirs):
    return ours.shape == theirs.shape and ours["amount_0"].equals(theirs["amount_0"])


def best_of(work, rounds):
    return min(seconds(work)[0] for _ in range(rounds))


def from_files(folder):
    small, large = folder / "small.csv", folder / "large.csv"
    write_customers(small, 100_000)
    write_customers(large, 1_000_000)
    # A fresh process for each, or the allocator would serve the small file from memory that it already holds.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        memory = list(fresh.map(extra_memory, [partial(read, path) for path in (small, large)]))
    bare = {"polars.read_csv": partial(pl.read_csv, large)}
    race("CSV of 1M rows, typed", partial(read, large), bare, target=0.25, agree=same_amounts)
    race("CSV of 1M rows, typed and with roles", partial(read_with_roles, large), bare, agree=same_amounts)
    times = [best_of(partial(read, path), 3) for path in (small, large)]
    print(
        f"Ten times the rows: {times[1] / times[0]:.1f}x the time, {memory[1] / memory[0]:.1f}x the memory (limit 12x)"
    )


def to_arrays(frame):
    return open_table(frame).typed().arrays()


def from_frames():
    for rows, numbers, categories, rounds in ((7_000, 5, 8, 30), (1_000_000, 20, 6, 5)):
        frame = customers(rows, numbers, categories)
        for library, data in (("Polars", frame), ("pandas", frame.to_pandas())):
            elapsed = best_of(partial(to_arrays, data), rounds)
            print(f"{library} frame to arrays, {rows:,} rows x {frame.width}: {elapsed * 1e3:.2f} ms")
    frame = customers(100, 5, 8)
    record, types = frame.row(0, named=True), open_table(frame).typed().types
    elapsed = best_of(lambda: [conform_record(record, types) for _ in range(1000)], 5)
    print(f"One customer of {len(record)} values to arrays: {elapsed * 1e3:.1f} µs")


def main():
    with tempfile.TemporaryDirectory() as folder:
        from_files(Path(folder))
    from_frames()


if __name__ == "__main__":
    main()
