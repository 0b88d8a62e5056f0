"""Fitted terms written back as a formula that gives them again."""

import re
from collections.abc import Iterable

from churnlens.regression.expressions import Apply, Column, Expression
from churnlens.regression.factors import Factor, Levels, Number
from churnlens.regression.terms import Encoding, Term


def quoted(column: str) -> str:
    """
    >>> quoted("tenure"), quoted("Total ($)")
    ('tenure', '`Total ($)`')
    """
    return column if re.fullmatch(r"[^\W\d]\w*", column) or "`" in column else f"`{column}`"


def is_blank_flag(factor: Factor) -> bool:
    """Whether it is one of the terms that the churn jobs add unasked, and that a formula never names."""
    return isinstance(factor, Number) and getattr(factor.expression, "operation", None) == "blank"


def expression_text(expression: Expression) -> str:
    text = _arithmetic(expression)
    return f"I{text}" if text.startswith("(") else text


def straight_text(factor: Factor) -> str:
    """The factor without its spline or polynomial."""
    if not isinstance(factor, Levels):
        return expression_text(factor.expression)
    first = factor.labels[0]
    if next((group for group in factor.groups if group is not None), 0) != 0 and not re.search(r"['\"\\]|^\(", first):
        return f"C({quoted(factor.column)}, baseline='{first}')"
    # Levels that start with a digit or a sign might be read as numbers or dates.
    could_be_numbers = any(not label[:1].isalpha() and not label.startswith("(") for label in factor.labels)
    return f"C({quoted(factor.column)})" if could_be_numbers else quoted(factor.column)


def _factor_text(factor: Factor) -> str:
    if isinstance(factor, Number) and factor.recurrence:
        return f"poly({straight_text(factor)}, {len(factor.recurrence)})"
    if isinstance(factor, Number) and factor.knots:
        setting = re.search(r",\s*((?:knots\s*=\s*)?(?:\d+|[\[(][^\[(]*[\])]))\s*\)$", factor.label)
        return f"spline({straight_text(factor)}{f', {setting[1]}' if setting else ''})"
    return straight_text(factor)


def term_text(term: Term) -> str:
    return ":".join(map(_factor_text, term.factors))


def named_terms(encoding: Encoding) -> list[Term]:
    return [term for term in encoding.terms if not is_blank_flag(term.factors[0])]


def formula_text(target: str | None, terms: Iterable[str]) -> str:
    right = " + ".join(terms) or "1"
    return right if target is None else f"{quoted(target)} ~ {right}"


def _arithmetic(expression: Expression) -> str:
    if isinstance(expression, Column):
        return quoted(expression.name)
    if not isinstance(expression, Apply):
        return repr(expression).removesuffix(".0")
    arguments = [_arithmetic(argument) for argument in expression.arguments]
    if len(arguments) == 2 and expression.operation.isalpha():
        return f"{expression.operation}({', '.join(arguments)})"
    if len(arguments) == 2:
        return f"({arguments[0]} {expression.operation} {arguments[1]})"
    return expression.operation + (arguments[0] if arguments[0].startswith("(") else f"({arguments[0]})")
