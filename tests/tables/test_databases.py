import sqlite3
import traceback
from contextlib import closing
from datetime import date, datetime

import pytest

from churnlens.errors import FileError, OptionError
from churnlens.tables import ReadOptions, open_table, redact

QUERY = """
SELECT * FROM (VALUES
  ('007', 12.50::numeric(8, 2), true, date '2024-01-31', timestamptz '2024-01-31 10:00+02', 'Basic', 3),
  ('7', NULL, false, date '2024-02-01', timestamptz '2024-02-01 00:30+00', 'basic ', NULL)
) AS customers (id, spend, churned, joined, seen, plan, calls);
"""


def test_a_postgres_query_is_typed_like_a_file(postgres):
    table = open_table(postgres, ReadOptions(query=QUERY)).typed(kinds={"id": "text"})
    assert table.frame.rows() == [
        ("007", 12.5, "True", date(2024, 1, 31), datetime(2024, 1, 31, 8), "Basic", 3),
        ("7", None, "False", date(2024, 2, 1), datetime(2024, 2, 1, 0, 30), "Basic", None),
    ]
    assert "only-for-tests" not in repr(table)


@pytest.mark.parametrize("query", ["SELECT * FROM absent", "SELECT 'only-for-tests'::int", "SELECT point(1, 2)"])
def test_a_failed_query_keeps_the_password_out_of_the_error(postgres, query):
    with pytest.raises(FileError, match=r"analyst:\*\*\*@127") as caught:
        open_table(postgres, ReadOptions(query=query))
    assert caught.value.__context__ is None
    assert "only-for-tests" not in "".join(traceback.format_exception(caught.value))


def test_a_numeric_id_gains_no_decimals(postgres):
    raw = open_table(postgres, ReadOptions(query="SELECT 123456789012345678::numeric AS id"))
    assert raw.typed(kinds={"id": "text"}).frame.write_csv() == "id\n123456789012345678\n"


def test_sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "crm.db")) as database:
        database.executescript("CREATE TABLE c (age INTEGER, plan TEXT); INSERT INTO c VALUES (30, 'a'), (41, 'b');")
    raw = open_table(f"sqlite://{tmp_path / 'crm.db'}", ReadOptions(query="SELECT * FROM c"))
    assert raw.typed().frame.rows() == [(30, "a"), (41, "b")]


def test_a_uri_and_a_query_need_each_other(postgres):
    with pytest.raises(OptionError, match="query="):
        open_table(postgres)
    with pytest.raises(OptionError, match="database URI"):
        open_table({"a": [1]}, ReadOptions(query="SELECT 1"))


@pytest.mark.parametrize(
    ("argument", "shown"),
    [
        ("postgresql://ana:hunter2@db/crm", "postgresql://ana:***@db/crm"),
        ("calls=mysql://ana:a@b/c#d:e@db:3306/crm", "calls=mysql://ana:***@db:3306/crm"),
        ("postgresql://db/crm?user=ana&password=hunter2&x=1", "postgresql://db/crm?user=ana&password=***&x=1"),
        ("postgresql://ana@db:5432/crm", "postgresql://ana@db:5432/crm"),
        ("customers.csv", "customers.csv"),
    ],
)
def test_redact(argument, shown):
    assert redact(argument) == shown
