"""The rule of `ageing` as a subquery, in SQL that every dialect shares: how much later a table is than training's."""

from sqlglot import exp

from churnlens.models.ageing import (
    FEWEST_DATES,
    GRACE_DAYS,
    MANY_DATES,
    MOST_SPARE_STRAYS,
    PAUSE_FACTOR,
    SLACK_FACTOR,
    STRAY_ERRORS,
    STRAY_FACTOR,
    RecentDates,
    Trained,
    best_clock_first,
)
from churnlens.models.sql_columns import days_since_1970
from churnlens.models.sql_values import Sql, sql, written

DAYS_LATER = Sql(exp.column("days_later", "export"))


def ageing_join(trained: Trained, source: str, dialect: str) -> str:
    """Follows `source` in a query, and gives it DAYS_LATER. That is null where `predict` would refuse the table."""
    names = best_clock_first(trained)
    readings = "\n  UNION ALL ".join(
        _reading(place, name, trained[name], source, dialect) for place, name in enumerate(names)
    )
    moved = f"n >= {FEWEST_DATES} AND later = 1 AND gap > {GRACE_DAYS}"
    crowded = f"n >= {FEWEST_DATES} AND crowded = 1"
    gaps = ", ".join(f"MAX(CASE WHEN {moved} AND place = {place} THEN gap END)" for place in range(len(names)))
    return (
        f"\nCROSS JOIN (SELECT CASE"
        f"\n  WHEN NOT {_any(moved)} AND {_any(f'later = 1 OR {crowded} AND gap < -slack')} THEN NULL"
        f"\n  WHEN MAX(CASE WHEN {moved} THEN gap - slack END) > MIN(CASE WHEN {moved} THEN gap + slack END) THEN NULL"
        f"\n  WHEN {_any(moved)} AND {_any(crowded)} AND NOT {_any(f'{moved} AND crowded = 1')} THEN NULL"
        f"\n  ELSE COALESCE({gaps}, 0) END AS days_later"
        f"\n  FROM ({readings}) AS readings) AS export"
    )


def _any(condition: str) -> str:
    return f"(COUNT(CASE WHEN {condition} THEN 1 END) > 0)"


def _reading(place: int, name: str, trained: RecentDates, source: str, dialect: str) -> str:
    """One row, of nulls if the column has no dates."""

    def literal(value: float) -> str:
        return f"({written(sql(value).node, dialect)})"

    days = f"SELECT FLOOR({written(days_since_1970(name, dialect).node, dialect)}) AS x FROM {source}"
    counted = f"SELECT x, COUNT(*) AS dates FROM ({days}) AS listed WHERE x IS NOT NULL GROUP BY x"
    ranked = (
        "SELECT x, dates, SUM(dates) OVER (ORDER BY x) AS reached, SUM(dates) OVER () AS n, "
        f"LEAD(x) OVER (ORDER BY x) - x AS pause FROM (\n  {counted}) AS counted"
    )
    later = f"SUM(CASE WHEN x > {literal(trained.latest + GRACE_DAYS)} THEN dates ELSE 0 END)"
    spare = (
        f"CASE WHEN MAX(n) < {FEWEST_DATES * MOST_SPARE_STRAYS} THEN MAX(n) / {literal(float(FEWEST_DATES))} "
        f"ELSE {MOST_SPARE_STRAYS} END"
    )
    is_later = f"{later} > {literal(STRAY_FACTOR * trained.strays)} * MAX(n) + {spare}"

    def gap_where(condition: str) -> str:
        reached = f"100 * reached >= {trained.percentile} * n"
        return f"MIN(CASE WHEN {reached}{condition} THEN x END) - {literal(trained.landmark)}"

    gap = gap_where("")
    if trained.pause is not None:
        longest = f"{literal(trained.pause)} + {literal(PAUSE_FACTOR * trained.width)}"
        gap = gap_where(f" AND (pause IS NULL OR pause > {longest} / n)")
        is_later += f"\n  OR MAX(n) >= {MANY_DATES} AND {gap} > {longest} / MAX(n)"
        strays = f"{literal(trained.strays)} * MAX(n)"
        is_later += (
            f"\n  AND ({gap} < {literal(trained.clear)} OR {later} > {strays} + {STRAY_ERRORS} * SQRT({strays}))"
        )
    slack = f"{literal(trained.least_slack)} + {literal(SLACK_FACTOR * trained.width)} / SQRT(MAX(n))"
    return (
        f"SELECT {place} AS place, {int(trained.crowded)} AS crowded, MAX(n) AS n, {slack} AS slack,"
        f"\n  {gap} AS gap,\n  CASE WHEN {is_later} THEN 1 ELSE 0 END AS later\n  FROM ({ranked}) AS ranked"
    )
