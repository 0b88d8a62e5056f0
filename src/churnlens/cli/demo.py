"""`churnlens demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from churnlens.cli import options, output

_CAMPAIGN = ("--margin", "30%", "--offer-cost", "1.5", "--save-rate", "30%")


def demo(
    context: typer.Context,
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="Folder for inputs and outputs.")] = Path(
        "churnlens-demo"
    ),
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Run the whole job on a simulated delivery business."""
    from churnlens.history import CAUSES, delivery_company
    from churnlens.tables import write_outputs

    company, folder = delivery_company(seed=seed), out / "input"
    tables = {"orders": company.orders, "customers": company.customers, **company.events, **company.context}
    write_outputs(folder, {f"{name}.csv": table for name, table in tables.items()})

    named = company.arguments()
    arguments = ["orders", str(folder / "orders.csv")]
    for name in ("id", "time", "amount", "order_id"):
        arguments += [f"--{name.replace('_', '-')}", named[name]]
    for role in ("events", "context"):
        arguments += [word for name in named[role] for word in (f"--{role}", f"{name}={folder / name}.csv")]
    arguments += ["--customers", str(folder / "customers.csv"), *_CAMPAIGN, "--seed", str(seed), "-o", str(out)]

    planted = ", ".join(cause.replace("_", " ") for cause in CAUSES)
    output.say(f"Simulated {company.customers.height:,} customers. The planted causes of churn: {planted}.", err=True)
    with output.on_terminal(arguments):
        context.find_root().command.main(
            [*arguments, *(["--json"] if as_json else [])], "churnlens", standalone_mode=False
        )
    output.say("To repeat this run on the same files:", err=True)
    typer.echo(shlex.join(["churnlens", *arguments]), err=True)
