"""A real Airflow starts the manual's job when a message is waiting, and another job after it."""

import json

import pytest

from tests.support.airflow_server import Server
from tests.support.project import example

pytestmark = [pytest.mark.slow, pytest.mark.thorough, pytest.mark.xdist_group("broker")]

FOLLOWER = """
job: follower
schedule: {assets: "dtu://hr_prod/person"}
datasources: {hr: hr_prod}
steps: [sql: INSERT INTO seen SELECT code FROM person]
"""


@pytest.mark.only_on("postgresql")
def test_waiting_message_starts_its_job_whose_table_starts_the_next(tmp_path, database, broker):
    database.execute("CREATE TABLE person (code text, pay numeric);\nCREATE TABLE seen (code text)")
    (jobs := tmp_path / "jobs").mkdir()
    watching = example("tasks/queue.md", "events.yaml").replace("Events}", "Events, every: 2s}")
    (jobs / "events.yaml").write_text(watching)
    (jobs / "follower.yaml").write_text(FOLLOWER)
    settings = {"AIRFLOW_CONN_HR_PROD": database.target, "AIRFLOW_CONN_RABBIT_PROD": broker.url}
    settings |= {"AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False"}
    broker.send("people", [json.dumps({"op": "U", "seq": 1017, "code": "E1", "pay": 5200.5})])
    with Server(tmp_path, settings, with_triggerer=True) as server:
        server.deploy("events", folder=jobs)
        server.until("the follower", lambda: database.column("SELECT code FROM seen"))
        server.until("the acknowledgement", lambda: broker.count("people") == 0)
    assert database.column("SELECT code FROM person") == ["E1"]
