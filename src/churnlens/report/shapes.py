"""The two shapes that most charts take: curves on two axes, and labelled rows.

Fields have fixed names, and users' text passes through `shortened`: a dot or quote in a field's name breaks a chart,
and a control character in a label ends the process.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from churnlens.report.drawing import BLUE, FAINT, GREY, INK, MUTED, Spec
from churnlens.report.formats import finite, shortened

WIDTH, HEIGHT = 372, 210
AMOUNT, SHARE = ",~r", "~%"
_ROWS_WIDTH, _ROW_HEIGHT = 426, 38
_LABEL_LENGTH = 56


def axis(title: str, labels: str | None = AMOUNT, ticks: Sequence[float] | None = None, **scale: Any) -> Spec:
    guide: Spec = {"title": shortened(title, 64), "format": labels, "values": ticks and list(ticks)}
    guide["tickCount"] = ticks and len(ticks)
    return {"type": "quantitative", "scale": scale, "axis": {key: item for key, item in guide.items() if item}}


def layer(kind: str, data: Iterable[Spec], encoding: Spec | None = None, **style: Any) -> Spec:
    """Each key of the data that names a channel feeds it. Points that are undefined or infinite are left out."""
    values = [row for row in data if finite(*(row[key] for key in ("x", "x2", "y", "y2") if key in row))]
    channels: Spec = {key: {"field": key} for key in ("x2", "y2", "text", "detail") if values and key in values[0]}
    if values and "colour" in values[0]:
        channels["color"] = {"field": "colour", "type": "nominal", "scale": None}
    return {"data": {"values": values}, "mark": {"type": kind, **style}, "encoding": channels | (encoding or {})}


def line(xs: Iterable[Any], ys: Iterable[Any], **style: Any) -> Spec:
    data = ({"x": x, "y": y} for x, y in zip(xs, ys, strict=True))
    return layer("line", data, None, **{"color": BLUE, "strokeWidth": 2.2, "order": False} | style)


def baseline(xs: Sequence[float], ys: Sequence[float]) -> Spec:
    return line(xs, ys, color=MUTED, strokeWidth=1, strokeDash=[4, 4])


def dots(data: Iterable[Spec], **style: Any) -> Spec:
    return layer("circle", data, None, **{"color": BLUE, "size": 45, "opacity": 1} | style)


def legend(labels: Sequence[str], colours: Sequence[str]) -> Spec:
    """A colour encoding of the field "detail", which holds positions in `labels`."""
    names = [shortened(label, 50) for label in labels]
    guide: Spec = {"title": None, "labelExpr": f"{json.dumps(names)}[datum.value]", "symbolOpacity": 1}
    guide |= {"columns": max(1, 58 // (max(map(len, names)) + 5))}
    scale = {"domain": list(range(len(names))), "range": [colours[n % len(colours)] for n in range(len(names))]}
    return {"color": {"field": "detail", "type": "nominal", "scale": scale, "legend": guide}}


def plane(x: Spec, y: Spec, *layers: Spec, width: int = WIDTH, height: int = HEIGHT) -> Spec:
    encoding = {"x": {"field": "x", **x}, "y": {"field": "y", **y}}
    return {"width": width, "height": height, "encoding": encoding, "layer": list(layers)}


@dataclass(frozen=True)
class Row:
    label: str
    value: Any
    shown: str
    low: Any = None
    high: Any = None
    colour: str = BLUE


def rows(entries: Sequence[Row], x: Spec, *, origin: float = 0, bars: bool = True) -> Spec:
    """Each label stands above its bar or dot, where it has the chart's whole width even on a phone."""
    placed = list(enumerate(entries))
    values = [{"y": n, "x": row.value, "colour": row.colour} for n, row in placed]
    labels = ({"y": n, "text": shortened(row.label, _LABEL_LENGTH)} for n, row in placed)
    figures = ({"y": n, "text": row.shown} for n, row in placed)
    ranges = [{"y": n, "x": row.low, "x2": row.high} for n, row in placed if finite(row.low, row.high)]
    left, right = {"x": {"value": 0}}, {"x": {"value": _ROWS_WIDTH}}
    room = _ROWS_WIDTH - 12 - 8 * max(len(row.shown) for row in entries)
    layers = [
        layer("rule", ({"y": n} for n, _ in placed), left | {"x2": {"value": _ROWS_WIDTH}}, color=FAINT),
        layer("rule", (each | {"x2": origin} for each in values), strokeWidth=10) if bars else None,
        layer("rule", ranges, color=INK if bars else GREY, strokeWidth=1.2 if bars else 2.5) if ranges else None,
        layer("rule", ({"x": origin, "y": n - 0.17, "y2": n + 0.17} for n, _ in placed), color=MUTED),
        None if bars else dots(values, size=75),
        layer("text", labels, left, align="left", dy=-14, limit=room, fontSize=13),
        layer("text", figures, right, align="right", dy=-14, fontWeight="bold", fontSize=13),
    ]
    y = {"type": "quantitative", "axis": None, "scale": {"domain": [len(entries) - 0.6, -0.65], "nice": False}}
    return plane(x, y, *filter(None, layers), width=_ROWS_WIDTH, height=_ROW_HEIGHT * len(entries))
