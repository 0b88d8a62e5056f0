"""When the customers of an order log leave, and after what."""

from collections import Counter
from dataclasses import replace

from churnlens.report.drawing import BLUE, GREY, INK, ORANGE, SERIES, Chart, Spec
from churnlens.report.formats import Section, finite, fixed, number, p_phrase, real, whole
from churnlens.report.shapes import SHARE, Row, axis, layer, legend, plane, rows
from churnlens.wording import count, money, percent

_MOST_PATHS = 8
_MOST_COHORTS = 12
_FEW_CUSTOMERS = 30
_NEXT_TO_NOBODY = 0.05
_NODE = 0.09  # half the width of a flow's column, in orders


def drop_off(results: Section) -> Chart | None:
    history = results["history"]
    steps = [step for step in history["drop_off"] or [] if finite(step["drop_off"])]
    if not steps:
        return None
    # A handful of customers at a late order must not take the title.
    steps = [step for step in steps if step["customers"] >= _FEW_CUSTOMERS] or steps[:1]
    worst = max(steps, key=lambda step: step["drop_off"])
    alike = [step for step in steps if real(step["high"]) >= real(worst["low"]) or step is worst]
    note = f"Those with no next order within {count(history['population']['window_days'], 'day')}, with 95% ranges."
    if finite((dearest := alike[0])["point_worth"]):
        worth = f"{money(dearest['point_worth'])} in {history['worth_in']}"
        note += f" One percentage point less after order {dearest['order_number']} is worth {worth}."
    numbers = [step["order_number"] for step in steps]
    bars = (
        {"x": n - 0.36, "x2": n + 0.36, "y": step["drop_off"], "y2": 0, "colour": ORANGE if step in alike else GREY}
        for n, step in zip(numbers, steps, strict=True)
    )
    first, last = alike[0]["order_number"], alike[-1]["order_number"]
    where = f"orders {first} to {last}" if 1 < len(alike) == last - first + 1 else f"order {worst['order_number']}"
    up_to = "up to " if len(alike) > 1 else ""
    return Chart(
        f"Drop-off is highest after {where}, where {up_to}{percent(worst['drop_off'], 0)} stop",
        note,
        plane(
            axis("Order number", ticks=numbers, domain=[0.5, numbers[-1] + 0.5], nice=False, zero=False),
            axis("Share who stop", SHARE),
            layer("rect", bars),
            layer("rule", ({"x": s["order_number"], "y": s["low"], "y2": s["high"]} for s in steps), color=INK),
        ),
    )


def cohorts(results: Section) -> Chart | None:
    history = results["history"]
    cells = [cell for cell in history["cohorts"] or [] if 0 < cell["period"] <= _MOST_COHORTS]
    if not cells:
        return None
    starts, period = sorted({cell["cohort"] for cell in cells})[-_MOST_COHORTS:], history["cohort_period"]
    cells = [cell for cell in cells if cell["cohort"] in starts]
    top = max(cell["retention"] for cell in cells) or 1
    data = [{"x": c["period"], "y": starts.index(c["cohort"]), "share": c["retention"]} for c in cells]
    tiles = ({**c, "x": c["x"] - 0.47, "x2": c["x"] + 0.47, "y": c["y"] - 0.46, "y2": c["y"] + 0.46} for c in data)
    shades: Spec = {"field": "share", "type": "quantitative", "legend": None}
    shades |= {"scale": {"domain": [0, top], "range": ["#f3f8fc", "#6cb4e0"]}}
    last, labels = max(cell["period"] for cell in cells), [day if period == "week" else day[:7] for day in starts]
    y = axis("First order", None, range(len(starts)), domain=[len(starts) - 0.5, -0.5], nice=False, zero=False)
    y["axis"] |= {"labelExpr": f"{labels}[datum.value]", "grid": False}
    firsts = sorted(cell["retention"] for cell in cells if cell["period"] == 1)
    reach = " to ".join(dict.fromkeys(percent(share, 0) for share in (firsts[0], firsts[-1])))
    x = axis(
        f"{period.capitalize()}s later", None, range(1, last + 1), domain=[0.5, last + 0.5], nice=False, zero=False
    )
    return Chart(
        f"{reach} of new customers order in the {period} after their first",
        f"A row is a cohort: those who first ordered in one {period}. A cell is the percentage of them who ordered.",
        plane(
            x,
            y,
            layer("rect", tiles, {"color": shades}),
            layer("text", (c | {"text": whole(100 * c["share"])} for c in data), fontSize=11),
            width=350,
            height=max(19 * len(starts), 90),
        ),
    )


