import uuid

import numpy as np
import polars as pl
import pytest

from churnlens.errors import OptionError
from churnlens.tables import assign_roles, find_id, open_table
from tests.support import public

ROWS = 400
RANDOM = np.random.default_rng(0)


def distinct(low, high, rows=ROWS):
    return low + RANDOM.choice(high - low, rows, replace=False)


def spelled(pattern, numbers=range(ROWS)):
    return [pattern.format(number) for number in numbers]


def drawn(size):
    return RANDOM.integers(0, size, ROWS)


def roles_of(read, name, cells):
    """The roles of one column, which must not depend on whether it comes from a frame or a file."""
    frame = pl.DataFrame({name: cells}).with_columns(churn=pl.int_range(pl.len()) % 2)
    in_memory, saved = (assign_roles(raw, reserved=["churn"]) for raw in (open_table(frame), read(frame.write_csv())))
    assert (in_memory.id, in_memory.excluded) == (saved.id, saved.excluded)
    return saved


IDS = {
    "CLIENTNUM": distinct(700_000_000, 830_000_000),
    "customer_id": drawn(50),
    "Kundennummer": distinct(1, 10**6),
    "Account No.": spelled("{:05}", drawn(100)),
    "user": spelled("u{}", drawn(100)),
    "ID": distinct(0, 10**4),
    "policy_ref": distinct(0, 10**6),
    "phone": distinct(2 * 10**9, 9 * 10**9),
    "a": spelled("(415) 555-{:04}"),
    "b": spelled("person{}@example.com", drawn(100)),
    "c": spelled("{:06}", distinct(0, 10**5)),
    "d": [str(uuid.UUID(int=int(number) << 60)) for number in distinct(0, 10**12)],
    "e": distinct(50_000, 51_000),
    "f": distinct(10**11, 9 * 10**11),
    "g": spelled("{}-XK"),
}
HONEST = {
    "salary": distinct(20_000, 21_000),
    "house": distinct(1_000_000, 9_000_000),
    "last_seen_at": distinct(1_600_000_000, 1_700_000_000),
    "x": RANDOM.random(ROWS),
    "paid": distinct(0, 10**5),
    "valid": drawn(2),
    "has_id": drawn(2),
    "member": drawn(2),
    "phone_calls": drawn(300),
    "email": drawn(40),
    "number_of_accounts": drawn(300),
    "account length": drawn(300),
    "state": spelled("S{}", drawn(50)),
    "City": spelled("Town {}"),
    "zip": spelled("{:05}", distinct(0, 10**5)),
    "plan name": spelled("Plan {}", drawn(30)),
    "reason": spelled("Moved to a rival for reason {}", drawn(20)),
    "joined": pl.Series(distinct(17_000, 20_000)).cast(pl.Date),
    "complained": ["yes", None] * (ROWS // 2),
    "tenure": np.arange(1, 31),
    "size": np.array([3, 9, 4, 12, 7, 30]),
}
UNUSABLE = {
    "Unnamed: 0": (np.arange(ROWS), "a row number"),
    "n": (np.arange(1, ROWS + 1), "a row number"),
    "Surname": (spelled("Name{}", drawn(100)), "a name"),
    "notes": (spelled("Called about bill {} again", drawn(2000)), "free text"),
    "country": (["FR", "fr "] * 5, "constant"),
    "unused": (pl.Series([None] * 10, dtype=pl.String), "empty"),
}


@pytest.mark.parametrize("name", IDS)
def test_ids(read, name):
    roles = roles_of(read, name, IDS[name])
    assert (roles.id, roles.predictors) == (name, ())
    assert roles.table.frame[name].to_list() == [str(cell) for cell in IDS[name]]


@pytest.mark.parametrize("name", HONEST)
def test_no_honest_column_is_lost(read, name):
    assert roles_of(read, name, HONEST[name]).predictors == (name,)


@pytest.mark.parametrize("name", UNUSABLE)
def test_unusable_columns(read, name):
    cells, reason = UNUSABLE[name]
    roles = roles_of(read, name, cells)
    assert (roles.id, roles.excluded, [f.column for f in roles.findings]) == (None, {name: reason}, [name])


def test_thousands_of_levels_stay_a_category():
    raw = open_table({"store_id": np.random.default_rng(1).integers(0, 4000, 20_000)})
    assert len(assign_roles(raw, reserved=[]).table.types["store_id"].levels) > 3900


def test_the_customers_id_is_preferred():
    raw = open_table({"order_id": IDS["e"], "email": IDS["b"], "customer_id": IDS["customer_id"]})
    assert find_id(raw) == "customer_id"
    assert find_id(raw, ["customer_id", "absent"]) == "order_id"
    assert assign_roles(raw, reserved=[]).predictors == ()


def test_options_override_each_choice():
    raw = open_table({"id": [1, 2], "ref": [5, 6], "tier": [1, 2], "day": ["01/02/2024", "01/03/2024"], "y": [0, 1]})
    roles = assign_roles(raw, reserved=["Y"], id="REF", keep=["id"], categorical=["tier"], drop=["day"])
    assert (roles.id, roles.predictors) == ("ref", ("id", "tier"))
    assert roles.table.types["tier"].levels == ("1", "2")
    assert roles.excluded == {"ref": "the ID", "day": "dropped on request"}
    with pytest.raises(OptionError, match="keep= and drop="):
        assign_roles(raw, reserved=[], keep=["day"], drop=["day"])


@pytest.mark.parametrize(
    ("file", "rows", "id", "others"),
    [
        ("telco.csv", 7043, "customerID", []),
        ("telco_extended.xlsx", 7043, "CustomerID", ["Count", "Country", "State"]),
        ("return_customers.csv", 45236, "ID", ["column_1"]),
        ("bank_churn.csv", 10000, "CustomerId", ["RowNumber", "Surname"]),
        ("card_churn.csv", 10127, "CLIENTNUM", []),
        ("telecom_3333.csv", 3333, "phone number", []),
        ("iranian_churn.csv", 3150, None, []),
        ("ecommerce_churn.xlsx", 5630, "CustomerID", []),
        ("bank_marketing_additional.csv", 4119, None, []),
        ("second_order_survival.csv", 5122, None, []),
        ("subscriptions_mavenflix.csv", 3069, "customer_id", ["subscription_cost", "subscription_interval"]),
        ("cdnow_master.txt", 69659, "customer_id", []),
        ("online_retail.parquet", 541909, "CustomerID", []),
        ("hillstrom_email.csv", 64000, None, []),
    ],
)
def test_public_tables(file, rows, id, others):
    roles = assign_roles(open_table(public(file)), reserved=[])
    assert (roles.table.frame.height, roles.id) == (rows, id)
    assert [name for name in roles.excluded if name != id] == others
