"""Who may be listed, and what a later export does to the scores."""

import numpy as np
import polars as pl
import pytest

import churnlens as cl
from tests.analysis.tables import codes, customers

LEFT, ROW = pl.col("churn") == "Yes", pl.int_range(pl.len())


def linear(table, target="churn", **options):
    return cl.study(table, target, model="linear", **options)


@pytest.mark.parametrize("name", ["purchased_next_month", "is_customer", "account_open", "churn_free", "happy"])
def test_a_flag_that_may_mean_staying_is_asked_about(name):
    table = customers().with_columns((~LEFT).cast(int).alias(name)).drop("churn")
    with pytest.raises(cl.ChurnlensError, match="churned="):
        linear(table, name)
    assert linear(table, name, churned=0).evaluation.base_rate < 0.5


def test_a_majority_may_churn_if_the_name_says_so():
    assert linear(customers(logit=lambda a, *_: 1 + a)).evaluation.base_rate > 0.6


def test_other_ways_of_leaving_are_not_listed():
    status = (
        pl.when(~LEFT).then(pl.lit("Active")).when(ROW % 2 == 0).then(pl.lit("Churned")).otherwise(pl.lit("Cancelled"))
    )
    table = customers().with_columns(churn=status)
    study = linear(table, churned="Churned")
    assert table.join(study.contacts(), "customer_id")["churn"].unique().to_list() == ["Active"]
    assert "'Cancelled' may also mean leaving" in study.verdict


def test_a_few_stray_blanks_do_not_take_over_the_list():
    assert linear(customers().with_columns(pl.when(ROW >= 4).then("churn"))).contacts().height > 100


@pytest.mark.parametrize(
    "sign", [pl.when(LEFT).then(pl.date(2024, 5, 1)), LEFT.replace_strict({True: "Closed", False: "Open"})]
)
def test_a_leak_keeps_leavers_off_next_months_list(sign, tmp_path):
    linear(customers().with_columns(sign=sign)).model.save(tmp_path / "model.json")
    new = customers(seed=1).with_columns(sign=sign)
    scoring = cl.load(tmp_path / "model.json").score(new.drop("churn"))
    assert new.join(scoring.contacts, "customer_id")["churn"].unique().to_list() == ["No"]
    assert "already_left" in codes(scoring)


@pytest.mark.parametrize("model", ["linear", "flexible", "boosted"])
def test_a_later_export_is_scored_by_the_age_of_its_dates(model):
    def exported(on):
        days = pl.duration(days=(pl.col("a") * 15 + 40).clip(0).round())
        return customers().with_columns(last_login=pl.lit(np.datetime64(on)) - days).drop("a")

    fitted = cl.study(exported("2024-06-30"), "churn", model=model).model
    later = exported("2024-08-30")
    assert fitted.predict(later) == pytest.approx(fitted.predict(exported("2024-06-30")))
    scoring = fitted.score(later)
    assert (scoring.drift.moved, "dates_aged" in codes(scoring)) == ((), True)
    assert scoring.contacts["reason_1"].str.contains("last_login is 2024-0[67]").any()
    mistyped = exported("2024-06-30").with_columns(
        pl.when(ROW == 0).then(pl.date(2042, 1, 1)).otherwise("last_login").alias("last_login")
    )
    assert "dates_aged" not in codes(fitted.score(mistyped))


def test_last_months_control_group_is_not_overwritten(tmp_path):
    model = linear(customers()).model
    for seed in (1, 1):
        model.score(customers(seed=seed)).write(tmp_path)
    earlier = (tmp_path / "assignment.csv").read_bytes()
    assert not list(tmp_path.glob("assignment-*"))
    model.score(customers(seed=2)).write(tmp_path)
    assert [path.read_bytes() for path in tmp_path.glob("assignment-*")] == [earlier]


def test_a_total_under_the_header_is_no_customer(tmp_path):
    header, body = customers(300).write_csv().split("\n", 1)
    (tmp_path / "t.csv").write_text(f"{header}\nTotal,1,2,3,,\n{body}")
    assert linear(tmp_path / "t.csv").scores.height == 300


def test_an_unknown_keyword_is_the_users_error():
    with pytest.raises(cl.ChurnlensError, match="Use churned="):
        linear(customers(), positive="Yes")
    with pytest.raises(cl.ChurnlensError, match="Use positive="):
        cl.logistic(customers(), "churn ~ a", churned="Yes")
