"""How long a job of 1,000 steps takes to become a DAG: python benchmarks/parse_dag.py [STEPS]"""

import os
import sys
import tempfile
import time
from pathlib import Path

LIMIT_SECONDS = 2
STEPS_PER_GROUP = 20


def job_text(steps):
    lines = [
        "job: large",
        "datasources: {work: work_dev}",
        "variables: {company: '1000'}",
        "milestones: {dev: {}, mock1: {datasources: {work: m1}}, prod: {datasources: {work: p}}}",
        "steps:",
    ]
    for number in range(steps):
        group = number // STEPS_PER_GROUP
        if number % STEPS_PER_GROUP == 0:
            lines += [f"  - group: Target{group}", "    steps:"]
        lines += [f"      - update_rule: T{group}_Upd_F{number}_SEL", f"        table: T{group}"]
    return "\n".join(lines)


def main(steps):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["AIRFLOW_HOME"] = folder
        Path(folder, "large.yaml").write_text(job_text(steps))
        started = time.perf_counter()
        from airflow.sdk import DAG, BaseOperator  # noqa: F401
        from airflow.serialization.serialized_objects import DagSerialization

        airflow_imported = time.perf_counter()
        from airflow_dtu import load_dags

        namespace = {}
        load_dags(folder, namespace)
        parsed = time.perf_counter()
        (dag,) = namespace.values()
        assert len(dag.tasks) == steps + 2, dag.description
        DagSerialization.to_dict(dag)
        serialised = time.perf_counter()
    print(f"importing Airflow                    {airflow_imported - started:5.2f} s")
    print(f"importing airflow_dtu, and load_dags {parsed - airflow_imported:5.2f} s")
    print(f"Airflow's serialising of the DAG     {serialised - parsed:5.2f} s")
    return parsed - airflow_imported >= LIMIT_SECONDS


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000))
