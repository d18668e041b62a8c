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

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)

NOT_ABOUT_DATA = """retries lock_timeout log_level notify.when notify.connection sources.batch_size
    schedule.every
    sources.footer.plus staging.fields.active steps.active steps.breakpoint group.parallel
    validate.message datasets.targets.sources.mappings.internal
    datasets.targets.sources.mappings.not_used datasets.targets.sources.mappings.active"""
"""Keys whose default does not decide what is written, or only says that what you list counts."""


def name_of(page):
    return page.relative_to(REPOSITORY).as_posix().removeprefix("docs/")


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def pages_with(language):
    found = [page for page in PAGES if any(block[0] == language for block in blocks(page))]
    return pytest.mark.parametrize("page", found, ids=name_of)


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


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def links(page):
    """Each as the path that it leads to, and its anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path), f"{path.name} has no heading #{anchor}"


def test_readme_links_to_every_page():
    readme, *others = (page.resolve() for page in PAGES)
    assert set(others) - {path for path, _ in links(readme)} == set()


def defaults_in(text):
    """By key, the second cell of the tables' rows."""
    return dict(re.findall(r"^\| `([\w.]+)` \| (.*?) \|", text, re.MULTILINE))


def test_page_of_defaults_agrees_with_the_models_and_lacks_none():
    actual = {}
    for section in generate.job_reference().split("\n## ")[1:]:
        title = section.partition("\n")[0]
        path = {"The job": "", "Every step": "steps."}.get(title, f"{title.split()[-1]}.")
        path = path.replace("`", "")
        actual |= {path + key: value or "not set" for key, value in defaults_in(section).items()}
    stated = defaults_in((REPOSITORY / "docs" / "defaults.md").read_text(encoding="utf-8"))
    assert stated == {key: actual.get(key) for key in stated}
    with_value = {key for key, value in actual.items() if value.startswith("`")}
    assert with_value - stated.keys() == set(NOT_ABOUT_DATA.split())
