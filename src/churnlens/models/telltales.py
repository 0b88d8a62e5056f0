"""Columns that show a customer to have left. They were kept out of the model, but still keep leavers off a list."""

import numpy as np
from msgspec import Struct

from churnlens.arrays import BLANK, Bools
from churnlens.findings import Finding
from churnlens.tables import ColumnType, RawTable
from churnlens.wording import count


class Telltale(Struct, frozen=True):
    """A customer has left if the column holds one of `levels`; for a number or a date, if it is filled in at all."""

    column: str
    type: ColumnType  # for a category, its levels are the telling ones


def shown_to_have_left(raw: RawTable, telltales: tuple[Telltale, ...], findings: list[Finding]) -> Bools | None:
    """None if the table has none of the columns."""
    gone = None
    for sign in telltales:
        if not raw.has(sign.column):
            continue
        values = raw.conformed({sign.column: sign.type}).arrays()[sign.column]
        shown = values > BLANK if sign.type.kind == "category" else ~np.isnan(values)
        gone = shown if gone is None else gone | shown
        if rows := int(np.count_nonzero(shown)):
            message = f"Column {sign.column!r} shows that {count(rows, 'customer')} left already: they are not listed."
            findings.append(Finding("already_left", message, sign.column, details={"rows": rows}))
    return gone
