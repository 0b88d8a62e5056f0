"""The manual's examples run, its links lead somewhere, and it lists every finding and option."""

import re
import shlex

import pytest
import typer

from churnlens.cli.main import app
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES[1:] if BLOCK.search(page.read_text())], ids=name)
def test_examples_run(page, churnlens, tmp_path, monkeypatch):
    """A page's `python` and `sh` blocks follow on from each other. A block that cannot run is marked `text`."""
    monkeypatch.chdir(tmp_path)
    scope = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(code, name(page), "exec"), scope)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line)
            done = churnlens(*arguments)
            assert (program, done.status) == ("churnlens", 0), done.err


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_finding_codes_and_their_page_agree():
    source = "\n".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    listed = set(re.findall(r"^\| `(\w+)` \|", (ROOT / "docs" / "findings.md").read_text(), re.MULTILINE))
    assert set(re.findall(r'Finding\(\s*"(\w+)"', source)) <= listed
    assert [code for code in listed if f'"{code}"' not in source] == []


def test_every_option_is_in_the_manual():
    manual = "\n".join(page.read_text() for page in PAGES)
    commands = typer.main.get_command(app).commands.values()
    options = [each.opts for command in commands for each in command.params if each.opts[0].startswith("-")]
    assert [spellings for spellings in options if not any(spelling in manual for spelling in spellings)] == []
