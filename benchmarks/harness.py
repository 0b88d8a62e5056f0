"""Times churnlens and its peers side by side."""

import ctypes
import gc
import statistics
import sys
import threading
import time
from pathlib import Path

import psutil

SHARED = Path(__file__).parents[2] / "shared" / "data"


def public(name):
    path = SHARED / name
    if not path.exists():
        sys.exit(f"This benchmark needs the public data file {name} in ../shared/data.")
    return path


def seconds(work):
    """How long one call takes, and what it returns."""
    gc.collect()
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def race(job, ours, peers, target=None, rounds=3, agree=None):
    """Prints median times over alternating rounds, and the ratio of the fastest peer's time to ours.

    `agree(our_result, peer_result)` must hold, since a ratio means nothing between different answers.
    """
    runners = {"churnlens": ours, **peers}
    times = {name: [] for name in runners}
    for _ in range(rounds):
        results = {}
        for name, work in runners.items():
            elapsed, results[name] = seconds(work)
            times[name].append(elapsed)
        for name in peers:
            if agree and not agree(results["churnlens"], results[name]):
                raise AssertionError(f"{job}: {name} gives {results[name]}, churnlens {results['churnlens']}")
    medians = {name: statistics.median(values) for name, values in times.items()}
    ratio = min(medians[name] for name in peers) / medians["churnlens"]
    goal = "" if target is None else f" (target {target:g}x: {'met' if ratio >= target else 'MISSED'})"
    print(f"{job}: {ratio:.2f}x{goal} | " + ", ".join(f"{name} {t:.4g} s" for name, t in medians.items()), flush=True)
    return ratio


def extra_memory(work):
    """The peak rise in resident bytes, of this process and its children, while `work` runs."""
    process = psutil.Process()

    def resident():
        total = 0
        for member in [process, *process.children(recursive=True)]:
            try:
                total += member.memory_info().rss
            except psutil.NoSuchProcess:
                continue
        return total

    gc.collect()
    if sys.platform == "linux":  # or the work could hide in memory that earlier runs have freed
        ctypes.CDLL(None).malloc_trim(0)
    samples = [resident()]
    done = threading.Event()

    def watch():
        while not done.wait(0.005):
            samples.append(resident())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = work()
        samples.append(resident())
        del result
    finally:
        done.set()
        watcher.join()
    return max(samples) - samples[0]
