"""A pytest plugin that replays each call of `dtu` as T-SQL, and writes down who sent what.

`--tsql FILE` gets, as JSON by test, each statement with the product's calls that led to it.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import airflow_dtu
from tests.support import tsql_replay
from tests.support.project import Project, Result, call

PACKAGE = Path(airflow_dtu.__file__).parent
_DATABASE_FILES = shutil.ignore_patterns("*.db", "*.db-*")
_sent = {}


def pytest_addoption(parser):
    parser.addoption("--tsql", type=Path)


def replayed(project, command, *options):
    """In place of `Project.dtu`. The replay has a copy of the files as they were."""
    replay = tsql_replay.Replay()
    with tempfile.TemporaryDirectory() as twin:
        shutil.copytree(project.folder, twin, dirs_exist_ok=True, ignore=_DATABASE_FILES)
        with replay.noting():
            result = call(command, project.path, *options)
        twinned = [str(option).replace(str(project.folder), twin) for option in options]
        replay.repeat(result, lambda: call(command, Path(twin, project.path.name), *twinned))
    return result


def replayed_work(_, work):
    """In place of `Project.call`."""

    def as_call():
        work()
        return Result(0, "", "")

    replay = tsql_replay.Replay()
    with replay.noting():
        result = as_call()
    replay.repeat(result, as_call)


def _calls():
    """The product's frames, the innermost first: file, function and line."""
    frame, prefix = sys._getframe(), f"{PACKAGE}/"
    while frame := frame.f_back:
        if (file := frame.f_code.co_filename).startswith(prefix):
            yield file.removeprefix(prefix), frame.f_code.co_qualname, frame.f_lineno


@pytest.fixture(autouse=True)
def _replaying(request, monkeypatch):
    sent = _sent[request.node.nodeid] = {}
    monkeypatch.setattr(Project, "dtu", replayed)
    monkeypatch.setattr(Project, "call", replayed_work)
    monkeypatch.setattr(tsql_replay, "listener", lambda sql: sent.setdefault((sql, *_calls())))


def pytest_sessionfinish(session):
    listed = {test: list(sent) for test, sent in _sent.items()}
    session.config.getoption("tsql").write_text(json.dumps(listed))
