"""Pauses, failures and milestones, against a real scheduler and API server."""

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.only_on("sqlite")]

COUNTS = "SELECT step, x FROM counter WHERE x > 0 ORDER BY step"


def count(step, settings=""):
    """A step that must not run twice."""
    sql = f"UPDATE counter SET x = x + 1 WHERE step = '{step}'"
    return f'{{name: {step}, sql: "{sql}", {settings}}}'


def add_counters(database):
    database.execute("CREATE TABLE counter (step VARCHAR(5), x INT)")
    for step in "abcde":
        database.execute(f"INSERT INTO counter VALUES ('{step}', 0)")


@pytest.fixture
def deploy(server, project, database, request):
    """Gives what triggers the job."""
    name = request.node.originalname.removeprefix("test_")[:60]
    add_counters(database)

    def deploy_job(*steps, head=""):
        project.job(f"{head}\nsteps: [{', '.join(steps)}]\n", name=name)
        server.deploy(name, folder=project.folder)
        return lambda **conf: server.trigger(name, **conf)

    return deploy_job


def test_breakpoint_waits_then_continues_or_skips(deploy, project, database):
    trigger = deploy(count("a"), count("b", "breakpoint: true"), count("c"), count("d"))
    run = trigger(breakpoints=["c"])
    question = run.question("b")
    assert (question["subject"], question["options"]) == (
        "Breakpoint before b.",
        ["Continue", "Skip", "Abort"],
    )
    assert database.rows(COUNTS) == [("a", 1)]
    database.execute("UPDATE counter SET x = x")  # the pause holds no transaction
    assert project.dtu("report", "--json").outcome == "paused"

    run.answer("b", "Continue")
    run.answer("c", "Skip")
    assert run.end() == "success"
    assert run.tasks["c"] == "skipped"
    assert database.rows(COUNTS) == [("a", 1), ("b", 1), ("d", 1)]
    steps = project.dtu("report", "--json").report["steps"]
    assert {s["id"]: s["answered_by"] for s in steps if s["answered_by"]} == {
        "b": "admin",
        "c": "admin",
    }


def test_abort_fails_the_run_and_a_cleared_task_asks_again(deploy, database):
    run = deploy(count("a", "breakpoint: true"))()
    run.answer("a", "Abort")
    assert run.end() == "failed"
    assert "aborted by admin" in run.log("finalize")

    run.clear("a", downstream=True)
    assert not run.question("a")["response_received"]
    assert database.rows(COUNTS) == []
    run.answer("a", "Continue")
    assert run.end() == "success"
    assert database.rows(COUNTS) == [("a", 1)]


def test_failed_step_is_mended_and_cleared_and_earlier_steps_ran_once(deploy, database):
    def through_view(step):
        return count(step).replace(f"= '{step}'", f"IN (SELECT step FROM view_{step})")

    run = deploy(count("a"), count("b"), through_view("c"), count("d"), through_view("e"))()
    assert run.end() == "failed"
    assert "view_c" in run.log("c")
    assert (run.task("c")["try_number"], run.tasks["d"]) == (1, "upstream_failed")

    database.execute("CREATE VIEW view_c AS SELECT 'c' AS step")
    run.clear("c", downstream=True)
    assert run.end() == "failed"
    assert (run.tasks["d"], run.tasks["e"]) == ("success", "failed")

    database.execute("CREATE VIEW view_e AS SELECT 'e' AS step")
    run.clear(only_failed=True)
    assert run.end() == "success"
    assert database.rows(COUNTS) == [(step, 1) for step in "abcde"]


def test_task_cleared_after_the_verdict_runs_only_with_its_downstream(deploy, project, database):
    run = deploy(count("a"))()
    assert run.end() == "success"
    run.clear("a")
    run.end()
    assert "Clear it with its downstream tasks" in run.log("a")
    assert database.rows(COUNTS) == [("a", 1)]
    assert project.dtu("report", "--json").outcome == "clean"

    run.clear("a", downstream=True)
    assert run.end() == "success"
    assert database.rows(COUNTS) == [("a", 2)]

    assert project.run().outcome == "clean"  # a newer run takes over
    run.clear("finalize")
    assert run.end() == "success"
    assert "Run 1 of" in run.log("finalize")


