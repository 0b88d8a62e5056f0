"""One pass over the customers: their scores, a note on each that rests on a guess, and a sample for drift."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from churnlens.arrays import BLANK, Bools, Columns, Floats, Ints
from churnlens.errors import DataError
from churnlens.findings import Finding
from churnlens.models.drift import Drift, drift
from churnlens.models.intake import CELLS_IN_A_BATCH, Intake
from churnlens.models.model import TrainedModel
from churnlens.models.scorer import probabilities
from churnlens.regression.equation import Equation
from churnlens.regression.expressions import Apply, compute
from churnlens.regression.factors import Levels
from churnlens.solver.design import spread_rows
from churnlens.tables import Table
from churnlens.tables.odd_cells import merged_findings
from churnlens.wording import count, listing

_ROWS_FOR_DRIFT = 100_000
_NEW_LEVELS_NAMED = 20


@dataclass(frozen=True)
class Scores:
    probabilities: Floats
    notes: pl.Series  # null for a row that needed no guess
    drift: Drift | None
    findings: tuple[Finding, ...]


def score_all(intake: Intake) -> Scores:
    model, rows = intake.model, intake.raw.height
    if not rows:
        raise DataError(f"There are no rows in {intake.raw.name}, only a header.")
    scores, start = np.empty(rows), 0
    sampled = spread_rows(rows, min(_ROWS_FOR_DRIFT, CELLS_IN_A_BATCH // (len(model.types) + 1)))
    guesses, notes, samples, findings = _Guesses(model), [], [], []
    for table in intake.tables("Scoring"):
        columns, stop = table.arrays(), start + table.frame.height
        scores[start:stop] = probabilities(model.scorer, columns, stop - start)
        notes.append(guesses.noted(table, columns))
        own = sampled[slice(*sampled.searchsorted([start, stop]))] - start
        samples.append({name: values[own] for name, values in columns.items()})
        findings.append([finding for finding in table.findings if finding.code != "blank_numbers"])
        start = stop
    sample = {name: np.concatenate([part[name] for part in samples]) for name in model.types}
    moved = drift(model, model.profile, sample, scores[sampled], guesses.new_levels) if model.profile else None
    return Scores(scores, pl.concat(notes), moved, (*merged_findings(findings), *guesses.findings()))


def _alike_row(height: int, facts: list[tuple[Ints, pl.Series | None]]) -> Ints:
    """For each row, one that stands for all with the same facts. A fact holds in some rows, perhaps at a level."""
    patterns, used = np.zeros(height, np.int64), 1
    for rows, levels in facts:
        keys = patterns[rows]
        if levels is not None:
            keys += used * levels.to_physical().to_numpy().astype(np.int64)
        distinct, places = np.unique(keys, return_inverse=True)
        patterns[rows] = used + places
        used += len(distinct)
    examples = np.empty(used, np.intp)
    examples[patterns] = np.arange(height)
    return examples[patterns]


class _Guesses:
    """Finds and counts the cells that the model cannot take as they are."""

    def __init__(self, model: TrainedModel) -> None:
        factors = model.scorer.factors
        self._label = model.label
        # A customer with one order has no gap between orders, which the model has learnt like any other value.
        self._blank_by_design = {name for name, feature in model.features.items() if feature.needs_two_orders}
        self._rows: Counter[tuple[str, str]] = Counter()
        self._levels: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._categories = {factor.column: factor for factor in factors if isinstance(factor, Levels)}
        effects = model.scorer.effects if isinstance(model.scorer, Equation) else ()
        self._crossed = [effect.term for effect in effects if effect.term.absent]
        self._computed = {
            factor.expression: factor
            for factor in factors
            if not isinstance(factor, Levels) and isinstance(factor.expression, Apply)
        }

    @property
    def new_levels(self) -> dict[str, list[str]]:
        """For each column that has any, the commonest first."""
        return {
            name: sorted(levels, key=lambda level: (-levels[level], level))[:_NEW_LEVELS_NAMED]
            for name, levels in self._levels.items()
        }

    def noted(self, table: Table, columns: Columns) -> pl.Series:
        """For each row, such as "unseen region: west; blank income"."""
        height = table.frame.height
        marks = list(self._found(table, columns))
        if not marks:
            return pl.repeat(None, height, dtype=pl.Categorical, eager=True).alias("note")
        facts = [(rows, self._counted(table, kind, name, rows)) for kind, name, rows in marks]
        # Many rows have the same note, which is worded only for one of them.
        twins = _alike_row(height, facts)
        parts = []
        for (kind, name, _), (rows, levels) in zip(marks, facts, strict=True):
            worded = np.flatnonzero(twins[rows] == rows)
            note = pl.Series([f"{kind} {name}"]).new_from_index(0, len(worded))
            note = note if levels is None else note + ": " + levels[worded].cast(pl.String)
            parts.append(pl.DataFrame({"row": rows[worded], "note": note}))
        joined = pl.concat(parts).group_by("row").agg(pl.col("note").str.join("; "))
        places = np.full(height, joined.height, np.uint32)
        places[joined["row"].to_numpy()] = np.arange(joined.height)
        return joined["note"].extend_constant(None, 1).cast(pl.Categorical).gather(places[twins])

    def _counted(self, table: Table, kind: str, name: str, rows: Ints) -> pl.Series | None:
        """Counts the rows for the findings. If they have unseen levels, returns those."""
        self._rows[kind, name] += len(rows)
        if kind != "unseen":
            return None
        levels = table.frame.get_column(name).gather(rows).alias("level")
        self._levels[name].update(dict(levels.value_counts().iter_rows()))
        return levels

    def _found(self, table: Table, columns: Columns) -> Iterator[tuple[str, str, Ints]]:
        marks: list[tuple[str, str, Bools]] = []
        for name, factor in self._categories.items():
            unseen = factor.lookup == len(factor.labels)
            unseen[BLANK] = False
            if unseen[:-2].any() or columns[name].min() < BLANK:
                marks.append(("unseen", name, unseen.take(columns[name])))
        marks += [("unseen combination of", term.label, term.is_absent(columns)) for term in self._crossed]
        for values in table.frame:
            if values.has_nulls() and values.name not in self._blank_by_design:
                marks.append(("blank", values.name, values.is_null().to_numpy()))
        for expression, number in self._computed.items():
            if (failed := np.isnan(compute(expression, columns))).any():
                blank = np.isnan([columns[name] for name in number.columns]).any(axis=0)
                marks.append(("undefined", number.label, failed & ~blank))
        return ((kind, name, np.flatnonzero(marked)) for kind, name, marked in marks if marked.any())

    def findings(self) -> Iterator[Finding]:
        marked = "They are marked in the scores' column 'note'."
        new_levels = self.new_levels
        for (kind, name), rows in self._rows.items():
            some = count(rows, "row")
            if kind == "unseen":
                message = (
                    f"Column {self._label(name)} has levels that the model has not seen, {listing(new_levels[name])}, "
                    f"in {some}, scored as the average of the known levels. {marked} Fit again to learn them."
                )
                yield Finding("unseen_levels", message, name, "warning", {"rows": rows, "levels": new_levels[name]})
            elif kind == "unseen combination of":
                message = (
                    f"The term {name!r} has combinations of levels that the model has not seen, in {some}. Their "
                    f"scores are guesses. {marked} Fit again to learn them, or leave the term out."
                )
                yield Finding("unseen_combinations", message, name, "warning", {"rows": rows})
            elif kind == "blank":
                message = (
                    f"Column {self._label(name)} is blank in {some}, scored as training's blanks were or, if it had "
                    f"too few, as the typical customer. {marked}"
                )
                yield Finding("blanks_scored", message, name, details={"rows": rows})
            else:
                message = f"The term {name!r} has no finite value in {some}, scored with its median. {marked}"
                yield Finding("term_undefined", message, name, "warning", {"rows": rows})
