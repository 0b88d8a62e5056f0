"""The folder of an earlier run: what it says about its contact list, and writing into it without losing that."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from churnlens.errors import FileError
from churnlens.tables import Source, write_outputs
from churnlens.tables.writing import Content, csv_bytes

ASSIGNMENT = "assignment.csv"

_DATED = re.compile(r"assignment(-\d{4}-\d\d-\d\d-\d{6}(?:-\d+)?)")
_OF_A_SCORING = ("results.json", "scores.csv", "scores.parquet", "contacts.csv", ASSIGNMENT)


@dataclass(frozen=True)
class DrawnList:
    """What the results of a run say about its list. The last two are those of an order log."""

    intact: bool  # the file still has the groups' sizes as drawn
    offer_cost: float | None
    listed_on: str | None
    window_days: int | None


def drawn_list(assignment: Source, sizes: tuple[int, int] | None = None) -> DrawnList | None:
    """None unless the results of the run that drew it lie beside it. `sizes` counts its contacted and controls."""
    if not isinstance(assignment, str | os.PathLike):
        return None
    try:
        file = Path(assignment).expanduser()
        results = json.loads(results_beside(file).read_bytes())
        contacted, control, spend = (results["contacts"][name] for name in ("contacted", "control", "spend"))
        intact = sizes == (contacted, control)
        if not (intact or file.name == ASSIGNMENT or _DATED.fullmatch(file.stem)):
            return None  # a copy under another name may be of an earlier run
        cost = None if spend is None or not contacted else round(spend / contacted, 10)
        dated: Any = next((each["details"] for each in results["findings"] if each["code"] == "scored_as_of"), {})
        return DrawnList(intact, cost, dated.get("time"), dated.get("window_days"))
    except (OSError, RuntimeError, ValueError, KeyError, TypeError):
        return None


def write_after_earlier_run(folder: Path, files: Mapping[str, Content], inputs: Sequence[Source]) -> list[str]:
    """Writes the files and returns their names. What the new run does not make again is kept under its date."""
    try:
        kept = _worth_keeping(folder, files)
        renamed = dict(zip(_dated_names(kept), kept, strict=True))
        copies = {name: path.read_bytes() for name, path in renamed.items()}
        modes = {name: path.stat().st_mode for name, path in renamed.items()}
    except OSError as error:
        raise FileError(f"Cannot keep {error.filename}: {error.strerror}. Choose another output folder.") from None
    write_outputs(folder, {**files, **copies}, inputs=inputs, stale=[*_OF_A_SCORING, *(path.name for path in kept)])
    for name, mode in modes.items():
        with suppress(OSError):  # not every disk has permissions
            (folder / name).chmod(mode)
    return sorted([*files, *copies], key=lambda name: name != "report.html")


def refuse_folder_of_a_list(folder: Path) -> None:
    """For a job that draws no list, and would leave an earlier one without its date and cost."""
    if drawn_list(folder / ASSIGNMENT) and (folder / ASSIGNMENT).is_file():
        raise FileError(
            f"Writing {folder / 'results.json'} would overwrite an input of the campaign's read-out: it belongs to the "
            f"{ASSIGNMENT} beside it. Choose another output folder."
        )


def results_beside(assignment: Path) -> Path:
    """The results of the run that drew this list, whether or not it has been renamed by its date."""
    dated = _DATED.fullmatch(assignment.stem)
    return assignment.with_name(f"results{dated[1] if dated else ''}.json")


def _worth_keeping(folder: Path, files: Mapping[str, Content]) -> list[Path]:
    """All of a run whose report would go, and otherwise the only record of who was held back, with its results."""
    present = {name: folder / name for name in ("report.html", *_OF_A_SCORING) if (folder / name).is_file()}
    if {"report.html", "results.json"} <= present.keys() and "report.html" not in files:
        return list(present.values())
    earlier, assignment = present[ASSIGNMENT].read_bytes() if ASSIGNMENT in present else b"", files.get(ASSIGNMENT)
    if earlier.count(b"\n") < 2 or (isinstance(assignment, pl.DataFrame) and earlier == csv_bytes(assignment)):
        return []
    return [present[name] for name in ("results.json", ASSIGNMENT) if name in present]


def _dated_names(paths: list[Path]) -> list[str]:
    if not paths:
        return []
    written = f"{datetime.fromtimestamp(paths[-1].stat().st_mtime):%Y-%m-%d-%H%M%S}"
    stamps = (written if attempt == 1 else f"{written}-{attempt}" for attempt in count(1))
    choices = ([path.with_stem(f"{path.stem}-{stamp}") for path in paths] for stamp in stamps)
    free = next(choice for choice in choices if not any(path.exists() for path in choice))
    return [path.name for path in free]
