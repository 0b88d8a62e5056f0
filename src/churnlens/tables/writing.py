"""Outputs that appear whole or not at all, and never in place of an input."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

import polars as pl

from churnlens.errors import FileError
from churnlens.tables.databases import is_uri
from churnlens.tables.schema import Source
from churnlens.tables.sources import source_files
from churnlens.tables.texts import FORMULA_START

Content: TypeAlias = str | Future[str] | bytes | pl.DataFrame | Iterable[pl.DataFrame]
Destination: TypeAlias = str | os.PathLike[str]

_FORMULA = f"^(?:{FORMULA_START})"
_SIGNED_NUMBER = r"^[+-][0-9]+(?:\.[0-9]+)?$"
_STAGING = ".churnlens-unfinished-"


def check_destination(folder: Destination, names: Iterable[str], inputs: Iterable[Source] = ()) -> None:
    """Refuses now what `write_outputs` would refuse after the work is done."""
    folder = Path(folder).expanduser()
    with _writing(folder):
        home = _nearest_existing(folder)
        if not home.is_dir():
            raise FileError(f"Cannot write into {folder}: {home} is a file, not a folder. Choose another place.")
        if not os.access(home, os.W_OK | os.X_OK):
            raise FileError(f"Cannot write into {folder}: permission denied. Choose another place.")
        protected = _input_files(inputs)
        for path in (folder / name for name in names):
            if path.is_dir():
                raise FileError(f"Cannot write {path}: a folder has that name. Choose another place.")
            if _is_among(path, protected):
                raise FileError(f"Writing {path} would overwrite an input. Choose another output folder.")
            if path.name == "contacts.csv" and _is_foreign(path):
                raise FileError(f"{path} is not a list that churnlens wrote. Move it, or choose another output folder.")


def _is_foreign(contacts: Path) -> bool:
    """The name is a common one for an export of the user's own."""
    if not contacts.is_file() or contacts.with_name("results.json").exists():
        return False
    with contacts.open("rb") as file:
        return b",rank,probability" not in file.readline(10_000)


def write_outputs(
    folder: Destination, files: Mapping[str, Content], *, inputs: Iterable[Source] = (), stale: Iterable[str] = ()
) -> None:
    """Writes all the files or none, and removes the `stale` ones of an earlier run. Other files are left alone.

    Frames become CSV or Parquet by their name; an iterable of frames is streamed.
    """
    folder, inputs = Path(folder).expanduser(), list(inputs)
    check_destination(folder, files, inputs)
    with _writing(folder), _staging(_nearest_existing(folder)) as staging:
        fresh, earlier = staging / "new", staging / "earlier"
        fresh.mkdir()
        for name, content in files.items():
            _write(fresh / name, content)
            _keep_permissions(folder / name, fresh / name)
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            fresh.rename(folder)
            return
        earlier.mkdir()
        protected = _input_files(inputs)
        outdated = [name for name in dict.fromkeys([*files, *stale]) if (folder / name).is_file()]
        # All the old files leave before a new one arrives, so that not even a kill can leave two runs mixed.
        leaving = [(folder / name, earlier / name) for name in outdated if not _is_among(folder / name, protected)]
        _move_all([*leaving, *((fresh / name, folder / name) for name in files)])


def write_file(path: Destination, content: str | bytes) -> None:
    """One file, whole or not at all."""
    path = Path(path).expanduser()
    check_destination(path.parent, [path.name])
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with _staging(path.parent) as staging:
            _write(staging / path.name, content)
            _keep_permissions(path, staging / path.name)
            (staging / path.name).replace(path)


