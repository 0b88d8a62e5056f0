import polars as pl
import pytest

import churnlens as cl
from churnlens.errors import ChurnlensError

ORDERS = {
    "order": ["O1", "O2", "O2", "O3", "O4"],
    "who": ["007", "007", "007", "008", "008"],
    "at": ["2024-01-05 10:30", "2024-01-20 09:10", "2024-01-20 09:10", "2024-01-10 12:00", "2024-03-05 12:00"],
    "amount": [10, 20, 5, 40, 1],
    "zone": ["east", "west", "west", "east", "east"],
    "fee": [1.0, 3.0, 3.0, 2.0, 9.0],
}


def snapshot(orders=ORDERS, **options):
    log = cl.OrderLog(orders, **{"id": "who", "time": "at", "order_id": "order", "amount": "amount"} | options)
    return log.snapshots("2024-02-01", "30d").to_dict(as_series=False), log.findings


def test_other_columns_count_once_for_each_order():
    row, _ = snapshot()
    assert (row["last_fee"], row["mean_fee"], row["last_zone"]) == ([3, 2], [2, 2], ["west", "east"])
    assert row["share_zone_west"] == [0.5, 0]


def test_events_by_order():
    events = {
        "order": ["O1", "O2", "O2", "O3", "O9"],
        "time": ["2024-01-06", "2024-01-21", "2024-01-22", "2024-02-01", "2024-01-06"],
        "event": ["delivered", "delivered", "call", "call", "call"],
        "estimated_fare": [5, 5, None, None, None],
        "actual_fare": [6, 9, None, None, None],
    }
    row, findings = snapshot(events={"trip": events})
    assert (row["trip_delivered_count"], row["trip_delivered_since_order"]) == ([2, 0], [1, 0])
    assert (row["trip_call_count"], row["trip_call_days_since"]) == ([1, 0], [10, None])
    assert row["delivered_fare_over_estimate_mean"] == [2.5, None]
    assert row["delivered_fare_over_estimate_latest"] == [4, None]
    assert "rows_unmatched" in {finding.code for finding in findings}


def test_an_event_counts_from_its_own_time_not_from_the_orders_copied_beside_it():
    events = {"order": ["O1", "O2"], "at": ["2024-01-05", "2024-01-20"], "complained": ["2024-01-09", "2024-02-09"]}
    assert snapshot(events={"complaints": events})[0]["complaints_count"] == [1, 0]


@pytest.mark.parametrize(
    "times",
    [
        {"hour": ["2024-01-05 10:00", "2024-01-05 11:00", "2024-01-20 08:00", "2024-01-20 09:00"]},
        {"day": ["2024-01-05", "2024-01-05", "2024-01-20", "2024-01-20"], "hour": [10, 11, 8, 9]},
    ],
)
def test_context_is_the_latest_earlier_row_of_the_orders_zone(times):
    row, _ = snapshot(context={"supply": {"Zone": ["East", "East", "West", "East"], "drivers": [4, 50, 8, 70]} | times})
    assert (row["last_supply_drivers"], row["mean_supply_drivers"]) == ([8, 50], [6, 50])


def test_context_without_keys_and_with_a_category():
    row, _ = snapshot(context={"sky": {"day": ["2024-01-01", "2024-01-15"], "weather": ["rain", "sun"]}})
    assert (row["last_sky_weather"], row["share_sky_weather_sun"]) == (["sun", "rain"], [0.5, 0])


def test_free_text_is_no_type_of_event():
    notes = {"who": ["007"] * 30, "at": ["2024-01-25"] * 30, "text": [f"call Ann on {n}" for n in range(30)]}
    row, findings = snapshot(events={"notes": notes})
    assert row["notes_count"] == [30, 0] and not any("Ann" in name for name in row)
    assert "many_event_types" in {finding.code for finding in findings}


PEOPLE = {
    "who": [7, 8],
    "plan": ["gold", "basic"],
    "status": ["active", "lost"],
    "joined": ["2024-01-01", "2023-12-31"],
    "last_order": ["2024-01-20", "2024-03-05"],
    "total_spend": [35, 41],
}


def test_a_customer_table_gives_categories_and_the_sign_up_only():
    row, findings = snapshot(customers=PEOPLE)
    assert (row["plan"], row["days_since_sign_up"]) == (["gold", "basic"], [31, 32])
    assert set(row) - set(snapshot()[0]) == {"plan", "days_since_sign_up", "days_to_first_order"}
    assert {finding.column for finding in findings} >= {"status", "last_order", "total_spend"}
    kept, _ = snapshot(customers=PEOPLE, keep=["total_spend", "last_order"])
    assert (kept["total_spend"], kept["days_since_last_order"]) == ([35, 41], [12, -33])


def test_order_columns_that_are_rewritten_stay_out_unless_kept():
    orders = ORDERS | {"worth": [35, 35, 35, 41, 41], "OrderStatus": ["a", "b", "b", "a", "a"], "paid": ORDERS["at"]}
    assert snapshot(orders)[0] == snapshot()[0]
    assert snapshot(orders, keep="worth")[0]["last_worth"] == [35, 41]
    assert "last_fee" not in snapshot(orders, drop="fee")[0]


def test_a_return_is_no_purchase_whichever_factor_is_negative():
    orders = {name: ORDERS[name] for name in ("order", "who", "at")} | {"n": [2, -1, -1, 3, 1], "p": [5, 0, -2, 0, 1]}
    row, _ = snapshot(orders, amount=None, quantity="n", price="p")
    assert (row["orders"], row["spend"]) == ([1, 1], [8, 0])


@pytest.mark.parametrize("name", ["orders", "a.b `c`", "time", "id"])
def test_awkward_names_and_typed_ids_survive(name):
    orders = pl.DataFrame(ORDERS).with_columns(pl.col("who").cast(pl.Int16)).rename({"who": name, "fee": "customer"})
    row, _ = snapshot(orders, id=name)
    assert (row[name], row["spend"], row["mean_customer"]) == ([7, 8], [35, 40], [2, 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"events": {"e": {"order": ["O1"], "kind": ["late"]}}}, "no column of dates or times"),
        ({"events": {"e": {"client": ["007"], "at": ["2024-01-01"]}}}, "no column 'who' or 'order'"),
        ({"events": {"e": {"who": ["C7"], "at": ["2024-01-01"]}}}, "occurs in the order log"),
        ({"events": {"orders": ORDERS}}, "cannot be named"),
        ({"customers": {"who": [7, 7], "plan": ["a", "b"]}}, "differing rows"),
        ({"keep": ["nothing"]}, "No table has a column 'nothing'"),
        ({"drop": ["at"]}, "cannot do without"),
        ({"quantity": "fee"}, "Give either amount="),
        ({"time": "who"}, "different column"),
        ({"time": "zone"}, "'zone'"),
        ({"observed_until": "2020-01-01"}, "before the log begins"),
        ({"observed_until": "soon"}, "Write a date"),
        ({"orders": ORDERS | {"amount": [-1] * 5}}, "no purchase"),
        ({"orders": ORDERS | {"who": [None] * 5}}, "No row"),
    ],
)
def test_bad_input_names_the_cause(options, message):
    with pytest.raises(ChurnlensError, match=message):
        snapshot(**options)
