"""Spark DataFrames in: the same solver and scorers, run on the executors. Imported only when one is given."""
