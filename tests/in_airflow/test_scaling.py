"""Partitions as mapped tasks, queues and pools, and the param `full`."""

import pytest

pytestmark = pytest.mark.only_on("sqlite")

JOB = """
sources: {In: {file: in*.csv, %s, fields: {K: integer}}}
staging: {Item: {table: item, key: K, from: In}}
"""


@pytest.fixture(autouse=True)
def _item(database):
    database.execute("CREATE TABLE item (K INT PRIMARY KEY)")


@pytest.mark.slow
def test_clearing_failed_tasks_reads_only_the_failed_partition(server, project, database):
    project.job(JOB % "partitions: file", name="parted")
    for number, text in enumerate(["K\n1\n", "", "K\n3\n"]):
        project.write(f"in{number}.csv", text)
    server.deploy("parted", folder=project.folder)
    run = server.trigger("parted")
    assert run.end() == "failed"
    assert [task["state"] for task in run.mapped("read_In")] == ["success", "failed", "success"]
    assert "read_In[1]: " in run.log("finalize")
    project.write("in1.csv", "K\n2\n")
    run.clear(only_failed=True)
    assert run.end() == "success"
    assert [task["try_number"] for task in run.mapped("read_In")] == [1, 2, 1]
    assert database.column("SELECT K FROM item ORDER BY K") == [1, 2, 3]

    project.write("in2.csv", "K\n4\n")
    run.clear(["read_In", 2], downstream=True)
    assert run.end() == "success"
    assert database.column("SELECT K FROM tDTUItem ORDER BY K") == [1, 2, 4]


@pytest.mark.parametrize("conf", [{"preview": True}, {"only": "other"}, {"files": ["In=in.csv"]}])
def test_run_without_partitions_to_read_passes(inline, project, database, conf):
    steps = "steps: [{apply: Item}, {name: other, sql: SELECT 1}]"
    project.job(JOB % "partitions: file" + steps)
    project.write("in.csv", "K\n1\n")
    run = inline.run(project, conf=conf)
    assert (run.state, run.tasks["read_In"]) == ("success", "skipped"), run.log
    assert database.column("SELECT K FROM item") == [1] * ("files" in conf)


def test_partitions_in_a_task_group(inline, project, database):
    project.job(JOB % "partitions: {by: hash, key: K, count: 2}")
    project.write("in.csv", "K\n1\n2\n3\n")
    dag = "from airflow.sdk import DAG\nfrom airflow_dtu import DtuTaskGroup\n"
    run = inline.run(
        project, dag_file=dag + "with DAG('test'):\n    DtuTaskGroup(JOB, group_id='g')"
    )
    assert (run.state, run.tasks["g.read_In"]) == ("success", "success"), run.log
    assert database.column("SELECT K FROM item ORDER BY K") == [1, 2, 3]


def test_param_full_loads_all_rows(inline, project, database):
    project.job(JOB % "changes: hash")
    project.load("K\n1\n")
    assert inline.run(project, conf={"full": True}).state == "success"
    assert database.column("SELECT K FROM tDTUItem") == [1]


def test_tasks_take_the_nearest_queue_and_pool_and_serialise_alike(project):
    from airflow.serialization.serialized_objects import DagSerialization

    from airflow_dtu import DtuDag

    steps = "steps: [{group: G, queue: near, steps: [{apply: Item, pool: one}]}]"
    project.job(JOB % "partitions: file, queue: files, pool: four" + f"queue: any\n{steps}")
    dag = DtuDag(project.path)
    assert {task.task_id: (task.queue, task.pool) for task in dag.tasks} == {
        **dict.fromkeys(["build", "finalize"], ("any", "default_pool")),
        **dict.fromkeys(["split_In", "read_In", "import_In"], ("files", "four")),
        "fill_Item": ("near", "default_pool"),
        "apply_Item": ("near", "one"),
    }
    assert DagSerialization.to_dict(dag) == DagSerialization.to_dict(DtuDag(project.path))
