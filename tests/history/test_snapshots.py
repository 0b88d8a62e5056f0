import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import churnlens as cl
from churnlens import history
from churnlens.errors import ChurnlensError, ModelFileError, OptionError
from churnlens.history import reading, shelf
from tests.history.logs import COLUMNS, CUTOFF, arguments, by_hand, messy_tables
from tests.support import CASES

OWN_TIME = {"orders": "time", "delivery": "at", "tickets": "opened", "supply": "at", "customers": "signed_up"}


def case(name, **options):
    return cl.OrderLog(CASES / f"{name}.csv", id="customer_id", time="order_date", amount="amount", **options)


def test_messy_orders():
    log = case("messy_orders", order_id="order_id")
    rows = log.snapshots("2024-04-01", "30d", active_within="365d")
    assert rows.select("customer_id", "orders", "purchase_days", "spend", "recency_days", "churned").rows() == [
        ("A", 3, 2, 100, 31, False),
        ("B", 2, 2, 80, 21, True),
        ("C", 1, 1, 50, 41, True),
        ("D", 2, 1, 30, 11, False),
    ]
    assert {finding.code: finding.details["rows"] for finding in log.findings} == {"order_copies": 1, "refunds": 2}


def test_without_an_order_id_nothing_is_dropped_as_a_copy():
    rows = case("messy_orders").snapshots("2024-04-01", "30d", active_within="365d")
    assert rows.select("orders", "spend").rows() == [(2, 100), (2, 130), (1, 50), (1, 30)]


def test_cutoff_and_censoring():
    rows = case("cutoff_and_censoring").snapshots(["2024-06-01", "2024-04-01"], "60d")
    first, second = rows.partition_by("cutoff")
    assert first.select("customer_id", "spend", "recency_days", "churned").rows() == [
        ("A", 30, 10, False),
        ("B", 30, 60, True),
        ("C", 40, 30, False),
        ("D", 50, 20, True),
        ("F", 90, 1, False),
    ]
    assert second["churned"].null_count() == second.height > 0


def test_a_log_of_dates_covers_its_whole_last_day():
    assert case("cutoff_and_censoring").snapshots("2024-06-01", "15d")["churned"].null_count() == 0
    assert case("cutoff_and_censoring").snapshots("2024-06-01", "16d")["churned"].count() == 0
    longer = case("cutoff_and_censoring", observed_until="2024-06-16")
    assert longer.snapshots("2024-06-01", "16d")["churned"].null_count() == 0


def test_dates_day_first():
    assert case("dates_day_first").snapshots("2024-04-01", "90d")["recency_days"].to_list() == [31, 36, 30]


@pytest.mark.parametrize("order_id", ["order", None])
@pytest.mark.parametrize("seed", range(4))
def test_features_and_labels_follow_the_rules(seed, order_id):
    orders = messy_tables(seed, first=60, last=125, n=1500)["orders"]
    log = cl.OrderLog(orders, **COLUMNS | {"order_id": order_id})
    rows = log.snapshots(CUTOFF, "20d").rows_by_key("customer", named=True, unique=True)
    expected = by_hand(orders if order_id else orders.with_columns(order=None), CUTOFF, 20)
    assert list(rows) == sorted(expected)
    for customer, figures in expected.items():
        assert {name: rows[customer][name] for name in figures} == pytest.approx(figures)


@pytest.mark.parametrize("seed", range(12))
def test_nothing_at_or_after_the_cutoff_moves_a_feature(seed):
    tables = messy_tables(seed)
    # Later lines of earlier orders, copies, new customers, new event types and new levels; or no later rows at all.
    other = messy_tables(seed + 100, first=91, last=400, n=300, new=("new",))
    changed = {}
    for name, frame in tables.items():
        past = frame.filter(pl.col(OWN_TIME[name]) < CUTOFF)
        if name == "tickets":
            is_open = pl.col("closed") >= CUTOFF
            past = past.with_columns(pl.when(~is_open).then("closed"), stars=pl.col("stars") + 9 * is_open)
        changed[name] = pl.concat([past, other[name]]) if seed % 3 else past
    changed["customers"] = changed["customers"].with_columns(pl.col("lifetime_spend") * 2)
    left, right = (cl.OrderLog(**arguments(t)).snapshots(CUTOFF, "30d").drop("churned") for t in (tables, changed))
    assert left.height > 10 and left.width > 45
    assert_frame_equal(left, right, check_exact=True)


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("order", ["by customer", "latest first", "two exports"])
def test_a_log_sorted_by_customer_gives_the_same_as_one_sorted_by_time(order, as_text):
    rng = np.random.default_rng(0)
    days = pl.Series(rng.integers(19_000, 19_200, 600)).cast(pl.Date)
    orders = pl.DataFrame({"id": rng.integers(0, 40, 600), "day": days, "total": rng.integers(1, 99, 600)})
    orders = orders.with_columns(id=pl.format("one long prefix {}", "id")) if as_text else orders
    arranged = orders.sort("id", "day", descending=[False, order == "latest first"])
    if order == "two exports":
        arranged = pl.concat([arranged.gather_every(2), arranged.gather_every(2, 1)])
    logs = (cl.OrderLog(rows, id="id", time="day", amount="total") for rows in (orders.sort("day"), arranged))
    expected, found = (log.snapshots("2022-05-01", "30d") for log in logs)
    assert expected.height > 30 and expected["id"].is_sorted()
    assert_frame_equal(found, expected)


def test_the_order_of_rows_is_irrelevant():
    tables = messy_tables(0)
    shuffled = {name: frame.sample(fraction=1, shuffle=True, seed=1) for name, frame in tables.items()}
    assert_frame_equal(*(cl.OrderLog(**arguments(t)).snapshots(CUTOFF, "30d") for t in (tables, shuffled)))


