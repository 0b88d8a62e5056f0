"""Where the tests find their inputs, and what they do when something from outside is absent."""

import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "data" / "cases"
REFERENCE = ROOT / "tests" / "data" / "reference"
SHARED = ROOT.parent / "shared"


def require(present, reason):
    """Skip with the reason on a user's machine. CI must have everything, so there it fails."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def public(name):
    """A public data file, which is kept beside the checkout because its licence does not allow a copy."""
    found = [path for folder in ("data", "reference/data") if (path := SHARED / folder / name).exists()]
    require(found, f"public data file {name} is not in ../shared")
    return found[0]


def reference(name):
    """R's answers for one case."""
    return json.loads((REFERENCE / f"{name}.json").read_text())
