"""Customer IDs: matching them between files, and drawing lots by them."""

import os
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from churnlens.tables import find_id, id_keys, open_table, to_series

Lots = NDArray[np.uint64]

_BLOCK = 1 << 16
_LOW_BYTES = np.array([(1 << 8 * size) - 1 for size in range(9)], dtype=np.uint64)


def keys_of(ids: pl.Series, may_strip: bool = True) -> pl.Series:
    """IDs as comparable text, null where blank."""
    keys = id_keys(ids, may_strip)
    return keys if ids.dtype.is_numeric() else keys.str.strip_chars().replace("", None)


def loosened(keys: pl.Series) -> pl.Series:
    """What is left of keys whatever a spreadsheet has done to them."""
    return keys.str.to_lowercase().str.strip_suffix(".0").str.strip_chars_start("0")


def respelled(theirs: pl.Series, ours: pl.Series) -> pl.Series:
    """Another file's keys, in our spelling where only case or leading zeros differ, as after a spreadsheet's save.

    An exact match always wins, and a key that could be several of ours is left alone.
    """
    strays = theirs.filter(~theirs.is_in(ours.implode())).unique()
    if strays.is_empty():
        return theirs
    wanted = pl.DataFrame({"key": strays, "loose": loosened(strays)})
    unclaimed = pl.DataFrame({"key": ours, "loose": loosened(ours)}).join(wanted, on="loose", how="semi")
    unclaimed = unclaimed.filter(~pl.col("key").is_in(theirs.implode())).unique().unique("loose", keep="none")
    pairs = wanted.join(unclaimed, on="loose", suffix="_ours")
    return theirs.replace(pairs["key"], pairs["key_ours"])


def read_ids(source: Any, column: str | None = None) -> pl.Series:
    """The IDs in a list, or in a file or table: from `column` if it has one so named, or else its own ID column."""
    if isinstance(source, set | frozenset):
        source = list(source)
    if not (isinstance(source, str | os.PathLike | dict | pl.LazyFrame) or hasattr(source, "columns")):
        return to_series(source)
    raw = open_table(source)
    if column is not None and raw.has(column):
        return raw.read([raw.find(column)])[0]
    if len(raw.columns) == 1:
        # A bare list has no header, so its first line may be a customer too.
        return pl.concat([pl.Series(raw.columns), keys_of(raw.read(raw.columns)[0])])
    return raw.read([find_id(raw) or raw.find(column or "id", "exclude")])[0]


def _mixed(state: Lots) -> Lots:
    """The output function of SplitMix64."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    return state ^ (state >> np.uint64(31))


def fingerprints(keys: pl.Series) -> Lots:
    """A 64-bit hash of each key's UTF-8 bytes. Written out here, because Polars' own changes between versions."""
    blocks = [_fingerprints(keys.slice(start, _BLOCK)) for start in range(0, len(keys), _BLOCK)]
    return np.concatenate(blocks) if blocks else np.zeros(0, dtype=np.uint64)


def _fingerprints(keys: pl.Series) -> Lots:
    left = keys.str.len_bytes().to_numpy().astype(np.int64)
    text = keys.str.join("").item().encode() + bytes(8)
    words: Lots = np.ndarray(len(text) - 7, dtype="<u8", buffer=text, strides=(1,))
    hashes = _mixed(left.astype(np.uint64))
    rows, places = np.arange(len(keys)), left.cumsum() - left
    while len(rows):
        hashes[rows] = _mixed(hashes[rows] ^ (words[places] & _LOW_BYTES[np.minimum(left, 8)]))
        longer = left > 8
        rows, places, left = rows[longer], places[longer] + 8, left[longer] - 8
    return hashes


def lots(prints: Lots, seed: int, draw: int) -> Lots:
    """A random number for each customer that depends only on their ID, the seed and which draw it is."""
    salt = _mixed(_mixed(np.array([int(seed) % 2**64], dtype=np.uint64)) + np.uint64(draw))
    return _mixed(prints ^ salt)