def test_a_log_split_and_moved_to_disk_gives_the_same(tmp_path, monkeypatch):
    tables = messy_tables(3)
    whole = cl.OrderLog(**arguments(tables))
    for name, frame in tables.items():
        (tmp_path / name).mkdir()
        for number, part in enumerate(frame.iter_slices(170)):
            part.write_parquet(tmp_path / name / f"{number}.parquet")
    monkeypatch.setattr(reading, "PIECE_ROWS", 150)
    monkeypatch.setattr(reading, "BATCH_ROWS", 100)
    monkeypatch.setattr(shelf, "MOST_BYTES_HELD", 8000)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    split = cl.OrderLog(**arguments({name: tmp_path / name for name in tables} | {"orders": f"{tmp_path}/orders/*"}))
    assert list(tmp_path.glob("churnlens-*/*"))
    assert_frame_equal(split.snapshots([CUTOFF, "2024-05-01"], "30d"), whole.snapshots([CUTOFF, "2024-05-01"], "30d"))
    assert_frame_equal(split.drop_off("30d"), whole.drop_off("30d"))
    assert_frame_equal(split.retention(), whole.retention())
    assert split.log.totals == pytest.approx(whole.log.totals)
    del split
    assert not list(tmp_path.glob("churnlens-*"))


def test_order_numbers_select_customers():
    log = cl.OrderLog(messy_tables(0)["orders"], **COLUMNS)
    everyone = log.snapshots(CUTOFF, "30d")
    chosen = log.snapshots(CUTOFF, "30d", order_numbers="2-3")
    assert_frame_equal(chosen, everyone.filter(pl.col("orders").is_between(2, 3)))
    assert_frame_equal(log.snapshots(CUTOFF, "30d", order_numbers="4+"), everyone.filter(pl.col("orders") >= 4))


def test_a_cutoff_before_the_log_gives_no_rows():
    assert cl.OrderLog(**arguments(messy_tables(0))).snapshots("2020-01-01", "30d").is_empty()


def test_next_spend_is_net_and_no_feature():
    log = case("messy_orders", order_id="order_id")
    recipe = log.recipe("2024-04-01", "30d", active_within="365d")
    rows = log.log.snapshots(history.instants(["2024-04-01", "2024-04-16"], "cutoffs"), recipe, next_spend=True)
    assert rows["next_spend"].to_list() == [20, 0, -50, 15, None, None, None, None]
    assert "next_spend" not in recipe.names


def rebuilt(tables, recipe):
    given = {name: value for name, value in arguments(tables).items() if name not in COLUMNS}
    return history.reopen_log(history.Sources(**given), recipe).snapshots(history.instants(CUTOFF, "cutoff"), recipe)


def test_a_saved_recipe_rebuilds_the_same_columns():
    tables = messy_tables(0)
    log = cl.OrderLog(**arguments(tables))
    recipe = history.Recipe.from_dict(json.loads(json.dumps(log.recipe(CUTOFF, "30d", order_numbers="1+").to_dict())))
    assert recipe == log.recipe(CUTOFF, "30d", order_numbers="1+")
    original = log.snapshots(CUTOFF, "30d")
    assert_frame_equal(rebuilt(tables, recipe), original)

    delivery = tables["delivery"].with_columns(pl.col("event").replace({"late": "lost", "stock_out": "Stock_Out"}))
    customers = tables["customers"].drop("lifetime_spend")
    newer = rebuilt(
        tables | {"delivery": delivery, "tickets": tables["tickets"].clear(), "customers": customers}, recipe
    )
    assert newer.schema == original.schema
    assert newer["delivery_late_count"].sum() == newer["tickets_count"].sum() == 0
    assert newer["delivery_stock_out_count"].equals(original["delivery_stock_out_count"])
    with pytest.raises(OptionError, match=r"'delivery'.*events="):
        history.reopen_log(history.Sources(tables["orders"]), recipe)


def test_a_damaged_recipe_gives_a_result_or_a_message():
    tables = messy_tables(0)
    text, random = (
        json.dumps(cl.OrderLog(**arguments(tables)).recipe(CUTOFF, "30d").to_dict()),
        np.random.default_rng(0),
    )
    refused = 0
    for _ in range(60):
        node = data = json.loads(text)
        while True:
            key = list(node)[random.integers(len(node))] if isinstance(node, dict) else random.integers(len(node))
            if not (isinstance(node[key], dict | list) and node[key] and random.random() < 0.9):
                break
            node = node[key]
        node[key] = [None, "zone", "mean", -1, [], {}][random.integers(6)]
        try:
            rebuilt(tables, history.Recipe.from_dict(data))
        except ChurnlensError as error:
            refused += isinstance(error, ModelFileError)
    assert refused > 20


def test_a_stray_date_or_late_refunds_do_not_extend_the_log():
    orders = history.delivery_company(300).orders
    last = orders.tail(1)
    late = [
        last.with_columns(order_id=pl.lit("X"), ordered_at=dt.datetime(2099, 1, 1)),
        last.with_columns(order_id=pl.lit("Y"), ordered_at=dt.datetime(1970, 1, 1)),
        last.with_columns(pl.col("ordered_at") + dt.timedelta(days=9), amount=-5.0),
    ]
    clean, dirty = (cl.OrderLog(t, id="customer_id", time="ordered_at") for t in (orders, pl.concat([orders, *late])))
    assert dirty.plan("30d") == clean.plan("30d")
    assert {finding.code: finding.details for finding in dirty.findings}["stray_times"] == {"rows": 3}
