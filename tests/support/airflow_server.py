"""One real Airflow for all the tests that need a scheduler, and a user's actions on a run."""

import json
import shutil
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import httpx

from airflow_dtu.cli.demo.local_airflow import LocalAirflow, free_port
from tests.support.airflow_inline import LOADER

PATIENCE_SECONDS = 120

_SETTINGS = {
    # Each test brings a new file, and nothing is gained by parsing the old ones again.
    "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "1",
    "AIRFLOW__DAG_PROCESSOR__BUNDLE_REFRESH_CHECK_INTERVAL": "1",
    "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.1",
    "AIRFLOW__CORE__AUTH_MANAGER": "dag_permissions.AuthManager",
    "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin,guest:admin,reader:viewer",
    "AIRFLOW__CORE__PLUGINS_FOLDER": str(Path(__file__).parents[2] / "plugins"),
}


class Server(LocalAirflow):
    def __init__(self, folder, settings=None, **options):
        self.dags = folder / "dags"
        self.dags.mkdir()
        super().__init__(
            folder / "airflow", self.dags, free_port(), _SETTINGS | (settings or {}), **options
        )
        (self.home / "config").mkdir(parents=True)  # Airflow imports from there
        shutil.copy(Path(__file__).with_name("dag_permissions.py"), self.home / "config")

    def password_of(self, user):
        return json.loads((self.home / "passwords.json").read_text())[user]

    @contextmanager
    def client(self, user):
        """For the plugin's routes. Without a user, it is not logged in."""
        with httpx.Client(base_url=self.url, trust_env=False, timeout=90) as client:
            if user:
                login = {"username": user, "password": self.password_of(user)}
                token = client.post("/auth/token", json=login).json()["access_token"]
                client.headers["Authorization"] = f"Bearer {token}"
            yield client

    def until(self, what, look):
        return self.wait_for(what, look, PATIENCE_SECONDS)

    def deploy(self, dag_id, *, folder=None, dag_file=None):
        draft = self.dags / f"{uuid.uuid4().hex}.draft"
        draft.write_text(dag_file or LOADER.format(folder))
        draft.rename(draft.with_suffix(".py"))

        def is_parsed():
            errors = self.api.call("GET", "/importErrors")["import_errors"]
            assert not [e["stack_trace"] for e in errors if draft.stem in e["filename"]]
            return self.api.has_dag(dag_id)

        self.until(f"the DAG {dag_id}", is_parsed)

    def trigger(self, dag_id, **conf):
        return DagRun(self, self.api.trigger(dag_id, conf))

    def scheduled_run(self, dag_id):
        runs = f"/dags/{dag_id}/dagRuns"
        self.api.call("PATCH", f"/dags/{dag_id}", {"is_paused": False})
        (run,) = self.until("a scheduled run", lambda: self.api.call("GET", runs)["dag_runs"])
        return DagRun(self, f"{runs}/{quote(run['dag_run_id'])}")


class DagRun:
    def __init__(self, server, path):
        self._server = server
        self._call = server.api.call
        self.path = path
        self._dag = path.partition("/dagRuns/")[0]
        self.id = self._call("GET", path)["dag_run_id"]

    def task(self, task_id):
        return self._call("GET", f"{self.path}/taskInstances/{task_id}")

    @property
    def tasks(self):
        found = self._call("GET", f"{self.path}/taskInstances")["task_instances"]
        return {task["task_id"]: task["state"] for task in found}

    def mapped(self, task_id):
        """In the order of their indexes."""
        found = self._call("GET", f"{self.path}/taskInstances?task_id={task_id}")["task_instances"]
        return sorted(found, key=lambda task: task["map_index"])

    def end(self):
        return self._server.until("the run to end", lambda: self._server.api.final_state(self.path))

    def question(self, task_id):
        """Waits until the task does."""

        def is_waiting():
            assert not self._server.api.final_state(self.path), self.log(task_id)
            return self.task(task_id)["state"] == "awaiting_input"

        self._server.until(f"{task_id} to pause", is_waiting)
        return self._call("GET", f"{self.path}/taskInstances/{task_id}/-1/hitlDetails")

    def answer(self, task_id, choice):
        """As soon as the task asks."""
        self.question(task_id)
        answer = {"chosen_options": [choice], "params_input": {}}
        self._call("PATCH", f"{self.path}/taskInstances/{task_id}/-1/hitlDetails", answer)

    def clear(self, *task_ids, downstream=False, only_failed=False):
        options = {"include_downstream": downstream, "only_failed": only_failed, "dry_run": False}
        options |= {"task_ids": list(task_ids)} if task_ids else {}
        self._call("POST", f"{self._dag}/clearTaskInstances", {"dag_run_id": self.id, **options})

    def log(self, task_id):
        last = self.task(task_id)["try_number"]
        lines = self._call("GET", f"{self.path}/taskInstances/{task_id}/logs/{last}")["content"]
        return "\n".join(line["event"] for line in lines)

    def assets_announced(self):
        dag_id = self._dag.rpartition("/")[2]
        events = self._call("GET", f"/assets/events?source_dag_id={dag_id}")["asset_events"]
        return sorted(event["uri"] for event in events if event["source_run_id"] == self.id)
