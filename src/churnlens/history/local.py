"""An order log on this machine, worked on a piece at a time. A piece holds all the rows of its customers."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import narwhals as nw
import polars as pl

from churnlens.findings import Finding
from churnlens.history.clock import DAY
from churnlens.history.features import snapshot
from churnlens.history.layout import Layout
from churnlens.history.ledger import CUSTOMERS, Ledger, build_ledger
from churnlens.history.lines import first_rows
from churnlens.history.log import Log, Query
from churnlens.history.recipe import Recipe
from churnlens.history.shelf import Shelf
from churnlens.history.span import Span
from churnlens.threads import in_threads

T = TypeVar("T")

# Text sorts slowly, and all that matters is that a customer's rows lie together: text IDs come with their hash.
ID_HASH = "id_hash"

_FEW_CUSTOMERS = 20_000
_MOST_PIECES_KEPT = 5
_OPENS = (nw.col("customer").shift(1) != nw.col("customer")).fill_null(True)


class _Sorted:
    """On rows sorted by customer and time, a window is a plain shift or sum, cut where the customer changes."""

    moment: tuple[str, ...] = ("moment",)

    def shifted(self, column: str, by: int) -> nw.Expr:
        return nw.when(nw.col("customer").shift(by) == nw.col("customer")).then(nw.col(column).shift(by))

    def earliest(self, column: str) -> nw.Expr:
        return nw.when(_OPENS).then(nw.col(column)).fill_null(strategy="forward")

    def running_count(self, column: str) -> nw.Expr:
        total = nw.col(column).cum_sum()
        return total - ((total - nw.col(column)) * _OPENS.cast(nw.Int32)).cum_max()

    def is_first(self, column: str) -> nw.Expr:
        return nw.col(column).is_first_distinct()


class _SortedWithoutOrderIds(_Sorted):
    """An order is an instant, so its lines lie together, with nothing but refunds between them."""

    def is_first(self, column: str) -> nw.Expr:
        earlier = nw.when(~nw.col("refund")).then(nw.col(column)).fill_null(strategy="forward").shift(1)
        return (nw.col(column) != earlier).fill_null(True)


class LocalLog(Log):
    def __init__(
        self,
        tables: Sequence[Layout],
        span: Span,
        findings: Sequence[Finding],
        orders: Shelf,
        sides: Mapping[str, Shelf],
        context: Mapping[str, pl.DataFrame],
    ) -> None:
        super().__init__(tables, span, findings)
        self._orders, self._sides, self._context = orders, sides, context
        self._kept: dict[int, Ledger] = {}

    @property
    def sample_share(self) -> float:
        return 1 / self._orders.pieces

    @property
    def sample(self) -> Ledger:
        """The first piece: `sample_share` of the customers, picked by a hash of the ID."""
        return self._ledger(0)

    def gather_each(self, queries: Sequence[Query]) -> list[pl.DataFrame]:
        pieces = self._each(lambda ledger: [query(ledger).lazy().to_native().collect() for query in queries])
        return [pl.concat(parts) for parts in zip(*pieces, strict=True)]

    def snapshots(self, cutoffs: Sequence[int], recipe: Recipe, next_spend: bool = False) -> pl.DataFrame:
        def work(ledger: Ledger) -> list[pl.DataFrame]:
            queries = (snapshot(ledger, recipe, cutoff, self.span.end, next_spend) for cutoff in cutoffs)
            # In memory, because a streamed sum's last digit depends on where the batches happen to break.
            return [query.to_native().collect(engine="in-memory") for query in queries]

        pieces, frames = self._each(work), []
        dtype = pl.Datetime("us") if any(cutoff % DAY for cutoff in cutoffs) else pl.Date
        for cutoff in cutoffs:
            frame = _sorted_by_id([piece.pop(0) for piece in pieces])
            frames.append(frame.insert_column(1, pl.lit(cutoff).cast(pl.Datetime("us")).cast(dtype).alias("cutoff")))
        result = pl.concat(frames)
        result.columns = self.snapshot_columns(recipe, next_spend)
        return result

    def _each(self, work: Callable[[Ledger], T]) -> list[T]:
        return list(in_threads(lambda piece: work(self._ledger(piece)), range(self._orders.pieces)))

    def _ledger(self, piece: int) -> Ledger:
        ledger = self._kept.get(piece) or self._built(piece)
        if piece == 0 or self._orders.pieces <= _MOST_PIECES_KEPT:
            self._kept[piece] = ledger
        return ledger

    def _built(self, piece: int) -> Ledger:
        lines = self._orders[piece]
        key = ID_HASH if ID_HASH in lines.columns else "id"
        if not lines["time"].is_sorted() and (self._context or not _is_by_customer_and_time(lines[key], lines["time"])):
            lines = lines.sort("time", maintain_order=True)
        for table in self._context.values():
            keys = [name for name in table.columns if name.startswith("key")]
            lines = lines.join_asof(table, on="time", by=keys or None, check_sortedness=False).drop(keys)
        if not lines[key].is_sorted():
            lines = lines.sort(key, maintain_order=True)
        # Marked as sorted, groups are summed more slowly. Unmarked and few, they are split among threads by chance,
        # which changes the last digits. NumPy sheds the mark.
        customers, lines = lines[key].rle_id(), lines.drop(ID_HASH, strict=False)
        are_few = customers.is_empty() or customers[-1] < _FEW_CUSTOMERS
        lines = lines.with_columns(customer=customers.set_sorted() if are_few else customers.to_numpy())
        if any(table.attributes for table in self.tables):
            lines = lines.with_columns(moment=pl.struct("customer", "time").rle_id())
        order = pl.col("time").hash()
        if "order" in lines.columns:
            order = pl.when(pl.col("order").is_null()).then(order).otherwise(pl.col("order").hash(1))
        lines = lines.with_columns(order=order + (pl.col("customer") * 2 + pl.col("refund")).hash(2))
        sides = {}
        for name, shelf in self._sides.items():
            rows = first_rows(nw.from_native(shelf[piece])).to_native() if name == CUSTOMERS else shelf[piece]
            numbers = lines.select("id", "customer").filter(pl.col("customer").is_first_distinct())
            rows = rows.join(numbers, on="id").select("customer", "time", pl.exclude("id", "customer", "time"))
            # Fully sorted, so that a mean is summed in the same order whatever else is in the table.
            sides[name] = nw.from_native(rows.sort(rows.columns))
        return build_ledger(
            nw.from_native(lines), sides, _Sorted() if self.tables[0].order_id else _SortedWithoutOrderIds()
        )


def _is_by_customer_and_time(ids: pl.Series, times: pl.Series) -> bool:
    """Whether each customer's rows lie together, in order of time."""
    opens = ids.ne_missing(ids.shift(1))
    return (opens | (times >= times.shift(1))).all() and ids.filter(opens).is_unique().all()


def _sorted_by_id(parts: list[pl.DataFrame]) -> pl.DataFrame:
    frame = pl.concat(parts, rechunk=True)
    parts.clear()
    # With two keys, Polars compares compact copies instead of scattered text, in a third of the time.
    return frame.sort(pl.col("id").str.head(12), "id") if frame["id"].dtype == pl.String else frame.sort("id")
