"""For any series of files: the preview tells what the run does, and undo takes all of it back."""

import random

import pytest

from tests.support.organisation import Company
from tests.support.people import SCHEMA, job, random_file

pytestmark = pytest.mark.slow


def preview_run_undo(project, content):
    before = content()
    preview = project.dtu("preview", "--json")
    assert content() == before
    run = project.run()
    for part in ("outcome", "tables", "base_tables", "problems"):
        assert preview.report[part] == run.report[part]
    after = content()
    assert after != before
    undo = project.dtu("undo", "--yes")
    assert undo.status == 0, undo.text
    assert content() == before
    assert project.run().report["tables"] == run.report["tables"]


LENIENT = {"duplicates": "first", "blanks": False, "overwrite": True, "auto_add": True}


@pytest.mark.parametrize(
    ("seed", "options"), [(0, LENIENT | {"missing_boss": "warn"}), (1, LENIENT), (2, {})]
)
def test_people(project, database, content, seed, options):
    chance = random.Random(seed)
    database.execute(SCHEMA)
    project.job(job(**options))
    for _ in range(2):
        project.write("in.csv", random_file(chance, tidy=not options)[0])
        preview_run_undo(project, lambda: content("person", "status"))


@pytest.mark.thorough_if("postgresql")
def test_organisation(project):
    chance, company = random.Random(0), Company(project)
    people, codes = [f"e{n}" for n in range(8)], [f"p{n}" for n in range(7)]
    for _ in range(2):
        rows = [f"{chance.choice([*people, ''])},{chance.choice([*codes, ''])}" for _ in range(10)]
        positions = [f"{code},{chance.choice([*codes, ''])}" for code in chance.sample(codes, 7)]
        company.write(" ".join(rows), " ".join(positions), " ".join(people))
        preview_run_undo(project, company.everything)
