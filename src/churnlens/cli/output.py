"""What a command prints: the verdict on standard output, and progress and findings on standard error."""

import shutil
import sys
import textwrap
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from churnlens import progress
from churnlens.wording import command_line_spelling, count, printable

if TYPE_CHECKING:
    from churnlens.api.outputs import JobResult

_MOST_NOTES = 8
_SECONDS_BEFORE_LOGGING = 5

_arguments: ContextVar[Sequence[str]] = ContextVar("arguments", default=())


@contextmanager
def on_terminal(arguments: Sequence[str]) -> Iterator[None]:
    _arguments.set(arguments)
    with command_line_spelling(), progress.shown_by(_bar if sys.stderr.isatty() else _log_lines):
        yield


def _bar(items: Iterable[Any], description: str, total: int) -> Iterable[Any]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    return track(items, escape(printable(description)), total, console=Console(stderr=True), transient=True)


def _log_lines(items: Iterable[Any], description: str, total: int) -> Iterator[Any]:
    last = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last > _SECONDS_BEFORE_LOGGING:
            say(f"{description}: step {done + 1} of {total}", err=True)
            last = time.monotonic()
        yield item


def say(text: str, *, err: bool = False, indent: str = "") -> None:
    """One paragraph, wrapped only for a person: a log or a pipe gets it on one line."""
    text = printable(text)
    if (sys.stderr if err else sys.stdout).isatty():
        width = min(shutil.get_terminal_size().columns, 110)
        text = textwrap.fill(text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    typer.echo(text, err=err)


def without_passwords(message: str) -> str:
    """For a message that may quote a database URI which was typed in the wrong place."""
    if "://" in message:
        from churnlens.tables import redact

        for argument in _arguments.get():
            for quoted in (argument, argument.partition("=")[2], repr(argument)):
                message = message.replace(quoted, redact(quoted))
    return message


def complain(error: Exception) -> None:
    say(f"Error: {without_passwords(str(error))}", err=True)


def expect_report(out: Path | None) -> None:
    """To be called before the library is imported, so that the chart engine starts meanwhile."""
    if out is not None:
        from churnlens.report.worker import start_worker

        start_worker()


def finish(result: "JobResult", out: Path | None, as_json: bool) -> None:
    """Writes a job's files, then prints its findings and its verdict."""
    from churnlens.findings import by_severity

    result.command = ("churnlens", *_arguments.get())
    written = [] if out is None else result.write(out)
    findings = by_severity(result.findings)
    shown = sum(finding.severity != "note" for finding in findings) + _MOST_NOTES
    for finding in findings[:shown]:
        say(f"{finding.severity}: {finding.message}", err=True, indent="  ")
    if len(findings) > shown:
        say(f"{count(len(findings) - shown, 'more note')}: see the report or results.json.", err=True)
    if as_json:
        typer.echo(result.results_json(), nl=False)
    else:
        for line in result.verdict.splitlines():
            say(line)
    say(f"Wrote {', '.join(written)} to {out}" if written else "No files were written: add -o DIR for them.", err=True)
