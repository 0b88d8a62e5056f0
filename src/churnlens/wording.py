"""Numbers, lists and option names as they are written in messages and verdicts."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

UNDEFINED = "undefined"

_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_on_command_line = ContextVar("on_command_line", default=False)


@contextmanager
def command_line_spelling() -> Iterator[None]:
    """Within the block, `option` spells flags."""
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


def option(name: str, value: object = None) -> str:
    """An option as this user would type it: ``--date-format`` in a shell, ``date_format=`` in Python.

    >>> option("window"), option("window", "30d"), option("save_rate", 0.2)
    ('window=', "window='30d'", 'save_rate=0.2')
    """
    if not _on_command_line.get():
        return f"{name}=" if value is None else f"{name}={value!r}"
    flag = f"--{name.replace('_', '-')}"
    return flag if value is None or value is True else f"{flag} {value}"


def printable(text: object) -> str:
    """Users' text with anything that could steer a terminal or break a chart replaced by a space."""
    return _CONTROL_CHARACTERS.sub(" ", str(text))


def count(amount: float, noun: str, plural: str | None = None) -> str:
    """
    >>> count(1, "row"), count(7043, "row")
    ('1 row', '7,043 rows')
    """
    return f"{amount:,.0f} {noun if round(amount) == 1 else plural or noun + 's'}"


def percent(share: float | None, decimals: int = 1) -> str:
    """
    >>> percent(0.2654), percent(float("nan"))
    ('26.5%', 'undefined')
    """
    return UNDEFINED if share is None or math.isnan(share) else f"{share:z.{decimals}%}"


def money(amount: float | None) -> str:
    """An amount in the user's own currency, which is never named.

    >>> money(68105.2), money(-2.5)
    ('68,105', '-2.50')
    """
    if amount is None or math.isnan(amount):
        return UNDEFINED
    return f"{amount:z,.0f}" if abs(amount) >= 100 or amount == round(amount) else f"{amount:z,.2f}"


def number(value: float | None, digits: int = 4) -> str:
    """A figure to `digits` significant digits, with whole thousands spelled out.

    >>> number(0.845123), number(1321.717), number(3.2e-120)
    ('0.8451', '1,322', '3.2e-120')
    """
    if value is None or math.isnan(value):
        return UNDEFINED
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:z.{digits}g}"


def listing(items: Iterable[object], most: int = 6, last: str = "and") -> str:
    """Quoted names in a sentence.

    >>> listing(["a", "b", "c"]), listing("abcd", most=2)
    ("'a', 'b' and 'c'", "'a', 'b' and 2 more")
    """
    names = [repr(item) for item in items]
    if len(names) > most:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return names[0] if len(names) == 1 else f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
