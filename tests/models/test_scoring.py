import json

import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import brier_score_loss, roc_auc_score

import churnlens as cl
from churnlens.api.earlier_run import results_beside
from churnlens.cli.main import main
from churnlens.errors import ColumnError, DataError, FileError, OptionError
from churnlens.models import intake
from tests.models.invented import KINDS, awkward_customers, customers, model_of
from tests.support import CASES

ROW = pl.int_range(pl.len())


def codes(scoring):
    return {finding.code for finding in scoring.findings}


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


@pytest.fixture
def saved(tmp_path):
    model_of("flexible").save(tmp_path / "model.json")
    customers(400, seed=5).write_csv(tmp_path / "new.csv")
    return tmp_path / "model.json", tmp_path / "new.csv"


def test_the_worked_case():
    train = pl.read_csv(CASES / "scoring_train.csv")
    model = cl.logistic(train, f"{train.columns[-1]} ~ called_support + paid_late + region")
    scoring = model.score(CASES / "scoring_new.csv")
    assert scoring.scores.to_series().to_list() == ["N1", "N2", "N3", "N4"]
    assert_allclose(scoring.scores["probability"][:3], [1 / 3, 0.5, 0.8])
    assert scoring.scores["note"].to_list() == [None, None, None, "unseen region: west"]
    assert "'west'" in next(finding.message for finding in scoring.findings if finding.code == "unseen_levels")


@pytest.mark.parametrize("kind", KINDS)
def test_scores_and_contacts(kind):
    model, new = model_of(kind), awkward_customers(200)
    scoring = model.score(new, capacity=18)
    assert scoring.scores["customer_id"].equals(new["customer_id"])
    assert_array_equal(scoring.scores["probability"], model.predict(new))
    assert set(scoring.assignment["customer_id"]) == set(scoring.scores.top_k(20, by="probability")["customer_id"])
    own_rows = scoring.contacts.select("customer_id").join(new, on="customer_id", maintain_order="left")
    assert scoring.contacts.select("^reason_.*$").equals(model.explain(own_rows).select("^reason_.*$"))


def test_notes_mark_every_guess():
    new = customers(5).with_columns(
        spend=pl.Series([5.0, None, 0.0, None, 5.0]), plan=pl.Series(["Monthly", "Monthly", "Monthly", "Daily", None])
    )
    notes = [None, "blank spend", "undefined log(spend)", "unseen plan: Daily; blank spend", "blank plan"]
    assert model_of("linear").score(new).scores["note"].to_list() == notes


def test_a_note_does_not_depend_on_the_other_rows():
    spoilt = {"spend": (3, None), "tenure": (4, None), "plan": (5, "Daily"), "region": (2, "West")}
    new = customers(60).with_columns(
        pl.when(ROW % every == 0).then(pl.lit(value)).otherwise(name).alias(name)
        for name, (every, value) in spoilt.items()
    )
    new = new.with_columns(region=pl.when(ROW % 14 == 0).then(pl.lit("Moon")).otherwise("region"))
    model = model_of("linear")
    alone = [model.score(row, capacity=0).scores["note"].item() for row in new.iter_slices(1)]
    assert len(set(alone)) == 15
    assert model.score(new).scores["note"].to_list() == alone


@pytest.mark.parametrize(
    "spelling",
    [("Yes", "No"), (" yes", "NO"), (1, 0), (True, False), ("Churned", "Active"), ("Yes", None), ("?x", "No")],
)
def test_nobody_who_left_is_listed(spelling):
    new = customers(300, seed=4)
    outcome = pl.Series("churn", spelling).gather((new["churn"] == "No").cast(int))
    scoring = model_of("flexible").score(new.with_columns(outcome), capacity="100%", holdout=0)
    assert set(scoring.contacts["customer_id"]) == set(new.filter(churn="No")["customer_id"])
    assert (scoring.performance is None) == (spelling in [("Yes", None), ("?x", "No")])
    assert ("unclear_outcomes" in codes(scoring)) == ("?x" in spelling)


def test_a_customer_who_left_in_any_of_their_rows_is_not_listed():
    new = customers(4).with_columns(customer_id=pl.Series(list("aabc")), churn=pl.Series(["No", "Yes", "No", ""]))
    assert set(model_of("flexible").score(new, capacity=4, holdout=0).contacts["customer_id"]) == {"b", "c"}


def test_a_model_of_staying_lists_those_least_likely_to_stay():
    new, options = customers(300, seed=4), {"value": 200, "offer_cost": 15, "save_rate": 0.3}
    leaving, staying = (cl.logistic(customers(), "churn ~ tenure + plan", positive=p) for p in ("Yes", "No"))
    expected, scoring = leaving.score(new, **options), staying.score(new, **options)
    assert scoring.contacts.select("customer_id", "reason_1").equals(
        expected.contacts.select("customer_id", "reason_1")
    )
    assert_allclose(scoring.contacts["probability"], expected.contacts["probability"], atol=1e-7)
    assert_array_equal(scoring.scores["probability"], staying.predict(new))
    assert "opposite probability" in scoring.verdict


