"""A campaign's groups and outcomes, from one results file or from an assignment and a later file."""

import dataclasses
import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from churnlens.action.identity import keys_of, respelled
from churnlens.arrays import BLANK, Ints
from churnlens.errors import ColumnError, DataError, LabelError, LimitError, OptionError
from churnlens.findings import Finding
from churnlens.tables import Outcome, RawTable, find_id, read_outcome
from churnlens.tables.outcomes import reads_as_leaving
from churnlens.tables.spelling import LevelIndex, words
from churnlens.wording import count, listing, option

MOST_GROUPS = 20
_CONTROL = re.compile(r"(control|ctrl|hold ?out|held out|untreated|not contacted)( group)?")
# What a campaign may be after, other than that the customer stays.
_RESPONSE = re.compile(
    r"(is|has)?(visit|conver[ts]|buy|order|click|open|respon[ds]|redeem|(re)?activat|saved|success|accept)\w*"
)


@dataclass(frozen=True)
class Groups:
    """`codes` are positions in `names`, or BLANK."""

    column: str
    names: tuple[str, ...]
    codes: Ints
    control: int
    findings: tuple[Finding, ...]


def read_groups(raw: RawTable, group: str, control: object | None) -> Groups:
    column = raw.find(group, "group")
    table = raw.typed([column], {column: "category"})
    names, codes = table.types[column].levels, table.arrays()[column]
    if len(names) < 2:
        raise DataError(f"Column {column!r} must hold a contacted and a control group, not {listing(names) or 'none'}.")
    if len(names) > MOST_GROUPS:
        raise LimitError(
            f"Column {column!r} has {len(names):,} groups; the limit is {MOST_GROUPS}. Is it the right one?"
        )
    if control is None:
        found = [code for code, name in enumerate(names) if _CONTROL.fullmatch(" ".join(words(name)))]
    else:
        found = [code] if (code := LevelIndex(names).code(str(control))) >= 0 else []
    if len(found) != 1:
        wrong = "" if control is None else f"Column {column!r} never holds {control!r}. "
        raise LabelError(f"{wrong}Name the control group with {option('control')}: {listing(names, 10, 'or')}.")
    findings = list(table.findings)
    if blank := int(np.count_nonzero(codes == BLANK)):
        message = f"Column {column!r} gives no group for {count(blank, 'row')}, which are left out."
        findings.append(Finding("blank_groups", message, column, "warning", {"rows": blank}))
    return Groups(column, names, codes, found[0], tuple(findings))


def reads_as_wanted(text: str) -> bool:
    """Whether a name is that of something a campaign aims for, rather than of churn.

    >>> [reads_as_wanted(text) for text in ("visit", "renewed_90d", "not_renewed", "order_cancelled", "churned")]
    [True, True, False, False, False]
    """
    # A response is wanted as staying is, and is negated in the same ways.
    return reads_as_leaving(" ".join("stayed" if _RESPONSE.fullmatch(word) else word for word in words(text))) is False


def read_event(raw: RawTable, outcome: str, churned: object | None, positive: object | None) -> tuple[Outcome, bool]:
    """The outcome, and whether its event is wanted (a visit, a renewal) rather than churn."""
    if churned is not None and positive is not None:
        raise OptionError(f"Give {option('churned')} or {option('positive')}, not both.")
    column = raw.find(outcome, "outcome")
    named_as_wanted = churned is None and (positive is not None or reads_as_wanted(column))
    given = positive if churned is None else churned
    event = read_outcome(raw.read([column])[0], column, given, churn_job=not named_as_wanted, both_classes=False)
    if given is not None:
        return event, churned is None
    # Classes such as active and cancelled speak for themselves, whatever the column is called.
    wanted = named_as_wanted and event.positive.lower() in ("1", "true", "yes", "y", "t")
    meaning, other = ("what the campaign was after", "churned") if wanted else ("churn", "positive")
    message = f"{column!r} = {event.positive!r} is taken to be {meaning}. If it is not, name it with {option(other)}."
    findings = [finding for finding in event.findings if finding.code != "event_chosen"]
    return dataclasses.replace(event, findings=(*findings, Finding("campaign_event", message, column))), wanted


