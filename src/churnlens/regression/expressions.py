"""Arithmetic on columns as a tree of data, so that neither a formula nor a model file is ever run as code."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct

from churnlens.arrays import Columns, Floats


def _comparison(test: np.ufunc) -> Callable[[Any, Any], Any]:
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, test(a, b))


FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "log": np.log,
    "log1p": np.log1p,
    "log2": np.log2,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
}
UNARY: dict[str, Callable[[Any], Any]] = {**FUNCTIONS, "blank": lambda a: np.isnan(a).astype(float)}
BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, np.power(a, b)),
    "max": np.maximum,
    ">": _comparison(np.greater),
    ">=": _comparison(np.greater_equal),
    "<": _comparison(np.less),
    "<=": _comparison(np.less_equal),
    "==": _comparison(np.equal),
    "!=": _comparison(np.not_equal),
}


class Column(Struct, frozen=True, tag="column"):
    name: str


class Apply(Struct, frozen=True, tag="apply"):
    operation: str
    arguments: "tuple[Expression, ...]"

    def __post_init__(self) -> None:
        if len(self.arguments) not in (1, 2) or self.operation not in (UNARY if len(self.arguments) == 1 else BINARY):
            raise ValueError(f"no operation {self.operation!r} takes {len(self.arguments)} arguments")


Expression = Column | Apply | float


def columns_of(expression: Expression) -> tuple[str, ...]:
    if isinstance(expression, Apply):
        return tuple(dict.fromkeys(name for argument in expression.arguments for name in columns_of(argument)))
    return (expression.name,) if isinstance(expression, Column) else ()


def compute(expression: Expression, columns: Columns) -> Floats:
    """One value per row. Where a step has no finite result, as in log(0), the value is blank (NaN)."""
    if isinstance(expression, Column):
        return columns[expression.name]
    if not isinstance(expression, Apply):
        return np.asarray(expression, dtype=float)
    arguments = [compute(argument, columns) for argument in expression.arguments]
    operation: Callable[..., Any] = (UNARY if len(arguments) == 1 else BINARY)[expression.operation]
    with np.errstate(all="ignore"):
        result = operation(*arguments)
    return np.where(np.isinf(result), np.nan, result)
