"""Columns that name rows instead of describing them: IDs, row numbers, people's names and free text."""

import re
from collections.abc import Iterable
from dataclasses import replace
from enum import IntEnum

import numpy as np
import polars as pl

from churnlens.tables.categories import glimpse
from churnlens.tables.columns import is_opaque
from churnlens.tables.dates import compact_dates, count_dates
from churnlens.tables.numbers import count_numbers
from churnlens.tables.raw import RawTable
from churnlens.tables.spelling import MISSING, words
from churnlens.tables.texts import id_keys


class Naming(IntEnum):
    """How a column names its rows, the best ID first. Those up to FULL_NAME can serve as the ID."""

    CUSTOMER_ID = 1
    PLAIN_ID = 2
    OTHER_ID = 3
    CODE = 4
    CONTACT = 5
    FULL_NAME = 6
    NAME = 7
    ROW_NUMBER = 8
    FREE_TEXT = 9


_CUSTOMER = (
    "(?:customer|cust|client|cliente|user|account|acct|acc|member|membership|subscriber|kunden?|person|employee|emp"
    "|patient|player|student|donor|shopper|buyer|visitor|policyholder)"
)
_KEY = "(?:id|uuid|guid|identifier|no|nr|num|number|nummer|numero|code|key|ref|reference|hash|#)"
_CUSTOMER_ID = re.compile(rf"(?:unique|external|crm)?{_CUSTOMER}(?:unique)?{_KEY}|(?:id|uuid|code|numero){_CUSTOMER}")
_PLAIN_ID = re.compile("u?id|uuid|guid|identifier|cid|pk")
_OTHER_ID = re.compile(
    rf"(?:order|invoice|transaction|contract|policy|subscription|ticket|case|record|card|loan|device|session|serial){_KEY}"
    r"|(?:.* )?(?:id|uuid|guid|key|ref|hash|ssn|iban|imei|msno)|id .*"
)
_CONTACT = re.compile("(?:.*(?:phone|mobile|email|mail)|tel|telefon|cell|fax|msisdn|contact)(?:no|num|number|address)?")
_PART_NAME = re.compile(rf"{_CUSTOMER}?(?:(?:sur|last|first|given|family|middle|fore|nach|vor)name|prenom|apellidos?)")
_FULL_NAME = re.compile(rf"(?:{_CUSTOMER}|contact)?(?:full)?(?:name|nom|nombre)")
_ROW_NUMBER = re.compile(
    r"(?:row|line|obs|s|sl|sr|seq)(?:id|no|nr|num|number|index|names)?|index|idx|no|nr|#|x|x1"
    r"|column[0-9]+|unnamed[0-9]*|level0|indexlevel0"
)
_MEASURE = re.compile(
    r"\b(?:salary|income|revenue|amount|amt|balance|price|spend|spent|value|charges?|cost|fees?|sales|total|sum|count"
    r"|limit|score|age|tenure|days?|months?|years?|weeks?|hours?|minutes|seconds|bytes|usage|points|time|timestamp|date"
    r"|at|duration|recency|frequency|visits|orders|calls|logins|clv|cltv|ltv|mrr|arr|population|volume|profit|assets)\b"
)
_CODED = re.compile(r"(?:.* )?(?:id|code|zip|zipcode|postcode|plz)|id .*")
_PLACE = re.compile(r"\b(?:zip|zipcode|postcode|postal|plz|city|town|state|county|country|region|province)\b")
_FRACTION = re.compile(r"-?[0-9]+[.,][0-9]*[1-9]0*")
_EMAIL = r"^[^@\s]+@[^@\s]+\.[^@\s]+$"
_HASH = r"^\{?[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12,}\}?$"
_PHONE = r"^(?:\+[0-9][-0-9 ().]{7,}|\(?[0-9]{3}\)?[-. ]?[0-9]{3}[-. ][0-9]{4})$"
_ENOUGH_ROWS = 20
_SAMPLE = 1000


def find_id(raw: RawTable, ignoring: Iterable[str] = ()) -> str | None:
    """The column that best identifies a customer, judged by name and content."""
    ignored = {raw.find(name) for name in ignoring if raw.has(name)}
    names = [name for name in raw.columns if name not in ignored]
    if isinstance(raw.cells, pl.LazyFrame):  # which may be larger than memory
        raw = replace(raw, cells=raw.cells.head(100_000))
    return best_id({values.name: naming(values) for values in raw.read(names)})


def best_id(namings: dict[str, Naming | None]) -> str | None:
    candidates = {name: how for name, how in namings.items() if how and how <= Naming.FULL_NAME}
    return min(candidates, key=candidates.__getitem__, default=None)


def is_named_as_code(name: str) -> bool:
    """Whether numbers under this header, such as `region_id` or `Zip Code`, are labels and not amounts."""
    spaced = " ".join(words(name))
    return bool(_CODED.fullmatch(spaced)) and not re.search(r"\b(?:has|is|per|of|by|num|count|n)\b", spaced)


def naming(values: pl.Series) -> Naming | None:
    """None for a column that describes its rows."""
    if is_opaque(values) or values.dtype.is_temporal() or values.dtype == pl.Boolean:
        return None
    present = values.drop_nulls().drop_nans() if values.dtype.is_float() else values.drop_nulls()
    spaced = " ".join(words(values.name))
    if not spaced.endswith("id") and _holds_fractions(present):
        return None
    seen = glimpse(present, _SAMPLE)
    sample = _filled_text(seen)
    if sample.is_empty():
        return None
    variety = sample.n_unique()
    share = variety / len(sample)
    if how := _as_id(spaced, sample, variety, share):
        return how
    # A sample overstates the share of distinct values, so a high one is checked on the whole column.
    if share > 0.5 and len(present) > 2 * _SAMPLE:
        share = min(1, present.n_unique() / (len(present) * len(sample) / len(seen)))
    return _by_name(spaced, sample, variety, share) or _by_content(spaced, present, sample, variety, share)


