"""What turns a customer's columns into a probability, whichever kind of model made it."""

from typing import Literal

import numpy as np

from churnlens.arrays import Columns, Floats, take
from churnlens.models.trees import Trees
from churnlens.regression.equation import Equation
from churnlens.solver.design import row_ranges
from churnlens.threads import in_threads

ModelKind = Literal["linear", "flexible", "boosted"]

# Both have .columns, .logits(columns, rows) and .recalibrated(shift, slope).
Scorer = Equation | Trees

_ROWS_IN_CACHE = 32768


def logits(scorer: Scorer, columns: Columns, rows: int) -> Floats:
    def of(part: slice) -> Floats:
        return scorer.logits(dict(take(columns, part)), part.stop - part.start)

    return np.concatenate(list(in_threads(of, row_ranges(rows, _ROWS_IN_CACHE)))) if rows else np.empty(0)


def to_probability(log_odds: Floats) -> Floats:
    """Never exactly 0 or 1: log-odds are held within ±36, the most that a double can tell from certainty."""
    return 1 / (1 + np.exp(-np.minimum(np.maximum(log_odds, -36), 36)))


def probabilities(scorer: Scorer, columns: Columns, rows: int) -> Floats:
    return to_probability(logits(scorer, columns, rows))
