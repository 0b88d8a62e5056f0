"""Retention of the customers who first ordered in the same week, month or quarter."""

import narwhals as nw
import polars as pl

from churnlens.errors import OptionError
from churnlens.history.clock import DAY
from churnlens.history.ledger import Frame, Ledger
from churnlens.history.log import Log
from churnlens.history.span import Span
from churnlens.wording import listing, option

_PERIODS = {"week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}


def usual_period(span: Span) -> str:
    return "week" if span.days <= 150 else "month" if span.days <= 1100 else "quarter" if span.days <= 3300 else "year"


def retention(log: Log, period: str) -> pl.DataFrame:
    """Columns cohort, period (0 is the cohort's own), customers, active and retention. Only whole periods appear."""
    if period not in _PERIODS:
        raise OptionError(f"{option('period')} is {period!r}. Choose {listing(_PERIODS, last='or')}.")
    every = _PERIODS[period]

    def start(time: pl.Expr) -> pl.Expr:
        return (time // DAY).cast(pl.Date).dt.truncate(every)

    def query(ledger: Ledger) -> Frame:
        purchases = ledger.purchases.to_native().filter(pl.col("first") >= log.span.start)
        visits = purchases.select("customer", cohort=start(pl.col("first")), start=start(pl.col("time"))).unique()
        return nw.from_native(visits.group_by("cohort", "start").len("active"))

    active = log.gather(query).group_by("cohort", "start").agg(pl.col("active").cast(pl.Int64).sum())
    starts = pl.select(start=pl.date_range(start(pl.lit(log.span.start)), start(pl.lit(log.span.end)), every))[:-1]
    cohorts = active.filter(pl.col("cohort") == pl.col("start")).select("cohort", customers="active")
    grid = cohorts.join(starts, how="cross").filter(pl.col("start") >= pl.col("cohort"))
    filled = grid.join(active, on=["cohort", "start"], how="left").fill_null(0).sort("cohort", "start")
    return filled.select(
        "cohort",
        pl.int_range(pl.len()).over("cohort").alias("period"),
        "customers",
        "active",
        retention=pl.col("active") / pl.col("customers"),
    )
