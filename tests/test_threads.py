"""Work spread over threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

from churnlens.threads import cores, in_threads


def test_a_caller_that_holds_a_lock_is_not_stuck_behind_the_tasks_that_want_it():
    """As under Python 3.11, where a cached property has one lock for all objects."""
    lock, started = threading.Lock(), threading.Semaphore(0)

    def wait_for_lock(_):
        started.release()
        if acquired := lock.acquire(timeout=5):
            lock.release()
        return acquired

    with ThreadPoolExecutor(1) as other_caller:
        with lock:
            theirs = other_caller.submit(lambda: list(in_threads(wait_for_lock, range(cores()))))
            assert all(started.acquire(timeout=5) for _ in range(cores()))
            assert list(in_threads(abs, [-1, -2])) == [1, 2]
        assert all(theirs.result())
