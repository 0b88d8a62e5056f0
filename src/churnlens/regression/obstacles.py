"""Names what kept a column from having an ordinary estimate: collinearity or separation."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from churnlens.findings import Finding
from churnlens.regression.factors import Levels, Number
from churnlens.regression.formula_text import is_blank_flag
from churnlens.regression.sample import Sample
from churnlens.regression.terms import INTERCEPT, Encoding, Term
from churnlens.solver import Fit
from churnlens.wording import listing, number

_MOST_NAMED = 50


def collinearity_findings(encoding: Encoding, fit: Fit) -> list[Finding]:
    """One finding for each term that lost design columns, and for each column that was moved to save some."""
    findings = []
    for name, origin in encoding.origins.items():
        message = (
            f"Column {name!r} is so far from 0 that its powers or products could not be told apart, so it is measured "
            f"from {origin:.15g}. The model is the same, but its lower terms now describe a customer at that value."
        )
        findings.append(Finding("origin_moved", message, name, details={"origin": origin}))
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        dropped = (span.start + np.flatnonzero(~fit.free[span])).tolist()
        if not term.width:
            message = f"{term.label!r} has only one level in the rows used, so it has no coefficient."
            findings.append(Finding("constant_term", message, term.columns[0]))
        elif dropped:
            names = [encoding.names[j] for j in dropped]
            partners = _partners(encoding, fit, dropped[0])
            cause = f"follows exactly from {listing(partners)}" if partners else "does not vary in the rows used"
            message = f"{names[0]!r} {cause} (collinear), so it is dropped and no probability changes."
            if others := names[1:]:
                message += f" So {'does' if len(others) == 1 else 'do'} {listing(others, 3)}."
            details = {"dropped": names[:_MOST_NAMED], "follows_from": partners[:_MOST_NAMED]}
            findings.append(Finding("collinear", message, term.columns[0], details=details))
    return findings


def _partners(encoding: Encoding, fit: Fit, dropped: int) -> list[str]:
    """The design columns that add up to a dropped one."""
    lengths = np.sqrt(fit.information.diagonal())
    weights = np.abs(fit.point_covariance @ fit.information[:, dropped]) * lengths
    return [encoding.names[j] for j in np.flatnonzero(weights > 1e-5 * lengths[dropped]) if j]


def separation_finding(encoding: Encoding, rows_for: Callable[[Term], Sample | None], attempt: Fit) -> Finding:
    """`rows_for` gives the rows in which to look for a term's cause, if they are at hand."""
    assert attempt.runaway is not None
    reach = np.abs(attempt.runaway)
    involved = reach > 1e-4 * reach[1:].max()
    suspects = [term for term, span in zip(encoding.terms, encoding.spans, strict=True) if involved[span].any()]
    alone = {term: cause for term in suspects if (cause := _separates_alone(term, rows_for(term)))}
    names = [name for name, flagged in zip(encoding.names, involved, strict=True) if flagged and name != INTERCEPT]
    causes = list(alone.values())
    cause = "; ".join(causes[:3]) if causes else f"a combination of {listing(names)} predicts some rows without error"
    culprits = list(dict.fromkeys(name for term in alone or suspects for name in term.columns))
    return Finding(
        "separation",
        f"{listing(culprits)} {'separates' if len(culprits) == 1 else 'separate'} the outcome: {cause}. "
        "Ordinary logistic regression has no finite estimate for that, so Firth's penalised fit is used. "
        "Check that it was known before the outcome.",
        culprits[0],
        "warning",
        {"columns": culprits[:_MOST_NAMED]},
    )


def _separates_alone(term: Term, sample: Sample | None) -> str | None:
    if sample is None or len(term.factors) > 1:
        return None
    (factor,) = term.factors
    if isinstance(factor, Levels):
        return _pure_level(factor, sample)
    values, weights = factor.values(sample.columns), sample.row_weights
    for event in (True, False):
        own, others = values[sample.events == event], values[sample.events != event]
        if own.min() >= others.max() and own.max() > others.max():
            return _purity(_beyond(factor, "above", others.max()), weights @ (values > others.max()), event)
        if own.max() <= others.min() and own.min() < others.min():
            return _purity(_beyond(factor, "below", others.min()), weights @ (values < others.min()), event)
    return None


def _pure_level(factor: Levels, sample: Sample) -> str | None:
    groups, weights = factor.values(sample.columns), sample.row_weights
    sizes, events = np.bincount(groups, weights), np.bincount(groups, weights * sample.events)
    pure = np.flatnonzero((sizes > 0) & ((events == 0) | (events == sizes)))
    if not len(pure):
        return None
    largest = pure[sizes[pure].argmax()]
    cause = _purity(f"{factor.column} is {factor.labels[largest]!r}", sizes[largest], events[largest] > 0)
    return cause if len(pure) == 1 else f"{cause} ({len(pure)} such levels)"


def _beyond(factor: Number, side: Literal["above", "below"], edge: float) -> str:
    if is_blank_flag(factor):
        return f"{factor.columns[0]} is {'blank' if side == 'above' else 'filled in'}"
    return f"{factor.label} is {side} {number(edge)}"


def _purity(where: str, rows: float, event: bool) -> str:
    return f"{rows * event:,.0f} of {rows:,.0f} rows where {where} have the event"
