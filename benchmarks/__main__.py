"""Runs the named benchmarks, or all of them, each in a fresh process."""

import compileall
import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def main():
    known = sorted(path.stem.removeprefix("bench_") for path in FOLDER.glob("bench_*.py"))
    wanted = sys.argv[1:] or known
    if unknown := set(wanted) - set(known):
        sys.exit(f"No benchmark named {', '.join(sorted(unknown))}. Choose from: {', '.join(known)}.")
    # A pinned OpenBLAS kernel would slow the peers.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    # As pip did for the peers. A checkout may have no bytecode, which every command would then pay for.
    compileall.compile_dir(FOLDER.parent / "src", quiet=1)
    failed = False
    for name in wanted:
        print(f"\n== {name}", flush=True)
        command = [sys.executable, "-m", f"benchmarks.bench_{name}"]
        failed |= subprocess.run(command, env=environment, cwd=FOLDER.parent, check=False).returncode != 0
    sys.exit(failed)


if __name__ == "__main__":
    main()
