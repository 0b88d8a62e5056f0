"""An order log in Spark. Only summaries come to the driver; snapshots stay a Spark DataFrame."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import narwhals as nw
import polars as pl

from churnlens.errors import ColumnError, DataError
from churnlens.history.clock import DAY, Moment, as_moment
from churnlens.history.features import snapshot
from churnlens.history.layout import Layout
from churnlens.history.ledger import Frame, build_ledger, slot
from churnlens.history.lines import first_rows, ledger_columns, with_owners
from churnlens.history.log import Log, Query, unusable_rows
from churnlens.history.recipe import Recipe
from churnlens.history.span import daily_counts, find_span
from churnlens.tables import ColumnType, Kind, open_table

_NUMBERS = ("tinyint", "smallint", "int", "bigint", "float", "double", "decimal")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(_NUMBERS, "number"),
    **dict.fromkeys(("date", "timestamp", "timestamp_ntz"), "date"),
    **dict.fromkeys(("string", "varchar", "char", "boolean"), "category"),
}


class SparkReader:
    """One table, whose types are those of its schema."""

    def __init__(self, frame: Any) -> None:
        self.raw = open_table({name: [None] for name in frame.columns})
        self._frame = frame.toDF(*(f"c{position}" for position in range(len(frame.columns))))
        self._dtypes = {
            name: dtype.split("(")[0] for name, (_, dtype) in zip(self.raw.columns, frame.dtypes, strict=True)
        }

    def types(self, kinds: Mapping[str, Kind]) -> Mapping[str, ColumnType]:
        return {name: ColumnType(kinds.get(name) or _KINDS.get(dtype, "text")) for name, dtype in self._dtypes.items()}

    def rows(self, table: Layout) -> Frame:
        """In the ledger's terms."""
        from pyspark.sql import functions

        names = (*table.structure, *table.attributes)
        columns = [self._column(name, table.types[name].kind).alias(slot(table.name, name)) for name in names]
        whole = functions.sha2(functions.to_json(functions.struct("*"), _EXACT_TIMES), 256).alias("line")
        frame = nw.from_native(self._frame.select(*columns, whole))
        return ledger_columns(frame, table, *["line"] * (table.role == "orders" and bool(table.order_id)))

    def _column(self, wanted: str, kind: Kind) -> Any:
        from pyspark.sql import functions

        name = self.raw.find(wanted)
        column, dtype = f"c{self.raw.columns.index(name)}", self._dtypes[name]
        if kind in ("date", "number") and _KINDS.get(dtype) != kind:
            raise ColumnError(f"Column {name!r} is of Spark type {dtype}. Cast it to a {kind} type first.")
        # None of these three depends on the session's time zone.
        times = {
            "date": f"unix_date({column}) * {DAY}L",
            "timestamp": f"unix_micros({column})",
            "timestamp_ntz": f"timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01 00:00:00', {column})",
        }
        if kind == "date":
            return functions.expr(times[dtype])
        if dtype in ("float", "double"):
            return functions.expr(f"CASE WHEN abs({column}) < double('inf') THEN {column} END")
        if kind == "category" or dtype == "string":
            text = f"string({column})"
            return functions.expr(f"CASE WHEN trim({text}) != '' THEN {text} END")
        return functions.col(column)


_EXACT_TIMES = dict.fromkeys(("timestampFormat", "timestampNTZFormat"), "yyyy-MM-dd HH:mm:ss.SSSSSS")


class _Windows:
    moment: tuple[str, ...] = ("customer", "time")

    # The order's key breaks ties, so that separate windows agree.
    def shifted(self, column: str, by: int) -> nw.Expr:
        return nw.col(column).shift(by).over("customer", order_by=("time", "order"))

    def earliest(self, column: str) -> nw.Expr:
        return nw.col(column).min().over("customer")

    def running_count(self, column: str) -> nw.Expr:
        return nw.col(column).cum_sum().over("customer", order_by=("time", "order")).cast(nw.Int32)

    def is_first(self, column: str) -> nw.Expr:
        return nw.col(column).is_first_distinct().over("customer", order_by="time")


class SparkLog(Log):
    def __init__(self, readers: Sequence[SparkReader], tables: Sequence[Layout], observed_until: Moment | None) -> None:
        if any(table.role == "context" for table in tables):
            raise DataError("Context tables are not supported on Spark. Join their columns to the orders first.")
        orders, every_line = tables[0], readers[0].rows(tables[0])
        counts = _collected(daily_counts(every_line.with_columns(nameless=nw.col("id").is_null()), "nameless"))
        timed = counts.drop_nulls("day")
        span, findings = find_span(timed, str(orders.time), observed_until)
        findings += unusable_rows(orders, int(counts["rows"].sum()) - span.rows, orders.time)
        findings += unusable_rows(orders, int(timed.filter("nameless")["rows"].sum()), orders.id)
        super().__init__(tables, span, findings)
        lines = every_line.drop_nulls(["id", "time"])
        sides = {t.name: _side(reader.rows(t), t, lines) for reader, t in zip(readers[1:], tables[1:], strict=True)}
        order = nw.concat_str(nw.lit("at"), "time", "refund", separator=" ")
        if orders.order_id:
            order = nw.coalesce(nw.concat_str(nw.lit("of"), "order", "refund", separator=" "), order)
            lines = lines.with_columns(line=nw.when(~nw.col("order").is_null()).then(nw.col("line")))
        self._ledger = build_ledger(lines.with_columns(customer="id", order=order), sides, _Windows())

    def gather_each(self, queries: Sequence[Query]) -> list[pl.DataFrame]:
        return [_collected(query(self._ledger)) for query in queries]

    def snapshots(self, cutoffs: Sequence[int], recipe: Recipe, next_spend: bool = False) -> Any:
        from pyspark.sql import functions

        dtype, frames = "timestamp_ntz" if any(cutoff % DAY for cutoff in cutoffs) else "date", []
        for cutoff in cutoffs:
            frame = snapshot(self._ledger, recipe, cutoff, self.span.end, next_spend).to_native()
            frames.append(frame.select("id", functions.lit(str(as_moment(cutoff))).cast(dtype), *frame.columns[1:]))
        return reduce(lambda a, b: a.union(b), frames).toDF(*self.snapshot_columns(recipe, next_spend))


def _side(rows: Frame, table: Layout, lines: Frame) -> Frame:
    link = "id" if table.id else "order"
    own, wanted = rows.collect_schema()[link], lines.collect_schema()[link]
    if own.is_numeric() != wanted.is_numeric():
        raise ColumnError(
            f"{table.id or table.order_id!r} is {own} in {table.name} but {wanted} in the orders. Cast one."
        )
    rows = rows.drop_nulls([link, "time"] if table.role == "events" else [link])
    if table.role == "customers":
        rows = first_rows(rows)
        if _collected(rows.group_by("id").agg(rows=nw.len()).select(nw.col("rows").max())).fill_null(0).item() > 1:
            raise DataError(f"The customer table has differing rows for one {table.id!r}. Keep one row for each.")
    return (rows if table.id else with_owners(rows, lines)).rename({"id": "customer"})


def _collected(summary: Frame) -> pl.DataFrame:
    return summary.collect(backend="polars").to_native()
