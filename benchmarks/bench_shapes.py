"""Every public function and command on awkward shapes, at one size and at ten times it, beside a peer if there is one.

ROWS sets the smaller size. SHAPES picks shapes by name, separated by commas, and JOBS picks jobs by a pattern.
"""

import os
import re
import tempfile
import warnings
from pathlib import Path

from benchmarks.harness import extra_memory, seconds
from benchmarks.jobs import log_jobs, table_jobs
from benchmarks.shapes import chosen, shaped

ROWS = int(os.environ.get("ROWS", 20_000))
COLUMNS = "Shape", "Job", "Small, s", "10x, s", "Growth", "Extra MB at 10x", "Against the fastest peer"


def best_time(work):
    """Of up to seven runs, within about half a second."""
    times = [seconds(work)[0]]
    while len(times) < 7 and sum(times) < 0.5:
        times.append(seconds(work)[0])
    return min(times)


def measure(small, large):
    """The cells of one job, from its runners at the two sizes."""
    watched = []
    small_time, memory = best_time(small[0]), extra_memory(lambda: watched.append(seconds(large[0])[0]))
    # The watched run pays for fresh memory, which matters only in a short job.
    large_time = watched[0] if watched[0] > 3 else best_time(large[0])
    sizes = (small[1:], small_time), (large[1:], large_time)
    ratios = ", ".join(f"{min(map(best_time, peers)) / own:.1f}x" for peers, own in sizes if peers)
    return f"{small_time:.4f}", f"{large_time:.4f}", f"{large_time / small_time:.1f}", f"{memory / 1e6:.0f}", ratios


def jobs_for(shape, rows, folder):
    if shape == "log":
        return log_jobs(rows // 10, Path(folder))
    columns = (3, [2]) if shape == "heavy ties" else (8, [3, 5, 4 if shape == "many levels" else 9])
    return table_jobs(shaped(shape, rows // 4 if shape == "wide" else rows, *columns), Path(folder))


def show(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main():
    warnings.simplefilter("ignore")
    show(*COLUMNS)
    show(*["---"] * len(COLUMNS))
    for shape in chosen("log"):
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as ten:
            small, large = jobs_for(shape, ROWS, one), jobs_for(shape, 10 * ROWS, ten)
            for job in filter(re.compile(os.environ.get("JOBS", "")).search, small):
                show(shape, job, *measure(small[job], large[job]))


if __name__ == "__main__":
    main()
