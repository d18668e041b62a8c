"""A folder with a job and its files, and the `dtu` command as a user calls it."""

import io
import json
import os
import sys
import textwrap
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

from airflow_dtu.cli.main import main

DTU = [sys.executable, "-m", "airflow_dtu.cli"]
REPOSITORY = Path(__file__).parents[2]


def require(found, lacking):
    """Skip without something that the test needs. CI has it all, so there the test fails."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "1" else pytest.skip)(lacking)
    return found


def public_data(name):
    path = REPOSITORY.parent / "shared" / "data" / name
    require(path.exists(), f"the public data set {name} is not beside the checkout")
    return path


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @cached_property
    def report(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)

    @property
    def text(self):
        return self.stdout + self.stderr

    @property
    def outcome(self):
        return self.report["outcome"]

    @property
    def error(self):
        return self.report["error"]

    def counts(self, staging):
        """Those that are not zero."""
        assert self.outcome != "failed", self.error
        return {name: n for name, n in self.report["tables"][staging].items() if n != 0}

    def problems(self, level):
        found = [problem for problem in self.report["problems"] if problem["level"] == level]
        return [(p["line"], p["field"], p["value"], p["message"]) for p in found]

    @property
    def rejects(self):
        return self.problems("error")

    @property
    def warnings(self):
        return self.problems("warning")

    @property
    def states(self):
        return {step["id"]: step["state"] for step in self.report["steps"]}

    def rows(self, step_id):
        return next(step["rows"] for step in self.report["steps"] if step["id"] == step_id)


def call(*arguments):
    stdout, stderr = io.StringIO(), io.StringIO()
    with redirect_stdout(stdout), redirect_stderr(stderr), pytest.raises(SystemExit) as ending:
        main([str(argument) for argument in arguments])
    return Result(ending.value.code, stdout.getvalue(), stderr.getvalue())


class Project:
    def __init__(self, folder, database):
        self.folder = folder
        self.database = database
        self.path = folder / "job.yaml"

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def job(self, body, name="test", **others):
        """Two lines go before `body`: the job's name, and its datasources, `db` first."""
        targets = {alias: db.target for alias, db in {"db": self.database, **others}.items()}
        body = textwrap.dedent(body).lstrip("\n")
        self.write(self.path.name, f"job: {name}\ndatasources: {json.dumps(targets)}\n{body}")

    def edit(self, old, new):
        text = self.path.read_text(encoding="utf-8")
        assert old in text
        self.path.write_text(text.replace(old, new), encoding="utf-8")

    def dtu(self, command, *options):
        return call(command, self.path, *options)

    def call(self, work):
        """For work that no command does, so that the plugin for T-SQL can replay it too."""
        work()

    def run(self, *options):
        return self.dtu("run", "--json", *options)

    def resume(self, *options):
        return self.dtu("continue", "--json", *options)

    def load(self, text, name="in.csv"):
        self.write(name, text)
        return self.run()


def example(page, title):
    """The text of a file that a page of the manual shows."""
    text = (REPOSITORY / "docs" / page).read_text(encoding="utf-8")
    return text.partition(f'title="{title}"\n')[2].partition("```")[0]
