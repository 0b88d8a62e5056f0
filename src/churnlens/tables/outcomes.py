"""Which rows are the event: chosen by meaning, never by sort order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from churnlens.arrays import BLANK, Bools
from churnlens.errors import LabelError
from churnlens.findings import Finding
from churnlens.tables.categories import Encoded, encode, read_category
from churnlens.tables.columns import is_opaque
from churnlens.tables.frames import to_series
from churnlens.tables.schema import TypedColumn, to_array
from churnlens.tables.spelling import MISSING, TRUTH, LevelIndex, fold, words
from churnlens.wording import count, listing, option

# The classes of a column that holds the date on which each customer left.
DATED, UNDATED = "a date", "no date"

_STAND_IN_DATE = (
    r"\b(?:0001|1753|1899|190[01]|2[019]99|2[1-9]00|[3-9]000|4712|9999)(?:\d{4})?\b|1970\W01\W01|\b0?1\W0?1\W1970\b"
)
_LEAVING = re.compile(
    r"(?:is|has)?(?:churn\w*|attri(?:t|ted|tion|te)|left|leave[rs]?|leavers|leaving|exit(?:ed)?|cancel\w*|lost|laps(?:e|ed)"
    r"|inactiv[eo]|inactif|inaktiv|closed|terminat\w+|unsubscribed?|defect(?:ed|or|ion)|depart(?:ed|ure)|dropout|dropped"
    r"|gone|quit|expired|former|deactivated|disconnected|dormant|gekundigt|abgewandert|resilie|parti|perdu|baja)"
)
_STAYING = re.compile(
    r"(?:is|has)?(?:stay\w*|retain\w*|retention|renew\w*|activ[eo]|actif|aktiv|existing|current|loyal|remain\w*|kept"
    r"|return(?:s|ed|ing|er|customer)?|\w*again|repeat\w*|repurchase[ds]?|reorder(?:ed)?|rebuy|surviv\w+|alive|continu\w+"
    r"|(?:re)?subscri(?:bed?|bers?)|purchas(?:e|ed|es)|bought|(?:re)?ordered|(?:re)?booked|paying|live|open|still\w*"
    r"|back|geblieben|reste|fidele)"
)
_NEGATIONS = {"not", "no", "non", "never", "didn", "didnt", "won", "wont", "nicht", "kein", "pas", "without", "false"}
_AVERTED = {"free", "saved", "withdrawn", "reversed", "prevented", "averted"}
_NAMES_WITHOUT_MEANING = {"y", "target", "label", "class", "outcome", "event", "flag", "response", "actual"}
_NEGATING_PREFIX = re.compile("^(?:not|non|no|un)")


@dataclass(frozen=True)
class Outcome:
    """`events` is False where the outcome is blank. `negative` is "the rest" if there are more than two classes."""

    column: str
    positive: str
    negative: str
    events: Bools
    known: Bools
    findings: tuple[Finding, ...] = ()


def read_outcome(
    values: Any, column: str, wanted: object | None, *, churn_job: bool, both_classes: bool = True
) -> Outcome:
    """`values` is a column of a Table's frame or any one-dimensional array-like.

    >>> read_outcome(["stayed", "Churned ", "n/a"], "status", None, churn_job=True).events.tolist()
    [False, True, False]
    """
    flag = option("churned" if churn_job else "positive")
    is_dates = isinstance(values, pl.Series) and values.dtype.is_temporal()
    if wanted == DATED or (wanted is None and is_dates and reads_as_leaving(column)):
        values, wanted = whether_dated(to_series(values)), DATED
    classes, rows, known = _classes(values, column, wanted)
    if not classes:
        raise LabelError(f"Column {column!r} holds no outcomes: all of it is blank.")
    if both_classes and len(classes) == 1:
        blanks = "" if known.all() else " Blank cells are unknown outcomes: fill them in if they mean the other class."
        raise LabelError(
            f"Column {column!r} has only one class, {classes[0]!r}. Rows of both outcomes are needed.{blanks}"
        )
    findings = []
    if wanted is None:
        positive = _by_meaning(classes, column, churn_job, flag)
        message = f"The event is {column!r} = {positive!r}. Choose another value with {flag}."
        findings.append(Finding("event_chosen", message, column, details={"positive": positive}))
    elif (code := LevelIndex(classes).code(str(wanted))) >= 0:
        positive = classes[code]
    elif len(classes) == 1:
        positive = str(wanted)
    else:
        raise LabelError(f"Column {column!r} never holds {wanted!r}. Give {flag} one of {listing(classes, 10, 'or')}.")
    others = [label for label in classes if label != positive]
    if len(others) > 1:
        message = f"Column {column!r} has {len(classes):,} values: {positive!r} stands against {listing(others)}."
        findings.append(Finding("classes_combined", message, column))
    if blank := len(known) - int(np.count_nonzero(known)):
        message = f"Column {column!r} gives no outcome for {count(blank, 'row')}, which count as neither class."
        findings.append(Finding("blank_outcomes", message, column, "warning", {"rows": blank}))
    if positive not in classes:
        events = np.zeros_like(known)
    elif rows.dtype == bool:
        events = rows.copy() if TRUTH[fold(positive)] else known & ~rows
    else:
        events = rows == classes.index(positive)
    if churn_job and wanted is None and 2 * np.count_nonzero(events) > np.count_nonzero(known):
        _require_meaning(column, positive, flag)
    return Outcome(column, positive, others[0] if len(others) == 1 else "the rest", events, known, tuple(findings))


def whether_dated(cells: pl.Series) -> pl.Series:
    """A column of leaving dates, typed or as text, as two classes. Databases write "never" as 9999-12-31 and such."""
    text = cells.cast(pl.String)
    is_dated = (text.str.contains("[1-9]") & ~text.str.contains(_STAND_IN_DATE)).fill_null(False)
    return is_dated.replace_strict({True: DATED, False: UNDATED}, return_dtype=pl.Enum([DATED, UNDATED]))


def _classes(values: Any, column: str, wanted: object | None) -> tuple[list[str], Any, Bools]:
    """The classes present; each row's position among them, or for 0 and 1 whether it is 1; and which rows have one."""
    if not (type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "biuf"):
        values = to_series(values, column)
        if is_opaque(values):
            raise LabelError(f"Column {column!r} must hold one plain value for each row.")
        dtype = values.dtype
        if (dtype.is_integer() or dtype.is_float() or dtype == pl.Boolean) and not values.has_nulls():
            values = values.to_numpy()
    if isinstance(values, np.ndarray):
        ones = values if values.dtype == bool else values == 1
        events = np.count_nonzero(ones)
        if values.dtype == bool or np.count_nonzero(values != 0) == events:
            names = ("False", "True") if values.dtype == bool else ("0", "1")
            present = [name for name, rows in zip(names, (len(ones) - events, events), strict=True) if rows]
            return present, ones, np.ones(len(ones), bool)
    encoded = encode(to_series(values))
    if encoded is None:
        raise LabelError(f"Column {column!r} has too many different values to be an outcome. Name another column.")
    typed = _without_missing(read_category(encoded), wanted)
    codes = to_array(typed.values, typed.type)
    return list(typed.type.levels), codes, codes != BLANK


