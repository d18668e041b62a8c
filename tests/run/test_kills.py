"""A run that is killed at any commit, and then continued, ends like an undisturbed one."""

from itertools import count

import pytest

from tests.support.killing import is_killed
from tests.support.project import Project

pytestmark = pytest.mark.slow

JOB = """
    rejects: {accept: 1}
    sources: {In: {file: in.csv, fields: {K: integer, V: text}}}
    staging: {Item: {table: item, key: K, from: In, fields: {V: V}}}
    steps:
      - apply: Item
      - {sql: UPDATE item SET N = N + 1, audit: item}
      - {insert_rule: item, table: copy, affected_datasource: far}
"""


@pytest.fixture
def scene(tmp_path, database, new_database):
    far = new_database(database.dialect)
    database.execute("CREATE TABLE item (K INT PRIMARY KEY, V VARCHAR(9), N INT DEFAULT 0)")
    far.execute(
        "CREATE TABLE copy (K INT PRIMARY KEY, V VARCHAR(9), N INT);\nCREATE TABLE tally (n INT)"
    )
    project = Project(tmp_path, database)
    project.write("in.csv", "K,V\n1,new\n2,b\nx,c\n")
    project.job(JOB, far=far)
    return project, far


def reset(project, far):
    project.database.execute("DELETE FROM item;\nINSERT INTO item VALUES (1, 'old', 5)")
    far.execute("DELETE FROM copy")


def ending(project, far, result):
    counts = {
        name: result.report[name] for name in ("outcome", "tables", "base_tables", "problems")
    }
    steps = [(step["id"], step["state"], step["rows"]) for step in result.report["steps"]]
    rows = [
        project.database.rows("SELECT * FROM item ORDER BY K"),
        far.rows("SELECT * FROM copy ORDER BY K"),
    ]
    return counts, steps, rows


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.thorough_if("postgresql-after|sqlite-before")
def test_kill_at_each_commit(scene, after):
    project, far = scene
    reset(project, far)
    undisturbed = ending(project, far, project.run())
    assert undisturbed[2] == [[(1, "new", 6), (2, "b", 1)]] * 2
    for commit in count(1):
        reset(project, far)
        runs = project.database.value("SELECT MAX(RunID) FROM tzDTULog")
        if not is_killed(["run", project.path], commit=commit, after=after):
            break
        if project.database.value("SELECT MAX(RunID) FROM tzDTULog") == runs:
            project.run()  # it died before the run existed
        else:
            project.resume()
        assert ending(project, far, project.dtu("report", "--json")) == undisturbed, commit
    assert commit > 15


@pytest.mark.parametrize(("after", "answer"), [(False, ()), (True, ("--skip",))])
def test_step_in_another_database_stops_when_its_outcome_is_unknown(scene, after, answer):
    project, far = scene
    project.job("steps: [{name: add, sql: INSERT INTO tally VALUES (1), datasource: far}]", far=far)
    # The start; build, admitted and done; the step admitted, noted as in doubt, and committed.
    assert is_killed(["run", project.path], commit=6, after=after)
    result = project.resume()
    assert (result.status, far.value("SELECT COUNT(*) FROM tally")) == (4, after)
    assert "It is unknown whether add took effect" in result.error
    assert project.resume(*answer).status == 0
    assert far.value("SELECT COUNT(*) FROM tally") == 1


def test_dead_run_is_reported_as_failed_and_frees_its_lease(scene):
    project, _ = scene
    assert is_killed(["run", project.path], commit=5, after=True)
    assert "its process ended before the run did" in project.dtu("report", "--json").error
    assert project.run().status == 0
