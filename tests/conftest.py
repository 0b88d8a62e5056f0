"""Services that tests in several packages share."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from churnlens.cli.main import main
from tests.support import require


@pytest.fixture
def churnlens(capsys):
    """Runs the command line in this process, and gives its exit status and what it printed."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ended.value.code, out=out, err=err)

    return run


def _postgres_programs():
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    return next((initdb.parent for initdb in [*on_path, *installed]), None)


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def postgres():
    """The URI, password included, of a PostgreSQL server that lives on loopback for this test run."""
    programs = _postgres_programs()
    require(programs, "PostgreSQL is not installed")
    # PostgreSQL refuses to run as root, and its own user cannot enter pytest's temporary folders.
    user = "postgres" if os.name == "posix" and os.geteuid() == 0 else None
    password, port = "only-for-tests", _free_port()
    with tempfile.TemporaryDirectory(prefix="churnlens-postgres-") as folder:
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)

        def run(program, *arguments):
            command = [programs / program, "--pgdata=data", *arguments]
            done = subprocess.run(command, cwd=folder, user=user, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr

        run("initdb", "--username=analyst", "--pwfile=password", "--auth=scram-sha-256", "-EUTF8", "--no-locale", "-N")
        settings = f"-c listen_addresses=127.0.0.1 -c port={port} -c unix_socket_directories='' -c fsync=off"
        run("pg_ctl", "--wait", "--log=log", "-o", settings, "start")
        try:
            yield f"postgresql://analyst:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "--wait", "--mode=immediate", "stop")