@pytest.mark.thorough
def test_each_milestone_writes_its_own_database(deploy, server, database, new_database):
    prod = new_database("postgresql")
    add_counters(prod)
    login = {"conn_type": "postgres", "host": "127.0.0.1", "port": prod.server.port, "login": "dtu"}
    server.api.call("POST", "/connections", {"connection_id": "erp", "schema": prod.name, **login})
    trigger = deploy(
        count("a", "audit: counter"),
        count("b", "active: false"),
        count("c", "milestones: [prod]"),
        head="milestones: {dev: {}, prod: {datasources: {db: erp}, approval: true}}",
    )
    run = trigger()
    assert run.end() == "success"
    assert (run.tasks["b"], run.tasks["c"]) == ("skipped", "skipped")
    assert run.assets_announced() == [f"dtu://sqlite{database.path}/counter"]

    run = trigger(milestone="prod")
    question = run.question("build")
    assert question["options"] == ["Continue", "Abort"]
    assert "- counter\\: 1 updated" in question["body"]
    assert prod.rows(COUNTS) == []
    run.answer("build", "Continue")
    assert run.end() == "success"
    assert (database.rows(COUNTS), prod.rows(COUNTS)) == ([("a", 1)], [("a", 1), ("c", 1)])
    assert run.assets_announced() == ["dtu://erp/counter"]


def test_preview_is_one_task_that_keeps_and_announces_nothing(deploy, database):
    run = deploy(count("a", "audit: counter"))(preview=True)
    assert run.end() == "success"
    assert run.tasks == {"build": "success", "a": "skipped", "finalize": "skipped"}
    assert "Nothing was kept." in run.log("build")
    assert (database.rows(COUNTS), run.assets_announced()) == ([], [])


def test_scheduled_run_takes_its_milestone_and_keeps_it(server, project, database, new_database):
    prod = new_database("sqlite")
    for each in (database, prod):
        add_counters(each)
    job = f"""
        schedule: "@once"
        milestones: {{dev: {{}}, prod: {{datasources: {{db: "{prod.target}"}}}}}}
        scheduled_milestone: prod
        steps: [{count("a")}]
    """
    project.job(job, name="nightly")
    server.deploy("nightly", folder=project.folder)
    run = server.scheduled_run("nightly")
    assert run.end() == "success"

    project.edit("scheduled_milestone: prod", "scheduled_milestone: dev")
    run.clear("build", downstream=True)
    assert run.end() == "success"
    assert (database.rows(COUNTS), prod.rows(COUNTS)) == ([], [("a", 2)])


def test_unknown_outcome_is_asked_about_and_no_earlier_answer_counts(
    server, project, database, new_database
):
    other = new_database("sqlite")
    add_counters(other)
    step = count("a", "datasource: other, breakpoint: true")
    project.job(f"steps: [{step}]", name="in_doubt", other=other)
    dag_file = f"""
import os
from airflow_dtu import DtuDag
from airflow_dtu.journal.steps import StepLog

dag = DtuDag({str(project.path)!r}, default_args={{"retry_delay": 0}})
conclude = StepLog.conclude

def die_after_the_other_commit(log, step, attempt, state, **values):
    if (step, state) == ("a", "complete"):
        os._exit(1)
    return conclude(log, step, attempt, state, **values)

StepLog.conclude = die_after_the_other_commit
"""
    server.deploy("in_doubt", dag_file=dag_file)
    run = server.trigger("in_doubt")
    run.answer("a", "Continue")
    server.until("a to ask again", lambda: "It is unknown" in run.question("a")["subject"])
    run.answer("a", "Skip")
    assert run.end() == "success"
    assert other.rows(COUNTS) == [("a", 1)]


def test_misspelt_param_fails_before_anything_is_written(deploy, database):
    run = deploy(count("a"))(milestnoe="prod")
    assert run.end() == "failed"
    assert 'unknown param "milestnoe". Did you mean "milestone"?' in run.log("build")
    assert "build has opened no run" in run.log("finalize")
    assert database.tables() == ["counter"]


def test_answer_outlasts_a_try_that_dies_before_using_it(server, project, database):
    add_counters(database)
    project.job(f"steps: [{count('a', 'breakpoint: true')}]")
    dag_file = f"""
import os
from airflow_dtu import DtuDag, operators

dag = DtuDag({str(project.path)!r}, dag_id="lost_answer", default_args={{"retry_delay": 0}})
resume = operators.SqlStepOperator.execute_complete

def die_once(self, context, event):
    return os._exit(1) if context["ti"].try_number == 1 else resume(self, context, event)

operators.SqlStepOperator.execute_complete = die_once
"""
    server.deploy("lost_answer", dag_file=dag_file)
    run = server.trigger("lost_answer")
    run.answer("a", "Continue")
    assert run.end() == "success"
    assert database.rows(COUNTS) == [("a", 1)]


def test_task_marked_failed_cancels_its_statement(deploy, server, project):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT MAX(i) FROM n"
    run = deploy(f'{{name: a, sql: "{endless}", timeout: 3m}}')()
    server.until("build to end", lambda: run.tasks.get("build") == "success")
    server.until("a to work", lambda: project.dtu("report", "--json").states["a"] == "running")
    server.api.call("PATCH", f"{run.path}/taskInstances/a", {"new_state": "failed"})
    assert run.end() == "failed"
    assert "Airflow stopped the task" in project.dtu("report", "--json").error
