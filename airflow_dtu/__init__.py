"""Load files and legacy tables into a live application database, as Airflow DAGs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airflow_dtu.dag import DtuDag, DtuTaskGroup, load_dags

__all__ = ["DtuDag", "DtuTaskGroup", "load_dags"]


def __getattr__(name: str) -> Any:
    # Airflow imports this package while it starts, and the command line must not wait for Airflow.
    if name in __all__:
        return getattr(import_module("airflow_dtu.dag"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