def _without_missing(typed: TypedColumn, wanted: object | None) -> TypedColumn:
    """Words such as "unknown" are blanks among outcomes, unless one is named as the event."""
    missing = MISSING if wanted is None else MISSING - {fold(str(wanted))}
    levels = list(typed.type.levels)
    labels = [None if fold(level) in missing else level for level in levels]
    if labels == levels:
        return typed
    kept = [label for label in labels if label is not None]
    return read_category(Encoded(kept, Encoded(levels, typed.values).relabelled(labels, kept)))


def _by_meaning(classes: Sequence[str], column: str, churn_job: bool, flag: str) -> str:
    means = "that the customer left" if churn_job else "the event"
    question = f"Name the value that means {means} with {flag}."
    if len(classes) > 2:
        if sum(not re.match(r"\d+[-/.]\w+[-/.]\d|\d{8}$", label) for label in classes) <= 1:  # one may say "active"
            question = f"If any date there means {means}, give {flag} {DATED!r}."
        raise LabelError(f"Column {column!r} has {len(classes):,} values, not two: {listing(classes)}. {question}")
    leaving = [label for label in classes if reads_as_leaving(label) is True]
    if len(leaving) == 1:
        return leaving[0]
    if len(classes) == 1 and reads_as_leaving(classes[0]) is False:
        return "churned"
    truths = {(TRUTH | {"-1": False, "positive": True, "negative": False}).get(fold(label)): label for label in classes}
    if None in truths or len(truths) < len(classes):
        raise LabelError(f"Column {column!r} holds {listing(classes)}, and it is not clear which is which. {question}")
    if churn_job and reads_as_leaving(column) is False:
        raise LabelError(
            f"The name {column!r} reads as staying, so of {listing(classes)} the churners may be "
            f"{truths.get(False, 'the others')!r}. {question}"
        )
    return truths.get(True) or {"0": "1", "no": "Yes"}.get(fold(classes[0]), "True")


def _require_meaning(column: str, commoner: str, flag: str) -> None:
    """Most customers usually stay, so the commoner value is taken for churn only if something says that it is."""
    if not (reads_as_leaving(column) or reads_as_leaving(commoner) or set(words(column)) <= _NAMES_WITHOUT_MEANING):
        raise LabelError(
            f"Most rows have {column!r} = {commoner!r}, and nothing in those words says that the customer left. "
            f"Name the value that does with {flag}."
        )


def reads_as_leaving(text: str) -> bool | None:
    """True for leaving, False for staying, None for neither.

    >>> [reads_as_leaving(text) for text in ("Attrited Customer", "not_churned", "nonrenewal", "boughtAgain", "y")]
    [True, False, True, False, None]
    """
    parts = words(text)
    for pattern, meaning in ((_LEAVING, True), (_STAYING, False)):
        for place, word in enumerate(parts):
            if pattern.fullmatch(word):
                # "churn_no" is negated, but "Churn (yes/no)" is not.
                after = parts[place + 1 :] if len(parts) == place + 2 else []
                return meaning == (_NEGATIONS.isdisjoint([*parts[:place], *after]) and _AVERTED.isdisjoint(after))
            if pattern.fullmatch(_NEGATING_PREFIX.sub("", word)):
                return not meaning
    return None
