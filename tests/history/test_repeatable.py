"""The same log gives the same digits."""

import numpy as np
import polars as pl

import churnlens as cl


def test_sums_over_few_customers_do_not_vary_from_run_to_run():
    rng, rows = np.random.default_rng(0), 6000
    days = pl.Series(19000 + rng.integers(0, 700, rows)).cast(pl.Date)
    orders = pl.DataFrame({"who": rng.integers(0, 60, rows), "day": days, "paid": rng.gamma(2, 9, rows)})
    first, *others = (
        cl.OrderLog(orders, "who", "day", "paid").snapshots("2023-11-01", window="20d") for _ in range(12)
    )
    assert all(other.equals(first) for other in others)


def test_total_spend_has_no_digits_that_depend_on_the_order_of_adding():
    orders = {"who": ["A", "B"], "day": ["2024-01-05", "2024-03-01"], "paid": [0.1, 0.2]}
    assert cl.OrderLog(orders, "who", "day", "paid")._local("totals").totals["spend"] == 0.3
