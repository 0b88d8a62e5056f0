"""Arithmetic that builds SQL, so that the code which computes a model's terms on arrays can also write them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlglot import exp

from churnlens.errors import LimitError
from churnlens.regression.expressions import Apply, Column, Expression, columns_of, compute

MOST_PARTS = 1_000_000

# PostgreSQL raises an error where a double would overflow or underflow, so exp and power stop short of both.
_MOST_LOG, _LEAST_LOG = 709.78, -600.0
_TERMS_IN_A_SUM = 50


@dataclass(frozen=True, eq=False)
class Sql:
    """A value in a query. `size` counts its parts as they will be written, repeats included."""

    node: Any
    size: int = 1

    def __post_init__(self) -> None:
        if self.size > MOST_PARTS:
            raise LimitError(
                f"A term of this model would take more than {MOST_PARTS:,} parts to write in SQL. Simplify the "
                "formula, or score with `churnlens score`."
            )

    def __add__(self, other: "Value") -> "Sql":
        return binary(exp.Add, self, other)

    def __sub__(self, other: "Value") -> "Sql":
        return self if other == 0 else binary(exp.Sub, self, other)

    def __mul__(self, other: "Value") -> "Sql":
        return self if other == 1 else binary(exp.Mul, self, other)


Value = Sql | float | str


def sql(value: Value) -> Sql:
    """Numbers get an exponent, which makes them doubles rather than decimals that may overflow."""
    if isinstance(value, Sql):
        return value
    if isinstance(value, str):
        return Sql(exp.Literal.string(value))
    if np.isnan(value):
        return as_double(Sql(exp.Null()))
    digits = repr(abs(float(value)))
    literal = exp.Literal(this=digits if "e" in digits else f"{digits.removesuffix('.0')}e0", is_string=False)
    return Sql(exp.Neg(this=literal) if value < 0 else literal)


def built(make: Callable[..., Any], *values: Value) -> Sql:
    parts = [sql(value) for value in values]
    return Sql(make(*(part.node for part in parts)), 1 + sum(part.size for part in parts))


def binary(kind: Any, a: Value, b: Value) -> Sql:
    def bracketed(node: Any) -> Any:  # sqlglot adds no parentheses of its own
        return exp.Paren(this=node) if isinstance(node, exp.Binary) and not isinstance(node, exp.Func) else node

    return built(lambda left, right: kind(this=bracketed(left), expression=bracketed(right)), a, b)


def call(function: Any, first: Value, *others: Value) -> Sql:
    def make(this: Any, *rest: Any) -> Any:
        if function in (exp.Greatest, exp.Least):
            return function(this=this, expressions=list(rest))
        return function.from_arg_list([this, *rest])

    return built(make, first, *others)


def written(node: Any, dialect: str) -> str:
    # No argument of these is ever null. Claiming the dialect's own rule for nulls keeps sqlglot from repeating them.
    for extreme in node.find_all(exp.Greatest, exp.Least):
        extreme.set("ignore_nulls", dialect == "duckdb")
    return node.sql(dialect)


def as_double(value: Value) -> Sql:
    return built(lambda node: exp.Cast(this=node, to=exp.DataType.build("double")), value)


def case(branches: Sequence[tuple[Value, Value]], otherwise: Value | None = None, of: Sql | None = None) -> Sql:
    """The value of the first branch whose test holds or, with `of`, whose first item equals that."""
    parts = [built(lambda test, then: exp.If(this=test, true=then), *branch) for branch in branches]
    default = None if otherwise is None else sql(otherwise)
    node = exp.Case(this=of and of.node, ifs=[part.node for part in parts], default=default and default.node)
    return Sql(node, sum(part.size for part in (*parts, default, of) if part))


def clamped(value: Sql, low: float, high: float) -> Sql:
    return call(exp.Least, call(exp.Greatest, value, low), high)


def total(values: Sequence[Value]) -> Sql:
    """A long sum is nested in groups, since databases limit an expression's depth to about a thousand."""
    if len(values) > _TERMS_IN_A_SUM:
        groups = (total(values[start : start + _TERMS_IN_A_SUM]) for start in range(0, len(values), _TERMS_IN_A_SUM))
        return total([built(lambda node: exp.Paren(this=node), group) for group in groups])
    result = sql(values[0] if values else 0.0)
    for value in values[1:]:
        result = built(lambda left, right: exp.Add(this=left, expression=right), result, value)
    return result


def _log(a: Sql) -> Sql:
    return case([(binary(exp.GT, a, 0), call(exp.Ln, a))])


def _exp(a: Sql) -> Sql:
    return case([(binary(exp.LT, a, _LEAST_LOG), 0), (binary(exp.LT, a, _MOST_LOG), call(exp.Exp, a))])


def _power(a: Sql, b: Sql) -> Sql:
    size = b * call(exp.Ln, call(exp.Abs, a))
    no_real_root = binary(exp.And, binary(exp.LT, a, 0), binary(exp.NEQ, b, call(exp.Floor, b)))
    return case(
        [
            (binary(exp.EQ, a, 0), case([(binary(exp.GT, b, 0), 0), (binary(exp.EQ, b, 0), 1)])),
            (no_real_root, np.nan),
            (binary(exp.LT, size, _LEAST_LOG), 0),
            (binary(exp.LT, size, _MOST_LOG), call(exp.Pow, a, b)),
        ]
    )


def _comparison(test: Any, opposite: Any) -> Callable[[Sql, Sql], Sql]:
    return lambda a, b: as_double(case([(binary(test, a, b), 1), (binary(opposite, a, b), 0)]))


# Null stands for a blank, and for a step with no finite result.
OPERATIONS: dict[str, Callable[..., Sql]] = {
    "log": _log,
    "log1p": lambda a: _log(a + 1),
    "log2": lambda a: binary(exp.Div, _log(a), np.log(2)),
    "log10": lambda a: binary(exp.Div, _log(a), np.log(10)),
    "sqrt": lambda a: case([(binary(exp.GTE, a, 0), call(exp.Sqrt, a))]),
    "exp": _exp,
    "abs": lambda a: call(exp.Abs, a),
    "blank": lambda a: case([(binary(exp.Is, a, Sql(exp.Null())), 1)], 0),
    "+": Sql.__add__,
    "-": Sql.__sub__,
    "*": Sql.__mul__,
    "/": lambda a, b: binary(exp.Div, a, call(exp.Nullif, b, 0)),
    "**": _power,
    "max": lambda a, b: case([(binary(exp.GTE, a, b), a), (binary(exp.LT, a, b), b)]),
    ">": _comparison(exp.GT, exp.LTE),
    ">=": _comparison(exp.GTE, exp.LT),
    "<": _comparison(exp.LT, exp.GTE),
    "<=": _comparison(exp.LTE, exp.GT),
    "==": _comparison(exp.EQ, exp.NEQ),
    "!=": _comparison(exp.NEQ, exp.EQ),
}


def translated(expression: Expression, column: Callable[[str], Sql]) -> Sql:
    """What `compute` gives, in SQL."""
    if isinstance(expression, Column):
        return column(expression.name)
    if not isinstance(expression, Apply) or not columns_of(expression):
        return sql(float(compute(expression, {})))
    arguments = [translated(argument, column) for argument in expression.arguments]
    if expression.operation == "**" and expression.arguments[1] in (2, 3):
        return call(exp.Pow, *arguments)
    return OPERATIONS[expression.operation](*arguments)
