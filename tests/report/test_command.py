"""The command that the report shows."""

import datetime
import html
import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
import typer

import churnlens as cl
from churnlens.cli.main import app, main
from churnlens.report.charts import charts_of
from churnlens.report.command import _SWITCHES, Spelling
from churnlens.report.drawing import as_svg
from churnlens.report.explorer import explorer
from tests.report import samples


def run(arguments, capsys):
    with pytest.raises(SystemExit) as ended:
        main([*arguments, "--json"])
    assert not ended.value.code, capsys.readouterr().err
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    "options",
    [
        ["--score", "risk", "--youden"],
        ["--score", "calls", "--capacity=100"],
        ["--score", "risk", "--payoff", "tp=45,fp=-15", "--budget", "900", "--offer-cost", "15"],
        ["--score", "risk", "--value", "worth", "--offer-cost", "15", "--save-rate", "30%", "--budget", "900"],
        ["--score", "risk", "--value", "worth", "--offer-cost", "15", "--save-rate", "30%", "--threshold", "0.4"],
    ],
)
def test_each_stops_command_flags_the_same_customers(options, tmp_path, capsys):
    path = tmp_path / "it's a $file.csv"
    samples.customers().write_csv(path)
    state = explorer(run(["evaluate", str(path), "--target", "churned", *options], capsys))
    before, after = state["command"]["around"]
    money = " --offer-cost 15 --save-rate 0.3" * ("--value" in options)
    money += " --payoff tp=45,fp=-15" * ("--payoff" in options)
    stops = state["stops"]
    for stop in [*stops[:: len(stops) // 3], stops[state["start"]], stops[-1]]:
        words = shlex.split(before + money + stop["options"] + after)
        counts = run(words[1:], capsys)["decision"]["confusion"]
        assert (counts["tp"], counts["fp"]) == pytest.approx((stop["tp"], stop["fp"]))


def test_the_command_is_quoted_and_holds_no_password():
    scored = samples.customers()
    review = cl.compare(scored["churned"], {"risk": scored["risk"]})
    query = "select * -- 'all'\nfrom t where a < 1"
    review.command = ("churnlens", "evaluate", "postgresql://ana:s3cret@db/crm", "--query", query)
    page = review.report()
    assert "s3cret" not in page + review.results_json()
    words = shlex.split(html.unescape(re.search(r'data-test="run">(.*?)</pre>', page, re.DOTALL)[1]))
    assert words == ["churnlens", "evaluate", "postgresql://ana:***@db/crm", "--query", query]


def test_a_value_that_looks_like_an_option_is_kept():
    spelling = Spelling({"command": ["churnlens", "fit", "--target", "--value", "--value=3", "--", "-a.csv"]})
    assert spelling.around(["value"]) == ("churnlens fit --target --value", " -- -a.csv")


def test_every_option_without_a_value_is_known_as_one():
    commands = typer.main.get_command(app).commands
    options = [option for name in ("fit", "orders", "evaluate", "campaign") for option in commands[name].params]
    switches = {name for option in options if getattr(option, "is_flag", False) for name in option.opts}
    assert switches == set(_SWITCHES)


def shown_call(job):
    return html.unescape(re.search(r'data-test="run">(.*?)</pre>', job.report(), re.DOTALL)[1])


def test_a_studys_call_repeats_it_and_names_no_customer(tmp_path):
    path, exclude = tmp_path / "it's.csv", ["CUST-0000001", "CUST-0000002"]
    samples.table().write_csv(path)
    payoff = cl.Payoff.campaign("worth", 15, 0.3)
    study = cl.study(path, "churned", model="linear", drop=["calls"], folds=np.int64(3), payoff=payoff, exclude=exclude)
    assert "CUST-" not in study.results_json()
    assert "model='linear', drop=['calls'], folds=3" in shown_call(study)
    assert eval(shown_call(study), {"cl": cl, "exclude": exclude}).results() == study.results()


def test_a_logs_call_repeats_it():
    orders = samples.orders()
    log = cl.OrderLog(orders, "who", "day", "amount", observed_until=datetime.date(2024, 12, 20))
    study = log.study("30d", model="linear", drop="channel", order_numbers=range(1, 6), seed=3)
    assert eval(shown_call(study), {"cl": cl, "orders": orders}).results() == study.results()


def test_the_calls_of_the_other_jobs_repeat_them(jobs):
    assert (
        eval(shown_call(jobs["campaign"]), {"cl": cl, "results": samples.campaign()}).verdict
        == jobs["campaign"].verdict
    )
    scored = samples.customers()
    data = {
        "actual": scored["churned"].to_list(),
        "scores": {"risk": scored["risk"]},
        "value": scored["worth"].to_list(),
    }
    review = cl.compare(data["actual"], data["scores"], payoff=cl.Payoff.campaign(data["value"], 15, 0.3), budget=900)
    call = "cl.compare(actual=actual, scores=scores, budget=900, value=value, offer_cost=15.0, save_rate=0.3)"
    assert shown_call(review) == call
    assert eval(call, {"cl": cl, **data}).results() == review.results()


def test_options_can_follow_a_call_that_had_none():
    calls = [{"function": "cl.OrderLog", "arguments": {"orders": "orders"}}, {"function": "study", "arguments": {}}]
    spelling = Spelling({"command": None, "calls": calls})
    assert (
        spelling.options({"capacity": 5}).join(spelling.around())
        == "cl.OrderLog(orders=orders).study(window=None, capacity=5)"
    )


def test_the_worker_process_draws_the_same_report(tmp_path):
    samples.campaign().write_csv(tmp_path / "results.csv")
    command = [sys.executable, "-m", "churnlens", "campaign", "results.csv", "--outcome", "churned", "-o", "out"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert as_svg(charts_of(results)["rates"].spec) in page
