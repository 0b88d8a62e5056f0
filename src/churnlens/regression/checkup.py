"""The whole check-up of a regression as plain data of bounded size, at a bounded cost."""

from typing import Any

import numpy as np
import polars as pl

from churnlens.arrays import Floats
from churnlens.records import plain
from churnlens.regression.coefficients import coefficient_table
from churnlens.regression.diagnostics.advice import form_advice
from churnlens.regression.diagnostics.associations import associations
from churnlens.regression.diagnostics.goodness_of_fit import GoodnessOfFit
from churnlens.regression.diagnostics.inflation import GVIF_BANDS, variance_inflation
from churnlens.regression.diagnostics.influence import COOKS_BANDS, influence
from churnlens.regression.diagnostics.verdict import fit_verdict
from churnlens.regression.fit_statistics import PSEUDO_R2, PSEUDO_R2_BANDS, band, fit_statistics
from churnlens.regression.fitted import Regression
from churnlens.regression.marginal_effects import marginal_effects
from churnlens.regression.sample import Sample
from churnlens.regression.summary import method_text
from churnlens.regression.term_tests import drop_one
from churnlens.threads import side_by_side, single_blas_thread

_MOST_LINES = 100
_MOST_COLUMNS = 40
_MOST_LEVELS = 12
_MOST_CANDIDATES = 10
_INFLUENTIAL_ROWS = 10
_BUDGET = 4e8  # for each dear part, in the units of `Design.cost`
_SAMPLE_ROWS = (2000, 50_000)
_SAMPLE_CELLS = 1_500_000


def checkup(regression: Regression, target: str | None = None) -> dict[str, Any]:
    """The section for results.json. `target` completes the formula to try next.

    Each table is {"rows": [...], "left_out": n, "note": text or None}. A long one keeps its clearest rows, and the
    note says where a sample of the rows was used or why there are no figures.
    """
    most_rows = int(np.clip(_SAMPLE_CELLS / len(regression.fit.point), *_SAMPLE_ROWS))
    with single_blas_thread():
        parts = side_by_side(
            goodness=lambda: _goodness(regression, most_rows),
            terms=lambda: _terms(regression),
            advice=lambda: form_advice(regression, target, most_rows),
            associations=lambda: _associations(regression.sample),
            influential=lambda: _influential(regression),
            effects=lambda: marginal_effects(regression, most_rows),
            statistics=lambda: fit_statistics(regression),
        )
        (goodness, tests), statistics, advice = parts["goodness"], parts["statistics"], parts["advice"]
        averaged = f"Averaged over a sample of {most_rows:,} rows." if len(regression.sample) > most_rows else None
        section = {
            "method": _method(regression),
            "verdict": fit_verdict(regression, statistics, goodness, advice),
            **parts["terms"],
            "fit_statistics": statistics.to_dict()
            | {"readings": {name: band(getattr(statistics, name)) for name in PSEUDO_R2}},
            "goodness_of_fit": _table(tests),
            "hosmer_lemeshow": _table(goodness.by_groups()),
            "form_advice": advice.to_dict() | {"tests": advice.tests.head(_MOST_CANDIDATES)},
            "marginal_effects": _table(parts["effects"], -pl.col("p_value"), averaged),
            "influential_rows": parts["influential"],
            "associations": parts["associations"],
            "rules_of_thumb": {"pseudo_r2": PSEUDO_R2_BANDS, "vif": GVIF_BANDS, "cooks_distance": COOKS_BANDS},
        }
    return plain(section)


def _goodness(regression: Regression, most_rows: int) -> tuple[GoodnessOfFit, pl.DataFrame]:
    goodness = GoodnessOfFit(regression, most_rows)
    return goodness, goodness.table()


def _terms(regression: Regression) -> dict[str, Any]:
    evidence = pl.col("estimate" if regression.errors == "none" else "z").abs()
    coefficients = coefficient_table(regression).with_columns(step=_steps(regression), baseline=_baselines(regression))
    return {
        "coefficients": _table(coefficients, evidence, first=True),
        "drop_one": _table(drop_one(regression, _BUDGET), pl.col("statistic") - pl.col("df")),
        "gvif": _table(variance_inflation(regression), pl.col("adjusted")),
    }


def _steps(regression: Regression) -> Floats:
    """For each coefficient, the power of ten next below its column's usual spread: the step to give a ratio for."""
    layout = regression.fit.layout
    steps = np.ones(layout.columns)
    powers = np.floor(np.log10(layout.scales * 1.0001))
    steps[layout.numeric] = 10.0 ** np.where(powers == -1, 0, powers)
    return steps[regression.fit.free]


def _baselines(regression: Regression) -> pl.Series:
    """For each coefficient of a category's level, the level that it is set against."""
    alone = [term.categories[0] for term in regression.encoding.terms if len(term.factors) == len(term.categories) == 1]
    against = {name: factor.labels[0] for factor in alone if factor.baseline for name in factor.names}
    baselines = pl.Series([against.get(name) for name in regression.encoding.names], dtype=pl.String)
    return baselines.filter(regression.fit.free)


def _method(regression: Regression) -> dict[str, Any]:
    options = regression.options
    return {
        "name": regression.method,
        "description": method_text(regression),
        "errors": regression.errors,
        "clusters": regression.sample.cluster_count,
        "class_weight": options.class_weight,
        "base_rate": options.base_rate,
        "strength": regression.strength,
        "select": options.select,
        "selection": regression.selection[:_MOST_LINES],
    }


def _table(
    frame: pl.DataFrame, merit: pl.Expr | None = None, note: str | None = None, first: bool = False
) -> dict[str, Any]:
    """The rows of most `merit`, in their own order. With `first`, the first row is kept in any case."""
    kept = frame
    if merit is not None and frame.height > _MOST_LINES:
        merits = frame.select(merit.fill_nan(-np.inf)).to_series().to_numpy().copy()
        merits[0] = np.inf if first else merits[0]
        kept = frame[np.sort(np.argsort(-merits, kind="stable")[:_MOST_LINES])]
    return {"rows": kept, "left_out": frame.height - kept.height, "note": note}


def _influential(regression: Regression) -> dict[str, Any]:
    if regression.strength:
        return _table(pl.DataFrame(), note="Influence is undefined for a penalised fit.")
    rows = len(regression.sample)
    share = _BUDGET / regression.design.cost
    most_rows = rows if share >= 1 else max(int(rows * share / 4), _SAMPLE_ROWS[0])  # copying rows is dear too
    found = influence(regression, _INFLUENTIAL_ROWS, most_rows).select("row", "leverage", "cooks_distance", "reading")
    return _table(found, note=f"Among the {most_rows:,} worst fitted rows." if most_rows < rows else None)


def _associations(sample: Sample) -> dict[str, Any]:
    found = associations(sample, max(2 * _SAMPLE_CELLS // max(len(sample.types), 1), _SAMPLE_ROWS[0]), _MOST_LEVELS)
    tests = found.tests.head(_MOST_COLUMNS).to_dicts()
    levels: dict[str, list[Any]] = {row["column"]: [] for row in tests}
    for rate in found.rates.filter(pl.col("column").is_in(list(levels))).to_dicts():
        levels[rate.pop("column")].append(rate)
    rows = [row | {"levels": levels[row["column"]]} for row in tests]
    return {"rows": rows, "left_out": found.tests.height - len(rows), "note": found.note}
