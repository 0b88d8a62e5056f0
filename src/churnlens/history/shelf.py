"""A table split by a hash of its key, so that it can be worked on a piece at a time however large it is."""

import shutil
import tempfile
import weakref
from pathlib import Path

import polars as pl

from churnlens.errors import FileError

MOST_BYTES_HELD = 1_500_000_000


class Shelf:
    """Pieces stay in memory while they are small, and move to a private temporary folder when they are not."""

    def __init__(self, key: str, pieces: int) -> None:
        self.pieces = pieces
        self._key = key
        self._held: list[list[pl.DataFrame]] = [[] for _ in range(pieces)]
        self._stored_sizes: list[list[int]] = [[] for _ in range(pieces)]
        self._bytes = 0.0
        self._folder: Path | None = None
        self.empty = pl.DataFrame()

    def add(self, rows: pl.DataFrame) -> None:
        self.empty = rows.clear()
        self._bytes += rows.estimated_size()
        if self.pieces == 1:
            self._held[0].append(rows)
            return
        numbered = rows.with_columns(piece=(pl.col(self._key).hash() % self.pieces).cast(pl.UInt32))
        for (piece,), part in numbered.partition_by("piece", as_dict=True, include_key=False).items():
            self._held[piece].append(part)
        if self._bytes > MOST_BYTES_HELD:
            try:
                self._store()
            except OSError as error:
                raise FileError(
                    f"The log is too large to hold in memory, and the temporary folder failed: {error.strerror}. "
                    "Point TMPDIR at a disk with room."
                ) from error

    def __getitem__(self, piece: int) -> pl.DataFrame:
        """The piece's rows, in the order in which they came."""
        stored = []
        if self._folder and self._stored_sizes[piece]:
            with (self._folder / str(piece)).open("rb") as file:
                stored = [pl.read_ipc_stream(file.read(size)) for size in self._stored_sizes[piece]]
        return pl.concat([self.empty, *stored, *self._held[piece]], rechunk=True)

    def _store(self) -> None:
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="churnlens-"))
            weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        for piece, parts in enumerate(self._held):
            if parts:
                with (self._folder / str(piece)).open("ab") as file:
                    self._stored_sizes[piece].append(file.write(pl.concat(parts).write_ipc_stream(None).getbuffer()))
                parts.clear()
