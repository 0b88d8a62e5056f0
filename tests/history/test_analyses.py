import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import churnlens as cl
from churnlens import history
from churnlens.errors import DataError, OptionError
from churnlens.history.paths import _Comparison
from tests.support import CASES, public


@pytest.fixture(scope="module")
def cdnow():
    return cl.OrderLog(public("cdnow_master.txt"), id="customer_id", time="date", amount="dollar_value")


@pytest.fixture(scope="module")
def company():
    return history.delivery_company()


@pytest.fixture(scope="module")
def delivery(company):
    return cl.OrderLog(**company.arguments())


def test_cdnow_drop_off(cdnow):
    table = cdnow.drop_off("180d").head(8)
    assert cdnow.log.totals["orders"] == 67_591
    assert table["customers"].to_list() == [23570, 11516, 7476, 5271, 3835, 2844, 2201, 1731]
    assert (100 * table["drop_off"]).round(1).to_list() == [62.5, 44.5, 33.6, 26.9, 22.0, 16.0, 14.4, 13.9]
    assert table.select(((pl.col("low") < pl.col("drop_off")) & (pl.col("drop_off") < pl.col("high"))).all()).item()


def test_cdnow_features_beat_recency_out_of_time(cdnow):
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score

    train, test = cdnow.snapshots(["1997-07-01", "1998-01-01"], "180d").partition_by("cutoff")
    assert (test.height, round(test["churned"].mean(), 3), test["customer_id"][0]) == (6343, 0.461, "00003")
    inputs = pl.col("recency_days", "purchase_months", "orders_decayed", "mean_order_value").log1p()
    model = LogisticRegression().fit(train.select(inputs), train["churned"])
    assert roc_auc_score(test["churned"], model.decision_function(test.select(inputs))) > 0.70
    assert roc_auc_score(test["churned"], test["recency_days"]) == pytest.approx(0.620, abs=0.001)


def test_cdnow_plan_advice_and_value(cdnow):
    plan = cdnow.plan()
    assert (plan.window_days, plan.today) == (180, dt.date(1998, 7, 1))
    assert plan.folds == (history.Fold((dt.date(1997, 7, 6),), dt.date(1998, 1, 2)),)
    check = cdnow.value().check
    assert check.expected == pytest.approx(check.actual, rel=0.1)
    assert check.mean_error < check.mean_error_of_rule


def test_online_retail_loads_as_it_is():
    path = public("online_retail.parquet")
    log = cl.OrderLog(path, id="CustomerID", time="InvoiceDate", order_id="InvoiceNo")
    lines = pl.read_parquet(path).drop_nulls("CustomerID").unique()
    assert log.log.totals["orders"] == lines.filter(pl.col("Quantity") > 0)["InvoiceNo"].n_unique()
    assert log.log.totals["spend"] == pytest.approx((lines["Quantity"] * lines["UnitPrice"]).sum())
    assert {finding.code: finding.details for finding in log.findings}["rows_unusable"]["rows"] == 135_080


@pytest.mark.parametrize("days", [1, 7, 30, 90, 179])
def test_plans_train_before_they_test_on_whole_windows(delivery, days):
    plan, window = delivery.plan(days), dt.timedelta(days=days)
    assert all(fold.train and fold.train[-1] + window <= fold.test for fold in plan.folds)
    assert plan.folds[0].test >= delivery.window_advice().read_until
    assert plan.folds[-1].test + window == plan.today.date()


def test_a_short_log_says_what_window_fits():
    log = cl.OrderLog(CASES / "cutoff_and_censoring.csv", id="customer_id", time="order_date")
    for job in (log.plan, log.drop_off):
        with pytest.raises(DataError, match="51d"):
            job("180d")
    assert log.plan("51d").folds


@pytest.mark.parametrize("window", ["3h", "0d", "-5", "1.5d", "", dt.timedelta(hours=5), "9" * 400])
def test_bad_windows_are_refused(delivery, window):
    with pytest.raises(OptionError, match="such as 90d"):
        delivery.drop_off(window)


def test_advice_ignores_the_test_period(company, delivery):
    advice = delivery.window_advice()
    early = company.orders.filter(pl.col("ordered_at") < advice.read_until)
    other = cl.OrderLog(
        pl.concat([early, company.orders.tail(300)]),
        id="customer_id",
        time="ordered_at",
        observed_until=delivery.plan().today,
    )
    assert other.window_advice().to_dict() == advice.to_dict()


def test_drop_off_agrees_with_statsmodels_on_exact_times(company, delivery):
    from statsmodels.duration.survfunc import SurvfuncRight

    time = pl.col("ordered_at").to_physical()
    waits = company.orders.select(
        number=time.rank().over("customer_id"), gap=time.shift(-1).over("customer_id") - time, watched=time.max() - time
    ).filter(number=3)
    curve = SurvfuncRight(waits["gap"].fill_null(waits["watched"]), waits["gap"].is_not_null())
    expected = curve.surv_prob[curve.surv_times <= 30 * 86_400e6][-1]
    assert delivery.drop_off("30d")["drop_off"][2] == pytest.approx(expected, rel=1e-12)


