"""Charts are drawn wherever they are asked for."""

import os
import subprocess
import sys

import pytest

FORKING = """
import os, signal
from churnlens.report.shapes import Row, axis, rows
from churnlens.report.worker import draw

chart = rows([Row("a", 1, "1", 0, 2)], axis("x"))
drawn = draw(chart).result()
if os.fork() == 0:
    signal.alarm(30)
    print(draw(chart).result() == drawn, flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_draws_after_its_parent_has():
    assert (
        subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True, check=True).stdout == "True\n"
    )
