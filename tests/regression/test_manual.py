"""The examples in the manual run, and what they assert holds."""

import re

from tests.support import ROOT


def test_the_examples_run(capsys):
    examples = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "logistic.md").read_text(encoding="utf-8"), re.DOTALL
    )
    exec("\n".join(examples), {})
    assert "Try adding spline(tenure)." in capsys.readouterr().out
