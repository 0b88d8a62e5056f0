"""The choice of model, the verdict, and the list that follows."""

import json
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss

import churnlens as cl
from tests.analysis.tables import codes, customers
from tests.support import CASES, public


def bent(a, b, c, plan):
    return -2 + a**2 + 2.5 * ((b > 0.5) & (plan == "basic"))


def with_noise(table, columns, seed):
    noise = np.random.default_rng(seed + 100).normal(size=(columns, table.height))
    return table.with_columns(pl.Series(f"noise{i}", values) for i, values in enumerate(noise))


@pytest.mark.parametrize(
    ("truth", "expected"),
    [(None, "linear"), (bent, "flexible"), (lambda a, b, c, _: 4 * np.sin(3 * a) * np.sin(2 * b), "boosted")],
)
def test_the_simplest_adequate_model_is_chosen(truth, expected):
    study = cl.study(customers(3000, logit=truth), "churn")
    assert study.ladder["name"].to_list() == ["base rate", "one-column rule", "linear", "flexible", "boosted"]
    assert (study.model.kind, study.ready) == (expected, True)
    assert study.ladder["auc"][0] == 0.5
    assert study.linear.kind == "linear"


def test_a_fixed_model_skips_the_other_rungs():
    assert cl.study(customers(), "churn", formula="a + b").ladder["name"].to_list()[2:] == ["linear"]


