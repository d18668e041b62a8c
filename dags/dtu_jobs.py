"""One Airflow DAG for each job file under jobs/."""

from airflow_dtu import load_dags

load_dags("jobs", globals())
