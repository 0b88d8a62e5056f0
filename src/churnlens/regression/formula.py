"""Formula text into terms. formulaic expands the operators; what each factor says is read in `formula_factors`."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from churnlens.errors import FormulaError, LimitError
from churnlens.regression.formula_factors import CALLS, PLACEHOLDER, FactorSpec, read_factor
from churnlens.regression.terms import MOST_DESIGN_COLUMNS
from churnlens.tables import RawTable

MOST_CHARACTERS = 50_000

TermSpec = tuple[FactorSpec, ...]

_EXAMPLE = "such as Churn ~ tenure + C(plan) + spline(age)"
_WORD = re.compile(r"[^\W\d]\w*")
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True)
class Formula:
    target: str | None
    terms: tuple[TermSpec, ...]  # main effects first, and otherwise as written

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.terms for factor in term for name in factor.columns))

    @property
    def categorical(self) -> tuple[str, ...]:
        """The columns inside C()."""
        return tuple(factor.columns[0] for term in self.terms for factor in term if factor.shape == "category")


def term_label(term: TermSpec) -> str:
    return ":".join(factor.label for factor in term)


def parse_formula(text: str, table: RawTable, everything: Callable[[str | None], Sequence[str]]) -> Formula:
    """`everything(target)` gives the columns that a dot stands for. The target and its ~ may be left out."""
    if not isinstance(text, str):
        raise FormulaError(f"The formula must be text, {_EXAMPLE}, not {type(text).__name__}.")
    if len(text) > MOST_CHARACTERS:
        raise LimitError(f"The formula has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}. Use a dot.")
    places: dict[str, int] = {}
    left, tilde, right = _with_placeholders(text, table, places).rpartition("~")
    if (tilde and left.strip() and not PLACEHOLDER.fullmatch(left.strip())) or not right.strip():
        raise FormulaError(f"The formula {text!r} needs one column, then ~, then the predictors, {_EXAMPLE}.")
    target = list(places)[int(left.strip()[1:])] if left.strip() else None
    dot = [_placeholder(name, places) for name in everything(target)] if "\0" in right else []

    names = list(places)
    factors: dict[str, FactorSpec] = {}
    terms = []
    for codes in _terms(right, dot, text):
        factors |= {code: read_factor(code, names) for code in codes if code not in factors}
        terms.append(tuple(factors[code] for code in codes))
    formula = Formula(target, tuple(sorted(terms, key=len)))
    if target in formula.columns:
        raise FormulaError(
            f"Column {target!r} is the outcome, so it cannot also be a predictor. Take it off the right."
        )
    return formula


def _placeholder(name: str, places: dict[str, int]) -> str:
    return f"_{places.setdefault(name, len(places))}"


def _with_placeholders(text: str, table: RawTable, places: dict[str, int]) -> str:
    """The text with each column as _0, _1, ... and the dot as a NUL, so that any header works, quoted or not."""
    text = unicodedata.normalize("NFC", text.replace("\0", " "))
    squeezed = "".join(text.casefold().split())
    awkward = [
        r"\s+".join(map(re.escape, name.split()))
        for name in sorted(table.columns, key=len, reverse=True)
        if _is_awkward(name) and "".join(name.casefold().split()) in squeezed
    ]
    tokens = (
        r"`(?P<quoted>[^`]+)`"
        rf"|(?P<header>(?:{'|'.join(awkward) or '(?!)'})(?![\w.]))"
        rf"""|(?P<literal>"[^"]*"|'[^']*'|{_NUMBER}(?![\w.])|(?:{"|".join(CALLS)})(?=\s*\()|\w+(?=\s*=[^=]))"""
        r"|(?P<call>[^\W\d][\w.]*(?=\())|(?P<word>\w[\w.]*)|(?P<dot>\.)"
    )

    def swap(match: re.Match[str]) -> str:
        kind, word = str(match.lastgroup), match[str(match.lastgroup)]
        if kind == "call":
            raise FormulaError(f"The formula calls {word}(), which is not known. Use one of: {', '.join(CALLS)}.")
        if kind == "dot":
            return "\0"
        return word if kind == "literal" else _placeholder(table.find(word), places)

    return re.sub(tokens, swap, text, flags=re.IGNORECASE).replace("^", "**")


