"""Writing new scores into a folder that an earlier run has used."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

import polars as pl

from churnlens.api.outputs import OutputFile
from churnlens.errors import FileError
from churnlens.tables import Source, write_outputs
from churnlens.tables.writing import csv_bytes

_OF_A_SCORING = ("results.json", "scores.csv", "scores.parquet", "contacts.csv", "assignment.csv")


def write_after_earlier_run(folder: Path, files: Mapping[str, OutputFile], inputs: Sequence[Source]) -> list[str]:
    """Writes the files and returns their names. What scoring cannot make again is kept under its date."""
    try:
        kept = _worth_keeping(folder, files.get("assignment.csv"))
        renamed = dict(zip(_dated_names(kept), kept, strict=True))
        copies = {name: path.read_bytes() for name, path in renamed.items()}
        modes = {name: path.stat().st_mode for name, path in renamed.items()}
    except OSError as error:
        raise FileError(f"Cannot keep {error.filename}: {error.strerror}. Choose another output folder.") from None
    write_outputs(folder, {**files, **copies}, inputs=inputs, stale=[*_OF_A_SCORING, *(path.name for path in kept)])
    for name, mode in modes.items():
        with suppress(OSError):  # not every disk has permissions
            (folder / name).chmod(mode)
    return [*files, *copies]


def results_beside(assignment: Path) -> Path:
    """The results of the run that drew this list, whether or not it has been renamed by its date."""
    stamp = assignment.stem.removeprefix("assignment") if assignment.name.startswith("assignment-20") else ""
    return assignment.with_name(f"results{stamp}.json")


def _worth_keeping(folder: Path, assignment: OutputFile | None) -> list[Path]:
    """All of a run that has a report, and otherwise the only record of who was held back, with its results."""
    present = {name: folder / name for name in ("report.html", *_OF_A_SCORING) if (folder / name).is_file()}
    if {"report.html", "results.json"} <= present.keys():
        return list(present.values())
    earlier = present["assignment.csv"].read_bytes() if "assignment.csv" in present else b""
    if earlier.count(b"\n") < 2 or (isinstance(assignment, pl.DataFrame) and earlier == csv_bytes(assignment)):
        return []
    return [present[name] for name in ("results.json", "assignment.csv") if name in present]


def _dated_names(paths: list[Path]) -> list[str]:
    if not paths:
        return []
    written = f"{datetime.fromtimestamp(paths[-1].stat().st_mtime):%Y-%m-%d-%H%M%S}"
    stamps = (written if attempt == 1 else f"{written}-{attempt}" for attempt in count(1))
    choices = ([path.with_stem(f"{path.stem}-{stamp}") for path in paths] for stamp in stamps)
    free = next(choice for choice in choices if not any(path.exists() for path in choice))
    return [path.name for path in free]