def test_no_list_until_it_is_clear_which_outcome_is_churn(tmp_path):
    table = customers().with_columns(renewed=pl.col("churn") == "No").drop("churn")
    model = cl.logistic(table, "renewed ~ tenure + plan")
    assert model.score(table).write(tmp_path) == ["results.json", "scores.csv"]
    assert "no_contact_list" in codes(model.score(table))
    with pytest.raises(OptionError, match="churned="):
        model.score(table, capacity=10)
    listed = model.score(table, capacity=10, churned=False).contacts.join(table, on="customer_id")
    assert listed.select("plan", "renewed").unique().rows() == [("Monthly", True)]


def test_value_column_and_exclusions():
    model, new = model_of("flexible"), customers(300, seed=4)
    money = {"value": "Spend", "offer_cost": 3, "save_rate": "30%", "holdout": 0}
    contacts = model.score(new, **money).contacts
    known = contacts.join(new.drop_nulls(), on="customer_id")
    assert_allclose(known["expected_gain"], known["probability"] * known["spend"] * 0.3 - 3)
    rest = model.score(new, exclude=contacts["customer_id"][:5].to_list(), **money).contacts
    assert rest["customer_id"].equals(contacts["customer_id"][5:])


def test_without_ids_rows_are_numbered():
    new = customers(50).drop("customer_id", "churn")
    scoring = model_of("flexible").score(new)
    assert scoring.scores["row"].to_list() == list(range(1, 51))
    assert_array_equal(scoring.contacts["probability"], scoring.scores["probability"][scoring.contacts["row"] - 1])
    with pytest.raises(OptionError, match="id="):
        model_of("flexible").score(new, exclude=[1])


@pytest.mark.parametrize("name", ["probability", "note", "rank", "reason_1"])
def test_an_id_named_like_an_output_column_is_kept(name):
    new = customers(50).rename({"customer_id": name})
    scoring = model_of("flexible").score(new, id=name)
    assert scoring.scores.to_series().to_list() == new[name].to_list()
    assert set(scoring.contacts.to_series()) <= set(new[name])


def test_performance_is_compared_with_the_promise():
    model, new = model_of("flexible"), customers(3000, seed=9)
    kept, events = model.score(new), new["churn"] == "Yes"
    assert kept.performance.auc == pytest.approx(roc_auc_score(events, model.predict(new)))
    assert kept.performance.brier == pytest.approx(brier_score_loss(events, model.predict(new)))
    assert not codes(kept) & {"performance_fell", "calibration_drift"}
    assert "performance_fell" in codes(model.score(new.with_columns(pl.col("churn").shuffle(0))))
    rarer = model.score(new.filter((pl.col("churn") == "No") | (ROW % 2 == 0)))
    assert codes(rarer) & {"performance_fell", "calibration_drift"} == {"calibration_drift"}


def test_memorised_training_rows_are_no_reason_to_refit():
    scoring = model_of("boosted").score(customers())
    assert "clearly above" in scoring.verdict
    assert "calibration_drift" not in codes(scoring)


def test_an_earlier_runs_list_does_not_stay_beside_new_scores(tmp_path):
    table = customers().with_columns(renewed=pl.col("churn") == "No")
    model_of("flexible").score(table).write(tmp_path)
    cl.logistic(table, "renewed ~ tenure").score(table, format="parquet").write(tmp_path)
    (kept,) = tmp_path.glob("assignment-*.csv")
    its_results = results_beside(kept).name
    assert {path.name for path in tmp_path.iterdir()} == {"results.json", "scores.parquet", kept.name, its_results}


def test_scoring_into_the_folder_of_a_fit_sets_all_of_it_aside(tmp_path):
    cl.study(customers(500), "churn", model="linear").write(tmp_path)
    (tmp_path / "assignment.csv").chmod(0o600)
    before = {path.read_bytes() for path in tmp_path.iterdir()}
    for seed in (1, 2, 3):
        cl.load(tmp_path).score(customers(200, seed)).write(tmp_path)
    assert before <= {path.read_bytes() for path in tmp_path.iterdir()}
    assert not (tmp_path / "report.html").exists()
    assert len(list(tmp_path.glob("assignment-*"))) == len(list(tmp_path.glob("results-*"))) == 3
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("assignment*")} == {0o600}


