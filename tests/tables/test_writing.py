import errno
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from churnlens.errors import FileError
from churnlens.tables import check_destination, id_keys, open_table, write_file, write_outputs

EARLIER = {"a.txt": "old", "b.csv": "old", "stale.txt": "old", "mine.txt": "mine"}
FRAME = pl.DataFrame({"x": [1]})


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.fixture
def out(tmp_path):
    write_outputs(tmp_path / "runs" / "out", EARLIER)
    return tmp_path / "runs" / "out"


def test_a_run_replaces_the_earlier_one_and_keeps_other_files(out):
    write_outputs(out, {"a.txt": b"new", "b.csv": iter([FRAME, FRAME])}, stale=["stale.txt", "absent"])
    assert contents(out) == {"a.txt": "new", "b.csv": "x\n1\n1\n", "mine.txt": "mine"}


@pytest.mark.parametrize(
    ("failure", "seen"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), FileError)]
)
def test_a_failure_while_writing_changes_nothing(out, failure, seen):
    def pieces():
        yield FRAME
        raise failure

    for folder in (out, out / "new" / "deeper"):
        with pytest.raises(seen):
            write_outputs(folder, {"a.txt": "new", "b.csv": pieces()}, stale=["stale.txt"])
        assert contents(out) == EARLIER


@pytest.mark.parametrize("step", range(5))
def test_an_interruption_while_moving_is_undone(out, monkeypatch, step):
    move, moves = Path.replace, iter(range(99))

    def interrupted(origin, target):
        move(origin, target)
        if next(moves) == step:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_outputs(out, {"a.txt": "new", "b.csv": FRAME}, stale=["stale.txt"])
    assert contents(out) == EARLIER


@pytest.mark.skipif(os.name != "posix", reason="leftovers are cleared only where a process can be asked about")
def test_a_killed_run_leaves_the_earlier_files_and_the_next_clears_up(out):
    code = (
        "import os, sys; from churnlens.tables import write_outputs\n"
        "write_outputs(sys.argv[1], {'a.txt': 'new', 'b.csv': (os._exit(9) for _ in 'x')})"
    )
    assert subprocess.run([sys.executable, "-c", code, out]).returncode == 9
    assert {name: (out / name).read_text() for name in EARLIER} == EARLIER
    write_outputs(out, {"a.txt": "old"})
    assert contents(out) == EARLIER


def test_an_input_is_never_overwritten_or_removed(out, tmp_path):
    (tmp_path / "link.csv").symlink_to(out / "b.csv")
    for source in (out / "b.csv", str(tmp_path / "link.csv"), f"{out}/*.csv"):
        with pytest.raises(FileError, match="overwrite an input"):
            write_outputs(out, {"b.csv": FRAME}, inputs=[FRAME, source])
        write_outputs(out, {"a.txt": "old"}, inputs=[source], stale=["b.csv"])
    assert contents(out) == EARLIER


def test_a_file_is_no_folder(out):
    with pytest.raises(FileError, match="not a folder"):
        check_destination(out / "a.txt" / "below", ["x"], [])


def test_formulas_stay_text_and_ids_still_match(tmp_path):
    ids = ["=1+1", "@sum", "+a", "-b", "-5", "007", "it's"]
    write_outputs(tmp_path, {"s.csv": pl.DataFrame({"=id": ids, "change": -1.5})})
    assert (tmp_path / "s.csv").read_text().splitlines()[:3] == ["'=id,change", "'=1+1,-1.5", "'@sum,-1.5"]
    assert id_keys(open_table(tmp_path / "s.csv").typed(kinds={"'=id": "text"}).frame["'=id"]).to_list() == ids


def test_whole_numbers_match_however_they_were_stored():
    for stored in ([17, None], [17.0, float("nan")], ["17.0", None], ["17", None]):
        assert id_keys(pl.Series(stored)).to_list() == ["17", None]
    assert id_keys(pl.Series(["17", "17.0"])).n_unique() == 2


def test_parquet_is_streamed_from_pieces_with_different_levels(tmp_path):
    pieces = (pl.DataFrame({"plan": pl.Series([level], dtype=pl.Enum([level]))}) for level in "=b")
    write_outputs(tmp_path, {"s.parquet": pieces})
    assert [path.name for path in tmp_path.iterdir()] == ["s.parquet"]
    assert pl.read_parquet(tmp_path / "s.parquet")["plan"].to_list() == ["=", "b"]


def test_one_file_keeps_its_permissions(out):
    (out / "a.txt").chmod(0o600)
    before = (out / "a.txt").stat().st_mode
    write_file(out / "a.txt", "new")
    assert contents(out) == EARLIER | {"a.txt": "new"}
    assert (out / "a.txt").stat().st_mode == before


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
def test_a_disk_that_fills_up_gives_a_message_and_changes_nothing(out):
    code = (
        "import resource, sys, numpy as np, polars as pl, pytest\n"
        "from churnlens.errors import FileError; from churnlens.tables import write_outputs\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))\n"
        "frame = pl.DataFrame({'x': np.random.default_rng(0).random(20_000)})\n"
        "for name in ('b.csv', 'b.parquet'):\n"
        "    for content in (frame, frame.iter_slices(2_000), 'x' * 60_000):\n"
        "        with pytest.raises(FileError, match='Nothing was changed'):\n"
        "            write_outputs(sys.argv[1], {'a.txt': 'new', name: content})\n"
    )
    done = subprocess.run([sys.executable, "-B", "-c", code, out], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert contents(out) == EARLIER
