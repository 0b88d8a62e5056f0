"""The command that the report shows."""

import html
import json
import re
import shlex
import subprocess
import sys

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
    options = [option for name in ("fit", "orders", "evaluate") for option in commands[name].params]
    switches = {name for option in options if getattr(option, "is_flag", False) for name in option.opts}
    assert switches == set(_SWITCHES)


def test_from_python_the_options_are_shown(jobs):
    call = "cl.study(..., target='churned', churned='1', value=200, save_rate=0.3, offer_cost=15)"
    assert Spelling(jobs["fit"].results()).as_run() == call


def test_the_worker_process_draws_the_same_report(tmp_path):
    samples.campaign().write_csv(tmp_path / "results.csv")
    command = [sys.executable, "-m", "churnlens", "campaign", "results.csv", "--outcome", "churned", "-o", "out"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert as_svg(charts_of(results)["rates"].spec) in page
