"""A scored file's own outcomes, read as those of training were."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from churnlens.arrays import UNSEEN, Bools
from churnlens.findings import Finding
from churnlens.models.model import THE_REST, TrainedModel, churn_among
from churnlens.tables import ColumnType, RawTable
from churnlens.tables.outcomes import DATED, whether_dated
from churnlens.tables.spelling import MISSING, LevelIndex, fold
from churnlens.wording import listing

_MOST_VALUES_READ_BY_MEANING = 20


@dataclass(frozen=True)
class Outcomes:
    """`events` are the model's positive class. `gone` rows have left or may have, and must not be listed."""

    events: Bools
    known: Bools
    gone: Bools
    findings: tuple[Finding, ...]


class _Meaning(NamedTuple):
    event: bool
    known: bool
    gone: bool


_BLANK = _Meaning(event=False, known=False, gone=False)
_UNCLEAR = _Meaning(event=False, known=False, gone=True)


def outcomes_in(raw: RawTable, model: TrainedModel) -> Outcomes | None:
    """None if the table has no column of the target's name."""
    if not raw.has(model.target):
        return None
    if model.positive == DATED:
        cells = whether_dated(raw.read([raw.find(model.target)])[0])
    else:
        cells = raw.conformed({model.target: ColumnType("category")}).frame.to_series()
    labels = cells.dtype.categories.to_list() if isinstance(cells.dtype, pl.Enum) else []
    index = LevelIndex([model.positive, model.negative])
    meanings = [_meaning(label, index.code(label), model, len(labels)) for label in labels]
    codes = cells.to_physical().cast(pl.UInt32).fill_null(len(labels)).to_numpy()
    events, known, gone = (flags[codes] for flags in np.array([*meanings, _BLANK]).T)
    unclear = [label[:40] for label, meaning in zip(labels, meanings, strict=True) if meaning == _UNCLEAR]
    message = (
        f"Column {model.target!r} holds {listing(unclear)}, where training had {model.positive!r} and "
        f"{model.negative!r}. Those customers may have left, so they are not listed. Correct or remove the column."
    )
    findings = (Finding("unclear_outcomes", message, model.target, "warning"),) if unclear else ()
    return Outcomes(events, known, gone, findings)


def _meaning(label: str, code: int, model: TrainedModel, labels: int) -> _Meaning:
    """`code` is the label's place among the model's positive and negative outcomes."""
    if code >= 0:
        return _Meaning(event=code == 0, known=True, gone=(model.positive, model.negative)[code] == model.churned)
    if code != UNSEEN or fold(label) in MISSING:
        return _BLANK
    churn = churn_among([label], model.target) if labels <= _MOST_VALUES_READ_BY_MEANING else None
    left = churn == label
    if model.negative == THE_REST:
        return _Meaning(event=False, known=True, gone=left or model.churned == THE_REST)
    if churn is None or model.churned is None:
        return _UNCLEAR
    return _Meaning(event=left == (model.churned == model.positive), known=True, gone=left)
