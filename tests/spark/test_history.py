import datetime as dt

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import churnlens as cl
from churnlens.errors import ColumnError, DataError
from tests.history.logs import COLUMNS, CUTOFF, arguments, messy_tables
from tests.spark.frames import collected, on_spark


def test_features_of_every_table_equal_the_local_ones(spark, tmp_path, far_time_zone):
    tables = messy_tables(0)
    del tables["supply"]
    local = cl.OrderLog(**arguments(tables))
    remote = cl.OrderLog(**arguments({name: on_spark(spark, frame, tmp_path) for name, frame in tables.items()}))
    assert_frame_equal(
        collected(remote.snapshots(CUTOFF, "30d"), "cutoff", "customer"), local.snapshots(CUTOFF, "30d"), rel_tol=1e-12
    )


@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("us", "UTC")])
def test_time_zone_and_empty_partitions_change_nothing(spark, tmp_path, far_time_zone, dtype):
    orders = messy_tables(1)["orders"].select("customer", pl.col("time").cast(dtype), "amount")
    remote = on_spark(spark, orders, tmp_path).repartition(5, "customer")
    remote = remote.union(remote.where("amount > 1000"))
    local, remote = (cl.OrderLog(table, id="customer", time="time", amount="amount") for table in (orders, remote))
    cutoffs = [CUTOFF + dt.timedelta(hours=5), dt.date(2024, 6, 20)]
    assert_frame_equal(
        collected(remote.snapshots(cutoffs, "30d"), "cutoff", "customer"),
        local.snapshots(cutoffs, "30d"),
        rel_tol=1e-12,
    )
    assert_frame_equal(remote.drop_off("30d"), local.drop_off("30d"))


def test_counts_agree_and_what_is_unsupported_says_so(spark, tmp_path):
    tables = messy_tables(2)
    orders = on_spark(spark, tables["orders"], tmp_path)
    log, local = cl.OrderLog(orders, **COLUMNS), cl.OrderLog(tables["orders"], **COLUMNS)
    assert set(log.findings) == {finding for finding in local.findings if finding.code != "blank_numbers"}
    for job in (log.retention, log.paths, log.value, log.survival, log.flow):
        with pytest.raises(DataError, match="not supported on Spark"):
            job()
    with pytest.raises(DataError, match="Context tables are not supported"):
        cl.OrderLog(orders, **COLUMNS, context={"supply": on_spark(spark, tables["supply"], tmp_path)})
    with pytest.raises(DataError, match="nothing is collected silently"):
        cl.OrderLog(orders, **COLUMNS, customers=tables["customers"])
    with pytest.raises(ColumnError, match="Cast it to a date"):
        cl.OrderLog(orders, id="customer", time="zone")
