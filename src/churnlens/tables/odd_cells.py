"""Findings that count cells. They are worded from their details, so that those of a table's pieces can be added up."""

from collections.abc import Iterable, Sequence
from typing import Any

from churnlens.findings import Finding
from churnlens.wording import count, listing, option


def odd_cells(code: str, column: str, cells: int, **details: Any) -> Finding:
    """`stray_values` also needs the column's `kind` and some `examples`."""
    details = {"cells": cells, **details}
    if code == "blank_numbers":
        message = f"Column {column!r} holds numbers, with {count(cells, 'blank cell')}."
        return Finding(code, message, column, "note", details)
    if code == "infinite_values":
        message = f"Column {column!r} is infinite in {count(cells, 'cell')}, read as blank."
    else:
        message = (
            f"Column {column!r} holds {details['kind']}s, except in {count(cells, 'cell')}, read as blank: "
            f"{listing(details['examples'])}. Correct the file, or make the column a category with "
            f"{option('categorical')}."
        )
    return Finding(code, message, column, "warning", details)


def merged_findings(batches: Iterable[Sequence[Finding]]) -> list[Finding]:
    """The findings of a table's pieces as those of the whole."""
    merged: dict[tuple[str, str | None], Finding] = {}
    for finding in (finding for batch in batches for finding in batch):
        key = finding.code, finding.column
        if key not in merged:
            merged[key] = finding
        elif "cells" in finding.details:
            details = dict(merged[key].details)
            details["cells"] += finding.details["cells"]
            merged[key] = odd_cells(finding.code, str(finding.column), **details)
    return list(merged.values())
