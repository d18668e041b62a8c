"""Run DAGs by `dag.test()`, in one process that is kept apart from the tests' own."""

import multiprocessing
import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

LOADER = 'from airflow_dtu import load_dags\nload_dags("{}", globals())\n'


@dataclass
class InlineRun:
    state: str
    tasks: dict
    log: str


def _prepare(home):
    with (home / "log").open("a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.environ["AIRFLOW_HOME"] = str(home)
    os.environ["AIRFLOW__CORE__LOAD_EXAMPLES"] = "False"
    from airflow.utils.db import initdb

    initdb()


def _test(path, dag_id, conf, connections):
    from airflow.dag_processing.dagbag import DagBag

    os.environ.update(connections)
    bag = DagBag(path)
    assert not bag.import_errors
    run = bag.dags[dag_id].test(run_conf=conf)
    sys.stdout.flush()
    return str(run.state), {ti.task_id: str(ti.state) for ti in run.get_task_instances()}


class InlineAirflow:
    def __init__(self, home):
        self._home = home
        spawn = multiprocessing.get_context("spawn")
        self._process = ProcessPoolExecutor(1, spawn, _prepare, (home,))
        (home / "log").touch()

    def run(self, project, dag_id="test", conf=None, dag_file=None):
        """`dag_file` is Python, in which JOB stands for the path of the project's job."""
        dags, log = self._home / "dags", self._home / "log"
        shutil.rmtree(dags, ignore_errors=True)
        dags.mkdir()
        text = dag_file or LOADER.format(project.folder)
        (dags / "dags.py").write_text(text.replace("JOB", repr(str(project.path))))
        start = log.stat().st_size
        connections = {n: v for n, v in os.environ.items() if n.startswith("AIRFLOW_CONN_")}
        testing = self._process.submit(_test, dags / "dags.py", dag_id, conf, connections)
        state, tasks = testing.result()
        return InlineRun(state, tasks, log.read_bytes()[start:].decode(errors="replace"))

    def close(self):
        self._process.shutdown()
