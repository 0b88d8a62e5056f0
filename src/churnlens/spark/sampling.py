"""What needs rows in memory gets a bounded number of them: a random sample of the customers, or the riskiest."""

from dataclasses import replace
from typing import Any

from churnlens.findings import Finding
from churnlens.history import Sources
from churnlens.history.ledger import ORDERS
from churnlens.spark.passes import SparkFrame, as_polars, header, place_of, selected, table_of
from churnlens.tables import RawTable, ReadOptions, is_spark
from churnlens.wording import count, number

MOST_CUSTOMERS = 500_000
MOST_ORDER_ROWS = 5_000_000
_MOST_CELLS = 50_000_000
_LOTS = 10**12


def sampled_table(frame: SparkFrame, how: ReadOptions, id: str | None, seed: int) -> RawTable:
    """With an ID, a customer's rows stay together, and the draw does not depend on the partitions."""
    raw, rows = header(frame, how), frame.count()
    share = bounded_share(MOST_CUSTOMERS, rows, raw)
    table = collected(_drawn(frame, raw, id and raw.find(id, "id"), share, seed), raw)
    return _stated(table, share, rows, "row")


def sampled_log(sources: Sources, id: str, order_id: str | None, seed: int) -> Sources:
    """All the rows, in every table, of some of the customers."""
    orders, rows = header(sources.orders, sources.options), sources.orders.count()
    share = bounded_share(MOST_ORDER_ROWS, rows, orders)
    drawn = _drawn(sources.orders, orders, orders.find(id, "id"), share, seed)

    def local(name: str, frame: Any) -> Any:
        if name == ORDERS:
            return _stated(collected(drawn, orders), share, rows, "order row")
        if not is_spark(frame):
            return frame
        raw = header(frame, sources.options)
        if raw.has(id) or not (order_id and raw.has(order_id)):
            return collected(_drawn(frame, raw, raw.find(id, "id"), share, seed), raw)
        kept = drawn.select(_key(orders, orders.find(order_id, "order_id")).alias("kept"))
        own = selected(frame, raw.columns)
        return collected(own.join(kept, _key(raw, raw.find(order_id)) == kept["kept"], "semi"), raw)

    return sources.mapped(local)


def riskiest(rows: SparkFrame, raw: RawTable, id: str, risk: Any, share: float) -> RawTable:
    """Every row of each customer who is above a cut in `risk`, as about this share of the `selected` rows are."""
    from pyspark.sql import functions

    (cut,) = rows.select(risk.alias("risk")).approxQuantile("risk", [1 - share], share / 10)
    customer = functions.trim(functions.col(place_of(id, raw.columns)).cast("string"))
    above = rows.where((risk > cut) & (customer != "")).select(customer.alias("kept"))
    return collected(rows.join(above, customer == functions.col("kept"), "semi"), raw)


def bounded_share(most: int, rows: int, raw: RawTable) -> float:
    """The share of the rows that may come to the driver."""
    return min(1.0, min(most, _MOST_CELLS // len(raw.columns)) / max(rows, 1))


def _key(raw: RawTable, column: str) -> Any:
    """Loose enough that every table's spelling of one ID draws the same lot."""
    from pyspark.sql import functions

    text = functions.lower(functions.trim(functions.col(place_of(column, raw.columns)).cast("string")))
    return functions.regexp_replace(text, r"^0+(?=.)|\.0+$", "")


def _drawn(frame: SparkFrame, raw: RawTable, id: str | None, share: float, seed: int) -> SparkFrame:
    from pyspark.sql import functions

    rows, lot = selected(frame, raw.columns), functions.rand(seed % 2**63)
    if id:
        own = functions.pmod(functions.xxhash64(functions.lit(str(seed)), _key(raw, id)), _LOTS) / _LOTS
        lot = functions.when(_key(raw, id) != "", own).otherwise(lot)
    return rows if share == 1 else rows.where(lot < share)


def collected(rows: SparkFrame, raw: RawTable) -> RawTable:
    """`raw`'s columns, which come first in `rows`."""
    cells = as_polars(rows.select(rows.columns[: len(raw.columns)]).toArrow(), raw.columns)
    return replace(table_of(cells.rechunk(), raw.options), findings=raw.findings)


def _stated(table: RawTable, share: float, rows: int, noun: str) -> RawTable:
    taken = table.height
    message = (
        f"The study is of a random {number(100 * share, 3)}% of the customers: {taken:,} of {count(rows, noun)} were "
        "brought from Spark. Its counts, money, scores and contact list are for that sample alone, so the list misses "
        "others who are at risk. For everyone's scores and list, run churnlens score with --spark and --capacity."
        if share < 1
        else f"All {count(rows, noun)} were brought from Spark, as they are few enough to study on one machine."
    )
    details = {"share": share, "rows": taken, "of": rows}
    finding = Finding("spark_sample", message, severity="warning" if share < 1 else "note", details=details)
    return replace(table, findings=(finding, *table.findings))
