"""The history section of a report: plain data of bounded size, with no customer's ID in it."""

from typing import Any

import polars as pl

from churnlens.history.clock import as_moment, midnight
from churnlens.history.cohorts import retention, usual_period
from churnlens.history.drop_off import drop_off, with_worth
from churnlens.history.flow import order_flow
from churnlens.history.local import LocalLog
from churnlens.history.log import Log
from churnlens.history.paths import Paths, find_paths
from churnlens.history.recipe import Recipe
from churnlens.history.survival_curves import survival_by_segment, thinned
from churnlens.history.windows import WindowAdvice
from churnlens.records import plain

_ORDERS_SHOWN = 12
_ORDERS_VALUED = 100
_COHORTS_SHOWN = 40
_SEGMENTS_SHOWN = 3
_TROUBLES_SHOWN = 3


def drop_off_with_worth(log: Log, window_days: int, margin: float | None = None) -> pl.DataFrame:
    """Worth is revenue, or with a margin, profit. Without amounts it is counted in orders."""
    order_value = log.totals["spend"] / log.totals["orders"] * (margin or 1) if log.tables[0].has_money else 1
    return with_worth(drop_off(log, window_days, _ORDERS_VALUED), order_value)


def troubles_of(paths: Paths) -> list[str]:
    """The single steps after which most extra customers left."""
    harmful = paths.table.filter(pl.col("steps").list.len() == 1, pl.col("lift") > 1)
    return harmful["path"].head(_TROUBLES_SHOWN).to_list()


def history_section(
    log: Log, recipe: Recipe, advice: WindowAdvice | None, margin: float | None = None
) -> dict[str, Any]:
    """Only the recipe's columns are shown. On Spark, the parts that Spark input does not support are None."""
    window_days, has_money, span = recipe.population.window_days, log.tables[0].has_money, log.span
    section: dict[str, Any] = {
        **log.totals,
        "spend": log.totals["spend"] if has_money else None,
        "first_day": as_moment(span.start),
        "last_day": as_moment(midnight(span.end - 1)),
        "population": recipe.population,
        "advice": advice,
        "drop_off": drop_off_with_worth(log, window_days, margin).head(_ORDERS_SHOWN),
        "worth_in": "orders" if not has_money else "profit" if margin else "revenue",
        **dict.fromkeys(("cohort_period", "cohorts", "sample_share", "survival", "paths", "flow")),
    }
    if isinstance(log, LocalLog):
        paths, period = find_paths(log, recipe), usual_period(span)
        section |= {
            "cohort_period": period,
            "cohorts": retention(log, period).filter(pl.col("cohort").rank("dense", descending=True) <= _COHORTS_SHOWN),
            "sample_share": log.sample_share,
            "survival": [
                {"by": result.by, "log_rank": result.log_rank, "groups": result.groups, "curves": thinned(result)}
                for result in survival_by_segment(log, window_days, recipe.tables)[: 1 + _SEGMENTS_SHOWN]
            ],
            "paths": paths,
            "flow": order_flow(log, recipe, troubles_of(paths)),
        }
    return plain(section)
