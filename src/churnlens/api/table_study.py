"""`cl.study` and `churnlens fit`: the whole job on a table with one row for each customer."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import numpy as np
import polars as pl

from churnlens.analysis import validation
from churnlens.analysis.customers import (
    ColumnChoices,
    Customers,
    read_customers,
    read_test_file,
    read_values,
    value_column,
)
from churnlens.analysis.investigation import Investigation, investigate
from churnlens.analysis.ladder import one_column_candidate
from churnlens.analysis.one_column import best_column
from churnlens.analysis.training import Method, fit_linear, model_kind
from churnlens.analysis.validation import Validation
from churnlens.api.calls import recorded
from churnlens.api.contacts import row_numbers, still_here
from churnlens.api.study import Study
from churnlens.api.subject import Listing, Pool, Subject, taken_from
from churnlens.arrays import Floats, take
from churnlens.errors import ColumnError, OptionError
from churnlens.evaluation import Goal, Payoff
from churnlens.evaluation.payoff import fraction
from churnlens.findings import Finding
from churnlens.models.model import trained_model
from churnlens.models.scorer import probabilities
from churnlens.models.telltales import shown_to_have_left
from churnlens.regression.options import FitOptions
from churnlens.tables import RawTable, ReadOptions, Source, id_keys, is_spark, open_table
from churnlens.tables.outcomes import reads_as_leaving
from churnlens.wording import count, listing, option, percent

# Fewer blank outcomes than this, in a table a hundred times as long, are accidents and not today's customers.
_STRAY_BLANKS = 10


@recorded("cl.study")
def study(
    data: Source,
    target: str,
    *,
    churned: object = None,
    model: str = "auto",
    formula: str | None = None,
    id: str | None = None,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    categorical: Sequence[str] = (),
    weights: str | None = None,
    folds: int = 5,
    repeats: int = 1,
    test_share: float | str | None = None,
    test: Source | None = None,
    group: str | None = None,
    time: str | None = None,
    payoff: Payoff | str | None = None,
    holdout: float | str = "10%",
    exclude: Any = None,
    seed: int = 0,
    **options: Any,
) -> Study:
    """Audits the table, tries a ladder of models, judges the best out of sample, and lists whom to contact.

    `options` are the other options of `churnlens fit`: value, offer_cost, save_rate, capacity, budget, threshold,
    recall, precision, false_alarm and youden for the decision; class_weight, base_rate, penalty, strength, select
    and errors for the fit; sheet, encoding, separator, date_format, decimal and query for reading.
    """
    reading = ReadOptions(**taken_from(options, ReadOptions))
    fitting = FitOptions(**taken_from(options, FitOptions), seed=seed)
    goal, wishes = Goal.of(payoff, **options), Listing(holdout, exclude, seed)
    kind = model_kind(model, formula, fitting)
    drop, keep, categorical = ([names] if isinstance(names, str) else names for names in (drop, keep, categorical))
    choices = ColumnChoices(target, churned, id, drop, keep, categorical, formula, weights, group, time)

    if is_spark(data):
        from churnlens.spark.sampling import sampled_table

        data = sampled_table(data, reading, id, seed)
    raw, findings = open_table(data, reading), list[Finding]()
    customers = read_customers(raw, choices, read_values(raw, goal, findings), seed)
    raw = raw.slimmed(customers.table)
    if test is None:
        checks = _validation(customers, raw, choices, folds, repeats, test_share, seed)
    elif test_share is not None or time or repeats != 1:
        raise OptionError(f"{option('test')} is the whole validation. Leave out the other ways to validate.")
    else:
        other = open_table(test, replace(reading, query=None))
        tested = read_test_file(other, customers, choices, read_values(other, goal, findings))
        checks = validation.separate_test(customers.sample, tested, other.name, folds, seed)
        findings += _shared_customers(customers, other)

    sample, outcome, method = customers.sample, customers.outcome, Method(kind, customers.terms, fitting)
    # Copies of a row must not be parted by a split, but are no reason to change the linear model's errors.
    for_errors = replace(sample, clusters=None) if customers.independent else sample
    found = investigate(sample, checks, method, goal, outcome.positive, [one_column_candidate(method)])
    trained = trained_model(found.kind, found.trained.scorer, sample, outcome, customers.id, found.promise)
    trained = msgspec.structs.replace(trained, telltales=customers.telltales)
    risks, basis = _every_row(customers, found)
    ids = customers.table.frame[customers.id] if customers.id else None
    pool = _pool(customers, raw, ids, risks, findings)
    subject = Subject(
        "fit",
        raw.name,
        sample,
        outcome,
        meaning=(
            f"Churn means that {outcome.column!r} is {outcome.positive!r}: {sample.event_size:,.0f} of "
            f"{count(sample.size, 'customer')} ({percent(sample.event_size / sample.size)})."
            + (f" Figures are for a true churn rate of {percent(fitting.base_rate)}." if fitting.base_rate else "")
        ),
        rule=f"going by {best_column(sample, seed).column!r} alone",
        excluded=customers.excluded,
        findings=(*customers.findings, *findings),
    )
    fitted = found.trained.regression
    result = Study(
        subject,
        found,
        trained,
        lambda: replace(fitted, sample=for_errors) if fitted else fit_linear(for_errors, method),
        pool,
        _scores(customers, ids, risks, basis),
        wishes,
    )
    result.inputs += (data, test)
    return result


def _validation(
    customers: Customers, raw: RawTable, choices: ColumnChoices, folds: int, repeats: int, share: Any, seed: int
) -> Validation:
    sample = customers.sample
    if share is None and not choices.time:
        return validation.k_fold(sample, folds, repeats, seed)
    if repeats != 1:
        raise OptionError(f"{option('repeats')} is for cross-validation, not for a single held-out part.")
    share = validation.DEFAULT_TEST_SHARE if share is None else fraction(share, "test_share")
    if not choices.time:
        return validation.held_out_share(sample, share, folds, seed)
    name = raw.find(choices.time, "time")
    if customers.table.types[name].kind not in ("date", "number"):
        example = customers.table.frame[name].drop_nulls().first()
        raise ColumnError(f"{option('time')} needs dates or numbers, but {name!r} holds {example!r}.")
    times = customers.table.arrays([name])[name]
    times = times if sample.positions is None else times[sample.positions]
    if blanks := int(np.isnan(times).sum()):
        raise ColumnError(f"Column {name!r} is blank in {count(blanks, 'row')}, and {option('time')} needs it in all.")
    return validation.out_of_time(sample, times, name, share, folds, seed)


def _shared_customers(customers: Customers, other: RawTable) -> list[Finding]:
    if not customers.id or not other.has(customers.id):
        return []
    ours, theirs = customers.table.frame[customers.id], other.read([other.find(customers.id)])[0]
    if not (shared := int(id_keys(theirs).is_in(id_keys(ours).implode()).sum())):
        return []
    message = (
        f"{count(shared, 'row')} of {other.name} have an ID that is also in the training table. "
        "Unless the test file is from a later time, the figures flatter the model."
    )
    return [Finding("test_overlap", message, customers.id, "serious", {"rows": shared})]


def _every_row(customers: Customers, found: Investigation) -> tuple[Floats, pl.Series]:
    """Each row's probability, from a model that did not learn from it wherever there is one, and which it is."""
    rows = customers.table.frame.height
    risks, tested = np.zeros(rows), np.zeros(rows, bool)
    if found.validation.scheme != "test file":
        positions = found.trial.rows.positions
        assert positions is not None
        times = np.bincount(positions, minlength=rows)
        risks, tested = np.bincount(positions, found.evaluation.scores, rows) / np.maximum(times, 1), times > 0
    if len(rest := np.flatnonzero(~tested)):
        scorer = found.trained.scorer
        risks[rest] = probabilities(scorer, take(customers.table.arrays(scorer.columns), rest), len(rest))
    kinds = np.where(tested, 0, np.where(customers.outcome.known, 1, 2))
    return risks, pl.Series("basis", ["out of sample", "in sample", "outcome unknown"]).gather(kinds)


