"""What turns a customer's columns into a probability, whichever kind of model made it."""

from typing import Literal

import numpy as np

from churnlens.arrays import Columns, Floats, take
from churnlens.errors import DataError, ModelFileError
from churnlens.models.trees import Trees
from churnlens.regression.equation import Equation
from churnlens.solver.design import row_ranges
from churnlens.threads import in_threads

ModelKind = Literal["linear", "flexible", "boosted"]

# Both have .columns, .factors, .logits(columns, rows) and .recalibrated(shift, slope).
Scorer = Equation | Trees

MOST_LOG_ODDS = 36  # the most that a double can tell from certainty

_ROWS_IN_CACHE = 32768
_ORDINARY = 1e15


def block_logits(scorer: Scorer, columns: Columns, rows: int) -> Floats:
    """For a few rows, in this thread."""
    with np.errstate(all="ignore"):
        log_odds = scorer.logits(columns, rows)
    if not np.isfinite(log_odds).all():
        row = np.flatnonzero(~np.isfinite(log_odds))[0]
        sizes = {name: np.nan_to_num(values[row]) for name, values in columns.items() if values.dtype.kind == "f"}
        name = max(sizes, key=lambda name: abs(sizes[name]), default=None)
        if name is None or abs(sizes[name]) < _ORDINARY:
            raise ModelFileError("The model gives no finite score, so its file may be damaged. Fit the model again.")
        raise DataError(f"Column {name!r} holds {sizes[name]:g}, which is too large to score. Correct or blank it.")
    return log_odds


def logits(scorer: Scorer, columns: Columns, rows: int) -> Floats:
    def of(part: slice) -> Floats:
        return block_logits(scorer, dict(take(columns, part)), part.stop - part.start)

    return np.concatenate(list(in_threads(of, row_ranges(rows, _ROWS_IN_CACHE)))) if rows else np.empty(0)


def to_probability(log_odds: Floats) -> Floats:
    """Never exactly 0 or 1."""
    return 1 / (1 + np.exp(-np.minimum(np.maximum(log_odds, -MOST_LOG_ODDS), MOST_LOG_ODDS)))


def probabilities(scorer: Scorer, columns: Columns, rows: int) -> Floats:
    return to_probability(logits(scorer, columns, rows))
