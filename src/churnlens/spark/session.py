"""The command line's own Spark session, and the files that it reads."""

import importlib.util
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from churnlens.errors import DataError, OptionError
from churnlens.spark.passes import SparkFrame
from churnlens.tables import ReadOptions, is_uri, redact
from churnlens.tables.delimited import stated_separator
from churnlens.wording import option

_TEXT_FILE = re.compile(r"\.(csv|tsv|txt)(\.gz)?/?$", re.IGNORECASE)
_OUR_ERROR = re.compile(r"^churnlens\.errors\.\w+: (.*)", re.MULTILINE)


@contextmanager
def session(master: str) -> Iterator[Any]:
    """Within the block, whatever Spark raises becomes a plain message. The session ends with the process."""
    if not all(map(importlib.util.find_spec, ("pyspark", "pyarrow"))):
        raise OptionError(f"{option('spark')} needs an extra: in the checkout, pip install '.[spark]'.")
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=Path(home, "bin") if home else None):
        raise OptionError(f"{option('spark')} needs Java 17 or later. Install it, or set JAVA_HOME to where it is.")
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    settings: dict[str, Any] = {"spark.ui.showConsoleProgress": "false", "spark.log.level": "OFF"}
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        settings |= dict.fromkeys(("spark.driver.host", "spark.driver.bindAddress"), "127.0.0.1")
        settings["spark.ui.enabled"] = "false"
    try:
        yield SparkSession.builder.master(master).appName("churnlens").config(map=settings).getOrCreate()
    except (Py4JError, PySparkException) as error:
        ours = _OUR_ERROR.search(str(error))
        raise DataError(ours[1] if ours else f"Spark failed: {_cause(str(error))}") from None


def _cause(trace: str) -> str:
    causes = re.findall(r"^(?:Caused by)?: [\w.$]+: (.*)", trace, re.MULTILINE)
    return (causes[-1] if causes else trace.strip().partition("\n")[0])[:400]


def read(spark: Any, path: str, how: ReadOptions) -> SparkFrame:
    """CSV by its name, and anything else as Parquet. CSV stays text, for our own rules to read: 007 is not 7."""
    if how.query or how.sheet or redact(path) != path:
        raise OptionError(f"{option('spark')} reads Parquet and CSV files. Leave it out for a database or a workbook.")
    place = path if is_uri(path) else f"file:{Path(path).expanduser().absolute()}"
    if not (text := _TEXT_FILE.search(path)):
        return spark.read.parquet(place, mergeSchema=True)
    separator = stated_separator(how.separator) or ("\t" if text[1].lower() == "tsv" else ",")
    strictly = {"mode": "FAILFAST", "enforceSchema": False, "multiLine": True, "escape": '"'}
    return spark.read.csv(place, sep=separator, encoding=how.encoding, header=True, **strictly)
