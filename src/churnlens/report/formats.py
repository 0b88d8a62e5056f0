"""Figures and names from results.json, as the report writes them."""

import math
import re
from collections.abc import Mapping
from typing import Any

from churnlens import wording
from churnlens.wording import UNDEFINED, printable

Section = Mapping[str, Any]


def real(figure: Any) -> float:
    """A figure from JSON, where null is undefined and infinity is spelled out."""
    return math.nan if figure is None else float(figure)


def finite(*figures: Any) -> bool:
    return all(math.isfinite(real(figure)) for figure in figures)


def fixed(figure: Any, decimals: int = 3) -> str:
    """
    >>> fixed(0.84512), fixed(None), fixed("Infinity")
    ('0.845', 'undefined', 'inf')
    """
    return UNDEFINED if math.isnan(real(figure)) else f"{real(figure):z,.{decimals}f}"


def whole(figure: Any) -> str:
    return fixed(figure, 0)


def number(figure: Any, digits: int = 3) -> str:
    return wording.number(real(figure), digits)


def odds_ratio(figure: Any, digits: int = 3) -> str:
    """With enough digits to tell it from 1.

    >>> odds_ratio(1.2345), odds_ratio(1.00031845)
    ('1.23', '1.00032')
    """
    return number(figure, digits if abs(real(figure) - 1) > 0.01 else 6)


def times(figure: Any) -> str:
    return f"{fixed(figure, 1)}×" if finite(figure) else UNDEFINED


def points(share: Any) -> str:
    """A difference between two shares, in percentage points."""
    return f"{100 * share:+z.1f}" if finite(share) else UNDEFINED


def p_value(figure: Any) -> str:
    return "< 0.001" if real(figure) < 0.001 else fixed(figure)


def p_phrase(figure: Any) -> str:
    return f"p {'' if real(figure) < 0.001 else '= '}{p_value(figure)}"


def text(value: Any) -> str:
    return "" if value is None else printable(value)


def level(value: Any) -> str:
    """One value of a user's column."""
    return "(blank)" if value is None else number(value, 4) if isinstance(value, float) else printable(value)


def sentence_case(words: str) -> str:
    return words[:1].upper() + words[1:]


def shortened(name: str, most: int) -> str:
    """Cut in the middle, because long names mostly differ in their endings.

    >>> shortened("Naive_Bayes_Classifier_Months_Inactive_2", 20)
    'Naive_Bayes…active_2'
    """
    name, end = printable(name), most * 2 // 5
    return name if len(name) <= most else f"{name[: most - end - 1]}…{name[-end:]}"


def brief(sentence: str) -> str:
    """With any very long name in it shortened."""
    return re.sub(r"\S{49,}", lambda word: shortened(word[0], 48), sentence)


def noun(results: Section) -> str:
    """What a score looks for: only the churn jobs know that it is churn."""
    return "churners" if "ladder" in results else "positives"


class Names:
    """Puts what a log's features mean in place of their column names."""

    def __init__(self, results: Section) -> None:
        columns = results["data"]["columns"] if "data" in results else []
        self._meanings = {column["name"]: column["meaning"] for column in columns if column["meaning"]}
        names = "|".join(map(re.escape, sorted(self._meanings, key=len, reverse=True))) or "(?!)"
        self._pattern = re.compile(rf"('?)(?<![\w\[])({names})(?!\w)\1")

    def label(self, term: str) -> str:
        return printable(self._pattern.sub(lambda found: self._meanings[found[2]], term))

    def term(self, term: str) -> str:
        """A regression's term, such as ``plan[gold]`` or ``log1p(orders)``, in words."""
        term = re.sub(r"^log1p\((.*)\)$", r"\1 (log)", self.label(term))
        return re.sub(r"^([^\[]+)\[([^\[]*)\]$", r"\1: \2", term)

    def sentence(self, words: str) -> str:
        return printable(self._pattern.sub(lambda found: f"“{self._meanings[found[2]]}”", words))
