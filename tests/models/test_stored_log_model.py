"""A model of an order log, saved in format version 1, keeps giving the scores and values that it gave then."""

import polars as pl
import pytest

import churnlens as cl
from tests.support import ROOT

STORED = ROOT / "tests" / "data" / "models" / "version_1"


def test_it_rebuilds_its_features_and_values():
    scoring = cl.load(STORED / "log.json").score(STORED / "log_orders.csv", offer_cost=0, save_rate=0.3, holdout=0)
    expected, found = pl.read_csv(STORED / "log_scores.csv"), scoring.contacts.sort("customer_id")
    assert found["customer_id"].equals(expected["customer_id"])
    assert found["probability"].to_list() == pytest.approx(expected["probability"].to_list(), abs=1e-12)
    assert found["value"].to_list() == pytest.approx(expected["expected_margin"].to_list())
