"""Customers who are known to have left: by an event such as account_closed, or by the customer table."""

import re
from collections.abc import Iterable, Mapping

import narwhals as nw

from churnlens.history.clock import DAY
from churnlens.history.ledger import Frame, Ledger
from churnlens.tables import ColumnType

# A status bears no date. It counts as later than every cutoff, so it is known only as the log ends.
UNDATED = 2**62

_WHO = r"(account|acct|subscription|membership|member|contract|customer|client|user|profile)s?"
_GONE = r"(closed?|closures?|delet(e|ed|ions?)|deactivat(e|ed|ions?)|terminat(e|ed|ions?))"
_CANCELLED = r"cancel(l?ed|l?ations?)?"
_CHURNED = r"churn(ed)?"
_ENDED = rf"({_GONE}|{_CANCELLED}|{_CHURNED})"
_ACCOUNT_ENDED = rf"({_WHO})?({_WHO}{_ENDED}|{_ENDED}{_WHO}|{_CHURNED})(by[a-z]+)?"
_OTHER_THINGS = re.compile(
    r"\b(order|ticket|case|support|issue|complaint|chat|deliver|ship|cart|item|pay|invoice|app|session|mail|email|"
    r"newsletter|marital|opened|resolved)"
)
_STATUS = re.compile(rf"({_WHO}|current|lifecycle)?(status|state|stage|standing)")
_LEFT = re.compile(rf"(is|has|date)?({_WHO})?({_ENDED}|left)({_WHO})?(at|on|date|time|flag)?")
_ACTIVE = re.compile(rf"(is)?({_WHO})?(is)?active(flag)?")


def _letters(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())


def exit_columns(types: Mapping[str, ColumnType]) -> tuple[str, ...]:
    """The columns of a customer table that can say who has left: a status, a flag or a date.

    >>> exit_columns(dict.fromkeys(["AccountStatus", "order_status", "is_active", "plan"], ColumnType("category")))
    ('AccountStatus', 'is_active')
    """
    return tuple(
        name
        for name, type in types.items()
        if _LEFT.fullmatch(_letters(name))
        or (type.kind != "date" and any(like.fullmatch(_letters(name)) for like in (_STATUS, _ACTIVE)))
    )


def exit_in_column(name: str, type: ColumnType, values: nw.Expr) -> nw.Expr:
    """When the customer left, or null."""
    if type.kind == "date":
        return values
    if _STATUS.fullmatch(_letters(name)):
        says_so = _reads(values, rf"{_ACCOUNT_ENDED}|{_ENDED}|left")
    else:
        words = ["0", "0.0", "false", "f", "no", "n"]
        if not _ACTIVE.fullmatch(_letters(name)):
            words = ["1", "1.0", "true", "t", "yes", "y"]
        says_so = values.cast(nw.String).str.strip_chars().str.to_lowercase().is_in(words)
    return nw.when(says_so).then(nw.lit(UNDATED, nw.Int64))


def event_subject(name: str, other_words: Iterable[str]) -> str:
    """What a bare "closed" is about in an event table, going by its name and by its columns and types, in words."""
    if any(map(_OTHER_THINGS.search, (name, *other_words))):
        return "other"
    return "account" if re.search(r"\b(account|subscription|membership|contract)", name) else "unsaid"


def exit_in_event(table: str, subject: str, types: nw.Expr | None, time: nw.Expr) -> nw.Expr | None:
    """The time of an event that ends the account, or null. None if no row of the table can be one."""
    if re.fullmatch(_ACCOUNT_ENDED, _letters(table)):
        return time
    # On its own, "cancelled" is more often said of an order.
    bare = {"account": f"|{_ENDED}", "unsaid": f"|{_GONE}"}.get(subject, "")
    return None if types is None else nw.when(_reads(types, _ACCOUNT_ENDED + bare)).then(time)


def _reads(values: nw.Expr, pattern: str) -> nw.Expr:
    return values.cast(nw.String).str.to_lowercase().str.replace_all("[^a-z]", "").str.contains(f"^({pattern})$")


def departures(ledger: Ledger, active: Frame, cutoff: int, end: int) -> Frame | None:
    """Those of the `active` who had left, with no order since, and when. None if no table can say.

    A cutoff within the log knows only what is dated before it. At the log's end, all that the tables say is known.
    """
    left = nw.col("left")
    # A date such as 9999-12-31 stands for "never".
    known = (left < end + 365 * DAY) | (left == UNDATED) if cutoff >= end else left < cutoff
    sides = [side.lazy() for side in ledger.sides.values() if "left" in side.collect_schema()]
    if not sides:
        return None
    exits = nw.concat([side.filter(known).select("customer", "left") for side in sides])
    # A bare date stands for its whole day.
    is_final = (left >= nw.col("time")) | (left == nw.col("time") // DAY * DAY)
    return exits.join(active.select("customer", "time"), on="customer").filter(is_final).select("customer", "left")
