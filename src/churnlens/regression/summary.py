"""A fitted regression on one screen, as text and as HTML."""

import html
import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from churnlens.findings import Finding
from churnlens.regression.coefficients import basis, coefficient_table
from churnlens.regression.fit_statistics import FitStatistics, band, fit_statistics
from churnlens.regression.fitted import Regression
from churnlens.tables import Outcome
from churnlens.wording import count, number, percent, printable

_MOST_LINES = 100
_MOST_NOTES = 12
_WIDTH = 110
_HEADINGS = {
    "estimate": "estimate",
    "std_error": "std error",
    "z": "z",
    "p_value": "p-value",
    "odds_ratio": "odds ratio",
    "low": "95% low",
    "high": "95% high",
}


@dataclass(frozen=True, repr=False)
class Summary:
    heading: tuple[str, ...]
    table: tuple[tuple[str, ...], ...]  # its first line names the columns
    statistics: tuple[str, ...]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        cells = [[printable(cell) for cell in line] for line in self.table]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        table = ["  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in cells]
        notes = [textwrap.fill(f"- {printable(note)}", _WIDTH, subsequent_indent="  ") for note in self.notes]
        parts = map(printable, self.heading), table, self.statistics, notes
        return "\n\n".join(filter(None, map("\n".join, parts)))

    def _repr_html_(self) -> str:
        def tagged(tag: str, texts: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(printable(text))}</{tag}>" for text in texts)

        body = "".join(f"<tr>{tagged('th', line[:1])}{tagged('td', line[1:])}</tr>" for line in self.table[1:])
        return (
            f"<div>{tagged('strong', self.heading[:1])}{tagged('div', self.heading[1:])}"
            f"<table><thead><tr>{tagged('th', self.table[0])}</tr></thead><tbody>{body}</tbody></table>"
            f"{tagged('div', self.statistics)}<ul>{tagged('li', self.notes)}</ul></div>"
        )


def method_text(regression: Regression) -> str:
    options = regression.options
    parts = ["Firth's penalised likelihood" if regression.separated else str(regression.method)]
    if regression.strength:
        parts = [f"{regression.method} penalty of strength {number(regression.strength.chosen, 3)}"]
    if options.select:
        parts.append(f"terms selected by {options.select.upper()}")
    if options.class_weight:
        parts.append("balanced class weights")
    if regression.sample.weights is not None:
        parts.append("sampling weights" if regression.sample.has_sampling_weights else "frequency weights")
    if regression.errors in ("robust", "clustered"):
        parts.append(f"{regression.errors} errors")
    if options.base_rate is not None:
        parts.append(f"base rate {percent(options.base_rate)}")
    return ", ".join(parts)


def summarise(regression: Regression, outcome: Outcome, findings: Sequence[Finding]) -> Summary:
    fit, coefficients = fit_statistics(regression), coefficient_table(regression)
    size = count(len(regression.sample), "row")
    size += "" if regression.sample.weights is None else f" that weigh {number(fit.n)}"
    heading = (
        f"Logistic regression: the probability that {outcome.column} is {outcome.positive!r}",
        f"Method: {method_text(regression)}",
        f"{size}, {count(fit.events, 'event')} ({percent(fit.events / fit.n)})",
    )
    shown = ["estimate", "odds_ratio"] if regression.errors == "none" else list(_HEADINGS)
    table = [("term", *(_HEADINGS[key] for key in shown))]
    table += [(row["term"], *(_cell(key, row[key]) for key in shown)) for row in coefficients[:_MOST_LINES].to_dicts()]
    notes = _notes(regression, coefficients, fit, findings)
    return Summary(heading, tuple(table), _statistics(fit), tuple(notes))


def _notes(
    regression: Regression, coefficients: pl.DataFrame, fit: FitStatistics, findings: Sequence[Finding]
) -> Iterator[str]:
    terms = coefficients.height
    if terms > _MOST_LINES:
        yield f"{terms - _MOST_LINES:,} more terms are in coefficients()."
    if regression.separated and regression.errors == "model":
        if walds := int((coefficients["basis"] == basis(regression)).sum()):
            yield (
                f"{terms - walds:,} of the {terms:,} tests and intervals are from the profile of "
                "the penalised likelihood and the rest are Wald's: see basis in coefficients()."
            )
        else:
            yield "Tests and intervals are from the profile of the penalised likelihood."
    if fit.note:
        yield fit.note
    yield from (finding.message for finding in findings[:_MOST_NOTES])
    if len(findings) > _MOST_NOTES:
        yield f"{len(findings) - _MOST_NOTES:,} more are in findings."


def _cell(key: str, value: float) -> str:
    if key == "p_value":
        return "<1e-300" if value < 1e-300 else number(value, 2)
    if key in ("odds_ratio", "low", "high") and 0 < abs(value - 1) < 0.01:  # as for a column in large units
        return f"{value:.{min(1 - math.floor(math.log10(abs(value - 1))), 9)}f}"
    return f"{value:z.2f}" if key == "z" and math.isfinite(value) else number(value)


def _statistics(fit: FitStatistics) -> tuple[str, ...]:
    likelihood = f"Log-likelihood {fit.log_likelihood:,.2f}"
    likelihood += "" if math.isnan(fit.aic) else f", AIC {fit.aic:,.2f}, BIC {fit.bic:,.2f}"
    ratio = "" if math.isnan(fit.lr_chi2) else f"likelihood ratio {fit.lr_chi2:,.2f} on {fit.df} df, "
    test = [] if math.isnan(fit.p_value) else [f"Against no predictors: {ratio}p-value {_cell('p_value', fit.p_value)}"]
    return (
        *test,
        likelihood,
        f"Pseudo-R², in-sample: McFadden {fit.mcfadden:z.3f} ({band(fit.mcfadden)}, by rule of thumb), "
        f"Cox-Snell {fit.cox_snell:z.3f}, Nagelkerke {fit.nagelkerke:z.3f}, Tjur {fit.tjur:z.3f}",
    )