def test_retention_leaves_out_unfinished_periods():
    table = cl.OrderLog(CASES / "cutoff_and_censoring.csv", id="customer_id", time="order_date").retention("month")
    assert table.filter(cohort=dt.date(2024, 1, 1))["active"].to_list() == [1, 0, 1, 1, 0]
    assert table.filter(cohort=dt.date(2024, 3, 1))["retention"].to_list() == pytest.approx([1, 1 / 3, 2 / 3])


def test_the_planted_causes_are_found(delivery):
    paths = delivery.paths().table
    assert set(paths.filter(pl.col("lift") > 1.2)["path"]) >= {
        "delivery: stock_out",
        "delivery: stock_out → tickets: complaint",
        "high minutes over estimate (delivered)",
        "high fare over estimate (delivered)",
    }
    assert not paths["path"].str.contains("driver_call|logins|billing|payment").any()
    assert delivery.survival(by="channel").groups.sort("restricted_mean")["group"][0] == "coupon"
    rates = delivery.drop_off()["drop_off"]
    assert rates[1:6].min() > max(rates[0], rates[6:10].max())


@pytest.mark.parametrize("seed", range(4))
def test_no_path_is_found_when_none_is_planted(seed):
    paths = cl.OrderLog(**history.delivery_company(seed=seed, causes={}).arguments()).paths()
    assert paths.paths_tested > 100 and paths.table.is_empty()


def test_paths_use_nothing_after_the_last_cutoff(company, delivery):
    last = delivery.plan().cutoffs[-1]
    events = {name: frame.filter(pl.col("time") < last) for name, frame in company.events.items()}
    assert_frame_equal(cl.OrderLog(**company.arguments() | {"events": events}).paths().table, delivery.paths().table)


def test_path_statistics_agree_with_statsmodels():
    from statsmodels.stats.contingency_tables import StratifiedTable

    random = np.random.default_rng(0)
    strata, has = random.integers(4, size=500), random.random(500) < 0.3
    events = random.random(500) < 0.1 * (1 + strata + has)
    test = StratifiedTable.from_data(0, 1, 2, np.column_stack([has, events, strata])).test_null_odds(correction=True)
    assert _Comparison(strata, events).p_value(has) == pytest.approx(test.pvalue)


def test_the_flow_loses_nobody(delivery):
    flow = delivery.flow()
    assert flow.filter(order_number=1)["customers"].sum() == 4000
    leaving = flow.group_by("order_number", "state").agg(pl.col("customers").sum()).filter(pl.col("order_number") > 1)
    arriving = flow.group_by(pl.col("order_number") + 1, state="next_state").agg(pl.col("customers").sum())
    assert_frame_equal(leaving, arriving.filter(pl.col("state").is_in(flow["state"].implode())), check_row_order=False)


def test_value_is_a_poisson_fit_that_holds_on_the_next_window(delivery):
    import statsmodels.api as sm

    value = delivery.value(margin=0.25)
    assert value.check.expected == pytest.approx(value.check.actual, rel=0.07)
    assert_allclose(value.customers["value"], value.customers["expected_spend"] / 4)
    assert history.ValueModel.from_dict(json.loads(json.dumps(value.model.to_dict()))) == value.model
    plan = delivery.plan()
    past = delivery.log.snapshots(history.instants(plan.cutoffs, ""), delivery.recipe(plan.cutoffs[0]), next_spend=True)
    kept = past.filter(~pl.col("churned"))
    design = sm.add_constant(np.log1p(kept.select(value.model.inputs).to_numpy()))
    expected = sm.GLM(kept["next_spend"].to_numpy(), design, sm.families.Poisson()).fit().fittedvalues
    assert_allclose(value.model.predict(kept), expected, rtol=0.01)


def test_the_history_section_is_small_plain_and_anonymous(company, delivery):
    recipe = delivery.recipe(delivery.plan().cutoffs[0])
    section = history.history_section(delivery.log, recipe, delivery.window_advice(), margin=0.25)
    text = json.dumps(section, allow_nan=False)
    assert len(text) < 150_000 and "C00" not in text and "O100" not in text
    assert (section["orders"], section["customers"], section["worth_in"]) == (company.orders.height, 4000, "profit")
    assert section["survival"][1]["by"] == "channel"


@pytest.mark.parametrize("name", ["messy_orders", "cutoff_and_censoring", "dates_day_first"])
@pytest.mark.parametrize("days", [1, 15, 400])
def test_the_history_section_copes_with_tiny_logs(name, days):
    log = cl.OrderLog(CASES / f"{name}.csv", id="customer_id", time="order_date")
    assert history.history_section(log.log, log.recipe("2024-03-01", days), None)["paths"]["table"] == []
