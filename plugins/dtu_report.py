"""Adds the report's tab to an Airflow in which airflow_dtu is mounted, not installed."""

from importlib.metadata import entry_points

# An installed package registers the plugin itself, and Airflow reports a second one as an error.
if not entry_points(group="airflow.plugins", name="dtu"):
    from airflow_dtu.plugin import DtuPlugin  # noqa: F401
