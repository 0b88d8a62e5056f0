"""Draws charts in another process, which gets ready while a model is still being fitted.

vl-convert takes as long to start as to draw a report, and holds the interpreter's lock meanwhile, so a thread would
gain nothing. Importing this module loads nothing heavy.
"""

import atexit
import json
import sys
from functools import cache
from queue import Empty, SimpleQueue
from subprocess import DEVNULL, PIPE, Popen

from churnlens.report.drawing import Spec, as_svg
from churnlens.report.shapes import SHARE, Row, axis, dots, line, plane, rows
from churnlens.threads import cores

_idle: SimpleQueue[Popen[str]] = SimpleQueue()


@cache
def start_worker() -> None:
    """It lasts as long as this process. A single core has no time to spare for it."""
    if cores() > 1:
        worker = Popen([sys.executable, "-P", "-m", __name__], stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True)
        atexit.register(_stop, worker)
        _idle.put(worker)


def draw(spec: Spec) -> str:
    """As SVG: by the worker if it is idle, or else in this process."""
    try:
        worker = _idle.get_nowait()
        print(json.dumps(spec), file=worker.stdin, flush=True)
        assert worker.stdout
        drawn = json.loads(worker.stdout.readline())
    except (Empty, OSError, ValueError):  # if the chart ended the worker, this shows why
        return as_svg(spec)
    _idle.put(worker)
    return drawn


def _stop(worker: Popen[str]) -> None:
    worker.kill()
    worker.communicate()


def _serve() -> None:
    as_svg(rows([Row("a", 1, "1", 0, 2)], axis("x")))
    as_svg(plane(axis("x", SHARE), axis("y"), line([0, 1], [0, 1]), dots([{"x": 0, "y": 0}])))
    for request in sys.stdin:
        print(json.dumps(as_svg(json.loads(request))), flush=True)


if __name__ == "__main__":
    _serve()
