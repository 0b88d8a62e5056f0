"""The rule of `ageing` as a subquery, in SQL that every dialect shares: how much later a table is than training's."""

from sqlglot import exp

from churnlens.models.ageing import FEWEST_DATES, GRACE_DAYS, RECENT, RecentDates
from churnlens.models.sql_columns import days_since_1970
from churnlens.models.sql_values import Sql, sql, written

DAYS_LATER = Sql(exp.column("days_later", "export"))


def ageing_join(trained: RecentDates, source: str, dialect: str) -> str:
    """Follows `source` in a query, and gives it DAYS_LATER. That is null where `predict` would refuse the table."""

    def literal(value: float) -> str:
        return written(sql(value).node, dialect)

    gaps, too_few, late = [], [], []
    for name, (recent, latest) in trained.items():
        days, limit = written(days_since_1970(name, dialect).node, dialect), literal(latest + GRACE_DAYS)
        now = _quantile(f"SELECT {days} AS x FROM {source}", literal(RECENT))
        gaps.append(
            f"SELECT x - ({literal(recent)}) AS x FROM ({now}) AS recent WHERE n >= {FEWEST_DATES} AND x > {limit}"
        )
        too_few.append(f"COUNT({days}) < {FEWEST_DATES}")
        late.append(f"MAX({days}) > {limit}")
    median = _quantile("\n  UNION ALL ".join(gaps), literal(0.5))
    return (
        f"\nCROSS JOIN (SELECT CASE WHEN {' AND '.join(too_few)} AND ({' OR '.join(late)}) THEN NULL"
        f"\n  ELSE COALESCE(FLOOR(MAX(gap.x) + {literal(0.5)}), 0) END AS days_later"
        f"\n  FROM {source} CROSS JOIN ({median}) AS gap) AS export"
    )


def _quantile(values: str, share: str) -> str:
    """From a query of `x`, one row: the quantile `x`, interpolated as NumPy's is, and the count `n`."""
    ranked = (
        f"SELECT x, ROW_NUMBER() OVER (ORDER BY x) - 1 AS place, COUNT(*) OVER () AS n, "
        f"{share} * (COUNT(*) OVER () - 1) AS wanted FROM (\n  {values}) AS listed WHERE x IS NOT NULL"
    )
    return (
        "SELECT MIN(x) + (MAX(x) - MIN(x)) * MAX(wanted - FLOOR(wanted)) AS x, MAX(n) AS n "
        f"FROM (\n  {ranked}) AS ranked WHERE ABS(place - wanted) < 1"
    )
