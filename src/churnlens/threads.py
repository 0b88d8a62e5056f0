"""A thread per core with BLAS held to one: on tall, narrow matrices that beats BLAS's own threading."""

import operator
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_WORKER_PREFIX = "churnlens"
_own = threading.local()


def cores() -> int:
    """How many threads the caller may keep busy: one if it is itself a worker."""
    if threading.current_thread().name.startswith(_WORKER_PREFIX):
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`work` on each item, results in order, so that a sum over them does not depend on the number of cores."""
    if len(items) < 2 or cores() == 1:
        yield from map(work, items)
        return
    context = copy_context()
    with single_blas_thread():
        yield from _pool().map(lambda item: context.copy().run(work, item), items)


def side_by_side(**jobs: Callable[[], Any]) -> dict[str, Any]:
    """Each job's result under its name. They start in the order given, so the dearest should come first."""
    return dict(zip(jobs, in_threads(operator.call, list(jobs.values())), strict=True))


@contextmanager
def meanwhile(work: Callable[[], R]) -> Iterator[Future[R]]:
    """Does `work` on one spare core while the block runs, and waits for it at the end."""
    with single_blas_thread(), ThreadPoolExecutor(1, _WORKER_PREFIX) as spare:
        yield spare.submit(copy_context().run, work)


def _pool() -> ThreadPoolExecutor:
    """One for each calling thread: a shared one can fill with tasks that wait for a lock which this caller holds."""
    if getattr(_own, "process", None) != os.getpid():  # a forked child inherits the pool without its threads
        _own.process, _own.pool = os.getpid(), ThreadPoolExecutor(cores(), _WORKER_PREFIX)
    return _own.pool


@cache
def _blas_libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be found.

    return ThreadpoolController().select(user_api="blas").lib_controllers


class _BlasLimit:
    """The limit is process-wide, so the first holder sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._before: list[tuple[Any, int]] = []

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if self._holders == 0:
                self._before = [(library, library.get_num_threads()) for library in _blas_libraries()]
                for library, _ in self._before:
                    library.set_num_threads(1)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    for library, threads in self._before:
                        library.set_num_threads(threads)


single_blas_thread = _BlasLimit().held
