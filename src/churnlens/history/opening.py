"""The ways in: a log whose columns the user names, or one to be read as a saved recipe says."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from churnlens.errors import DataError, OptionError
from churnlens.findings import Finding
from churnlens.history.clock import DAY, Moment, as_moment, instant
from churnlens.history.layout import Layout, Role, Surveyor
from churnlens.history.ledger import CUSTOMERS, ORDERS
from churnlens.history.log import Log
from churnlens.history.reading import Reader, read_local
from churnlens.history.recipe import Recipe
from churnlens.history.span import Span
from churnlens.history.spark import SparkLog, SparkReader
from churnlens.tables import ReadOptions, Source, is_spark, open_table
from churnlens.wording import count, listing, option

_WEEK = 7 * DAY

Named = Mapping[str, Source] | Source | None


@dataclass(frozen=True, slots=True)
class Sources:
    """`events` and `context` map names to tables; a lone table is named after its file."""

    orders: Source
    events: Named = None
    context: Named = None
    customers: Source | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    observed_until: Moment | None = None

    def sides(self) -> dict[str, tuple[Role, Source]]:
        found: dict[str, tuple[Role, Source]] = {}
        given: tuple[tuple[Role, Named], ...] = ("events", self.events), ("context", self.context)
        for role, tables in given:
            for name, source in _by_name(tables, role).items():
                if not name or name in (ORDERS, CUSTOMERS, *found):
                    raise OptionError(f"A table in {option(role)} cannot be named {name!r}. Choose another name.")
                found[name] = role, source
        return found if self.customers is None else found | {CUSTOMERS: ("customers", self.customers)}

    def mapped(self, change: Callable[[str, Source], Source]) -> "Sources":
        """With each table replaced by `change(its name, it)`."""
        orders, sides = change(ORDERS, self.orders), self.sides().items()
        events, context, customers = (
            {name: change(name, source) for name, (role, source) in sides if role == wanted}
            for wanted in ("events", "context", "customers")
        )
        return replace(
            self, orders=orders, events=events or None, context=context or None, customers=customers.get(CUSTOMERS)
        )


def open_log(
    sources: Sources, columns: Mapping[str, str | None], keep: Sequence[str] = (), drop: Sequence[str] = ()
) -> Log:
    """`columns` names id and time, and any of amount, quantity, price and order_id."""
    sides, surveyor = sources.sides(), Surveyor(keep, drop)
    readers = _readers(sources, [source for _, source in sides.values()])
    tables = [surveyor.orders(readers[0].raw, readers[0].types, columns)]
    for reader, (name, (role, _)) in zip(readers[1:], sides.items(), strict=True):
        tables.append(surveyor.side(name, role, reader.raw, reader.types, tables[0]))
    log = _read(sources, readers, tables)
    log.reading_findings += surveyor.findings
    log.other_names = frozenset(surveyor.unmatched)
    return log


def reopen_log(sources: Sources, recipe: Recipe) -> Log:
    """A newer log, read as the recipe's was. Other tables and columns are read only for who has left."""
    given = {(role, name): source for name, (role, source) in sources.sides().items()}
    wanted = [(table.role, table.name) for table in recipe.tables[1:]]
    if absent := [(role, name) for role, name in wanted if (role, name) not in given]:
        names, options = listing(name for _, name in absent), " and ".join(sorted({option(role) for role, _ in absent}))
        raise OptionError(f"The model also reads {names}. Give the newer rows with {options}.")
    others = [key for key in given if key not in wanted and key[0] != "context"]
    readers, tables = _readers(sources, [given[key] for key in (*wanted, *others)]), list(recipe.tables)
    for (role, name), reader in zip(others, readers[len(tables) :], strict=True):
        tables.append(replace(Surveyor((), ()).side(name, role, reader.raw, reader.types, tables[0]), attributes=()))
    log = _read(sources, readers, tables)
    log.reading_findings += [*_check_history(log.span, recipe), *log.findings_of_today(recipe.population)]
    return log


def _check_history(span: Span, recipe: Recipe) -> list[Finding]:
    """Orders so far, spend and tenure count from the log's start, so a shorter export makes everyone look new."""
    who = recipe.population
    span.check_today(who.window)
    # The last snapshot that the model learnt from had a window less of history than its log.
    if span.start <= instant(recipe.start, "start") + _WEEK or span.days >= recipe.days - who.window_days:
        return []
    message = (
        f"The log begins on {as_moment(span.start)} and covers {count(span.days, 'day')}, but the model counts orders, "
        f"spend and tenure over {count(recipe.days, 'day')}, so old customers would look new. Export the orders from "
        f"{recipe.start} on, or at least the last {recipe.days:,} days; or fit a model to the shorter log."
    )
    if span.is_busy:
        raise DataError(message)
    # A few customers' whole histories may well begin late.
    return [Finding("short_history", message, severity="warning")]


def read_orders(sources: Sources, recipe: Recipe) -> Log:
    """A newer log's orders alone: who bought, and when."""
    orders = replace(recipe.tables[0], attributes=())
    return _read(sources, _readers(sources, []), [orders])


def _by_name(tables: Named, role: Role) -> dict[str, Source]:
    if tables is None or isinstance(tables, Mapping):
        return {str(name): source for name, source in (tables or {}).items()}
    return {Path(tables).stem if isinstance(tables, str | os.PathLike) else role: tables}


def _readers(sources: Sources, sides: Sequence[Source]) -> list[Any]:
    if any(is_spark(side) != is_spark(sources.orders) for side in sides):
        raise DataError("Either all of a log's tables are Spark DataFrames or none is: nothing is collected silently.")
    if is_spark(sources.orders):
        return [SparkReader(source) for source in (sources.orders, *sides)]
    for_sides = replace(sources.options, sheet=None, query=None)
    return [Reader(open_table(sources.orders, sources.options)), *(Reader(open_table(s, for_sides)) for s in sides)]


def _read(sources: Sources, readers: Sequence[Any], tables: Sequence[Layout]) -> Log:
    return (SparkLog if is_spark(sources.orders) else read_local)(readers, tables, sources.observed_until)
