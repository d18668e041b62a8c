"""Jobs as Airflow DAGs and task groups. Building one opens no database."""

from airflow_dtu.dag.containers import DtuDag, DtuTaskGroup
from airflow_dtu.dag.loading import load_dags

__all__ = ["DtuDag", "DtuTaskGroup", "load_dags"]
