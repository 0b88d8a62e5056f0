"""Sequences of steps that set churned customers apart from retained ones at the same order number."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from churnlens.arrays import Bools, Floats, Ints
from churnlens.history.clock import DAY, midnight
from churnlens.history.features import churned, last_purchases
from churnlens.history.local import LocalLog
from churnlens.history.recipe import Population, Recipe
from churnlens.history.steps import find_steps
from churnlens.records import Record

LEVEL = 0.01
_MOST_PATHS = 20
_MOST_CUSTOMERS = 20_000
_MOST_STEPS = 40
_MOST_EXTENDED = 150
_FEWEST_CUSTOMERS = 30
_NEVER = np.iinfo(np.int32).max

_SCHEMA: dict[str, Any] = {
    "path": pl.String,
    "steps": pl.List(pl.String),
    "customers": pl.Int64,
    **dict.fromkeys(("support", "churn_rate", "expected_rate", "lift", "p_value", "p_adjusted"), pl.Float64),
}


@dataclass(frozen=True, slots=True, repr=False)
class Paths(Record):
    """`table` holds the paths that stand out, strongest first: none, if none does.

    `expected_rate` is the churn of customers at the same order number and recency; lift is churn_rate over that.
    """

    customers: int
    sample_share: float
    paths_tested: int
    table: pl.DataFrame

    def to_frame(self) -> pl.DataFrame:
        return self.table


def find_paths(log: LocalLog, recipe: Recipe) -> Paths:
    from churnlens.regression.diagnostics.one_column_tests import benjamini_hochberg

    people, share = _each_customer_once(log, recipe.population), log.sample_share
    if people.height > _MOST_CUSTOMERS:
        share *= _MOST_CUSTOMERS / people.height
        people = people.sort(pl.col("id").hash(1)).head(_MOST_CUSTOMERS)
    if people.is_empty():
        return Paths(0, share, 0, pl.DataFrame(schema=_SCHEMA))
    people = people.sort("stratum", "customer").with_row_index("row")
    steps = find_steps(log.sample, recipe, people.select(pl.col("cutoff").max()).item()).join(people, on="customer")
    steps = steps.filter(pl.col("time").is_between("since", "cutoff", closed="left"))
    names, taken = _sequences(steps, people.height)
    fresh = steps.filter(pl.col("time") >= pl.col("last_order"))
    on_last_order = [np.isin(np.arange(people.height), fresh.filter(step=name)["row"]) for name in names]
    comparison = _Comparison(people["stratum"].to_numpy(), people["churned"].to_numpy())
    paths = list(taken)
    p_values = np.array([comparison.p_value(taken[path]) for path in paths])
    adjusted = benjamini_hochberg(p_values)
    rows: list[tuple[Any, ...]] = []
    for position in np.argsort(p_values, kind="stable"):
        path, has = paths[position], taken[paths[position]]
        if adjusted[position] >= LEVEL or len(rows) == _MOST_PATHS:
            break
        # A longer path must tell more than each of its parts, or one true cause would fill the list. Nor may it
        # merely date a part: "anything, then a stock-out" is mostly a stock-out on the last order.
        parts = [part for n in range(len(path)) if (part := path[:n] + path[n + 1 :]) in taken]
        beyond = (comparison.within(taken[part], on_last_order[part[-1]]).p_value(has[taken[part]]) for part in parts)
        if all(p_value < LEVEL / len(names) for p_value in beyond):
            rate, expected = comparison.rates(has)
            figures = has.mean(), rate, expected, rate / expected, p_values[position], adjusted[position]
            words = [names[step] for step in path]
            rows.append((" → ".join(words), words, int(has.sum()), *map(float, figures)))
    return Paths(people.height, share, len(paths), pl.DataFrame(rows, _SCHEMA, orient="row"))


def _each_customer_once(log: LocalLog, who: Population) -> pl.DataFrame:
    """Each customer at the first cutoff at which they were active. Any later one would be chosen by the outcome."""
    last = midnight(log.span.end) - who.window
    cutoff = last - (last - 1 - nw.col("time")) // who.window * who.window
    purchases = log.sample.purchases.with_columns(cutoff=cutoff).filter(nw.col("time") < last)
    purchases = purchases.filter(nw.col("cutoff") + who.window <= log.span.watched_until())
    active = last_purchases(purchases, nw.col("cutoff"), who).with_columns(churned=churned(nw.col("cutoff"), who))
    firsts = active.to_native().collect().filter(pl.col("cutoff") == pl.col("cutoff").min().over("customer"))
    number, recency = pl.col("number"), pl.col("cutoff") - pl.col("time")
    band = pl.when(number <= 10).then(number).otherwise(8 + number.log(2).floor()).cast(pl.Int64)
    return firsts.select(
        "id",
        "customer",
        "cutoff",
        "churned",
        last_order="time",
        # From the order before last, so that those who have ordered more do not have more steps.
        since=pl.col("previous").fill_null(pl.col("time") - DAY),
        stratum=band * 10 + recency * 4 // (who.window + 1),
    )


def _sequences(steps: pl.DataFrame, customers: int) -> tuple[list[str], dict[tuple[int, ...], Bools]]:
    """Who took each path of one to three steps, each strictly later than the one before. Rare paths are left out."""
    reach = steps.group_by("step").agg(n=pl.col("row").n_unique()).filter(pl.col("n") >= _FEWEST_CUSTOMERS)
    # What nearly everyone goes through only marks time.
    names = reach.filter(pl.col("n") <= 0.9 * customers).sort("n", "step", descending=[True, False])["step"]
    names = names.head(_MOST_STEPS)
    steps = steps.filter(pl.col("step").is_in(names.implode())).with_columns(tick=pl.col("time").rank("dense"))
    moments = [tuple(steps.filter(step=name)[c].to_numpy().astype(np.int32) for c in ("row", "tick")) for name in names]
    reached: dict[tuple[int, ...], Ints] = {(): np.zeros(customers, np.int32)}
    taken: dict[tuple[int, ...], Bools] = {}
    for _ in range(3):
        longer = {}
        for path, until in reached.items():
            for step, (rows, ticks) in enumerate(moments):
                after, earliest = ticks > until[rows], np.full(customers, _NEVER, np.int32)
                np.minimum.at(earliest, rows[after], ticks[after])
                if (has := earliest < _NEVER).sum() >= _FEWEST_CUSTOMERS:
                    taken[(*path, step)] = has
                    if len(path) < 2:
                        longer[(*path, step)] = earliest
        reached = {path: longer[path] for path in sorted(longer, key=lambda p: -taken[p].sum())[:_MOST_EXTENDED]}
    return names.to_list(), taken


class _Comparison:
    """Those with a path against those without, stratum by stratum."""

    def __init__(self, strata: Ints, events: Bools) -> None:
        self._cells = np.unique(strata, return_inverse=True)[1] * 2 + events
        self._size = (self._cells.max() // 2 + 1) * 2
        self._everyone = self._counts(np.ones(len(strata), bool))

    def _counts(self, has: Bools) -> Floats:
        return np.bincount(self._cells[has], minlength=self._size).reshape(-1, 2).astype(float)

    def within(self, rows: Bools, split: Bools) -> "_Comparison":
        """Among these rows only, with each stratum split in two."""
        return _Comparison((self._cells // 2 * 2 + split)[rows], self._cells[rows] % 2 == 1)

    def rates(self, has: Bools) -> tuple[float, float]:
        own = self._counts(has)
        return own[:, 1].sum() / own.sum(), own.sum(1) @ (self._everyone[:, 1] / self._everyone.sum(1)) / own.sum()

    def p_value(self, has: Bools) -> float:
        """The Cochran-Mantel-Haenszel test, with continuity correction, as R's mantelhaen.test."""
        from scipy.special import chdtrc

        own, everyone = self._counts(has), self._everyone
        n, with_path, events = np.maximum(everyone.sum(1), 1), own.sum(1), everyone[:, 1]
        variance = (with_path * (n - with_path) * events * (n - events) / (n * n * np.maximum(n - 1, 1))).sum()
        excess = abs((own[:, 1] - with_path * events / n).sum())
        return float(chdtrc(1, max(excess - 0.5, 0) ** 2 / variance)) if variance else 1.0
