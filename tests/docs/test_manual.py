"""The manual's examples work as printed.

A code block with a `title` is a file. In a `console` block, each `$` line is run beside these
files, and the lines after it must appear in its output, where `...` stands for anything.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from airflow_dtu.definition.json_schema import job_schema
from docs import generate
from tests.support.project import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def pages_with(language):
    found = [page for page in PAGES if any(block[0] == language for block in blocks(page))]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


def run(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(
        command, shell=True, cwd=folder, env=os.environ | {"PATH": path}, **options
    )
    return done.returncode, done.stdout


@pages_with("console")
def test_commands_print_what_the_page_shows(page, tmp_path):
    for language, title, text in blocks(page):
        if title:
            (tmp_path / title).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / title).write_text(text, encoding="utf-8")
        for call in (
            re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] if language == "console" else ()
        ):
            command, *shown = call.splitlines()
            status, output = run(command, tmp_path)
            assert status == 0 or shown, output
            for line in shown:
                pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
                assert re.search(pattern, re.sub(r" +", " ", output)), f"{line}\n{output}"


@pages_with("yaml")
def test_job_examples_meet_the_published_schema(page):
    for language, _, text in blocks(page):
        if language == "yaml":
            document = yaml.safe_load(text)
            jsonschema.validate({"job": "j", "datasources": {"d": "d"}, **document}, job_schema())


def test_published_schema_refuses_a_misspelt_key():
    job = {"job": "j", "datasources": {"d": "d"}, "steps": [{"truncate": "t", "actve": False}]}
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(job, job_schema())


def test_generated_pages_are_current():
    for path, text in generate.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