def id_columns(assigned: RawTable, later: RawTable, given: str | None, ignoring: list[str]) -> tuple[str, str]:
    """The ID column of each file. They need not have the same name."""
    names = [raw.find(given) if given and raw.has(given) else None for raw in (assigned, later)]
    if given and not any(names):
        assigned.find(given, "id")
    ours = names[0] or find_id(assigned, ignoring) or assigned.columns[0]
    theirs = names[1] or (later.find(ours) if later.has(ours) else find_id(later, ignoring))
    if theirs is None or ours in ignoring:
        raise ColumnError(f"No ID column joins {assigned.name} to {later.name}. Name it with {option('id')}.")
    return ours, theirs


def repeated_ids(raw: RawTable, column: str) -> list[Finding]:
    keys = keys_of(raw.read([column])[0]).drop_nulls()
    if not (repeats := len(keys) - keys.n_unique()):
        return []
    message = f"{column!r} repeats an ID in {count(repeats, 'row')} of {raw.name}. List each customer once"
    return [Finding("campaign_repeated_id", f"{message}, or the effect looks surer than it is.", column, "warning")]


def all_left(later: RawTable) -> Outcome:
    """For a list of leavers, which needs no column to say so."""
    everyone = np.ones(len(later.read(later.columns[:1])[0]), bool)
    return Outcome("listed as a leaver", "True", "False", everyone, everyone)


def joined(
    event: Outcome, assigned: RawTable, later: RawTable, columns: tuple[str, str], if_absent: bool | None = None
) -> Outcome:
    """The later file's outcomes, in the rows of the assignment. `if_absent` is that of a customer whom it omits."""
    if repeats := repeated_ids(assigned, columns[0]):
        raise DataError(repeats[0].message)
    ours = keys_of(assigned.read(columns[:1])[0])
    theirs = respelled(keys_of(later.read(columns[1:])[0]), ours)
    if (ours == columns[1]).any():
        raise DataError(f"{later.name} begins with a customer's ID. Add a first line that names the column.")
    answers = pl.DataFrame({"key": theirs, "event": event.events}).filter(event.known).unique()
    rows = ours.to_frame("key").join(answers, on="key", how="left", maintain_order="left")
    if clashes := rows.height - len(ours):
        raise DataError(
            f"{later.name} gives {count(clashes, 'customer')} both outcomes in {event.column!r}. Keep one row for each."
        )
    known, events = rows["event"].is_not_null().to_numpy(), rows["event"].fill_null(False).to_numpy()
    if not known.any():
        raise DataError(
            f"No ID in {columns[0]!r} of {assigned.name} has an outcome under {columns[1]!r} in {later.name}. "
            f"Name the column that they share with {option('id')}."
        )
    findings = [finding for finding in event.findings if finding.code != "blank_outcomes"]
    if if_absent is not None:
        events, known = np.where(known, events, if_absent), ours.is_not_null().to_numpy()
        if (events[known] != if_absent).all():
            raise DataError(
                f"{later.name} lists every customer of the campaign, so it is hardly of leavers only. Leave out "
                f"{option('leavers_only', True)}, and name the column that says who left with {option('target')}."
            )
    elif absent := len(known) - int(np.count_nonzero(known)):
        if answers["event"].n_unique() == 1:
            raise DataError(
                f"{later.name} has only one outcome in {event.column!r}, and none for {count(absent, 'customer')} of "
                f"the campaign. If it lists only those who left, give {option('leavers_only', True)}. Otherwise add "
                "the missing rows, so that it lists both those who left and those who stayed."
            )
        message = (
            f"{later.name} has no outcome for {count(absent, 'customer')} of the campaign, who are left out. "
            "If they are missing because they left, add them: the result is biased without them."
        )
        findings.append(Finding("outcomes_absent", message, event.column, "warning", {"customers": absent}))
    return dataclasses.replace(event, events=events, known=known, findings=tuple(findings))