def _is_awkward(header: str) -> bool:
    """Whether it is more than a plain word, yet not so much like a number or an operator as to need backticks."""
    return not _WORD.fullmatch(header) and bool(re.search(r"[^\W\d]|[^\x00-\x7f]", header))


def _terms(right: str, dot: Sequence[str], text: str) -> list[list[str]]:
    """Each term as the code of its factors. Summed here, since the parser's time grows with the square of a sum."""
    terms: dict[frozenset[str], list[str]] = {}
    for adding, summand in _summands(right):
        if summand == ("0" if adding else "1"):
            raise _no_intercept(text)
        if summand == "\0" or PLACEHOLDER.fullmatch(summand):
            found = [[code] for code in (dot if summand == "\0" else [summand])]
        else:
            found = _expand(summand.replace("\0", f"({' + '.join(dot) or 1})"), text)
        for codes in found:
            if adding:
                terms.setdefault(frozenset(codes), codes)
            else:
                terms.pop(frozenset(codes), None)
    return list(terms.values())


def _summands(right: str) -> Iterator[tuple[bool, str]]:
    """The parts between the outermost signs, and whether each is added."""
    depth, start, adding = 0, 0, True
    for mark in re.finditer(r"""'[^']*'|"[^"]*"|[-+()[\]]""", right):
        depth += (mark[0] in "([") - (mark[0] in ")]")
        if mark[0] in "+-" and not depth:
            if summand := right[start : mark.start()].strip():
                yield adding, summand
                adding = True
            start, adding = mark.end(), adding == (mark[0] == "+")
    yield adding, right[start:].strip() or "("  # a sign with nothing after it is as unreadable as that


def _expand(right: str, text: str) -> list[list[str]]:
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    parser = DefaultFormulaParser(feature_flags=set())
    right = " ".join(right.split())
    try:
        _refuse_explosion(parser.get_ast(right))
        terms: Any = parser.get_terms(right)
        codes = [[factor.expr for factor in term.factors] for term in terms.root]
    except LimitError:
        raise
    except (
        FormulaicError,
        SyntaxError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RuntimeError,
        StopIteration,
    ):
        # The parser's own message would speak of placeholders, and on odd input it fails in many ways.
        raise FormulaError(
            f"The formula {text!r} cannot be read. Join terms with + - : or *, close every bracket, "
            f"and put arithmetic inside I(), {_EXAMPLE}."
        ) from None
    if ["1"] not in codes:
        raise _no_intercept(text)
    return [term for term in codes if term != ["1"]]


def _no_intercept(text: str) -> FormulaError:
    return FormulaError(f"The formula {text!r} removes the intercept, which a probability needs. Take out 0 or - 1.")


def _refuse_explosion(root: Any) -> None:
    """Stops a formula such as .**9 before the parser spends hours on expanding it."""
    nodes = [root]
    for node in nodes:
        nodes.extend(getattr(node, "args", ()))
    most: dict[int, float] = {}
    for node in reversed(nodes):
        sizes = [most[id(argument)] for argument in getattr(node, "args", ())]
        if len(sizes) < 2 or node.operator.symbol in ("+", "-"):
            most[id(node)] = max(sum(sizes), 1)
        elif node.operator.symbol == "**":
            most[id(node)] = max(sizes[0], 2) ** min(float(str(node.args[1])), 20)
        else:
            most[id(node)] = sizes[0] * sizes[1] + (sum(sizes) if node.operator.symbol != ":" else 0)
        if most[id(node)] > 10 * MOST_DESIGN_COLUMNS:
            raise LimitError(f"The formula expands to more than {MOST_DESIGN_COLUMNS:,} terms. Cross fewer columns.")
