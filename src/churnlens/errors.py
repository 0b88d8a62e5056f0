"""The errors a user can cause. Each message names the column, the value and the remedy; anything else is a bug."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


class ChurnlensError(ValueError):
    """Bad input or usage. The command line shows the message alone and exits with status 2."""


class FileError(ChurnlensError):
    """A file, folder or database cannot be read or written."""


class ColumnError(ChurnlensError):
    """A column is absent, ambiguous or holds values that cannot be used."""


class LabelError(ChurnlensError):
    """The outcome column does not say which rows are the event."""


class OptionError(ChurnlensError):
    """An option is out of range, or options contradict each other."""


class FormulaError(ChurnlensError):
    """A formula cannot be parsed or evaluated."""


class DataError(ChurnlensError):
    """The data is readable but cannot support the job asked for."""


class LimitError(ChurnlensError):
    """The input is past a stated limit."""


class ModelFileError(ChurnlensError):
    """A model file is damaged, foreign or from a newer version."""


def last_taker_of_options(function: F) -> F:
    """For a function that gets the keywords no one else has taken: one that it does not know is the user's slip."""
    code = function.__code__
    known = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    counterparts = {"positive": "churned", "churned": "positive"}

    @wraps(function)
    def checked(*arguments: Any, **options: Any) -> Any:
        for name in options:
            if name not in known:
                remedy = f"Use {counterparts[name]}=." if name in counterparts else "See help() on this function."
                raise OptionError(f"{name}= is not an option here. {remedy}")
        return function(*arguments, **options)

    return cast(F, checked)
