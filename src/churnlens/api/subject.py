"""What the table job and the order-log job each hand to a `Study`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import polars as pl

from churnlens.action import holdout_share
from churnlens.arrays import Bools, Floats
from churnlens.findings import Finding
from churnlens.regression.sample import Sample
from churnlens.tables import Outcome, Table


@dataclass(frozen=True)
class Pool:
    """The scored customers from whom a contact list is drawn."""

    table: Table
    ids: pl.Series | None
    probabilities: Floats
    eligible: Bools | None
    description: str  # a sentence that says who they are
    values_in: Callable[[str], Floats]  # each row's value, by the name of a column


@dataclass(frozen=True)
class Subject:
    """What was studied, as the table job and the order-log job each describe it."""

    kind: str
    name: str
    sample: Sample
    outcome: Outcome
    meaning: str  # a sentence that says what churn is here
    rule: str  # the simple rule, in words
    excluded: Mapping[str, str]
    findings: tuple[Finding, ...]
    sections: Callable[[], Mapping[str, Any]] = dict
    meanings: Mapping[str, str] = field(default_factory=dict)  # of columns whose names do not speak for themselves
    remarks: tuple[str, ...] = ()  # for the end of the verdict


@dataclass(frozen=True)
class Listing:
    holdout: float | str
    exclude: Any
    seed: int

    def __post_init__(self) -> None:
        holdout_share(self.holdout)


def taken_from(options: dict[str, Any], record: Any) -> dict[str, Any]:
    """Removes from `options`, and returns, those that are fields of `record`."""
    return {field.name: options.pop(field.name) for field in fields(record) if field.name in options}
