"""The command line's entry point. Commands import the library only when they run, so that --help is instant."""

import errno
import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from churnlens.cli import campaign, demo, evaluate, fit, orders, output, process, score, sql
from churnlens.errors import ChurnlensError, FileError
from churnlens.version import __version__

BAD_INPUT = 2


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:  # a usage error quotes the argument that it stumbled over
            error.message = output.without_passwords(error.message)
            raise


app = typer.Typer(
    cls=_Commands, add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)
app.command()(demo.demo)
app.command()(fit.fit)
app.command()(orders.orders)
app.command()(evaluate.evaluate)
app.command()(score.score)
app.command()(sql.sql)
app.command()(campaign.campaign)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"churnlens {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """From a customer table or an order log to a cross-examined churn model and the list of whom to contact."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs one command and exits: 0 when done, 2 on bad input or usage."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    process.spare_needless_work()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a name that the console cannot show must not end the run
            stream.reconfigure(errors="backslashreplace")
    try:
        with output.on_terminal(arguments):
            app(arguments, prog_name="churnlens")
    except ChurnlensError as error:
        output.complain(error)
        sys.exit(BAD_INPUT)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        output.complain(FileError(f"Cannot write the output: {error.strerror}. Free some space."))
        os._exit(BAD_INPUT)  # an ordinary exit would try to flush standard output again
