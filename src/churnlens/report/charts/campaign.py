"""What a campaign changed, in all and by risk."""

from churnlens.report.drawing import BLUE, GREY, ORANGE, Chart
from churnlens.report.formats import Section, finite, points
from churnlens.report.shapes import SHARE, Row, axis, rows
from churnlens.wording import percent

_MOST_ROWS = 12


def event_name(campaign: Section) -> str:
    return "churn" if campaign["event_is_churn"] else repr(campaign["outcome"])


def direction(campaign: Section, effect: Section) -> int:
    """1 if contact clearly helped, -1 if it clearly harmed, and otherwise 0."""
    rise = (effect["low"] > 0) - (effect["high"] < 0) if finite(effect["low"], effect["high"]) else 0
    return -rise if campaign["event_is_churn"] else rise


def by_benefit(campaign: Section) -> list[Section]:
    return sorted(campaign["effects"], key=lambda effect: effect["difference"], reverse=not campaign["event_is_churn"])


def rates(results: Section) -> Chart:
    campaign = results["campaign"]
    effects = by_benefit(campaign)[:_MOST_ROWS]
    usual, best = effects[0]["control_rate"], effects[0]
    entries = [Row(each["group"], each["contacted_rate"], percent(each["contacted_rate"])) for each in effects]
    entries.append(Row(f"{campaign['control']} (control group)", usual, percent(usual), colour=GREY))
    return Chart(
        f"The rate of {event_name(campaign)} was {percent(best['contacted_rate'])} in {best['group']!r}, "
        f"against {percent(usual)} without contact",
        "The control group was left alone, so it shows what would have happened anyway.",
        rows(entries, axis(f"Rate of {event_name(campaign)}", SHARE, nice=True)),
    )


def _differences(campaign: Section, labelled: list[tuple[str, Section]], title: str) -> Chart:
    entries = [
        Row(
            label,
            100 * each["difference"],
            points(each["difference"]),
            100 * each["low"],
            100 * each["high"],
            (GREY, BLUE, ORANGE)[direction(campaign, each)],
        )
        for label, each in labelled[:_MOST_ROWS]
    ]
    return Chart(
        title,
        "Lines are 95% ranges. One that crosses zero could be chance, and has a grey dot.",
        rows(entries, axis("Contacted minus control, percentage points", nice=True), bars=False),
    )


def uplift(results: Section) -> Chart:
    campaign = results["campaign"]
    effects = by_benefit(campaign)
    title = f"{effects[0]['group']!r} moved the rate by {points(effects[0]['difference'])} percentage points"
    return _differences(campaign, [(each["group"], each) for each in effects], title)


def bands(results: Section) -> Chart | None:
    campaign = results["campaign"]
    found = [band for band in campaign["bands"] if band["band"] != "all" and finite(band["low"], band["high"])]
    if not found:
        return None
    best = (min if campaign["event_is_churn"] else max)(found, key=lambda band: band["difference"])
    title = f"The best result was {points(best['difference'])} points, for {best['group']!r} at {best['band']} risk"
    return _differences(campaign, [(f"{band['group']}: {band['band']} risk", band) for band in found], title)
