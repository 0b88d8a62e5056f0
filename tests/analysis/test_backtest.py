"""The whole job on an order log."""

import itertools
import json
import shlex

import numpy as np
import polars as pl
import pytest

import churnlens as cl
from churnlens.history import delivery_company
from tests.analysis.tables import codes
from tests.support import public

CDNOW = {"id": "customer_id", "time": "date", "amount": "dollar_value"}


@pytest.fixture(scope="module")
def company():
    return delivery_company(2000)


def plain_log(company, **changes):
    return cl.OrderLog(
        **{"orders": company.orders, "id": "customer_id", "time": "ordered_at", "amount": "amount"} | changes
    )


def test_cdnow_beats_recency_and_lifetime_totals_change_nothing():
    study = cl.OrderLog(public("cdnow_master.txt"), **CDNOW).study("180d", model="linear")
    aucs = dict(study.ladder["name", "auc"].iter_rows())
    assert aucs["silence rule"] == pytest.approx(0.62, abs=0.005)
    assert aucs["linear"] >= 0.70
    assert "spend" not in study.importance()["column"] and "implied_features" in codes(study)
    assert "when orders is 1 than" in dict(study.importance()["column", "effect"].iter_rows())["orders"]
    lines = [line.split() for line in public("cdnow_master.txt").read_text().splitlines()[1:]]
    orders = pl.DataFrame({"customer_id": [line[0] for line in lines], "spend": [float(line[3]) for line in lines]})
    totals = orders.group_by("customer_id").agg(total_orders=pl.len(), total=pl.col("spend").sum())
    tempted = cl.OrderLog(public("cdnow_master.txt"), **CDNOW, customers=totals).study("180d", model="linear")
    assert tempted.evaluation.auc == study.evaluation.auc


def test_online_retail_runs_as_it_is(churnlens):
    columns = ["--id", "CustomerID", "--time", "InvoiceDate", "--quantity", "Quantity", "--price", "UnitPrice"]
    done = churnlens("orders", public("online_retail.parquet"), *columns, "--model", "linear", "--json")
    assert json.loads(done.out)["evaluation"]["auc"] > 0.72


def test_what_happens_in_the_last_test_window_moves_no_backtest_score(company):
    log = plain_log(company)
    last = log.plan("30d").folds[-1].test
    early = pl.col("ordered_at") < last
    # Half of the later orders go, but not the very last, which fixes the cutoffs.
    kept = early | (pl.int_range(pl.len()) % 2 == 0) | (pl.col("ordered_at") == pl.col("ordered_at").max())
    changed = company.orders.filter(kept).with_columns(pl.when(early).then("amount").otherwise(999.0))
    ours, theirs = (each.study("30d", model="linear").evaluation for each in (log, plain_log(company, orders=changed)))
    assert ours.scores == pytest.approx(theirs.scores, abs=1e-9)
    assert ours.positives < theirs.positives


def test_errors_allow_for_customers_who_appear_again(company):
    study = plain_log(company).study("30d", model="linear")
    assert study.results()["linear"]["method"]["errors"] == "clustered"
    assert len(set(study.evaluation.clusters)) < study.evaluation.n


def test_money_needs_a_margin(company):
    log, terms = plain_log(company), {"model": "linear", "offer_cost": 1, "save_rate": 0.3}
    without = log.study("30d", **terms)
    assert "no_margin" in codes(without)
    assert np.isnan(without.decision.payoff)
    assert "Revenue at risk" in without.verdict
    study = log.study("30d", margin=0.25, **terms)
    listed = study.contacts().join(study.scores, on="customer_id")
    assert listed["value"].to_numpy() == pytest.approx(0.25 * listed["expected_spend"])
    assert study.decision.payoff_low > 0


def test_a_window_that_everyone_outlasts_says_so():
    days = pl.date_range(pl.date(2024, 1, 1), pl.date(2024, 12, 31), "5d", eager=True)
    orders = pl.DataFrame({"who": list("ABCDEFGH")}).join(days.to_frame("day"), how="cross")
    with pytest.raises(cl.ChurnlensError, match="stayed, so there is nothing to learn"):
        cl.OrderLog(orders, "who", "day").study("30d")


def test_the_demo_finds_its_causes_and_its_model_scores_a_newer_log(churnlens, tmp_path):
    out = tmp_path / "demo"
    done = churnlens("demo", "-o", out)
    results = json.loads((out / "results.json").read_text())
    assert (done.status, results["verdict"]["ready"]) == (0, True)
    found = " ".join(driver["column"] for driver in results["drivers"]["columns"][:14])
    assert all(cause in found for cause in ("stock_out", "minutes", "fare", "complaint", "channel"))
    assert shlex.split(done.err.splitlines()[-1]) == results["command"]

    words = results["command"]
    sides = [
        word
        for pair in itertools.pairwise(words)
        if pair[0] in ("--events", "--context", "--customers")
        for word in pair
    ]
    assert churnlens("score", out, words[2], *sides, "-o", tmp_path / "again").status == 0
    first, again = (pl.read_csv(folder / "scores.csv") for folder in (out, tmp_path / "again"))
    assert again["customer_id", "probability"].equals(first["customer_id", "probability"])
    assert "--events" in churnlens("score", out, words[2]).err


def test_a_saved_model_scores_a_later_log_as_its_snapshot(company, tmp_path):
    earlier = company.orders.filter(pl.col("ordered_at") < pl.datetime(2025, 3, 1))
    plain_log(company, orders=earlier).study("30d", model="linear", margin=0.25).model.save(tmp_path / "model.json")
    model = cl.load(tmp_path / "model.json")
    scoring = model.score(company.orders, offer_cost=1, save_rate=0.3, observed_until="2025-06-30")
    snapshot = plain_log(company, observed_until="2025-06-30").snapshots("2025-07-01", "30d")
    assert scoring.scores["customer_id"].equals(snapshot["customer_id"])
    assert scoring.scores["probability"].to_numpy() == pytest.approx(model.predict(snapshot))
    assert scoring.contacts["expected_gain"].min() > 0


REWRITTEN = {
    "today's standing": pl.col("last") > pl.datetime(2025, 5, 20),
    "a lifetime tier": pl.format("tier {}", (4 * pl.col("total").rank() / (pl.len() + 1)).floor()),
}


@pytest.mark.parametrize("tier", REWRITTEN)
def test_a_customer_category_that_knows_the_future_is_left_out(company, tier):
    totals = company.orders.group_by("customer_id").agg(last=pl.col("ordered_at").max(), total=pl.col("amount").sum())
    tagged = company.customers.join(totals.select("customer_id", tier=REWRITTEN[tier].cast(pl.String)), "customer_id")
    honest, study = (plain_log(company, customers=t).study("30d", model="linear") for t in (company.customers, tagged))
    assert set(study.excluded) - set(honest.excluded) == {"tier"}
    assert "leak" not in codes(honest)
    assert study.evaluation.auc == honest.evaluation.auc
    assert "leak_kept" in codes(plain_log(company, customers=tagged, keep="tier").study("30d", model="linear"))
