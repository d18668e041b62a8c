"""The Airflow plugin: tabs on each DAG and DAG run, their routes, and current questions."""

import logging
import sys
from importlib.metadata import entry_points
from typing import Any

from airflow.configuration import conf
from airflow.plugins_manager import AirflowPlugin

log = logging.getLogger(__name__)


class DtuPlugin(AirflowPlugin):
    """Registers the tabs and their routes with Airflow."""

    name = "dtu"

    def __init__(self) -> None:
        self.external_views = [
            {
                "name": "DTU report",
                "destination": "dag_run",
                "url_route": "dtu-report",
                # Relative, so that it holds when Airflow is served under a path.
                "href": "dtu/dags/{DAG_ID}/runs/{RUN_ID}/report",
            },
            {
                "name": "DTU",
                "destination": "dag",
                "url_route": "dtu",
                "href": "dtu/dags/{DAG_ID}/start",
            },
        ]

    @classmethod
    def on_load(cls, *args: Any, **kwargs: Any) -> None:
        """Load the package once in a scheduler that forks the tasks, and not in each of them.

        A mounted package may change at any time, so each task loads that itself.
        """
        forks = sys.argv[1:2] == ["scheduler"] and "LocalExecutor" in conf.get("core", "executor")
        if forks and entry_points(group="airflow.plugins", name=cls.name):
            try:
                _load_package()
            except Exception:  # the scheduler serves other DAGs too
                log.exception("airflow_dtu cannot be loaded")

    @property
    def fastapi_apps(self) -> list[Any]:  # type: ignore[override]
        """Every task loads the plugin. Only the API server asks for this, and pays its imports."""
        try:
            from airflow_dtu.web.routes import app
        except ImportError:  # Airflow guards the loading of a plugin, but not this
            log.exception("The DTU report cannot be served")
            return []
        return [{"name": "DTU report", "app": app, "url_prefix": "/dtu"}]

    @property
    def fastapi_root_middlewares(self) -> list[Any]:  # type: ignore[override]
        try:
            from airflow_dtu.web.fresh_questions import FreshQuestions
        except ImportError:
            log.exception("The questions of DTU's tasks cannot be kept up to date")
            return []
        return [{"name": "DTU questions", "middleware": FreshQuestions}]


def _load_package() -> None:
    import airflow_dtu.dag  # noqa: F401
    from airflow_dtu.definition.job import Job
    from airflow_dtu.definition.steps import KINDS

    Job.model_rebuild()
    for model in KINDS.values():
        model.model_rebuild()
