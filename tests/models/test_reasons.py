import re
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import churnlens as cl
from churnlens.errors import DataError
from churnlens.models.reasons import REASON_COLUMNS, Contributions, reasons
from tests.models.invented import KINDS, awkward_customers, customers, model_of


@pytest.mark.parametrize("kind", KINDS)
def test_contributions_add_up_to_the_score(kind):
    model, new = model_of(kind), awkward_customers(200)
    explained = model.explain(new)
    assert_allclose(explained["probability"], model.predict(new), rtol=0, atol=1e-12)
    assert_allclose(explained.select("typical", *model.columns).sum_horizontal(), model.predict(new), rtol=0, atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_reasons_give_the_customers_own_values_and_shares(kind):
    model, new = model_of(kind), awkward_customers(100)
    for customer, row in zip(new.to_dicts(), model.explain(new).to_dicts(), strict=True):
        named = []
        for reason in filter(None, (row[name] for name in REASON_COLUMNS)):
            column, value, points = re.fullmatch(r"(\w+) is (.+): ([+-](?:\d+|0\.\d)) points?", reason).groups()
            own = "blank" if customer[column] is None else str(customer[column]).removesuffix(".0")
            assert value == own
            assert float(points) == pytest.approx(100 * row[column], abs=0.5)
            named.append(column)
        assert len(set(named)) == len(named) > 0
        way = np.sign(row["probability"] - row["typical"])
        assert named[0] == max(model.columns, key=lambda column: way * row[column])


@pytest.mark.parametrize("kind", KINDS)
def test_the_planted_causes_lead_for_a_risky_customer(kind):
    customer = customers(1).row(0, named=True) | {"plan": "Monthly", "tenure": 1, "calls": 1, "spend": 55}
    first, second = sorted(model_of(kind).explain(customer).select("reason_1", "reason_2").row(0))
    assert first.startswith("plan is Monthly: +")
    assert second.startswith("tenure is 1: +")


def test_an_interaction_is_split_by_shapleys_rule():
    model = cl.logistic(customers(), "churn ~ tenure * calls")
    _, b_tenure, b_calls, b_both = model.coefficients()["estimate"]
    tenure, calls = customers().select("tenure", "calls").median().row(0)
    row = model.explain({"tenure": 3, "calls": 5}).row(0, named=True)
    of_tenure = (3 - tenure) * (b_tenure + b_both * (5 + calls) / 2)
    of_calls = (5 - calls) * (b_calls + b_both * (3 + tenure) / 2)
    assert row["tenure"] / row["calls"] == pytest.approx(of_tenure / of_calls)
    assert row["typical"] == pytest.approx(model.predict({"tenure": tenure, "calls": calls})[0])


def test_wording_and_order():
    frame = pl.DataFrame({"a": [1234.5678], "b": [0.000123456], "c": [datetime(2024, 3, 1, 9, 30)], "d": ["x"]})
    found = Contributions(("a", "b", "c", "d"), 0.5, np.array([[0.01, -0.3, -0.0031, 0.0001]]), np.array([0.207]))
    expected = ("b is 0.000123: -30 points", "c is 2024-03-01 09:30: -0.3 points", "a is 1234.57: +1 point")
    assert reasons(found, frame).row(0) == expected
    assert reasons(found, frame, raising=True).row(0) == (expected[2], *expected[:2])


def test_a_column_that_changes_nothing_is_no_reason():
    model = cl.logistic(customers(), "churn ~ tenure + plan")
    row = model.explain({"tenure": None, "plan": "Monthly"}).row(0, named=True)
    assert (row["reason_1"][:15], row["reason_2"], row["reason_3"]) == ("plan is Monthly", None, None)


@pytest.mark.parametrize("kind", KINDS)
def test_one_customer_scores_as_in_a_table(kind):
    model, new = model_of(kind), awkward_customers(20)
    assert_allclose([model.predict(row)[0] for row in new.to_dicts()], model.predict(new), rtol=0, atol=1e-14)


def test_a_value_too_large_to_score_is_named():
    new = customers(3).with_columns(tenure=1e200)
    for use in (model_of("linear").predict, model_of("linear").explain):
        with pytest.raises(DataError, match=r"'tenure' holds 1e\+200"):
            use(new)
