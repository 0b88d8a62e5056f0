"""A real Spark cluster of two executor processes, bound to loopback."""

import sys
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def local_cluster(scratch, megabytes=1024):
    import pyspark
    from pyspark.sql import SparkSession

    home = Path(pyspark.__file__).parent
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
        "spark.executor.memory": f"{megabytes}m",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        session = SparkSession.builder.master(f"local-cluster[2,1,{megabytes}]").config(map=settings).getOrCreate()
        session.sparkContext.setLogLevel("ERROR")
        try:
            yield session
        finally:
            session.stop()
