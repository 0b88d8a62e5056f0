"""A real Spark cluster of two executor processes, bound to loopback."""

import importlib.util
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import require


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    require(shutil.which("java"), "Spark needs Java, which is not installed")
    require(importlib.util.find_spec("pyspark"), "pyspark is not installed")
    import pyspark
    from pyspark.sql import SparkSession

    home, scratch = Path(pyspark.__file__).parent, tmp_path_factory.mktemp("spark")
    scala = next((home / "jars").glob("scala-library-*.jar")).stem.split("-")[-1]
    environment = {
        "SPARK_HOME": str(home),
        "SPARK_SCALA_VERSION": scala.rpartition(".")[0],
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(scratch),
        "PYSPARK_PYTHON": sys.executable,
    }
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
        session.sparkContext.setLogLevel("ERROR")
        yield session
        session.stop()
