"""When two spellings are the same name or value, and which spellings mean blank, yes or no."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np

from churnlens.arrays import BLANK, UNSEEN

# Blank in every column but text. The spreadsheet errors are in English, German and French.
_ERRORS = r"\n #n/a #div/0! #value! #ref! #name? #num! #null! #spill! #calc! #error! #nv #wert! #bezug! #valeur! #nom?"
NO_VALUE = frozenset(["", *_ERRORS.split()])
# Blank among numbers, dates and outcomes, but values in a category: "NA" is also North America.
_MISSING_WORDS = (
    "na n/a n.a. n.a n/d n.d. n.d k.a. k.a #na <na> nan nat null (null) <null> [null] none nil missing unknown "
    "undefined blank (blank) empty (empty) - -- --- – — ? ?? ."
)
MISSING = NO_VALUE | {*_MISSING_WORDS.split(), "not available", "not applicable"}
BOOLEANS = dict.fromkeys(["true", "wahr", "vrai", "verdadero"], "True") | dict.fromkeys(
    ["false", "falsch", "faux", "falso"], "False"
)
TRUTH = (
    {word: meaning == "True" for word, meaning in BOOLEANS.items()}
    | dict.fromkeys(["1", "yes", "y", "t", "oui", "ja", "si", "sí", "sì", "sim", "tak"], True)
    | dict.fromkeys(["0", "no", "n", "f", "non", "nein", "nee", "nej", "não", "nao", "nie"], False)
)

_INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff\u00ad]")
_NUMERAL = re.compile(r"[+-]?[0-9]{1,40}(?:[.,][0-9]{1,40})?(?:[eE][+-]?[0-9]{1,2})?")
_WORDS = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+|\d+|#")


def tidy(text: str) -> str:
    """Without stray spaces or invisible marks, and in one Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.replace("\0", " ").split())  # some fixed-width exports pad with NUL


def fold(text: str) -> str:
    """The key under which spellings are the same.

    >>> fold(" Fiber  OPTIC"), fold("Yes.")
    ('fiber optic', 'yes')
    """
    key = tidy(text if text.isascii() else unicodedata.normalize("NFKC", text).replace("’", "'")).casefold()
    return key[:-1] if key.endswith(".") and key[-2:-1].isalpha() else key


def words(name: str) -> list[str]:
    """
    >>> words("customerID"), words("NumOfProducts_12m")
    (['customer', 'id'], ['num', 'of', 'products', '12', 'm'])
    """
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    return [word.casefold() for word in _WORDS.findall(plain)]


def numeral(text: str) -> str | None:
    """The shortest spelling of a plain number, with every digit kept; None for anything else.

    >>> numeral("1.0"), numeral("2,50"), numeral("one")
    ('1', '2.5', None)
    """
    if not _NUMERAL.fullmatch(text):
        return None
    digits = f"{Decimal(text.replace(',', '.')):zf}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _level_number(text: str) -> str | None:
    """As `numeral`, but the same for a 32-bit float before and after it is widened.

    >>> _level_number("0.10000000149011612"), _level_number("0.1000000015")
    ('0.1', '0.1000000015')
    """
    number = numeral(text)
    if number is None or (value := float(number)).is_integer() or float(np.float32(value)) != value:
        return number
    return numeral(str(np.float32(value))) or number


def unique_headers(headers: Iterable[object]) -> tuple[str, ...]:
    """
    >>> unique_headers([" a", "", "a", None])
    ('a', 'column_2', 'a_2', 'column_4')
    """
    given = ["" if header is None else tidy(str(header)).encode(errors="replace").decode() for header in headers]
    # Polars would take these for patterns. A name is found with or without the underscore.
    given = [f"{name}_" if name == "*" or (name[:1], name[-1:]) == ("^", "$") else name for name in given]
    taken = set(given)
    names: dict[str, None] = {}
    for position, header in enumerate(given, 1):
        name, copy = header or f"column_{position}", 1
        stem = name
        while name in names or (name != header and name in taken):
            copy += 1
            name = f"{stem}_{copy}"
        names[name] = None
    return tuple(names)


class LevelIndex:
    """Finds a value among a category's levels: as spelled, then folded, then as a number or as yes or no."""

    def __init__(self, levels: Sequence[str]) -> None:
        self._exact = {level: code for code, level in enumerate(levels)}
        self._folded = {fold(level): code for code, level in enumerate(levels)}
        self._numerals = {number: code for key, code in self._folded.items() if (number := _level_number(key))}
        self._truths = {TRUTH[key]: code for key, code in self._folded.items() if key in TRUTH}
        if any(key not in TRUTH and key not in MISSING for key in self._folded):
            self._truths = {}

    def code(self, spelling: str) -> int:
        """The level's position, BLANK or UNSEEN."""
        if (code := self._exact.get(spelling)) is not None:
            return code
        if (key := fold(spelling)) in self._folded:
            return self._folded[key]
        if (number := _level_number(key)) in self._numerals:
            return self._numerals[number]
        if (truth := TRUTH.get(number or key)) in self._truths:
            return self._truths[truth]
        # A word such as "None" that training never saw is a new level, unless the levels could not be words.
        wordless = self._truths or len(self._numerals) == len(self._folded)
        return BLANK if key in (MISSING if wordless else NO_VALUE) else UNSEEN
