"""Job files as DAGs, before anything runs."""

import os
import subprocess
import sys
import textwrap

import pytest

from tests.support.project import REPOSITORY, example

HEAD = "job: {}\ndatasources: {{db: nowhere}}\n"
ONE_STEP = "steps: [{sql: SELECT 1}]\n"


@pytest.fixture
def load(tmp_path):
    from airflow_dtu import load_dags

    def load_files(files):
        for name, text in files.items():
            path = tmp_path / "jobs" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        namespace = {}
        load_dags(tmp_path / "jobs", namespace)
        return {dag.dag_id: dag for dag in namespace.values()}

    return load_files


@pytest.fixture
def dag_of(load):
    def load_one(body):
        (dag,) = load({"a.yaml": HEAD.format("a") + textwrap.dedent(body)}).values()
        assert dag.dag_id == "a", dag.description
        return dag

    return load_one


def test_samples_parse_without_their_databases():
    from airflow.dag_processing.dagbag import DagBag

    bag = DagBag(REPOSITORY / "dags")
    assert not bag.import_errors
    assert sorted(bag.dags) == [
        "customers",
        "cutover",
        "hr",
        "migration",
        "organisation",
        "payroll",
    ]
    assert not list((REPOSITORY / "dags").rglob("*.db"))


def test_graph_is_the_order_of_the_job(dag_of):
    dag = dag_of("""
        steps:
          - {name: a, sql: SELECT 1}
          - group: Side by side
            parallel: true
            breakpoint: true
            steps:
              - {name: b, sql: SELECT 1}
              - group: Inner
                steps: [{name: c, sql: SELECT 1}, {name: d, sql: SELECT 1}]
          - {name: e, sql: SELECT 1}
    """)
    gate = "before_group_Side_by_side"
    upstream = {task.task_id: task.upstream_task_ids for task in dag.tasks}
    assert upstream.pop("finalize") == set(upstream)
    assert upstream == {
        "build": set(),
        "a": {"build"},
        gate: {"a"},
        "b": {gate},
        "c": {gate},
        "d": {"c"},
        "e": {"b", "d"},
    }
    inner = dag.get_task("c").task_group
    assert (inner.group_id, inner.parent_group.label) == ("group_Inner", "Side by side")


def test_dag_takes_the_jobs_settings(dag_of):
    dag = dag_of("""
        description: Nightly
        tags: [hr]
        schedule: "0 2 * * *"
        timezone: Europe/Oslo
        retries: 4
        variables: {company: "1000"}
        steps: [{name: a, sql: SELECT 1}, {name: b, sql: SELECT 1, retries: 7}]
    """)
    assert (dag.description, dag.tags) == ("Nightly", {"hr"})
    assert (dag.max_active_runs, dag.catchup) == (1, False)
    assert (dag.timetable.expression, str(dag.timetable.timezone)) == ("0 2 * * *", "Europe/Oslo")
    assert (dag.get_task("a").retries, dag.get_task("b").retries) == (4, 7)
    assert list(dag.params) == ["milestone", "breakpoints", "only", "preview", "company"]


def test_writing_task_names_its_table_in_each_milestone(dag_of):
    from airflow_dtu.operators import table_asset

    dag = dag_of("""
        milestones:
          dev: {}
          prod: {datasources: {db: "postgresql://me@db.example:5433/hr"}}
        steps: [{name: a, sql: DELETE FROM tItem, audit: tItem}]
    """)
    outlets = dag.get_task("a").outlets
    assert [asset.uri for asset in outlets] == [
        "dtu://nowhere/titem",
        "dtu://postgresql/db.example:5433/hr/titem",
    ]
    assert outlets[0] == table_asset("nowhere", "TITEM")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("stepz: []\n", 'jobs/bad.yaml:3: unknown key "stepz". Did you mean "steps"?'),
        ("steps: [\n", "jobs/bad.yaml:4: not valid YAML"),
        ('schedule: "61 * * * *"\n' + ONE_STEP, 'jobs/bad.yaml:3: "61 * * * *" is not a schedule'),
        ('schedule: "0 0 30 2 *"\n' + ONE_STEP, 'jobs/bad.yaml:3: "0 0 30 2 *" is not a schedule'),
        (f"tags: [{'x' * 101}]\n" + ONE_STEP, "jobs/bad.yaml:3: a tag has up to 100"),
    ],
)
def test_broken_job_becomes_a_placeholder_beside_the_others(load, body, message):
    dags = load({"bad.yaml": HEAD.format("bad") + body, "sub/b.yml": HEAD.format("b") + ONE_STEP})
    assert sorted(dags) == ["b", "bad__broken"]
    broken = dags["bad__broken"]
    (task,) = broken.tasks
    assert broken.tags == {"broken"}
    assert broken.description.startswith(message)
    assert task.message.startswith(message)


def test_placeholder_keeps_the_schedule_so_that_a_missed_run_is_red(load):
    (broken,) = load({"a.yaml": HEAD.format("a") + "schedule: '@daily'\nstepz: []\n"}).values()
    assert broken.timetable.expression == "0 0 * * *"


def test_unexpected_error_breaks_only_its_job(load, monkeypatch):
    monkeypatch.setattr("airflow_dtu.dag.containers.add_tasks", lambda *_, **__: 1 / 0)
    (broken,) = load({"a.yaml": HEAD.format("a") + ONE_STEP}).values()
    assert broken.description == "jobs/a.yaml:1: ZeroDivisionError: division by zero"


def test_copy_of_a_job_file_does_not_take_over_the_job(load):
    text = HEAD.format("hr") + ONE_STEP
    dags = load({"hr copy.yaml": text, "hr.yaml": text})
    assert sorted(dags) == ["hr", "hr_copy__broken"]
    assert 'jobs/hr.yaml has the name "hr" too' in dags["hr_copy__broken"].description


def test_missing_folder_is_shown(load):
    assert "there is no such folder" in load({})["jobs__broken"].description


def test_provider_is_registered():
    from airflow.providers_manager import ProvidersManager

    assert "airflow-dtu" in ProvidersManager().providers


@pytest.mark.slow
@pytest.mark.parametrize(("command", "is_loaded"), [("scheduler", True), ("api-server", False)])
def test_only_the_scheduler_loads_the_package_for_its_tasks(tmp_path, command, is_loaded):
    code = "import sys, airflow.plugins_manager as p; p.ensure_plugins_loaded()\n"
    code += "print('airflow_dtu.dag' in sys.modules)"
    environment = os.environ | {"AIRFLOW_HOME": str(tmp_path)}
    said = subprocess.check_output([sys.executable, "-c", code, command], env=environment)
    assert said.split()[-1].decode() == str(is_loaded)


def test_schedule_may_name_assets_and_queues(load):
    from airflow.serialization.serialized_objects import DagSerialization

    text = example("tasks/queue.md", "events.yaml").replace(
        "{watch:", '{assets: [closed, "dtu://a/b"], watch:'
    )
    (dag,) = load({"events.yaml": text}).values()
    named, by_uri, queue = dag.timetable.asset_condition.objects
    assert (named.name, by_uri.uri) == ("closed", "dtu://a/b")
    own = {"datasource": "rabbit_prod", "name": "people", "seconds": 30}
    assert queue.watchers[0].trigger.serialize()[1] == own
    assert "asset_any" in str(DagSerialization.to_dict(dag)["dag"]["timetable"])
