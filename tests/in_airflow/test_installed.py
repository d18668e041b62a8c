"""The package as a user gets it, away from the checkout."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import sysconfig
import venv
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from tests.conftest import require
from tests.support.project import REPOSITORY

# Demos that start together would choose the same free port.
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("demo")]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(requirement, folder):
    """A new environment that borrows the dependencies. Their .pth files are not read in turn."""
    environment = folder / "environment"
    venv.create(environment, symlinks=True)
    python = environment / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-deps", "--quiet", requirement, cwd=folder)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    found = run(python, "-c", "import airflow_dtu; print(airflow_dtu.__file__)", cwd=folder)
    assert Path(found.strip()).is_relative_to(packages)
    return environment / "bin" / "dtu"


def wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, REPOSITORY, cwd=folder)
    return next(folder.glob("*.whl"))


def git_url(_):
    require(shutil.which("git"), "git")
    if not (REPOSITORY / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{REPOSITORY.as_uri()}"


def working_in(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] if Path(process.cwd()).is_relative_to(folder) else []
    return found


@pytest.mark.parametrize("source", [wheel, git_url])
def test_demo_runs_from_an_installed_package(source, tmp_path):
    output = run(install(source(tmp_path), tmp_path), "demo", "--once", cwd=tmp_path)
    assert "people.csv:14: rejected" in output
    with closing(sqlite3.connect(tmp_path / ".demo/dags/databases/hr.db")) as database:
        assert database.execute("SELECT COUNT(*) FROM tEmployee").fetchall() == [(16,)]
    assert working_in(tmp_path) == []


def test_ctrl_c_ends_all_that_the_demo_has_started(tmp_path):
    command = [sys.executable, "-m", "airflow_dtu.cli", "demo"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            assert any(line.startswith("Running") for line in demo.stdout)
            sockets = [s for process in working_in(tmp_path) for s in process.net_connections()]
        finally:
            os.kill(demo.pid, signal.SIGINT)
        assert "Airflow has stopped" in demo.stdout.read()
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert working_in(tmp_path) == []
