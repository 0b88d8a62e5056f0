"""What each column of a customer table is for: the ID, a predictor, or nothing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from churnlens.errors import OptionError
from churnlens.findings import Finding
from churnlens.tables.columns import is_opaque
from churnlens.tables.identifiers import Naming, best_id, is_named_as_code, naming
from churnlens.tables.raw import RawTable
from churnlens.tables.schema import Kind, Table
from churnlens.wording import listing, option

_REASONS = {
    "id_column": "the ID",
    "other_id": "an ID or contact detail",
    "personal_name": "a name",
    "row_number": "a row number",
    "free_text": "free text",
    "constant_column": "constant",
    "empty_column": "empty",
    "nested_column": "not plain values",
    "dropped_column": "dropped on request",
}
_CODES = {
    Naming.FULL_NAME: "personal_name",
    Naming.NAME: "personal_name",
    Naming.ROW_NUMBER: "row_number",
    Naming.FREE_TEXT: "free_text",
}


@dataclass(frozen=True)
class Roles:
    """`table` holds the reserved columns, the ID as text and the predictors. `excluded` gives each other's reason."""

    table: Table
    id: str | None
    predictors: tuple[str, ...]
    excluded: Mapping[str, str]
    findings: tuple[Finding, ...]


def assign_roles(
    raw: RawTable,
    *,
    reserved: Sequence[str],
    id: str | None = None,
    drop: Iterable[str] = (),
    keep: Iterable[str] = (),
    categorical: Iterable[str] = (),
) -> Roles:
    """`reserved` columns, such as the target, are typed but are never predictors or the ID."""
    held = [raw.find(name) for name in reserved]
    dropped, kept = _found(raw, drop, "drop"), _found(raw, keep, "keep")
    categories = _found(raw, categorical, "categorical")
    stated_id = None if id is None else raw.find(id, "id")
    _check_agreement(held, stated_id, dropped, kept, categories)
    wanted = kept | categories

    cells = {
        values.name: values
        for values in raw.read(name for name in raw.columns if name not in dropped - {*held, stated_id})
    }
    open_columns = [name for name in cells if name not in {*held, *wanted, stated_id}]
    namings = {name: naming(cells[name]) for name in open_columns}
    id_column = stated_id or best_id(namings)
    out = dict.fromkeys(dropped.difference(held), "dropped_column")
    out |= {name: _CODES.get(how, "other_id") for name, how in namings.items() if how}
    out |= {name: "nested_column" for name in open_columns if is_opaque(cells[name])}

    coded = [name for name in open_columns if name not in out and is_named_as_code(name) and _is_whole(cells[name])]
    kinds: dict[str, Kind] = dict.fromkeys([*categories, *coded], "category")
    if id_column:
        out[id_column], kinds[id_column] = "id_column", "text"
    loaded = replace(raw, cells=pl.DataFrame(list(cells.values())))
    table = loaded.typed([name for name in cells if name not in out or name == id_column], kinds)
    if unusable := [name for name in kept if table.types[name].kind == "text"]:
        loaded.typed(unusable, dict.fromkeys(unusable, "category"))  # raises, with the limit that they are past
    out |= {name: code for name in open_columns if name not in out and (code := _uninformative(table, name))}

    used = [name for name in table.types if name not in out or name == id_column]
    predictors = tuple(name for name in used if name not in held and name != id_column)
    table = Table(
        table.name,
        pl.DataFrame([table.frame.get_column(name) for name in used]),
        {name: table.types[name] for name in used},
        tuple(finding for finding in table.findings if finding.column is None or finding.column in used),
    )
    excluded = {name: out[name] for name in raw.columns if name in out}
    findings = [_exclusion(name, code) for name, code in excluded.items() if name not in {*dropped, stated_id}]
    for name in (name for name in coded if name in predictors):
        message = (
            f"Column {name!r} is named like a code, so it is a category. Use it as a number with {option('keep')}."
        )
        findings.append(Finding("codes_as_category", message, name))
    reasons = {name: _REASONS[code] for name, code in excluded.items()}
    return Roles(table, id_column, predictors, reasons, tuple(findings))


def _found(raw: RawTable, names: Iterable[str], option_name: str) -> set[str]:
    return {raw.find(name, option_name) for name in ([names] if isinstance(names, str) else names)}


def _check_agreement(held: list[str], id: str | None, dropped: set[str], kept: set[str], categories: set[str]) -> None:
    if id in held:
        raise OptionError(f"Column {id!r} has another job, so it cannot be {option('id')} too.")
    for name, wanted in (("keep", kept), ("categorical", categories)):
        for rival, unwanted in (("drop", dropped), ("id", {id})):
            if both := sorted(name for name in wanted if name in unwanted):
                raise OptionError(f"{listing(both)} cannot be in both {option(name)} and {option(rival)}.")


def _is_whole(values: pl.Series) -> bool:
    numbers = (
        values.head(1000).cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False).drop_nulls().drop_nans()
    )
    return numbers.n_unique() > 2 and (numbers == numbers.floor()).all()


def _uninformative(table: Table, name: str) -> str | None:
    """One value among blanks is not constant: being filled in says something."""
    values = table.frame.get_column(name).to_physical()
    if table.types[name].kind == "text":
        return "free_text"
    if not values.count():
        return "empty_column"
    return "constant_column" if not values.has_nulls() and values.min() == values.max() else None


def _exclusion(name: str, code: str) -> Finding:
    if code == "id_column":
        message = (
            f"Column {name!r} is taken as the ID. Name another with {option('id')}, or model it with {option('keep')}."
        )
    else:
        remedy = "" if code in ("empty_column", "nested_column") else f" Use it anyway with {option('keep')}."
        message = f"Column {name!r} is left out: it is {_REASONS[code]}.{remedy}"
    return Finding(code, message, name)