@contextmanager
def _writing(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(f"Cannot write {place}: {error.strerror or error}. Nothing was changed.") from None
    except pl.exceptions.ComputeError as error:
        if "os error" not in str(error):  # how Polars reports a full disk while writing Parquet
            raise
        raise FileError(f"Cannot write {place}: {str(error).rpartition(': ')[2]}. Nothing was changed.") from None


@contextmanager
def _staging(home: Path) -> Iterator[Path]:
    """A hidden folder on the same disk. Those that killed runs left behind are removed."""
    for leftover in home.glob(f"{_STAGING}*"):
        if _has_ended(leftover.name.removeprefix(_STAGING).partition("-")[0]):
            shutil.rmtree(leftover, ignore_errors=True)
    with tempfile.TemporaryDirectory(
        prefix=f"{_STAGING}{os.getpid()}-", dir=home, ignore_cleanup_errors=True
    ) as staging:
        yield Path(staging)


def _has_ended(process: str) -> bool:
    if os.name != "posix" or not process.isdecimal():
        return False
    try:
        os.kill(int(process), 0)  # signal 0 only asks
    except (OSError, OverflowError) as error:
        return isinstance(error, ProcessLookupError)
    return False


def _nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.absolute().parents) if path.exists())


def _input_files(inputs: Iterable[Source]) -> list[Path]:
    paths = [source for source in inputs if isinstance(source, str | os.PathLike) and not is_uri(source)]
    return [file for source in paths for file in source_files(source)]


def _is_among(path: Path, files: list[Path]) -> bool:
    return path.exists() and any(path.samefile(file) for file in files)


def _keep_permissions(old: Path, new: Path) -> None:
    """A list of customers that its owner made private stays private."""
    if old.is_file():
        shutil.copymode(old, new)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for origin, target in moves:
            begun.append((origin, target))
            origin.replace(target)
    except BaseException:
        for origin, target in reversed(begun):
            if not origin.exists():
                target.replace(origin)
        raise


def _write(path: Path, content: Content) -> None:
    content = content.result() if isinstance(content, Future) else content
    if isinstance(content, str | bytes):
        path.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
    else:
        frames = [content] if isinstance(content, pl.DataFrame) else content
        (_write_parquet if path.suffix == ".parquet" else _write_csv)(path, frames)
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _write_csv(path: Path, frames: Iterable[pl.DataFrame]) -> None:
    with path.open("wb") as file:
        _stream_csv(file, frames)


def csv_bytes(frame: pl.DataFrame) -> bytes:
    """What `write_outputs` would put in the file."""
    _stream_csv(buffer := io.BytesIO(), [frame])
    return buffer.getvalue()


def _stream_csv(file: BinaryIO, frames: Iterable[pl.DataFrame]) -> None:
    for number, frame in enumerate(frames):
        if number == 0:
            _inert(pl.Series(frame.columns)).to_frame().transpose().write_csv(file, include_header=False)
        pl.DataFrame([_inert(column) for column in frame]).write_csv(file, include_header=False)


def _inert(cells: pl.Series) -> pl.Series:
    """An apostrophe in front of text that a spreadsheet would run."""
    if not isinstance(cells.dtype, pl.String | pl.Enum | pl.Categorical):
        return cells
    if isinstance(cells.dtype, pl.Enum) and not cells.dtype.categories.str.contains(_FORMULA).any():
        return cells
    text = cells.cast(pl.String)
    risky = text.str.contains(_FORMULA)
    if not risky.any():
        return text
    return ("'" + text).zip_with(risky & ~text.str.contains(_SIGNED_NUMBER), text).alias(cells.name)


def _write_parquet(path: Path, frames: Iterable[pl.DataFrame]) -> None:
    # Polars cannot append to a Parquet file, so the pieces wait on disk and are then streamed into one.
    with tempfile.TemporaryDirectory(dir=path.parent) as waiting:
        pieces = []
        for number, frame in enumerate(frames):
            pieces.append(Path(waiting, f"{number}.arrow"))
            frame.with_columns(pl.selectors.enum().cast(pl.String)).write_ipc(pieces[-1], compression="lz4")
        scans = [pl.scan_ipc(piece, glob=False) for piece in pieces] or [pl.LazyFrame()]
        pl.concat(scans, how="vertical_relaxed").sink_parquet(path)
