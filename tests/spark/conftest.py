import importlib.util
import shutil

import pytest

from tests.spark.cluster import local_cluster
from tests.support import require


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    require(shutil.which("java"), "Spark needs Java, which is not installed")
    require(importlib.util.find_spec("pyspark"), "pyspark is not installed")
    with local_cluster(tmp_path_factory.mktemp("spark")) as session:
        yield session


@pytest.fixture
def far_time_zone(spark):
    usual = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "Pacific/Auckland")
    yield
    spark.conf.set("spark.sql.session.timeZone", usual)
