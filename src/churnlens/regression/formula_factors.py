"""What one factor of a formula asks for. Its code is parsed, never run."""

import ast
import math
import re
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from churnlens.errors import FormulaError
from churnlens.regression.expressions import FUNCTIONS, Apply, Column, Expression, columns_of

CALLS = ("C", "I", "poly", "spline", *FUNCTIONS)
PLACEHOLDER = re.compile(r"_\d+")

_MOST_DEGREES = 10
_MOST_KNOTS = 20
_MOST_NESTING = 40
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_USAGE = {
    "C": "Write C(column) or C(column, baseline='level').",
    "poly": f"Write poly(column, 2), with a degree from 1 to {_MOST_DEGREES}.",
    "spline": f"Write spline(column), spline(column, knots=5) with 3 to {_MOST_KNOTS} knots, or knots=[1, 12, 48].",
}
_ARITHMETIC = f"A term may use columns, numbers, + - * / **, comparisons and {', '.join(FUNCTIONS)}."


class FactorSpec(Struct, frozen=True):
    label: str
    expression: Expression
    shape: Literal["plain", "category", "poly", "spline"] = "plain"
    baseline: str | None = None
    degree: int = 0
    knots: int | tuple[float, ...] = 0  # how many, or where

    @classmethod
    def of(cls, column: str) -> "FactorSpec":
        return cls(column, Column(column))

    @property
    def columns(self) -> tuple[str, ...]:
        return columns_of(self.expression)


def read_factor(code: str, names: Sequence[str]) -> FactorSpec:
    """`code` names the columns _0, _1, ... after their places in `names`."""
    if PLACEHOLDER.fullmatch(code):
        return FactorSpec.of(names[int(code[1:])])
    label = re.sub(r"""('[^']*'|"[^"]*")|\b_(\d+)\b""", lambda match: match[1] or names[int(match[2])], code)
    call = _call_name(code)
    try:
        node = ast.parse(code, mode="eval").body
        spec = _shaped(node, call, label, names) if isinstance(node, ast.Call) and call in _USAGE else None
        spec = spec or FactorSpec(label, _expression(node, names))
        if not spec.columns:
            raise ValueError
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError):
        raise FormulaError(f"The term {label!r} cannot be read. {_USAGE.get(call, _ARITHMETIC)}") from None
    return spec


def _call_name(code: str) -> str:
    name = code.partition("(")[0].strip().lower()
    return next((call for call in CALLS if call.lower() == name), "")


def _shaped(node: ast.Call, call: str, label: str, names: Sequence[str]) -> FactorSpec:
    keyword, setting = {"C": ("baseline", None), "poly": ("degree", 2), "spline": ("knots", 4)}[call]
    subject, *settings = [*node.args, *(given.value for given in node.keywords)]
    if len(settings) > 1 or any(given.arg != keyword for given in node.keywords):
        raise ValueError
    value: Any = ast.literal_eval(settings[0]) if settings else setting
    expression = _expression(subject, names)
    if call == "C" and isinstance(expression, Column):
        return FactorSpec(expression.name, expression, "category", baseline=None if value is None else str(value))
    if call == "poly" and value in range(1, _MOST_DEGREES + 1):
        return FactorSpec(label, expression, "poly", degree=int(value))
    if call == "spline":
        knots = value if isinstance(value, int) else tuple(sorted(set(map(_finite, value))))
        if 3 <= (knots if isinstance(knots, int) else len(knots)) <= _MOST_KNOTS:
            return FactorSpec(label, expression, "spline", knots=knots)
    raise ValueError


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError
    return float(value)


def _expression(node: ast.expr, names: Sequence[str], depth: int = 0) -> Expression:
    def apply(operation: str, *arguments: ast.expr) -> Expression:
        return Apply(operation, tuple(_expression(argument, names, depth + 1) for argument in arguments))

    match node:
        case _ if depth > _MOST_NESTING:
            raise ValueError
        case ast.Name(name) if PLACEHOLDER.fullmatch(name):
            return Column(names[int(name[1:])])
        case ast.Constant(int() | float() as value):
            return _finite(value)
        case ast.UnaryOp(ast.USub(), operand):
            return apply("-", ast.Constant(0), operand)
        case ast.BinOp(a, operator, b) | ast.Compare(a, [operator], [b]) if type(operator) in _OPERATORS:
            return apply(_OPERATORS[type(operator)], a, b)
        case ast.Call(ast.Name("I" | "i"), [argument], []):
            return _expression(argument, names, depth + 1)
        case ast.Call(ast.Name(function), [argument], []) if function.lower() in FUNCTIONS:
            return apply(function.lower(), argument)
    raise ValueError
