"""The IDs of all the customers, gone through in pieces: held whole, long ones would be most of a job's memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from churnlens.action.identity import Lots, fingerprints, keys_of, loosened, respelled
from churnlens.arrays import Bools, Ints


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

    def only(self, wanted: Bools) -> "Roll":
        return Roll(self.name, lambda: (piece.filter(wanted[rows]) for rows, piece in self._placed()))

    def at(self, rows: Ints) -> pl.Series:
        order = np.argsort(rows)
        rising, found = rows[order], []
        for place, piece in self._placed():
            own = piece.gather(rising[slice(*rising.searchsorted([place.start, place.stop]))] - place.start)
            found.append(own + "" if own.dtype == pl.String else own)  # a copy, which lets go of the piece's text
            if not len(rows) or place.stop > rising[-1]:
                break
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        return pl.concat(found).gather(ranks).alias(self.name)

    def prints(self) -> tuple[Lots, Bools]:
        """Each row's fingerprint, and whether it has an ID at all."""
        keyed = map(keys_of, self.pieces())
        prints, named = zip(*((fingerprints(k.fill_null("")), k.is_not_null().to_numpy()) for k in keyed), strict=True)
        return np.concatenate(prints), np.concatenate(named)

    def shared(self, prints: Lots, among: Bools) -> tuple[Ints, pl.Series]:
        """The rows `among` these whose fingerprint another of them has too, and their keys."""
        ordered = prints[among]
        ordered.sort()
        repeats = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
        rows = np.flatnonzero(among & pl.Series(prints).is_in(repeats.implode()).to_numpy() if len(repeats) else [])
        return rows, keys_of(self.at(rows))

    def matching(self, theirs: pl.Series) -> Ints:
        """The rows that another file's keys name."""
        wanted, rows, keys = loosened(theirs).unique().implode(), [], []
        for place, piece in self._placed():
            own = keys_of(piece)
            near = loosened(own).is_in(wanted).arg_true()
            rows.append(place.start + near.to_numpy().astype(np.intp))
            keys.append(own.gather(near) + "")
        ours = pl.concat(keys)
        return np.concatenate(rows)[ours.is_in(respelled(theirs, ours).implode()).to_numpy()]
