"""What the trigger form, or a task group's arguments, make of a run."""

import pytest

pytestmark = pytest.mark.only_on("sqlite")

JOB = """
    variables: {code: "007", size: 1}
    steps:
      - {name: one, sql: "INSERT INTO note VALUES ('one', {{code}}, {{size}})"}
      - group: Later
        steps:
          - {name: two, sql: "INSERT INTO note VALUES ('two', {{code}}, {{size}})"}
"""
NOTES = "SELECT * FROM note"


@pytest.fixture(autouse=True)
def notes(project, database):
    database.execute("CREATE TABLE note (step, code, size)")
    project.job(JOB)


def test_variables_are_typed_like_the_jobs_and_empty_ones_keep_its_value(inline, project, database):
    assert inline.run(project, conf={"code": "", "size": "12", "only": None}).state == "success"
    assert database.rows(NOTES) == [("one", "007", 12), ("two", "007", 12)]


def test_only_skips_the_other_steps(inline, project, database):
    run = inline.run(project, conf={"only": "Later"})
    assert (run.state, run.tasks["one"], run.tasks["two"]) == ("success", "skipped", "success")
    assert database.rows(NOTES) == [("two", "007", 1)]


def test_preview_of_a_run_that_would_fail_is_red(inline, project, database):
    project.edit("VALUES ('two'", "VALUES (1, 'two'")
    run = inline.run(project, conf={"preview": True})
    kept = [name for name in database.tables() if "tzdtu" not in name]  # the journal keeps it
    assert (run.state, kept, database.rows(NOTES)) == ("failed", ["note"], [])
    assert "The run would not succeed. two:" in run.log


@pytest.mark.parametrize("conf", [{"only": "twoo"}, {"breakpoints": ["twoo"]}])
def test_unknown_step_fails_build_before_anything_is_written(inline, project, database, conf):
    run = inline.run(project, conf=conf)
    assert run.state == run.tasks["build"] == "failed"
    assert 'no step "twoo". Did you mean "two"?' in run.log
    assert database.tables() == ["note"]


TWICE = """
from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowSkipException
from airflow_dtu import DtuTaskGroup

with DAG("twice"):
    @task
    def pick():
        PICK

    first = DtuTaskGroup(JOB, group_id="first", variables={"size": 5}, only="one")
    first >> DtuTaskGroup(JOB, group_id="second", variables={"code": pick()})
"""


def test_task_group_serves_twice_in_one_dag(inline, project, database):
    run = inline.run(project, "twice", dag_file=TWICE.replace("PICK", "return 'X'"))
    assert run.state == run.tasks["second.group_Later.two"] == "success"
    assert database.rows(NOTES) == [("one", "007", 5), ("one", "X", 1), ("two", "X", 1)]


def test_task_group_after_a_skipped_task_is_skipped_whole(inline, project, database):
    run = inline.run(project, "twice", dag_file=TWICE.replace("PICK", "raise AirflowSkipException"))
    assert {state for task, state in run.tasks.items() if task.startswith("second")} == {"skipped"}
    assert database.rows(NOTES) == [("one", "007", 5)]
