import json
import traceback

import polars as pl
import psycopg
import pytest

from churnlens.errors import FileError
from churnlens.history import delivery_company
from churnlens.tables import ReadOptions, open_table
from tests.models.invented import customers

PASSWORD = "only-for-tests"


def upload(postgres, name, frame, types):
    with psycopg.connect(postgres) as database, database.cursor() as cursor:
        columns = ", ".join(f"{column} {kind}" for column, kind in zip(frame.columns, types.split(), strict=True))
        cursor.execute(f"CREATE TABLE {name} ({columns})")
        with cursor.copy(f"COPY {name} FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(frame.write_csv())


def test_every_command_reads_a_query_as_it_does_a_file_and_shows_no_password(postgres, churnlens, tmp_path):
    given = delivery_company(customers=400).arguments()
    tables = {
        "people": customers(600).with_columns(arm=pl.Series(["offer", "holdout"] * 300)),
        "purchases": given["orders"].select(who=given["id"], placed=given["time"], amount=given["amount"]),
    }
    upload(postgres, "people", tables["people"], "text int numeric int text varchar(9) boolean date text text")
    upload(postgres, "purchases", tables["purchases"], "text timestamp float8")
    jobs = [
        ("people", ["fit"], "--target churn --model linear", "evaluation"),
        ("purchases", ["orders"], "--id who --time placed --window 30d --model linear", "evaluation"),
        ("people", ["evaluate"], "--target churn --score calls", "evaluation"),
        ("people", ["score", tmp_path / "0"], "", "scores"),
        ("purchases", ["score", tmp_path / "1"], "", "scores"),
        ("people", ["campaign"], "--group arm --control holdout --outcome churn", "campaign"),
    ]
    for number, (name, command, options, section) in enumerate(jobs):
        out, file = tmp_path / str(number), tmp_path / f"{name}.csv"
        tables[name].write_csv(file)
        ran = churnlens(*command, postgres, "--query", f"SELECT * FROM {name}", *options.split(), "-o", out, "--json")
        assert ran.status == 0, ran.err
        assert (
            json.loads(ran.out)[section]
            == json.loads(churnlens(*command, file, *options.split(), "--json").out)[section]
        )
        failed = churnlens(*command, postgres, "--query", "SELECT * FROM absent", *options.split())
        assert failed.status == 2 and '"absent" does not exist' in failed.err
        misused = churnlens(*command, postgres, postgres, *options.split())
        assert misused.status == 2
        said = [text for each in (ran, failed, misused) for text in (each.out, each.err)]
        assert not any(PASSWORD in text for text in [*said, *(path.read_text() for path in out.iterdir())])


def test_a_wrong_password_is_named_as_the_cause_but_not_shown(postgres):
    with pytest.raises(FileError, match="password authentication failed") as caught:
        open_table(postgres.replace(PASSWORD, "mis" + "typed"), ReadOptions(query="SELECT 1"))
    assert "timed out" not in str(caught.value)
    assert "mistyped" not in "".join(traceback.format_exception(caught.value))
