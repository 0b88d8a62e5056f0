import uuid

import polars as pl


def on_spark(spark, frame, folder, partitions=3):
    path = folder / f"{uuid.uuid4()}.parquet"
    frame.write_parquet(path)
    return spark.read.parquet(str(path)).repartition(partitions)


def collected(frame, *order):
    return pl.from_arrow(frame.toArrow()).sort(*order)
