"""Draws charts in another process, which gets ready while a model is still being fitted.

vl-convert takes as long to start as to draw a report, and holds the interpreter's lock meanwhile, so a thread would
gain nothing. Importing this module loads nothing heavy.
"""

import atexit
import json
import os
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache
from subprocess import DEVNULL, PIPE, Popen

from churnlens.report.drawing import Spec, as_svg
from churnlens.report.shapes import SHARE, Row, axis, dots, line, plane, rows
from churnlens.threads import cores

_workers: dict[int, Popen[str]] = {}  # by the process that owns each, since a forked child must not use its parent's
_queueing = threading.Lock()


def start_worker() -> None:
    """It lasts as long as this process. A single core has no time to spare for it."""
    if cores() > 1:
        _start()


def _start() -> None:
    if os.getpid() not in _workers:
        worker = Popen([sys.executable, "-P", "-m", __name__], stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True)
        atexit.register(_stop, worker)
        _workers[os.getpid()] = worker


def draw(spec: Spec) -> Future[str]:
    """Queues a chart to be drawn as SVG. Asking for it again costs nothing, so it can be asked for early."""
    request = json.dumps(spec)
    with _queueing:  # or two callers could each make a queue, and share the worker's pipe
        return _queued(os.getpid(), request)


@lru_cache(maxsize=64)
def _queued(process: int, request: str) -> Future[str]:
    return _queue(process).submit(_drawn, _workers.get(process), request)


@cache
def _queue(process: int) -> ThreadPoolExecutor:
    if "vl_convert" in sys.modules:  # perhaps from before a fork, which leaves it waiting for a thread that is gone
        _start()
    return ThreadPoolExecutor(1)


def _drawn(worker: Popen[str] | None, request: str) -> str:
    if worker and worker.stdout:
        with suppress(OSError, ValueError):  # if the chart ended the worker, drawing it here shows why
            print(request, file=worker.stdin, flush=True)
            return json.loads(worker.stdout.readline())
    return as_svg(json.loads(request))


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
