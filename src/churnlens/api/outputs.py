"""What the result of every whole job can do: give its figures, its verdict and its files."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from churnlens.api.calls import Call
from churnlens.api.earlier_run import ASSIGNMENT, refuse_folder_of_a_list, write_after_earlier_run
from churnlens.findings import Finding, by_severity
from churnlens.records import plain
from churnlens.tables import Source, redact, write_outputs
from churnlens.threads import meanwhile
from churnlens.version import __version__
from churnlens.wording import printable

if TYPE_CHECKING:
    from altair import LayerChart

OutputFile = str | bytes | pl.DataFrame | Iterable[pl.DataFrame]

OUTPUT_NAMES = (
    "report.html",
    "results.json",
    "model.json",
    "scores.csv",
    "scores.parquet",
    "contacts.csv",
    "assignment.csv",
)


class JobResult(ABC):
    kind: ClassVar[str]  # the command that does this job
    inputs: tuple[Source, ...] = ()  # never overwritten by `write`
    command: tuple[str, ...] | None = None  # the command line, if one started the job
    calls: tuple[Call, ...] = ()  # or else what started it in Python

    @property
    @abstractmethod
    def findings(self) -> tuple[Finding, ...]: ...

    @abstractmethod
    def _sections(self) -> Mapping[str, Any]:
        """The job's own parts of results.json. "verdict" is required: {"headline": str, "sentences": [str, ...]}."""

    def _files(self) -> Mapping[str, OutputFile]:
        """The job's outputs, other than results.json and the report."""
        return {}

    @cached_property
    def _figures(self) -> dict[str, Any]:
        return plain({**self._sections(), "findings": by_severity(self.findings)})

    def results(self) -> dict[str, Any]:
        """The content of results.json. It holds no customer's ID or row."""
        command = None if self.command is None else [redact(word) for word in self.command]
        calls = None if command else plain(self.calls)
        return {"kind": self.kind, "version": __version__, "command": command, "calls": calls, **self._figures}

    def results_json(self) -> str:
        return json.dumps(self.results(), indent=1, allow_nan=False) + "\n"

    @property
    def verdict(self) -> str:
        """What the job found, in a few plain sentences."""
        verdict = self._figures["verdict"]
        return "\n".join(map(printable, [verdict["headline"], *verdict["sentences"]]))

    def report(self) -> str:
        """The content of report.html."""
        from churnlens.report.page import render

        return render(self.results())

    def plot(self, chart: str | None = None, *, column: str | None = None) -> "LayerChart":
        """One of the report's charts, by name or else the first. `column` chooses whose effect curve is drawn."""
        from churnlens.report.charts import plot

        return plot(self.results(), chart, column)

    def write(self, folder: str | os.PathLike[str]) -> list[str]:
        """Writes the job's files, all or none, and returns their names. An earlier, different assignment is kept."""
        home, files = Path(folder).expanduser(), {"results.json": self.results_json(), **self._files()}
        with meanwhile(self.report) as report:
            if ASSIGNMENT in files:
                return write_after_earlier_run(home, {**files, "report.html": report}, self.inputs)
            refuse_folder_of_a_list(home)
            write_outputs(home, {**files, "report.html": report}, inputs=self.inputs)
        return ["report.html", *files]

    def __repr__(self) -> str:
        return self.verdict

    def _repr_html_(self) -> str:
        from churnlens.report.page import summary

        return summary(self.results())