def _filled_text(values: pl.Series) -> pl.Series:
    """As trimmed text, without the blanks. Each distinct cell is looked at once."""
    cells = id_keys(values).to_list()
    trimmed = {cell: cell.strip() for cell in set(cells) if cell.strip().lower() not in MISSING}
    return pl.Series([trimmed[cell] for cell in cells if cell in trimmed], dtype=pl.String)


def _holds_fractions(present: pl.Series) -> bool:
    first = present.head(16).cast(pl.String).to_list()
    return 2 * sum(bool(_FRACTION.fullmatch(cell)) for cell in first) > len(first)


def _mostly(sample: pl.Series, pattern: str) -> bool:
    return sample.str.contains(pattern).sum() >= 0.8 * len(sample)


def _could_be_keys(sample: pl.Series, variety: int) -> bool:
    """Decimals and yes-or-no answers are none, whatever the header says."""
    return (variety > 2 or len(sample) <= 2) and not sample.str.contains(r"^-?[0-9]+[.,][0-9]*[1-9]$").any()


def _are_many(variety: int, share: float) -> bool:
    return variety > _ENOUGH_ROWS or share > 0.5


def _as_id(spaced: str, sample: pl.Series, variety: int, share: float) -> Naming | None:
    joined, many = spaced.replace(" ", ""), _are_many(variety, share)
    if _CUSTOMER_ID.fullmatch(joined) and (many or joined.endswith("id")):
        return Naming.CUSTOMER_ID
    if _PLAIN_ID.fullmatch(joined) or (many and re.fullmatch(_CUSTOMER, joined) and _could_be_keys(sample, variety)):
        return Naming.PLAIN_ID
    return None


def _by_name(spaced: str, sample: pl.Series, variety: int, share: float) -> Naming | None:
    joined = spaced.replace(" ", "")
    if _PART_NAME.fullmatch(joined):
        return Naming.NAME
    if not (_are_many(variety, share) and _could_be_keys(sample, variety)):
        return None
    if _FULL_NAME.fullmatch(joined):
        return Naming.FULL_NAME if share == 1 else Naming.NAME
    if _CONTACT.fullmatch(joined) and _mostly(sample, r"@|(?:[0-9]\D{0,2}){7}"):
        return Naming.CONTACT
    if _ROW_NUMBER.fullmatch(joined) and joined not in ("x", "x1", "s") and share == 1 and _mostly(sample, "^[0-9]+$"):
        return Naming.ROW_NUMBER
    if share > (0.5 if len(sample) >= _ENOUGH_ROWS else 0.99) and any(map(_OTHER_ID.fullmatch, (spaced, joined))):
        return None if re.search(r"\b(?:per|by)\b", spaced) else Naming.OTHER_ID
    return None


def _by_content(spaced: str, present: pl.Series, sample: pl.Series, variety: int, share: float) -> Naming | None:
    if variety > 2 and _are_many(variety, share) and _mostly(sample, _EMAIL):
        return Naming.CONTACT
    if share <= 0.5 or variety <= 2 or _PLACE.search(spaced):
        return None
    measure = _MEASURE.search(spaced)
    if _mostly(sample, _PHONE) and not measure:
        return Naming.CONTACT
    if _mostly(sample, _HASH):
        return Naming.CODE
    if sample.str.contains("^[0-9]+$").all():
        if measure or share < 0.9:
            return None
        if sample.str.contains("^0[0-9]{2}|[0-9]{19}").any():
            return Naming.CODE
        return _whole_numbers(id_keys(present).str.strip_chars().cast(pl.Int64, strict=False).drop_nulls(), share)
    if present.dtype.is_numeric() or 2 * count_numbers(sample) > len(sample) or 2 * count_dates(sample) > len(sample):
        return None
    if share > 0.9 and _mostly(sample, r"^\S*[0-9]\S*$") and (share == 1 or len(sample) >= _ENOUGH_ROWS):
        return Naming.CODE
    if len(sample) >= _ENOUGH_ROWS / 2 and 2 * sample.str.contains(r"(?:\S+\s+){3}\S").sum() > len(sample):
        return Naming.FREE_TEXT
    if len(sample) >= _ENOUGH_ROWS and share > 0.9:
        return Naming.CODE if share == 1 and not sample.str.contains(" ").any() else Naming.FREE_TEXT
    return None


def _whole_numbers(numbers: pl.Series, share: float) -> Naming | None:
    values = numbers.to_numpy()
    if len(values) < _ENOUGH_ROWS or compact_dates(numbers) is not None:
        return None
    low, high = int(values.min()), int(values.max())
    if share == 1 and low <= 1 and high - low + 1 == len(values):
        return Naming.ROW_NUMBER
    # Measurements packed this closely would have repeated about ten times over.
    if share == 1 and len(values) ** 2 > 20 * (high - low):
        return Naming.CODE
    same_long_width = len(str(low)) == len(str(high)) >= 8
    return Naming.CODE if same_long_width and np.mean(values % 10 == 0) < 0.5 else None
