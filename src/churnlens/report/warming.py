"""Gets the chart engine going while a model is still being fitted. Importing this loads nothing heavy."""

import threading

from churnlens.report.drawing import as_svg
from churnlens.report.shapes import SHARE, Row, axis, dots, line, plane, rows


def warm_up() -> None:
    """vl-convert takes longer to start than to draw a report, and does both outside the interpreter."""
    threading.Thread(target=_draw_samples).start()


def _draw_samples() -> None:
    as_svg(rows([Row("a", 1, "1", 0, 2)], axis("x")))
    as_svg(plane(axis("x", SHARE), axis("y"), line([0, 1], [0, 1]), dots([{"x": 0, "y": 0}])))