def survival_curves(found: Section, unit: str) -> Chart | None:
    """From `by`, `log_rank`, `groups` and `curves`, as a Survival holds them. Times are counted in `unit`."""
    groups = sorted(found["groups"], key=lambda group: -group["customers"])[: len(SERIES)]
    names = [group["group"] for group in groups]
    # A long tail in which next to nobody is left would squeeze the rest.
    end = max((point["time"] for point in found["curves"] if point["survival"] >= _NEXT_TO_NOBODY), default=0)
    data = [
        {"x": point["time"], "y": point["survival"], "detail": names.index(point["group"])}
        for point in found["curves"]
        if point["group"] in names and (point["time"] <= 1.2 * end or not end)
    ]
    if not data:
        return None
    note, colours = "The share still there, allowing for those who joined too lately to tell (Kaplan-Meier).", None
    if found["log_rank"]:
        test, colours = found["log_rank"]["p_value"], legend(names, SERIES)
        ordered = sorted(groups, key=lambda group: group["restricted_mean"] or 0)
        title = f"By {found['by']}, “{ordered[-1]['group']}” stay longest and “{ordered[0]['group']}” leave soonest"
        if not (finite(test) and test < 0.05):
            title = f"How long customers stay does not clearly depend on {found['by']}"
        note += f" Log-rank test of a difference: {p_phrase(test)}."
        if len(groups) < len(found["groups"]):
            note += f" The {len(groups)} largest groups are shown."
    elif finite(median := groups[0]["median"]):
        title = f"Half of the customers are gone by {number(median)} {unit}" if median else "Half leave at the start"
    else:
        title = "More than half of the customers stay for as long as they were followed"
    curves = layer("line", data, colours, color=BLUE, strokeWidth=2)
    x = axis(f"Time as a customer, {unit}", nice=False)
    return Chart(title, note, plane(x, axis("Share still there", SHARE, domain=[0, 1]), curves))


def survival(results: Section) -> Chart | None:
    """By the segments that differ most, which come after the curve for everyone."""
    found = results["history"]["survival"]
    chart = survival_curves(found[1] if len(found) > 1 else found[0], "days") if found else None
    return chart and replace(chart, note=f"{chart.note} Those who stopped after one order leave on day 0.")


def paths(results: Section) -> Chart | None:
    history = results["history"]
    found = history["paths"]["table"][:_MOST_PATHS] if history["paths"] else []
    if not found:
        return None
    entries = [
        Row(p["path"], p["lift"], f"{fixed(p['lift'], 2)}×", colour=ORANGE if p["lift"] > 1 else BLUE) for p in found
    ]
    first = found[0]
    return Chart(
        f"After “{first['path']}”, {percent(first['churn_rate'], 0)} leave, where {percent(first['expected_rate'], 0)} "
        "would be usual",
        "A path is one or more events in a row. Usual is the churn at the same order number and days of silence.",
        rows(entries, axis("Churn as a multiple of the usual", zero=False, nice=True), origin=1),
    )


def flow(results: Section) -> Chart | None:
    from churnlens.history.flow import LEFT, UNEVENTFUL  # the history package is slow to load

    history = results["history"]
    if not history["flow"]:
        return None
    troubles = sorted({link["state"] for link in history["flow"]} - {UNEVENTFUL})
    first = [link for link in history["flow"] if link["order_number"] == 1]
    if not any(link["state"] == UNEVENTFUL for link in first):
        return None  # with no events, the drop-off chart says the same
    states = [UNEVENTFUL, *troubles, LEFT]
    reached, gone = Counter[str](), Counter[str]()
    for link in first:
        reached[link["state"]] += link["customers"]
        gone[link["state"]] += link["customers"] * (link["next_state"] == LEFT)
    worst = max(troubles, key=gone.__getitem__, default=UNEVENTFUL)
    title = f"Of {count(reached[worst], 'customer')} whose first order met “{worst}”, {gone[worst]:,} left at once"
    nodes, ribbons = _sankey(history["flow"], states)
    colours = legend(states, [BLUE, *SERIES[1 : len(troubles) + 1], GREY])
    last = max(node["x2"] for node in nodes)
    note = (
        "Each column is an order, split by what it met with. The ribbons show where those customers went next, "
        "unless it is too soon to say."
    )
    if history["sample_share"] < 1:
        note += f" From a {percent(history['sample_share'], 0)} sample."
    return Chart(
        title,
        note,
        plane(
            axis("Order number", ticks=range(1, round(last) + 1), domain=[1 - _NODE, last], nice=False, zero=False),
            axis("Customers", nice=False),
            layer("area", ribbons, colours | {"detail": {"field": "link"}}, opacity=0.3, interpolate="basis"),
            layer("rect", nodes, colours),
        ),
    )


def _sankey(links: list[Section], states: list[str]) -> tuple[list[Spec], list[Spec]]:
    """Columns stacked in the order of `states`, which end with those who left, and the ribbons between them."""
    last = max(link["order_number"] for link in links)
    sizes = Counter[tuple[int, int]]()
    for link in links:
        sizes[link["order_number"], states.index(link["state"])] += link["customers"]
        if link["next_state"] == states[-1] and link["order_number"] < last:
            sizes[link["order_number"] + 1, len(states) - 1] += link["customers"]
    floors = {(n, s): sum(size for (m, t), size in sizes.items() if m == n and t < s) for n, s in sizes}
    nodes = [
        {"x": n - _NODE, "x2": n + _NODE, "y": floor, "y2": floor + sizes[n, state], "detail": state}
        for (n, state), floor in floors.items()
    ]
    onward = [
        (link["order_number"], states.index(link["state"]), states.index(link["next_state"]), link["customers"])
        for link in links
        if link["order_number"] < last and link["next_state"] in states
    ]
    leaving, arriving, ribbons = Counter(floors), Counter(floors), []
    for position, (n, source, target, size) in enumerate(sorted(onward)):
        start, end = leaving[n, source], arriving[n + 1, target]
        leaving[n, source] += size
        arriving[n + 1, target] += size
        bends = (n + _NODE, start), (n + 0.4, start), (n + 0.6, end), (n + 1 - _NODE, end)
        ribbons += [{"x": x, "y": y, "y2": y + size, "detail": source, "link": position} for x, y in bends]
    return nodes, ribbons
