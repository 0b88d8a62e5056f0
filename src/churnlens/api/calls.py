"""The Python calls that started a job, kept so that its report can show them."""

import datetime
import inspect
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from churnlens.evaluation import Payoff
from churnlens.evaluation.confusion import typed
from churnlens.evaluation.payoff import CELLS
from churnlens.tables import redact

P = ParamSpec("P")
R = TypeVar("R")

# Any other list or mapping may hold customers' IDs or rows.
_OF_NAMES = ("drop", "keep", "categorical", "order_numbers", "events", "context")


@dataclass(frozen=True)
class Call:
    """Each argument is Python source. Data is never written out: the argument's own name stands for it."""

    function: str
    arguments: dict[str, str]


def recorded(name: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Sets `calls` on what a function returns, or on what `__init__` makes. A method's call follows its object's."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        signature = inspect.signature(function)

        @wraps(function)
        def run(*arguments: P.args, **options: P.kwargs) -> R:
            result = function(*arguments, **options)
            given = dict(zip(signature.parameters, arguments, strict=False)) | options
            owner: Any = given.pop("self", None)
            made: Any = owner if result is None else result
            made.calls = (*getattr(owner, "calls", ()), Call(name, _written_out(given)))
            return result

        return run

    return decorate


def _written_out(given: dict[str, Any]) -> dict[str, str]:
    if isinstance(given.get("payoff"), Payoff):
        given |= _terms(given.pop("payoff"))
    return {name: _source(value, name in _OF_NAMES) or name for name, value in given.items()}


def _terms(payoff: Payoff) -> dict[str, Any]:
    """As the options that the report's fields stand for."""
    if payoff.save_rate is None:
        return {"payoff": ",".join(f"{cell}={typed(getattr(payoff, cell))}" for cell in CELLS)}
    value = payoff.values if payoff.value is None else payoff.value
    return {"value": value, "offer_cost": payoff.offer_cost, "save_rate": payoff.save_rate}


def _source(value: Any, may_be_several: bool = False) -> str | None:
    """A value as Python source, or None if it is data."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, str | os.PathLike | datetime.date):
        return repr(redact(str(value)))
    if value is None or isinstance(value, int | range) or (isinstance(value, float) and math.isfinite(value)):
        return repr(value)
    if may_be_several and isinstance(value, Mapping):
        pairs = [(_source(key), _source(item)) for key, item in value.items()]
        return "{" + ", ".join(f"{key}: {item}" for key, item in pairs) + "}" if all(map(all, pairs)) else None
    if may_be_several and isinstance(value, list | tuple):
        items = [_source(item) or "" for item in value]
        return f"[{', '.join(items)}]" if all(items) else None
    return None
