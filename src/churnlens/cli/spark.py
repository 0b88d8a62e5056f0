"""`fit`, `orders` and `score` with --spark: Spark reads the files, and the rest is as in Python."""

from pathlib import Path
from typing import Any

from churnlens.api.model import load
from churnlens.api.spark_scoring import SparkScoring, scores_folder
from churnlens.cli import groups
from churnlens.cli.output import finish
from churnlens.history import Sources
from churnlens.spark.sampling import sampled_log, sampled_table
from churnlens.spark.scoring import SparkIntake
from churnlens.spark.session import read, session
from churnlens.tables import RawTable, ReadOptions


def _reading(options: dict[str, Any]) -> ReadOptions:
    return ReadOptions(**groups.taken(dict(options), groups.reading))


def _log(spark: Any, data: str, sides: dict[str, Any], how: ReadOptions) -> Sources:
    """Context tables are small, and stay files."""
    small = sides["context"] or {}
    return Sources(data, options=how, **sides).mapped(
        lambda name, path: path if name in small else read(spark, path, how)
    )


def _sides(sources: Sources) -> dict[str, Any]:
    return groups.taken({name: getattr(sources, name) for name in Sources.__slots__}, groups.side_tables)


def table_sample(master: str, data: str, options: dict[str, Any]) -> RawTable:
    how = _reading(options)
    with session(master) as spark:
        return sampled_table(read(spark, data, how), how, options["id"], options["seed"])


def log_sample(
    master: str, data: str, id: str, sides: dict[str, Any], opening: dict[str, Any], seed: int
) -> tuple[Any, dict[str, Any]]:
    """The orders, and the other tables as `OrderLog` takes them."""
    with session(master) as spark:
        sources = sampled_log(_log(spark, data, sides, _reading(opening)), id, opening["order_id"], seed)
    return sources.orders, _sides(sources)


def score(
    master: str,
    model: str,
    data: str,
    id: str | None,
    sides: dict[str, Any],
    options: dict[str, Any],
    out: Path | None,
    as_json: bool,
) -> None:
    reading = groups.taken(options, groups.reading)
    trained = load(model)._trained.dated(options.pop("days_later"))
    if out is not None:
        scores_folder(out)
    with session(master) as spark:
        sources = _log(spark, data, sides, ReadOptions(**reading))
        intake = SparkIntake(trained, sources.orders, reading | _sides(sources))
        finish(SparkScoring(intake, options | {"id": id}), out, as_json)
