"""Survival by segment, for a table of lifetimes or for the customers of an order log."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import polars as pl

from churnlens.arrays import BLANK, Bools, Floats
from churnlens.errors import LimitError
from churnlens.findings import Finding
from churnlens.history.clock import DAY
from churnlens.history.kaplan_meier import Curve, LogRank, kaplan_meier, log_rank
from churnlens.history.layout import Layout
from churnlens.history.ledger import CUSTOMERS, slot
from churnlens.history.local import LocalLog
from churnlens.records import Record
from churnlens.tables.categories import encode_within_limit
from churnlens.tables.schema import ColumnType, to_array

MOST_GROUPS = 50
EVERYONE = "all"
_MOST_SEGMENTS = 8


@dataclass(frozen=True, slots=True, repr=False)
class Survival(Record):
    """Kaplan-Meier curves with 95% log-log bounds, one for each group of `by`, or a single one called "all".

    groups: group, customers, events, median, median_low, median_high, restricted_mean, restricted_mean_se.
    curves: group, time, at_risk, events, censored, survival, std_error, low, high.
    The restricted mean is the time stayed, on average, up to `horizon`.
    """

    by: str | None
    horizon: float
    groups: pl.DataFrame
    curves: pl.DataFrame
    log_rank: LogRank | None
    findings: tuple[Finding, ...] = ()
    fitted: dict[str, Curve] = field(default_factory=dict, repr=False)

    def pairwise(self) -> pl.DataFrame:
        """The log-rank test of each pair of groups on their own rows, not adjusted."""
        tests = {pair: log_rank([self.fitted[name] for name in pair]) for pair in combinations(self.fitted, 2)}
        rows = [(*pair, test.chi2, test.p_value) for pair, test in tests.items()]
        schema = {"group": pl.String, "other": pl.String, "chi2": pl.Float64, "p_value": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row")

    def at(self, *times: float) -> pl.DataFrame:
        """The share still there after each time: NaN past the last that a group was followed."""
        rows = [(name, float(t), *map(float, curve.at(t))) for name, curve in self.fitted.items() for t in times]
        return pl.DataFrame(rows, ["group", "time", "survival", "low", "high"], orient="row")

    def to_frame(self) -> pl.DataFrame:
        return self.groups

    def __repr__(self) -> str:
        return "\n".join(repr(part) for part in (self.groups, self.log_rank) if part is not None)

    def _repr_html_(self) -> str:
        return "".join(part._repr_html_() for part in (self.groups, self.log_rank) if part is not None)


def survival_by(times: Floats, events: Bools, groups: pl.Series | None, horizon: float | None = None) -> Survival:
    """A blank group is a group of its own."""
    if groups is None:
        fitted = {EVERYONE: kaplan_meier(times, events)}
    else:
        fitted = {name: kaplan_meier(times.compress(rows), events.compress(rows)) for name, rows in _members(groups)}
    horizon = float(times.max() if horizon is None else horizon)
    summary = [
        (name, int(curve.at_risk[0]), int(curve.events.sum()), *curve.median(), *curve.restricted_mean(horizon))
        for name, curve in fitted.items()
    ]
    names = ["median", "median_low", "median_high", "restricted_mean", "restricted_mean_se"]
    return Survival(
        by=None if groups is None else groups.name,
        horizon=horizon,
        groups=pl.DataFrame(summary, ["group", "customers", "events", *names], orient="row"),
        curves=_stacked(fitted),
        log_rank=log_rank(list(fitted.values())) if len(fitted) > 1 else None,
        fitted=fitted,
    )


def _members(groups: pl.Series) -> Iterator[tuple[str, Bools]]:
    encoded = encode_within_limit(groups)
    if (size := len(encoded.spellings) + groups.has_nulls()) > MOST_GROUPS:
        raise LimitError(
            f"{groups.name!r} has {size:,} different values; the limit is {MOST_GROUPS}. Group them first."
        )
    codes = to_array(encoded.cells, ColumnType("category", tuple(encoded.spellings)))
    yield from ((name, codes == code) for code, name in enumerate(encoded.spellings))
    if groups.has_nulls():
        yield "(blank)", codes == BLANK


def _stacked(fitted: Mapping[str, Curve]) -> pl.DataFrame:
    lengths = [len(curve.time) for curve in fitted.values()]
    columns = [pl.Series("group", list(fitted))[np.repeat(np.arange(len(fitted)), lengths)]]
    for name in Curve.__slots__:
        values = np.concatenate([getattr(curve, name) for curve in fitted.values()])
        columns.append(
            pl.Series(name, values.astype(np.int64) if name in ("at_risk", "events", "censored") else values)
        )
    return pl.DataFrame(columns)


def _lifetimes(purchases: pl.DataFrame, window: int) -> pl.DataFrame:
    """Days from a customer's first order to the last before a silence of one window.

    A loss shows only a window later, so those who have not left are censored one window before the log's end,
    or before the first hole in it that they meet.
    """
    time, known_until = pl.col("time"), pl.col("known_until")
    purchases = purchases.with_columns(known_until=pl.col("last_seen").min().over("customer") - window)
    silence = (pl.col("next").is_null() | (pl.col("next") > time + window)) & (time <= known_until)
    customers = purchases.filter(pl.col("first") <= known_until).with_columns(left=pl.when(silence).then(time))
    ends = customers.group_by("customer").agg(pl.col("first", "left", "known_until").min())
    days = (pl.col("left").fill_null(known_until) - pl.col("first")) // DAY
    return ends.select("customer", days=days, left=pl.col("left").is_not_null())


def survival_by_segment(log: LocalLog, window_days: int, tables: Sequence[Layout]) -> list[Survival]:
    """On the log's sample: everyone, then by each category of these tables, those that differ most first."""
    ledger = log.sample
    purchases = ledger.purchases.with_columns(last_seen=log.span.watched_until() - log.span.tick).to_native()
    customers = _lifetimes(purchases, window_days * DAY)
    if customers.is_empty():
        return []
    customers = customers.join(purchases.filter(pl.col("number") == 1), on="customer")
    if CUSTOMERS in ledger.sides:
        customers = customers.join(ledger.sides[CUSTOMERS].to_native(), on="customer", how="left")
    segments = [
        customers[slot(table.name, name)].alias(name)
        for table in tables
        for name in table.attributes
        if table.types[name].kind == "category"
    ]
    if log.tables[0].has_money:
        value = ledger.rows.to_native().group_by("customer", "time").agg(value=pl.col("amount").sum())
        is_larger = pl.col("value") > pl.col("value").median()
        size = pl.when(is_larger).then(pl.lit("above the median")).otherwise(pl.lit("up to the median"))
        sized = customers.join(value, on=["customer", "time"], how="left", maintain_order="left")
        segments.append(sized.select(size.alias("value of the first order")).to_series())
    times, left = customers["days"].to_numpy().astype(float), customers["left"].to_numpy()
    found = [survival_by(times, left, groups) for groups in segments if 1 < groups.n_unique() <= _MOST_SEGMENTS]
    tests = [(result.log_rank, result) for result in found if result.log_rank and not math.isnan(result.log_rank.chi2)]
    tests.sort(key=lambda pair: (pair[0].p_value, -pair[0].chi2))
    return [survival_by(times, left, None), *(result for _, result in tests)]


def thinned(result: Survival, points: int = 60) -> pl.DataFrame:
    """The curves at evenly spaced times, for a chart."""
    return result.at(*np.unique(np.linspace(0, result.horizon, points).round())).drop_nans("survival")
