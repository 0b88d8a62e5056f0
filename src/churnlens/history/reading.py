"""Files and frames to a local log: read in batches, named as the ledger names them, and shelved by customer."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import narwhals as nw
import polars as pl

from churnlens.errors import ColumnError, DataError
from churnlens.findings import Finding
from churnlens.history.clock import DAY, HOUR, Moment, microseconds
from churnlens.history.layout import Layout, phrase
from churnlens.history.ledger import slot
from churnlens.history.lines import ledger_columns, with_owners
from churnlens.history.local import ID_HASH, LocalLog
from churnlens.history.log import unusable_rows
from churnlens.history.shelf import Shelf
from churnlens.history.span import daily_counts, find_span
from churnlens.tables import ColumnType, Kind, RawTable, Table, id_keys
from churnlens.wording import count

PIECE_ROWS = 1_000_000
BATCH_ROWS = 4_000_000


class Reader:
    """One table. A large Parquet table is typed from slices spread over it, and never loaded whole."""

    def __init__(self, raw: RawTable) -> None:
        self.raw = raw
        self.findings: list[Finding] = []
        self.rows = raw.height
        self._is_streamed = isinstance(raw.cells, pl.LazyFrame) and self.rows > BATCH_ROWS
        self._whole: Table | None = None

    def types(self, kinds: Mapping[str, Kind]) -> Mapping[str, ColumnType]:
        if not self._is_streamed:
            self._whole = self.raw.typed(kinds=kinds)
            return self._whole.types
        starts = range(0, self.rows, math.ceil(self.rows / 4))
        sample = pl.concat(self.raw.scan().slice(start, 25_000) for start in starts).collect()
        return replace(self.raw, cells=sample).typed(kinds=kinds).types

    def batches(self, layout: Layout, needed: Sequence[str], every_column: bool) -> Iterator[pl.DataFrame]:
        """Typed rows, with times as microseconds in the `needed` columns and categories there as text."""
        types = {name: layout.types[name] for name in needed}
        if every_column:
            taken = {self.raw.find(name) for name in needed if self.raw.has(name)}
            types |= {name: ColumnType("text") for name in self.raw.columns if name not in taken}
        tables = self.raw.batches(types, BATCH_ROWS) if self._whole is None else [self._whole]
        self._whole, seen = None, set()
        for table in tables:
            for finding in table.findings:
                if finding.column in (None, *needed) and (finding.code, finding.column) not in seen:
                    seen.add((finding.code, finding.column))
                    self.findings.append(finding)
            frame = table.frame.with_columns(_plain(table.frame[name], types[name]) for name in dict.fromkeys(needed))
            yield from frame.iter_slices(BATCH_ROWS) if frame.height else [frame]


def _plain(values: pl.Series, type: ColumnType) -> pl.Series:
    if type.kind == "date":
        return microseconds(values)
    return values.cast(pl.String) if isinstance(values.dtype, pl.Enum | pl.Categorical) else values


def read_local(readers: Sequence[Reader], tables: Sequence[Layout], observed_until: Moment | None) -> LocalLog:
    """The first table holds the orders."""
    shelver = _Shelver(readers, tables)
    counts = shelver.shelve_orders()
    span, findings = find_span(counts, str(tables[0].time), observed_until)
    sides = {table.name: shelver.shelve_side(table) for table in tables if table.role in ("events", "customers")}
    context = {table.name: shelver.context(table) for table in tables if table.role == "context"}
    findings += [*shelver.findings, *(finding for reader in readers for finding in reader.findings)]
    return LocalLog(tables, span, findings, shelver.orders, sides, context)


class _Shelver:
    def __init__(self, readers: Sequence[Reader], tables: Sequence[Layout]) -> None:
        self._readers = {table.name: reader for table, reader in zip(tables, readers, strict=True)}
        self._tables = tables
        self._pieces = max(1, math.ceil(sum(reader.rows for reader in readers) / PIECE_ROWS))
        self.orders, self._owners = Shelf("id", self._pieces), Shelf("order", self._pieces)
        self._as_in_orders: dict[str, Callable[[pl.Series], pl.Series]] = {}
        self.findings: list[Finding] = []

    def shelve_orders(self) -> pl.DataFrame:
        """Returns the daily counts, in which rows without a customer count too: they show that the log was running."""
        table, counts, timeless, nameless = self._tables[0], [], 0, 0
        keys = {
            slot(context.name, key): next(name for name in table.types if phrase(name) == phrase(key))
            for context in self._tables
            for key in context.keys
        }
        needed = [*table.structure, *table.attributes, *keys.values()]
        for batch in self._readers[table.name].batches(table, needed, every_column=bool(table.order_id)):
            lines = _in_ledger_terms(batch, table)
            lines = lines.with_columns(_key(batch[name]).alias(f"key{key}") for key, name in keys.items())
            if table.order_id:
                lines = lines.with_columns(line=pl.when(pl.col("order").is_not_null()).then(batch.hash_rows()))
            timeless += lines["time"].null_count()
            lines = lines.drop_nulls("time")
            counts.append(daily_counts(nw.from_native(lines.lazy())).to_native().collect())
            nameless += lines["id"].null_count()
            self._shelve_lines(lines.drop_nulls("id"))
        if not self._as_in_orders:
            raise DataError(f"No row of the order log has both a {table.id!r} and a {table.time!r}.")
        self.findings += unusable_rows(table, timeless, table.time) + unusable_rows(table, nameless, table.id)
        return pl.concat(counts)

    def _shelve_lines(self, lines: pl.DataFrame) -> None:
        if lines.height and not self._as_in_orders:
            self._as_in_orders = {link: _converter(lines[link]) for link in ("id", "order") if link in lines.columns}
        if any(table.order_id for table in self._tables[1:]):
            self._owners.add(lines.select("order", "id", "time").drop_nulls())
        is_text = lines["id"].dtype == pl.String
        self.orders.add(lines.with_columns(pl.col("id").hash(3).alias(ID_HASH)) if is_text else lines)

    def shelve_side(self, table: Layout) -> Shelf:
        link, column = ("id", table.id) if table.id else ("order", table.order_id)
        shelf, unusable = Shelf(link, self._pieces), {link: 0, "time": 0}
        for batch in self._readers[table.name].batches(
            table, [*table.structure, *table.attributes], every_column=False
        ):
            rows = _in_ledger_terms(batch, table)
            for name in (link, "time") if table.role == "events" else (link,):
                unusable[name] += rows[name].null_count()
                rows = rows.drop_nulls(name)
            shelf.add(rows.with_columns(self._as_in_orders[link](rows[link])))
        self.findings += unusable_rows(table, unusable[link], column)
        self.findings += unusable_rows(table, unusable["time"], table.time)
        self._check_links(table, shelf, self.orders if table.id else self._owners, link)
        return shelf if table.id else self._by_customer(shelf)

    def _check_links(self, table: Layout, shelf: Shelf, known: Shelf, link: str) -> None:
        rows = matched = 0
        for piece in range(self._pieces):
            side = shelf[piece].join(known[piece], on=link, how="semi")
            rows, matched = rows + shelf[piece].height, matched + side.height
            if table.role == "customers" and side.unique().select("id", "time").is_duplicated().any():
                raise DataError(f"The customer table has differing rows for one {table.id!r}. Keep one row for each.")
        column = table.id or table.order_id
        if rows and not matched:
            raise ColumnError(f"No {column!r} in {table.name} occurs in the order log. Write the IDs alike in both.")
        if rows > matched:
            message = f"Left out of {table.name}, as no order has that {column!r}: {count(rows - matched, 'row')}."
            details = {"table": table.name, "rows": rows - matched}
            severity = "warning" if 2 * matched < rows else "note"
            self.findings.append(Finding("rows_unmatched", message, column, severity, details))  # type: ignore[arg-type]

    def _by_customer(self, by_order: Shelf) -> Shelf:
        shelf = Shelf("id", self._pieces)
        for piece in range(self._pieces):
            shelf.add(with_owners(nw.from_native(by_order[piece]), nw.from_native(self._owners[piece])).to_native())
        return shelf

    def context(self, table: Layout) -> pl.DataFrame:
        batch = pl.concat(
            self._readers[table.name].batches(table, [*table.structure, *table.attributes], every_column=False)
        )
        keys = [_key(batch[key]).alias(f"key{slot(table.name, key)}") for key in table.keys]
        rows = _in_ledger_terms(batch, table).with_columns(keys)
        if table.hour:
            hours = (pl.lit(batch[table.hour]).cast(pl.Float64).clip(0, 24) * HOUR).cast(pl.Int64)
            rows = rows.with_columns(pl.col("time") + pl.when(pl.col("time") % DAY == 0).then(hours).otherwise(0))
        self.findings += unusable_rows(table, rows["time"].null_count(), table.time)
        pooled = [
            pl.col(name).min() if dtype == pl.String else pl.col(name).mean()
            for name, dtype in rows.schema.items()
            if name.startswith("x")
        ]
        return rows.drop_nulls("time").group_by("time", *(key.name for key in keys)).agg(pooled).sort("time")


def _in_ledger_terms(batch: pl.DataFrame, table: Layout) -> pl.DataFrame:
    named = [batch[name].alias(slot(table.name, name)) for name in (*table.structure, *table.attributes)]
    return ledger_columns(nw.from_native(pl.DataFrame(named)), table).to_native()


def _key(values: pl.Series) -> pl.Series:
    return id_keys(values).str.strip_chars().str.to_lowercase()


def _converter(model: pl.Series) -> Callable[[pl.Series], pl.Series]:
    """Puts another table's IDs in the form of the order table's, giving back zeros that a spreadsheet took off."""
    dtype, width = model.dtype, 0
    if dtype == pl.String and (lengths := model.str.len_bytes()).min() == lengths.max():
        width = int(lengths.drop_nulls()[0]) if lengths.count() and model.str.contains(r"^[0-9]+$").all() else 0

    def convert(ids: pl.Series) -> pl.Series:
        if ids.dtype != dtype:
            ids = id_keys(ids) if dtype == pl.String else id_keys(ids).str.strip_suffix(".0").cast(dtype, strict=False)
        return ids.str.zfill(width) if width else ids

    return convert