def test_without_lightgbm_the_ladder_goes_on(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    study = cl.study(customers(), "churn")
    assert "lightgbm_missing" in codes(study)
    assert "boosted" not in study.ladder["name"]
    with pytest.raises(cl.ChurnlensError, match="needs LightGBM"):
        cl.study(customers(), "churn", model="boosted")


@pytest.mark.parametrize("options", [{}, {"select": "aic"}])
def test_shuffled_outcomes_with_noise_are_not_ready(options):
    table = with_noise(customers(1000).with_columns(pl.col("churn").shuffle(0)), 100, 0)
    study = cl.study(table, "churn", **options)
    assert study.evaluation.auc == pytest.approx(0.5, abs=0.06)
    assert study.verdict.startswith("Not ready")


@pytest.mark.parametrize("model", ["auto", "linear"])
@pytest.mark.parametrize("strength", [0, 0.5])
def test_at_300_rows_the_model_is_no_worse_than_the_base_rate(model, strength):
    train, new = (with_noise(customers(n, s, lambda a, *_: strength * a - 1), 50, s) for n, s in ((300, 0), (5000, 1)))
    left, rate = new["churn"] == "Yes", (train["churn"] == "Yes").mean()
    risks = cl.study(train, "churn", model=model).model.predict(new)
    assert log_loss(left, risks) < log_loss(left, np.full(5000, rate)) + 0.015


def test_a_model_that_is_only_the_rule_is_not_ready():
    study = cl.study(customers(logit=lambda a, b, c, plan: 2.0 * (plan == "basic") - 2), "churn", model="linear")
    assert study.evaluation.auc > 0.68
    assert study.verdict.startswith("Not ready: for this list the model does not clearly beat")


@pytest.mark.parametrize("model", ["auto", "linear"])
def test_a_small_exact_model_is_left_as_fitted(model):
    study = cl.study(CASES / "scoring_train.csv", "churned", model=model)
    assert study.model.predict(CASES / "scoring_new.csv")[:3] == pytest.approx([1 / 3, 0.5, 0.8])


def test_drivers_and_mistakes_name_the_true_columns():
    study = cl.study(customers(4000, logit=bent), "churn", model="flexible")
    results = study.results()
    assert study.importance()["column"][[0, -1]].to_list() == ["a", "c"]
    curve = [point["points"] for point in results["drivers"]["columns"][0]["curve"]]
    assert min(curve[0], curve[-1]) > curve[len(curve) // 2] + 40
    assert any("b > 0." in said and "plan is basic" in said for said in results["model"]["interactions"])
    assert "plan" in [contrast["column"] for contrast in results["mistakes"]["false_alarms"]]


def test_the_list_has_those_of_unknown_outcome_or_else_the_stayers():
    table = customers()
    listed = cl.study(table, "churn", model="linear").contacts(capacity=500)
    assert listed.height == 500
    assert table.join(listed, on="customer_id")["churn"].unique().to_list() == ["No"]
    current = table.with_columns(pl.when(pl.int_range(2000) >= 300).then("churn"))
    study = cl.study(current, "churn", model="linear")
    assert set(study.contacts()["customer_id"]) <= set(table["customer_id"][:300])
    assert study.scores["probability"][:300].to_numpy() == pytest.approx(study.model.predict(table[:300]))
    assert "300 customers whose 'churn' is blank" in study.verdict


def test_money_by_column_ranks_by_expected_gain():
    table = customers().with_columns(worth=(pl.col("c").exp() * 100).round(2))
    study = cl.study(table, "churn", model="linear", value="worth", offer_cost=15, save_rate=0.3)
    listed = study.contacts()
    assert listed["expected_gain"].to_numpy() == pytest.approx(listed["probability"] * listed["value"] * 0.3 - 15)
    assert listed["expected_gain"].is_sorted(descending=True)
    worth = table["worth"].to_numpy()
    flagged = study.scores["probability"].to_numpy() * worth * 0.3 >= 15
    assert study.decision.payoff == pytest.approx(((table["churn"] == "Yes").to_numpy() * worth * 0.3 - 15) @ flagged)
    by_array = cl.study(table, "churn", model="linear", payoff=cl.Payoff.campaign(worth, 15, 0.3))
    assert by_array.contacts().equals(listed)
    assert by_array.decision.payoff == study.decision.payoff


def test_the_same_seed_gives_the_same_files_and_they_name_no_customer(tmp_path):
    for folder in "ab":
        names = cl.study(customers(800, logit=bent), "churn").write(tmp_path / folder)
    for name in names:
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
        assert name.endswith(".csv") or "C0-0" not in (tmp_path / "a" / name).read_text()
    assert 0.7 < json.loads((tmp_path / "a" / "results.json").read_text())["evaluation"]["auc"] < 0.9


def test_a_flexible_model_with_many_interactions_is_calibrated():
    fit = cl.study(public("card_churn.csv"), "Attrition_Flag", model="flexible").evaluation.calibration()
    assert fit.slope_low < 1.1
    assert fit.slope_high > 0.9


def test_an_effect_that_only_offsets_another_column_says_so():
    table = customers(5000).with_columns(a=pl.col("a") + 3 * pl.col("c"))
    effects = dict(cl.study(table, "churn", model="linear").importance()["column", "effect"].iter_rows())
    assert [name for name, effect in effects.items() if "held fixed" in effect and name != "a"] == ["c"]
    assert not cl.study(customers(5000), "churn", model="linear").importance()["effect"].str.contains("held").any()


def test_the_verdict_asks_whether_the_top_drivers_were_known_in_time():
    assert (
        "Check first: Was each of 'a', 'b' and 'plan' known" in cl.study(customers(), "churn", model="linear").verdict
    )


def test_a_leaver_is_not_listed_under_an_id_that_differs_only_by_spaces():
    table = customers(500)
    again = table.filter(churn="Yes").with_columns(pl.col("customer_id") + " ", churn=pl.lit("No"), c=pl.col("c") + 1)
    listed = cl.study(pl.concat([table, again]), "churn", model="linear").contacts(capacity=200)["customer_id"]
    assert (
        len(listed) and not listed.str.ends_with(" ").any() and set(listed).isdisjoint(table.filter(churn="Yes")[:, 0])
    )


def test_a_column_of_a_file_that_was_read_as_a_category_can_still_give_values(tmp_path):
    customers().with_columns(fee=pl.int_range(pl.len()) % 3 * 100 + 50).write_csv(tmp_path / "customers.csv")
    study = cl.study(tmp_path / "customers.csv", "churn", model="linear", categorical=["fee"])
    assert set(study.contacts(value="fee", offer_cost=1, save_rate=0.3)["value"]) == {50, 150, 250}
