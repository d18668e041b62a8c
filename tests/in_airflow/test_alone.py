"""Rule operators in a DAG that has no job file."""

import textwrap

import pytest

from airflow_dtu.errors import JobError

ITEMS = "SELECT ID, Name FROM item ORDER BY ID"


def dag_file(dag_id, database, body):
    return f"""
import os
from airflow.sdk import DAG, chain
from airflow_dtu.operators import *

with DAG({dag_id!r}, default_args={{"datasource": {database.target!r}, "retry_delay": 0}}):
{textwrap.indent(textwrap.dedent(body), "    ")}
"""


@pytest.fixture
def item(database):
    database.execute("CREATE TABLE item (ID INT PRIMARY KEY, Name VARCHAR(20))")
    database.execute("INSERT INTO item VALUES (9, 'old')")


def test_each_rule_runs_without_a_job(inline, project, database, item, new_database):
    other = new_database("sqlite")
    other.execute("""
        CREATE TABLE item (ID INT PRIMARY KEY, Name VARCHAR(20));
        INSERT INTO item VALUES (1, 'one'), (2, 'two'), (3, 'three')
    """)
    database.execute("CREATE VIEW odd AS SELECT ID FROM item WHERE ID = 3")
    body = f"""
        other = {other.target!r}
        chain(
            RefreshSnapshotOperator(
                task_id="copy", table="snapshot", from_datasource=other, from_table="item"),
            TruncateOperator(task_id="empty", table="item"),
            InsertRuleOperator(task_id="insert", query="SELECT * FROM snapshot", table="item"),
            DeleteRuleOperator(task_id="delete", view="odd", table="item"),
            UpdateRuleOperator(
                task_id="update", table="item", variables={{"dag": "{{{{ dag.dag_id }}}}"}},
                query="SELECT ID, {{{{dag}}}} AS Name_New FROM item WHERE ID = 1"),
            SqlStepOperator(task_id="add", sql="INSERT INTO item VALUES (4, 'four')"),
            CrossServerRuleOperator(
                task_id="send", rule="insert", view="item", table="item", existing="update",
                affected_datasource=other),
        )
    """
    run = inline.run(project, "rules", dag_file=dag_file("rules", database, body))
    assert run.state == "success", run.log
    assert database.rows(ITEMS) == [(1, "rules"), (2, "two"), (4, "four")]
    assert other.rows(ITEMS) == [(1, "rules"), (2, "two"), (3, "three"), (4, "four")]


@pytest.mark.only_on("postgresql")
def test_procedure_runs_without_a_job(inline, project, database, item):
    database.run("CREATE PROCEDURE rename(new text) LANGUAGE sql AS 'UPDATE item SET Name = new'")
    body = 'StoredProcedureOperator(task_id="p", procedure="rename", parameters={"new": "x"})'
    assert inline.run(project, "call", dag_file=dag_file("call", database, body)).state == "success"
    assert database.rows(ITEMS) == [(9, "x")]


def fail_twice(inline, project, condition, retries):
    """Runs a procedure that raises the condition in its first two calls."""
    project.database.execute("CREATE SEQUENCE tries")
    project.database.run(
        "CREATE PROCEDURE collide() LANGUAGE plpgsql AS "
        f"$$ BEGIN IF nextval('tries') <= 2 THEN RAISE {condition}; END IF; END $$"
    )
    body = f'StoredProcedureOperator(task_id="p", procedure="collide", retries={retries})'
    return inline.run(project, "call", dag_file=dag_file("call", project.database, body))


@pytest.mark.only_on("postgresql")
def test_deadlock_is_retried_without_being_asked(inline, project, database):
    assert fail_twice(inline, project, "deadlock_detected", retries=0).state == "success"
    assert database.value("SELECT last_value FROM tries") == 3


@pytest.mark.only_on("postgresql")
@pytest.mark.parametrize("retries", [0, 1])
def test_other_passing_error_is_retried_only_as_often_as_asked(inline, project, database, retries):
    assert fail_twice(inline, project, "too_many_connections", retries).state == "failed"
    assert database.value("SELECT last_value FROM tries") == retries + 1


@pytest.mark.only_on("sqlite")
def test_retry_after_a_crash_does_not_repeat_the_step_but_a_clear_does(server, database, item):
    body = """
        def crash_once(context, result):
            if context["ti"].try_number == 1:
                os._exit(1)

        SqlStepOperator(task_id="add", sql="UPDATE item SET ID = ID + 1", post_execute=crash_once)
    """
    server.deploy("crash", dag_file=dag_file("crash", database, body))
    run = server.trigger("crash")
    assert (run.end(), run.task("add")["try_number"]) == ("success", 2)
    assert database.rows(ITEMS) == [(10, "old")]
    run.clear("add")
    assert run.end() == "success"
    assert database.rows(ITEMS) == [(11, "old")]


def test_operator_needs_a_job_or_a_datasource():
    from airflow_dtu.operators import TruncateOperator

    with pytest.raises(JobError, match="give `job`, or else `datasource`"):
        TruncateOperator(task_id="empty", table="item")
