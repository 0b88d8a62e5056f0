"""What the analyses need of an order log, wherever it is kept."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import narwhals as nw
import polars as pl

from churnlens.findings import Finding, Severity, by_severity
from churnlens.history.clock import as_moment
from churnlens.history.departures import UNDATED, departures
from churnlens.history.features import last_purchases
from churnlens.history.layout import Layout
from churnlens.history.ledger import Frame, Ledger
from churnlens.history.recipe import Population, Recipe
from churnlens.history.span import Span
from churnlens.wording import count, option

Query = Callable[[Ledger], Frame]


class Log(ABC):
    """`tables` starts with the order table. `other_names` are those to keep or drop that no table has."""

    other_names: frozenset[str] = frozenset()

    def __init__(self, tables: Sequence[Layout], span: Span, findings: Sequence[Finding]) -> None:
        self.tables, self.span, self.reading_findings = tuple(tables), span, list(findings)

    @abstractmethod
    def gather_each(self, queries: Sequence[Query]) -> list[pl.DataFrame]:
        """The rows of small summaries. A log in several pieces gives each piece's rows, for the caller to add up."""

    def gather(self, query: Query) -> pl.DataFrame:
        return self.gather_each([query])[0]

    @abstractmethod
    def snapshots(self, cutoffs: Sequence[int], recipe: Recipe, next_spend: bool = False) -> Any:
        """The ID, cutoff, churned and the recipe's features; `next_spend` adds the net spend in the window."""

    def snapshot_columns(self, recipe: Recipe, next_spend: bool) -> list[str]:
        return [str(self.tables[0].id), "cutoff", "churned", *recipe.names, *(["next_spend"] if next_spend else [])]

    @cached_property
    def totals(self) -> dict[str, float]:
        """Counts of customers, orders, lines, refunds and copies, and the net spend."""

        def query(ledger: Ledger) -> Frame:
            def total(name: str, frame: Frame, value: nw.Expr) -> Frame:
                return frame.lazy().select(value=value.cast(nw.Float64)).with_columns(name=nw.lit(name))

            parts = [
                total("customers", ledger.purchases.filter(nw.col("number") == 1), nw.len()),
                total("orders", ledger.purchases, nw.len()),
                total("lines", ledger.rows, nw.len()),
                total("refunds", ledger.rows.filter(nw.col("refund")), nw.len()),
                total("copies", ledger.copies, nw.len()),
                total("spend", ledger.rows, nw.col("amount").sum()),
            ]
            return nw.concat(parts)

        sums = self.gather(query).group_by("name", maintain_order=True).sum()
        # The last digits of a long sum depend on the number of cores.
        return {name: float(f"{value:.12g}") if name == "spend" else int(value) for name, value in sums.iter_rows()}

    @property
    def findings(self) -> tuple[Finding, ...]:
        orders, totals = self.tables[0], self.totals
        joined = totals["lines"] - totals["refunds"] - totals["orders"]
        shared = "an order ID" if orders.order_id else f"a customer and a time ({option('order_id')} tells them apart)"
        notes = {
            "order_copies": (totals["copies"], "repeated another exactly, order ID included, and counted for nothing"),
            "order_lines": (joined, f"became part of another row's order, as they share {shared}"),
            "refunds": (totals["refunds"], "had a negative amount, which lowers spend and is no purchase"),
        }
        counted = [
            Finding(code, f"{count(rows, 'row')} {what}.", details={"rows": rows})
            for code, (rows, what) in notes.items()
            if rows
        ]
        return by_severity([*self.reading_findings, *counted])

    def closed_without_date(self) -> pl.DataFrame:
        """The last purchase of each customer whom only a status says has left. The log must have such a column."""

        def query(ledger: Ledger) -> Frame:
            last = ledger.purchases.lazy().filter(nw.col("next").is_null())
            gone = departures(ledger, last, self.span.end, self.span.end)
            assert gone is not None
            undated = gone.group_by("customer").agg(nw.col("left").min()).filter(nw.col("left") == UNDATED)
            return last.join(undated, on="customer", how="semi").select("id", "time", "next", "number")

        return self.gather(query)

    def tables_of_departures(self) -> set[str]:
        """The event tables in which some customer has left."""

        def query(name: str, ledger: Ledger) -> Frame:
            events = ledger.sides[name].lazy()
            return events.select("left").drop_nulls().head(1) if "left" in events.collect_schema() else events.head(0)

        names = [table.name for table in self.tables if table.role == "events"]
        found = self.gather_each([partial(query, name) for name in names]) if names else []
        return {name for name, rows in zip(names, found, strict=True) if rows.height}

    def findings_of_today(self, who: Population) -> list[Finding]:
        """The date of the scores, and the active customers who get none because they have left."""
        end, today = self.span.end, as_moment(self.span.end)
        message = f"Customers are scored as of {today:%Y-%m-%d}, when the log ends."
        details = {"time": today.isoformat(), "window_days": who.window_days}
        findings = [Finding("scored_as_of", message, details=details)]

        def leavers(ledger: Ledger) -> Frame:
            active = last_purchases(ledger.purchases, nw.lit(end, nw.Int64), who)
            if (gone := departures(ledger, active, end, end)) is None:
                return active.select("customer", left="time").head(0)
            return gone.group_by("customer").agg(nw.col("left").min())

        def counted(ledger: Ledger) -> Frame:
            return leavers(ledger).select(undated=nw.col("left") == UNDATED).group_by("undated").agg(customers=nw.len())

        can_say = any(table.exits or table.role == "events" for table in self.tables)
        if can_say and (counts := self.gather(counted)).height:
            customers, undated = int(counts["customers"].sum()), bool(counts["undated"].any())
            message = (
                f"Not scored or listed, as an event or the customer table says that they have left: "
                f"{count(customers, 'customer')} who ordered lately. The backtest leaves them out once they left."
            )
            if undated:
                message += (
                    " A status bears no date, so that is estimated; a column such as closed_on would settle it. "
                    f"If the status means something else, name it in {option('drop')}."
                )
            severity: Severity = "warning" if undated else "note"
            findings.append(Finding("already_left", message, None, severity, {"customers": customers}))
        return findings


def unusable_rows(table: Layout, rows: int, column: str | None) -> list[Finding]:
    message = f"Left out of {table.name}, for want of a {column!r}: {count(rows, 'row')}."
    return [Finding("rows_unusable", message, column, "warning", {"table": table.name, "rows": rows})] if rows else []
