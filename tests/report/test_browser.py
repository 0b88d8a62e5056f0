"""The report in real Chromium."""

import re
import shutil

import numpy as np
import pytest

import churnlens as cl
from churnlens.report.shapes import WIDTH
from churnlens.wording import money, percent
from tests.report import samples
from tests.support import require

KINDS = ["fit", "odd names", "orders", "evaluate", "campaign"]
UNFOLD = "document.querySelectorAll('details').forEach(each => each.open = true)"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    require(program, "Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, reports, tmp_path):
    """Opens a report, by name or HTML. A request for something else, dialog or console message fails the test."""
    unwanted, pages = [], []

    def open_report(kind, width=1200, **options):
        path = tmp_path / "report.html"
        path.write_text(reports.get(kind, kind), encoding="utf-8")
        page = browser.new_page(viewport={"width": width, "height": 800}, **options)
        page.on("request", lambda request: request.url == path.as_uri() or unwanted.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda message: unwanted.append(str(message)))
        page.goto(path.as_uri())
        pages.append(page)
        return page

    yield open_report
    for page in pages:
        page.close()
    assert unwanted == []


def shown(page):
    pairs = "parts => Object.fromEntries(parts.map(part => [part.dataset.test, part.innerText]))"
    return page.locator("#line [data-test]").evaluate_all(pairs)


def repeated(page, **data):
    """Runs the Python that the page shows."""
    return eval(shown(page)["command"], {"cl": cl, **data}).decision


def assert_shows(page, decision):
    counts = decision.confusion
    expected = {name: f"{getattr(counts, name):,.0f}" for name in ("tp", "fp", "fn", "tn", "flagged")}
    expected |= {"precision": percent(decision.precision), "recall": percent(decision.recall)}
    expected["payoff"] = money(round(decision.payoff_in_sample, 6))
    figures = shown(page)
    assert {name: figures[name] for name in expected} == expected


@pytest.mark.parametrize("kind", KINDS)
def test_a_phone_needs_no_sideways_scrolling(visit, kind):
    page = visit(kind, width=390)
    page.evaluate(UNFOLD)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("img").count() == 0


def test_the_verdict_is_on_the_first_screen(visit, jobs):
    page, listed = visit("fit"), jobs["fit"].results()["contacts"]
    figures = page.locator("[data-test=tiles] .figure").all_inner_texts()
    assert figures == [f"{listed['contacted']:,}", money(listed["spend"]), money(listed["expected_gain"])]
    chart = page.locator("#verdict figure")
    assert all(name in chart.text_content() for name in ("simple rule", "Contact nobody", "Contact everybody"))
    assert chart.bounding_box()["y"] + chart.bounding_box()["height"] < 800


def test_slider_and_fields_give_the_librarys_figures(visit, jobs):
    page = visit("fit")
    assert_shows(page, jobs["fit"].decision)
    for position, cost in [(0, "15"), (40, "15"), (120, "22.5")]:
        page.fill("[name=offer_cost]", cost)
        page.fill("[data-test=slider]", str(position))
        decision = repeated(page, data=samples.table())
        assert_shows(page, decision)
    page.click("[data-test=reset]")
    page.wait_for_timeout(20)
    assert_shows(page, jobs["fit"].decision)


def test_a_payoff_matrix_can_be_edited(visit):
    page, scored = visit("evaluate"), samples.customers()
    page.fill("[name=fn]", "-7")
    page.click("[data-test=peak]")
    decision = repeated(page, actual=scored["churned"], scores={"risk": scored["risk"]})
    assert_shows(page, decision)
    curve = cl.evaluate(scored["churned"], scored["risk"]).payoff_curve(cl.Payoff(45, -15, -7, 1))
    assert decision.payoff_in_sample >= curve["payoff"].max()


def test_customers_own_values_are_kept(visit):
    page = visit("orders")
    page.fill("[name=save_rate]", "45")
    page.fill("[data-test=slider]", "150")
    assert_shows(page, repeated(page, orders=samples.orders()))


def test_money_can_be_added_by_keyboard_and_the_curve_follows(visit):
    page = visit("odd names")
    before, line = shown(page), page.get_attribute(".curve_marks path", "d")
    assert before["payoff"] == "undefined"
    page.focus("[data-test=slider]")
    page.keyboard.press("End")
    for figure in ("200", "15", "30"):
        page.keyboard.press("Tab")
        page.keyboard.type(figure)
    churners = samples.table()["churned"].sum()
    assert shown(page)["payoff"] == money(churners * 60.0 - 900 * 15)
    assert "Payoff after costs" in page.text_content("[data-test=curve] svg")
    redrawn = page.get_attribute(".curve_marks path", "d")
    assert redrawn != line
    assert page.get_attribute(".chosen_marks path", "transform") == f"translate({redrawn.rpartition('L')[2]})"


def band(page):
    """The band as it is drawn, read off the chart's own axis: customers' share, high, low."""

    def numbers(paths, attribute):
        return np.array([re.findall(r"-?[\d.]+(?:e-?\d+)?", path.get_attribute(attribute)) for path in paths], float)

    labels = page.locator("[data-test=curve] .role-axis-label").last.locator("text").all_text_contents()
    lines = numbers(page.locator("[data-test=curve] .role-axis-grid").last.locator("line").all(), "transform")
    scale = np.polyfit(lines[:, 1], [float(label.replace(",", "")) for label in labels], 1)
    places = numbers([page.locator(".band_marks path")], "d").reshape(-1, 2)
    heights = np.polyval(scale, places[:, 1])
    half = len(places) // 2
    return places[:half, 0] / WIDTH, heights[:half], heights[: half - 1 : -1]


WORTH = samples.customers()["worth"]
TERMS = {"offer_cost": 22.5, "save_rate": 0.45}
BANDS = {
    "no money at first": ({}, {"value": 120, **TERMS}),
    "a matrix": ({"payoff": "tp=45,fp=-15"}, {"payoff": "tp=30,fp=-15,fn=-7,tn=2"}),
    "own values": ({**samples.MONEY, "value": WORTH}, {"value": WORTH, **TERMS}),
}


@pytest.mark.parametrize("customers", [None, np.arange(900) // 3], ids=["a row each", "three rows each"])
@pytest.mark.parametrize("case", BANDS)
def test_the_band_follows_the_fields_and_is_the_librarys(visit, case, customers):
    def review(money):
        scored = samples.customers()
        return cl.compare(scored["churned"], {"risk": scored["risk"]}, cluster=customers, threshold=0, **money)

    first, typed = BANDS[case]
    page = visit(review(first).report())
    fields = {"tp": 30, "fn": -7, "tn": 2} if "payoff" in typed else typed | {"save_rate": 45}
    for name, figure in fields.items():
        if figure is not WORTH:
            page.fill(f"[name={name}]", str(figure))
    curve = review(typed).results()["decision"]["curve"]
    expected = np.array(curve["flagged"]) / 900, curve["high"], curve["low"]
    assert np.array(band(page)) == pytest.approx(np.array(expected), abs=1e-4)
    assert "The band is the 95% range" in page.inner_text("[data-test=curve] figcaption")


def test_an_emptied_field_takes_the_band_and_its_note_away(visit):
    page = visit("orders")
    page.fill("[name=offer_cost]", "")
    assert not page.get_attribute(".band_marks path", "d")
    assert "band" not in page.inner_text("[data-test=curve] figcaption")
    assert shown(page)["command"] == "Fill in every field first."


def test_the_script_starts_with_the_words_that_the_page_has_without_it(visit):
    for kind in ("fit", "odd names"):
        with_script, without = shown(visit(kind)), shown(visit(kind, java_script_enabled=False))
        for figures in (with_script, without):
            figures["curve"] = figures["curve"].split("\n")[:2]
        assert with_script == without


def test_it_reads_without_javascript(visit, jobs):
    page = visit("fit", java_script_enabled=False)
    assert page.inner_text("[data-test=payoff]") == money(jobs["fit"].decision.payoff)
    page.click("text=How good are its predictions?")
    assert page.locator("#questions svg:visible").count() == 5


def test_what_is_folded_prints(visit):
    page = visit("fit")
    assert "Hosmer-Lemeshow" not in page.inner_text("main")
    page.emulate_media(media="print")
    assert "Hosmer-Lemeshow" in page.inner_text("main")


def test_markup_in_names_and_levels_is_shown_as_text(visit):
    page = visit("odd names")
    page.evaluate(UNFOLD)
    assert samples.LONG_NAME in page.inner_text("main")
    labels = page.locator("#who svg text").all_text_contents()
    assert labels.count(samples.MARKUP) >= 2
    assert "a.b[0] \"q\" 'r' \\    {{7*7}}" in labels
