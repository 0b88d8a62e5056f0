"""Files, frames and queries in; a clean, typed frame out; safe writing."""

from churnlens.tables.databases import is_uri, redact
from churnlens.tables.frames import is_spark, to_series
from churnlens.tables.identifiers import find_id
from churnlens.tables.outcomes import Outcome, read_outcome
from churnlens.tables.raw import RawTable
from churnlens.tables.record import conform_record
from churnlens.tables.roles import Roles, assign_roles
from churnlens.tables.schema import ColumnType, Kind, ReadOptions, Source, Table
from churnlens.tables.sources import open_table
from churnlens.tables.texts import cluster_codes, id_keys
from churnlens.tables.writing import check_destination, write_file, write_outputs

__all__ = [
    "ColumnType",
    "Kind",
    "Outcome",
    "RawTable",
    "ReadOptions",
    "Roles",
    "Source",
    "Table",
    "assign_roles",
    "check_destination",
    "cluster_codes",
    "conform_record",
    "find_id",
    "id_keys",
    "is_spark",
    "is_uri",
    "open_table",
    "read_outcome",
    "redact",
    "to_series",
    "write_file",
    "write_outputs",
]
