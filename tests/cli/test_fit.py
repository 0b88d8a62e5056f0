"""The main job, as a user types it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from tests.analysis.tables import customers
from tests.support import CASES, public

FILES = ["assignment.csv", "contacts.csv", "model.json", "report.html", "results.json", "scores.csv"]


def test_fit_then_score_on_telco(churnlens, tmp_path):
    done = churnlens("fit", public("telco.csv"), "--target", "Churn", "-o", tmp_path / "out")
    assert (done.status, sorted(path.name for path in (tmp_path / "out").iterdir())) == (0, FILES)
    assert done.out.startswith("Contact ")
    assert "'Churn' is 'Yes'" in done.out
    assert json.loads((tmp_path / "out" / "results.json").read_text())["evaluation"]["auc"] > 0.845
    assert pl.read_csv(tmp_path / "out" / "scores.csv")["probability"].count() == 7043

    text = public("telco_french_excel_tiny.csv").read_text("utf-8-sig")
    (tmp_path / "clean.csv").write_text(text.replace(",", ".").replace(" ;", ";").replace(";", ","))
    for name, new in (("clean", tmp_path / "clean.csv"), ("french", public("telco_french_excel_tiny.csv"))):
        assert churnlens("score", tmp_path / "out" / "model.json", new, "-o", tmp_path / name).status == 0
    clean, french = (pl.read_csv(tmp_path / name / "scores.csv")["probability"] for name in ("clean", "french"))
    assert clean.to_list() == french.to_list()


@pytest.mark.parametrize("target", ["status", "churn"])
def test_json_names_the_event_whatever_the_labels(churnlens, target):
    done = churnlens("fit", CASES / "text_labels.csv", "--target", target, "--formula", "monthly_plan", "--json")
    results = json.loads(done.out)
    assert results["target"]["positive"] in ("churned", "Yes")
    assert results["linear"]["coefficients"]["rows"][1]["odds_ratio"] == pytest.approx(4)


BAD_INPUT = {
    "a missing file": (None, [], "absent.csv"),
    "an unknown column": (customers(200).rename({"churn": "churns"}), [], "Did you mean 'churns'"),
    "one class": (customers(200).with_columns(churn=pl.lit("No")), [], "'No'"),
    "too few churners": (customers(200).with_columns(churn=pl.int_range(200) < 3), [], "only 3 customers"),
    "an empty table": (customers(200).clear(), [], "no rows"),
    "no predictor": (customers(200)["customer_id", "churn"], [], "no column to predict from"),
    "an unclear outcome": (customers(200).with_columns(churn="plan"), [], "--churned"),
    "an unknown model": (customers(200), ["--model", "forest"], "'boosted'"),
    "a formula for trees": (customers(200), ["--model", "boosted", "--formula", "a"], "--formula"),
    "one fold": (customers(200), ["--folds", "1"], "--folds"),
    "times that are words": (customers(200), ["--time", "plan"], "'plan'"),
    "half of the money": (customers(200), ["--value", "100"], "--offer-cost"),
    "values that are words": (customers(200), ["--value", "plan", "--offer-cost", 1, "--save-rate", 0.3], "'plan'"),
    "a missing list": (customers(200), ["--exclude", "nobody.csv"], "nobody.csv"),
}


@pytest.mark.parametrize("case", BAD_INPUT)
def test_bad_input_gets_one_message_and_spares_earlier_output(churnlens, tmp_path, case):
    table, options, expected = BAD_INPUT[case]
    source, out = tmp_path / "absent.csv", tmp_path / "out"
    if table is not None:
        table.write_csv(source)
    out.mkdir()
    (out / "model.json").write_text("earlier")
    done = churnlens("fit", source, "--target", "churn", "--model", "linear", *options, "-o", out)
    assert (done.status, done.out, len(done.err.splitlines())) == (2, "", 1)
    assert expected in done.err
    assert {path.name: path.read_text() for path in out.iterdir()} == {"model.json": "earlier"}


def test_an_input_is_never_overwritten(churnlens, tmp_path):
    customers(200).write_csv(tmp_path / "scores.csv")
    assert churnlens("fit", tmp_path / "scores.csv", "--target", "churn", "-o", tmp_path).status == 2
    assert pl.read_csv(tmp_path / "scores.csv").columns == customers(200).columns


def test_names_stay_text_on_any_console(tmp_path):
    customers(300).rename({"a": "\x1b[31m价格", "churn": "départ"}).write_csv(tmp_path / "t.csv")
    command = [sys.executable, "-m", "churnlens", "fit", tmp_path / "t.csv", "--target", "départ", "--model", "linear"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "latin-1"}, check=True)
    assert b"AUC" in done.stdout
    assert b"\x1b" not in done.stdout + done.stderr


def test_help_loads_nothing_heavy():
    code = "import sys, churnlens.cli.main; print({'numpy', 'polars', 'rich', 'scipy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_standard_output_is_one_message():
    command = [sys.executable, "-m", "churnlens", "evaluate", CASES / "tied_scores.csv", "--target", "churned"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [*command, "--score", "score"], stdout=full, stderr=subprocess.PIPE, text=True, check=False
        )
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