def _scores(customers: Customers, ids: pl.Series | None, risks: Floats, basis: pl.Series) -> pl.DataFrame:
    own = [pl.Series("probability", risks), basis]
    given = [row_numbers(len(risks)) if ids is None else ids, customers.table.frame[customers.outcome.column]]
    return pl.DataFrame(
        [*(c.alias(f"{c.name}_given") if c.name in ("probability", "basis") else c for c in given), *own]
    )


def _pool(customers: Customers, raw: RawTable, ids: pl.Series | None, risks: Floats, findings: list[Finding]) -> Pool:
    outcome, table = customers.outcome, customers.table
    gone = outcome.events.copy()
    labels = table.types[outcome.column].levels
    if alike := [
        label for label in labels if label != outcome.positive and len(labels) > 2 and reads_as_leaving(label)
    ]:
        gone |= table.frame[outcome.column].is_in(alike).fill_null(False).to_numpy()
        message = (
            f"In {outcome.column!r}, {listing(alike)} may also mean leaving. Those customers are not listed, but the "
            f"model counts only {outcome.positive!r} as churn: merge the values if they mean the same."
        )
        findings.append(Finding("other_leavers", message, outcome.column, "serious"))
    if (shown := shown_to_have_left(raw, customers.telltales, [])) is not None:
        gone |= shown & ~outcome.known
    present = still_here(gone, None if customers.independent else ids)
    unknown = present & ~outcome.known
    if unknown.any() and np.count_nonzero(~outcome.known) >= min(_STRAY_BLANKS, len(gone) / 100):
        eligible, who = unknown, f"the {count(unknown.sum(), 'customer')} whose {outcome.column!r} is blank"
    else:
        fate = f"stayed or whose {outcome.column!r} is blank" if unknown.any() else "stayed"
        eligible = present
        who = f"the {count(present.sum(), 'customer')} who {fate}, as if the next period were like the last"

    return Pool(
        customers.table, ids, risks, eligible, f"The contact list is drawn from {who}.", partial(value_column, raw)
    )
