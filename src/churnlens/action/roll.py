"""The IDs of all the customers, gone through in pieces: held whole, long ones would be most of a job's memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from churnlens.action.identity import Lots, fingerprints, keys_of, loosened, respelled
from churnlens.arrays import Bools, Ints
from churnlens.tables.texts import ends_in_point_zero


@dataclass(frozen=True)
class Roll:
    """`pieces` gives the IDs anew at each call, in one piece at least."""

    name: str
    pieces: Callable[[], Iterable[pl.Series]]

    @classmethod
    def of(cls, ids: "pl.Series | Roll") -> "Roll":
        return ids if isinstance(ids, Roll) else cls(ids.name, lambda: [ids])

    def _placed(self) -> Iterator[tuple[slice, pl.Series]]:
        start = 0
        for piece in self.pieces():
            yield slice(start, start + len(piece)), piece
            start += len(piece)

    @cached_property
    def _may_strip(self) -> bool:
        return all(map(ends_in_point_zero, self.pieces()))

    def _keys(self, ids: pl.Series) -> pl.Series:
        return keys_of(ids, self._may_strip)

    def only(self, wanted: Bools) -> "Roll":
        return Roll(self.name, lambda: (piece.filter(wanted[rows]) for rows, piece in self._placed()))

    def at(self, rows: Ints) -> pl.Series:
        order = np.argsort(rows)
        rising, found = rows[order], []
        for place, piece in self._placed():
            found.append(_copied(piece, rising[slice(*rising.searchsorted([place.start, place.stop]))] - place.start))
            if not len(rows) or place.stop > rising[-1]:
                break
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        return pl.concat(found).gather(ranks).alias(self.name)

    def prints(self) -> tuple[Lots, Bools]:
        """Each row's fingerprint, and whether it has an ID at all."""
        keyed = map(self._keys, self.pieces())
        prints, named = zip(*((fingerprints(k.fill_null("")), k.is_not_null().to_numpy()) for k in keyed), strict=True)
        return np.concatenate(prints), np.concatenate(named)

    def shared(self, prints: Lots, among: Bools) -> tuple[Ints, pl.Series]:
        """The rows `among` these whose fingerprint another of them has too, and their keys."""
        ordered = prints[among]
        ordered.sort()
        if not len(repeats := pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])):
            return np.empty(0, np.intp), pl.Series(dtype=pl.String)
        rows = np.flatnonzero(among & pl.Series(prints).is_in(repeats.implode()).to_numpy())
        return rows, self._keys(self.at(rows))

    def matching(self, theirs: pl.Series) -> Ints:
        """The rows that another file's keys name."""
        wanted, rows, keys = loosened(theirs).unique().implode(), [], []
        for place, piece in self._placed():
            own = self._keys(piece)
            near = loosened(own).is_in(wanted).arg_true().to_numpy().astype(np.intp)
            rows.append(place.start + near)
            keys.append(_copied(own, near))
        ours = pl.concat(keys)
        return np.concatenate(rows)[ours.is_in(respelled(theirs, ours).implode()).to_numpy()]


def _copied(ids: pl.Series, rows: Ints) -> pl.Series:
    """Gathered text would point into the piece, and keep all of it in memory."""
    return ids.gather(rows) + "" if ids.dtype == pl.String else ids.gather(rows)
