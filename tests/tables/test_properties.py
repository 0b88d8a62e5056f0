"""Whatever is thrown at the reader, it gives a sound table or a ChurnlensError."""

import random
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from churnlens.errors import ChurnlensError
from churnlens.tables import ColumnType, ReadOptions, assign_roles, conform_record, open_table, read_outcome

FAMILIES = [
    ["1", "0", "-3", "2.5", "1,5", "1,234", "1.234", "1e400", "$4", "5%", "1e3%", "007", "9" * 25, "nan", "-inf", "٣"],
    ["2024-01-31", "01/02/2024", "13/01/24", "1/13/2024 25:61", "0000-00-00", "9999-12-31 24:00", "20240131", "45000"],
    ["yes", "No", "TRUE", "a", "A ", "É", "Total", "^a.*$", "*", "=1", "a@b.c", "'", "x y z w", "id", "customer_id"],
    ["", " ", "NA", "#N/A", '"', '"a"', ",", ";", "\t", "\r", "\n", "\0", "\ufeff", "\u3000", "|", "\\"],
]
OBJECTS = [
    *(None, 1, 2**63, 10**30, 1.5, 1e308, np.nan, np.inf, True, "a", "\ud800", b"a", [1], {"a": 1}, 1j, Decimal("1.5")),
    *(
        date(2024, 1, 1),
        datetime(2024, 1, 1, 1, tzinfo=UTC),
        time(1),
        timedelta(1),
        np.float32(1),
        np.datetime64("NaT", "s"),
    ),
]
TYPES = [ColumnType("number"), ColumnType("date"), ColumnType("category", ("1", "a")), ColumnType("text")]


def check(table):
    for name, column in table.types.items():
        values = table.frame.get_column(name)
        if column.kind == "number":
            assert not np.isinf(table.arrays([name])[name]).any()
            assert not values.cast(pl.Float64).is_nan().any()
        elif column.kind == "category":
            assert tuple(values.dtype.categories)[: len(column.levels)] == column.levels
        elif column.kind == "date":
            assert values.dtype in (pl.Date, pl.Datetime("us"))


def exercise(source, draw):
    options = ReadOptions(
        decimal=draw.choice([None, None, ","]), date_format=draw.choice([None] * 4 + ["%d%m%Y", "mdy"])
    )
    try:
        raw = open_table(source, options)
    except ChurnlensError:
        return
    name, wanted = draw.choice(raw.columns), draw.choice(TYPES)
    for step in (
        lambda: check(raw.typed()),
        lambda: check(raw.typed([name], {name: draw.choice(TYPES).kind})),
        lambda: check(raw.conformed({name: wanted})),
        lambda: check(assign_roles(raw, reserved=[]).table),
        lambda: read_outcome(raw.read([name])[0], name, draw.choice([None, 1]), churn_job=True),
    ):
        with suppress(ChurnlensError):
            step()


@pytest.mark.parametrize("seed", range(60))
def test_any_file(seed, tmp_path):
    draw = random.Random(seed)
    pools = [
        draw.sample(draw.choice(FAMILIES), 3) * 5 + draw.choice(FAMILIES)[: draw.choice([0, 16])]
        for _ in range(draw.randint(1, 4))
    ]
    rows = [
        draw.sample(FAMILIES[2], len(pools)),
        *([draw.choice(pool) for pool in pools] for _ in range(draw.choice([0, 1, 3, 25]))),
    ]
    separator = draw.choice(",;;\t ")
    content = bytearray("\n".join(map(separator.join, rows)).encode(draw.choice(["utf-8", "utf-8", "utf-16"])))
    if draw.random() < 0.2:
        content[draw.randrange(len(content))] = draw.randrange(256)
    (tmp_path / "any.csv").write_bytes(content)
    exercise(tmp_path / "any.csv", draw)


@pytest.mark.parametrize("seed", range(60))
def test_any_python_values(seed):
    draw = random.Random(seed)
    pool = draw.sample(draw.choice([OBJECTS, OBJECTS, *FAMILIES]), draw.randint(1, 3))
    name = draw.choice(FAMILIES[2])
    exercise({name: draw.choices(pool, k=draw.choice([0, 1, 4, 30]))}, draw)
    with suppress(ChurnlensError):
        assert len(conform_record({"x": pool[0]}, {"x": draw.choice(TYPES[:3])})["x"]) == 1


@pytest.mark.parametrize("seed", range(10))
def test_numbers_and_dates_survive_any_local_spelling(seed, read):
    draw = random.Random(seed)
    amounts = [round(draw.uniform(-1, 1) * 10 ** draw.randint(0, 7), 2) for _ in range(30)]
    days = [date(2019, 1, 1) + timedelta(draw.randrange(2000)) for _ in amounts]
    marks = str.maketrans(",.", draw.choice([",.", ".,", " ,", "'."]))
    money = draw.choice(["{}", "${}", "{} €"])
    pattern = draw.choice(["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%b %d, %Y", "%Y%m%d", "%d-%b-%y"])
    lines = [
        f"{money.format(f'{a:,.2f}'.translate(marks))};{d.strftime(pattern)}"
        for a, d in zip(amounts, days, strict=True)
    ]
    assert read("\n".join(["amount;day", *lines])).typed().frame.rows() == list(zip(amounts, days, strict=True))
