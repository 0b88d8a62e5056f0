"""The built wheel holds everything that the main job needs."""

import os
import subprocess
import sys
import zipfile

from hatchling.builders.wheel import WheelBuilder

from tests.support import CASES, ROOT


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    assert (tmp_path / "site" / "churnlens" / "py.typed").exists()

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True, text=True).stdout

    assert python("-c", "import churnlens; print(churnlens.__file__)").startswith(str(tmp_path))
    python(
        "-m", "churnlens", "fit", CASES / "scoring_train.csv", "--target", "churned", "--model", "linear", "-o", "out"
    )
    assert "<svg" in (tmp_path / "out" / "report.html").read_text()