def test_one_customer_needs_the_age_of_their_dates():
    model, now = model_of("flexible"), customers(200)
    new = now.with_columns(pl.col("joined") + pl.duration(days=2000))
    expected, one = model.predict(now, days_later=0), new.row(0, named=True)
    for score, given in [(model.predict, one), (model.explain, one), (model.predict, new[:5]), (model.score, new[:5])]:
        with pytest.raises(cl.ChurnlensError, match="days_later="):
            score(given)
    for joined in (one["joined"], f"{one['joined']:%d %b %Y}"):
        assert model.predict(one | {"joined": joined}, days_later=2000) == pytest.approx(expected[:1])
    assert model.score(new[:5], days_later=2000).scores["probability"].to_numpy() == pytest.approx(expected[:5])
    assert "dates_not_aged" in codes(model.score(now[:5]))
    assert model.predict(now.row(0, named=True)) == pytest.approx(expected[:1])


def test_streamed_parquet_gives_the_same_as_a_frame(tmp_path, monkeypatch):
    tenure = pl.when(ROW % 100 == 0).then(pl.lit("soon")).otherwise(pl.col("tenure").cast(pl.String))
    new = awkward_customers(700).with_columns(tenure=tenure)
    new.write_parquet(tmp_path / "new.parquet")
    whole = model_of("flexible").score(new)
    monkeypatch.setattr(intake, "CELLS_IN_A_BATCH", 1500)
    monkeypatch.setattr(intake, "_ROWS_OF_ONE_COLUMN", 300)
    streamed = model_of("flexible").score(tmp_path / "new.parquet", format="parquet")
    streamed.write(tmp_path / "scored")
    assert pl.read_parquet(tmp_path / "scored" / "scores.parquet").equals(whole.scores)
    assert streamed.contacts.equals(whole.contacts)
    assert streamed.drift == whole.drift
    assert sorted(map(repr, streamed.findings)) == sorted(map(repr, whole.findings))


def test_a_lazy_query_keeps_each_id_with_its_score():
    new = customers(200).drop("churn")
    shuffled = new.lazy().map_batches(lambda frame: frame.sample(fraction=1, shuffle=True), streamable=False)
    scores = model_of("flexible").score(shuffled).scores.sort("customer_id")
    assert_array_equal(scores["probability"], model_of("flexible").predict(new))


def test_a_capacity_of_0_gives_only_scores():
    scoring = model_of("flexible").score(customers(50), capacity=0)
    assert (scoring.scores.height, scoring.contacts.height, scoring.assignment.height) == (50, 0, 0)
    assert scoring.contacts.columns == model_of("flexible").score(customers(50)).contacts.columns


def test_bad_tables_are_refused_by_name():
    with pytest.raises(ColumnError, match="'tenure' and 'plan'"):
        model_of("flexible").score(customers(5).drop("plan", "tenure"))
    with pytest.raises(DataError, match="no rows"):
        model_of("flexible").score(customers(5).clear())
    with pytest.raises(OptionError, match="csv or parquet"):
        model_of("flexible").score(customers(5), format="xlsx")


def test_no_output_replaces_an_input(tmp_path):
    customers(50).write_csv(tmp_path / "scores.csv")
    with pytest.raises(FileError, match="overwrite an input"):
        model_of("flexible").score(tmp_path / "scores.csv").write(tmp_path)


def test_the_command(saved, tmp_path, capsys):
    out = tmp_path / "scored"
    assert run("score", *saved, "-o", out, "--capacity", 27) == 0
    assert "Scored 400 customers" in capsys.readouterr().out
    scores, contacts, assignment = (
        pl.read_csv(out / f"{name}.csv", infer_schema=False) for name in ("scores", "contacts", "assignment")
    )
    assert scores["customer_id"].to_list() == [f"{number:06}" for number in range(400)]
    assert (contacts.height, assignment.height) == (27, 30)
    text = (out / "results.json").read_text()
    assert json.loads(text)["drift"]["moved"] == []
    assert f'"{contacts["customer_id"][0]}"' not in text

    assert run("score", *saved, "-o", tmp_path / "next", "--exclude", out / "assignment.csv") == 0
    later = pl.read_csv(tmp_path / "next" / "assignment.csv", infer_schema=False)
    assert set(later["customer_id"]).isdisjoint(assignment["customer_id"])


def test_the_commands_refuse_a_table_given_as_the_model(saved, tmp_path, capsys):
    model, new = saved
    assert run("score", new, model, "-o", tmp_path / "scored") == run("sql", new, "--table", "t") == 2
    assert capsys.readouterr().err.count("is not a churnlens model") == 2
    assert not (tmp_path / "scored").exists()


def test_the_sql_command(saved, capsys):
    assert run("sql", saved[0], "--table", "customers", "--dialect", "duckdb") == 0
    assert capsys.readouterr().out == model_of("flexible").to_sql("customers", "duckdb") + ";\n"
