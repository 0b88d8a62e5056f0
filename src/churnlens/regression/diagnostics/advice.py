"""Where the form is wrong: score tests for curves and interactions, and the formula to try next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import polars as pl
from scipy.special import chdtrc, expit

from churnlens.arrays import Floats, Ints
from churnlens.records import Record
from churnlens.regression.diagnostics.candidates import Candidate, candidates
from churnlens.regression.diagnostics.goodness_of_fit import design_effect, why_form_is_untestable
from churnlens.regression.fitted import Regression
from churnlens.regression.formula_text import formula_text, named_terms, straight_text, term_text
from churnlens.solver.score_test import AddedColumns, added_columns
from churnlens.threads import single_blas_thread
from churnlens.wording import printable

MOST_ROWS = 200_000

# The chance of any false suggestion for a correct model.
_LEVEL = 0.01
_MOST_SUGGESTIONS = 5
_SCHEMA = {"kind": str, "term": str, "statistic": float, "df": int, "p_value": float, "p_adjusted": float}


@dataclass(frozen=True, slots=True, repr=False)
class FormAdvice(Record):
    suggestions: tuple[str, ...]  # terms to bring in, each still needed given those before it
    formula: str | None  # the model with them
    misfit: float  # the root mean square change in log-odds that they would make
    considered: int  # curves and interactions, all of which the adjusted p-values allow for
    tests: pl.DataFrame  # of the most promising, each on its own
    note: str | None = None

    def __repr__(self) -> str:
        advice = f"Try: {self.formula}" if self.formula else "No curve or interaction is called for."
        return printable(" ".join(filter(None, [advice if self.considered else None, self.note])))


def form_advice(regression: Regression, target: str | None = None, most_rows: int = MOST_ROWS) -> FormAdvice:
    """Curves are tested as four-knot splines. Without `target`, the formula is only the right-hand side."""
    if obstacle := why_form_is_untestable(regression):
        return FormAdvice((), None, math.nan, 0, pl.DataFrame(schema=_SCHEMA), obstacle)
    with single_blas_thread():
        part = regression.within(most_rows)
        rates, weights = expit(part.logits), part.sample.row_weights
        residuals, variances = weights * (part.sample.events - rates), weights * rates * (1 - rates)
        found, considered = candidates(part, residuals, variances)
        if not found:
            note = "The model has no number to bend and no pair of columns to cross."
            return FormAdvice((), None, math.nan, 0, pl.DataFrame(schema=_SCHEMA), note)
        columns = np.vstack([candidate.columns for candidate in found])
        added = added_columns(
            part.design, part.fit.point, part.fit.point_covariance, lambda rows: columns[:, rows], at_peak=False
        )
        spans = [np.arange(*ends) for ends in pairwise(accumulate((len(one.columns) for one in found), initial=0))]
        effect = design_effect(part)
        doubts = _doubts(columns, residuals * residuals / weights, added, spans) * effect
        chosen, excess = _choose(added, spans, doubts, considered)
    rows = []
    for candidate, span in zip(found, spans, strict=True):
        chi2, df = added.test(span)
        if df:
            p_value = chdtrc(df, chi2 / effect)
            rows.append((candidate.kind, _text(candidate), chi2 / effect, df, p_value, min(p_value * considered, 1.0)))
    tests = pl.DataFrame(rows, _SCHEMA, orient="row").sort("p_value", -pl.col("statistic"))
    wanted = [found[place] for place in chosen]
    return FormAdvice(
        tuple(map(_text, wanted)),
        _next_formula(regression, wanted, target) if wanted else None,
        math.sqrt(excess / variances.sum()),
        considered,
        tests,
        None if part is regression else f"On a sample of {len(part.sample):,} rows.",
    )


def _doubts(columns: Floats, squared_residuals: Floats, added: AddedColumns, spans: Sequence[Ints]) -> Floats:
    """How many times more each score varies than the model expects. It is large when a few rows make the score."""
    observed = np.einsum("ij,ij,j->i", columns, columns, squared_residuals)
    ratios = observed / np.maximum(added.gross, 1e-300)
    return np.array([max(ratios[span].max(), 1.0) for span in spans])


def _choose(added: AddedColumns, spans: Sequence[Ints], doubts: Floats, considered: int) -> tuple[list[int], float]:
    """The candidates to suggest, and their joint chi-squared beyond what chance gives."""
    chosen: list[int] = []
    excess = 0.0
    left = set(range(len(spans)))
    while left and len(chosen) < _MOST_SUGGESTIONS:
        tests = {place: added.test(spans[place]) for place in sorted(left)}
        clear = {
            place: chi2 - df * (2 + math.log(considered))
            for place, (chi2, df) in tests.items()
            if df and chdtrc(df, chi2 / doubts[place]) * considered < _LEVEL
        }
        if not clear:
            break
        best = max(clear, key=clear.__getitem__)
        chosen.append(best)
        excess += tests[best][0] - tests[best][1]
        left.remove(best)
        added = added.given(added.new(spans[best]))
    return chosen, excess


def _text(candidate: Candidate) -> str:
    crossed = ":".join(map(straight_text, candidate.factors))
    return f"spline({crossed})" if candidate.kind == "curve" else crossed


def _next_formula(regression: Regression, wanted: list[Candidate], target: str | None) -> str:
    curves = {one.factors[0].label: _text(one) for one in wanted if one.kind == "curve"}
    terms = [curves.get(term.label) or term_text(term) for term in named_terms(regression.encoding)]
    return formula_text(target, [*terms, *(_text(one) for one in wanted if one.kind == "interaction")])
