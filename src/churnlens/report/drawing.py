"""A chart is a Vega-Lite dictionary: vl-convert draws it for the report, and Altair wraps it for a notebook."""

import re
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from churnlens.wording import printable

if TYPE_CHECKING:
    import altair

Spec = dict[str, Any]

INK, MUTED, GREY, FAINT = "#1b2430", "#566170", "#9aa4b1", "#e4e8ed"
# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE = "#0072b2", "#d55e00"
SERIES = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK, GREY)

_THEME = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "aria": False,  # the report describes each chart as a whole
    "padding": 4,
    "view": {"stroke": None},
    "axis": {
        "labelFontSize": 12.5,
        "labelColor": MUTED,
        "titleFontSize": 12.5,
        "titleFontWeight": "normal",
        "titleColor": MUTED,
        "titlePadding": 8,
        "gridColor": FAINT,
        "domainColor": GREY,
        "tickColor": GREY,
        "tickCount": 5,
    },
    "axisX": {"grid": False, "labelFlush": True, "labelOverlap": True, "labelSeparation": 8},
    "axisY": {"domain": False, "ticks": False, "labelPadding": 6, "minExtent": 36},
    "legend": {"orient": "bottom", "labelFontSize": 12.5, "labelColor": INK, "labelLimit": 340, "offset": 10},
    "text": {"fontSize": 12, "color": INK},
    "title": {"anchor": "start", "fontSize": 14, "color": INK, "subtitleColor": MUTED, "offset": 12},
}
_PATH, _SPARE_DIGITS = re.compile(r"<path [^>]*>"), re.compile(r"(?<=\.\d\d)\d+")
_FIXED_SIZE = re.compile(r'^<svg [^>]*?(viewBox="[^"]*")[^>]*>')


@dataclass(frozen=True)
class Chart:
    """`title` states the finding, and `note` says how to read it."""

    title: str
    note: str
    spec: Spec


def as_svg(spec: Spec) -> str:
    """Without a title and with no fixed size, so that the page can wrap the one and fit the other."""
    import vl_convert

    drawn = vl_convert.vegalite_to_svg(spec | {"config": _THEME, "background": "transparent"})
    drawn = _PATH.sub(lambda path: _SPARE_DIGITS.sub("", path[0]), drawn)
    return _FIXED_SIZE.sub(r'<svg \1 aria-hidden="true">', drawn)


def as_altair(chart: Chart) -> "altair.LayerChart":
    import altair

    title = {"text": textwrap.wrap(printable(chart.title), 58), "subtitle": textwrap.wrap(printable(chart.note), 74)}
    return altair.LayerChart.from_dict(chart.spec | {"config": _THEME, "title": title, "padding": 12})
