"""Weights that are not counts of customers add no evidence, and a verdict is the same wherever it is read."""

import numpy as np
import polars as pl
import pytest

import churnlens as cl
from tests.analysis.tables import customers
from tests.support import CASES


def reach(table, **options):
    area = cl.study(table, "churn", model="linear", **options).evaluation.auc_interval()
    return area.high - area.low


def test_sampling_weights_have_no_scale():
    table = customers(400).with_columns(w=np.random.default_rng(0).uniform(50, 150, 400).round(1))
    assert reach(table, weights="w") == pytest.approx(reach(table.with_columns(pl.col("w") / 1000), weights="w"))
    assert reach(table, weights="w") == pytest.approx(reach(table.drop("w")), rel=0.15)


@pytest.mark.parametrize("base_rate", [0.01, "80%"])
def test_a_base_rate_leaves_the_range_of_the_auc(base_rate):
    assert reach(customers(400), base_rate=base_rate) == pytest.approx(reach(customers(400)), rel=0.03)


def test_a_list_that_loses_money_is_not_ready():
    study = cl.study(customers(), "churn", model="linear", threshold="50%", value=50, offer_cost=15, save_rate=0.3)
    assert study.verdict.startswith("Not ready")


def test_one_flag_is_not_called_overfitted():
    study = cl.study(CASES / "count_weights.csv", "churned", weights="customers", model="linear")
    assert not study.results()["validation"]["overfit"]


def test_odds_ratios_are_drawn_for_a_sensible_step():
    table = customers().with_columns(a=pl.col("a") * 30_000, b=pl.col("b") / 2000)
    page = cl.study(table, "churn", model="linear").report()
    assert "a per 10,000" in page
    assert "b per 0.0001" in page


def test_a_contact_file_of_the_users_own_is_not_overwritten(tmp_path):
    (tmp_path / "contacts.csv").write_text("name,phone\n")
    with pytest.raises(cl.ChurnlensError, match="not a list that churnlens wrote"):
        cl.study(customers(300), "churn", model="linear").write(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["name,phone\n"]
