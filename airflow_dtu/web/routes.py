"""The application behind the tabs, and the guards of all its routes."""

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import requires_access_dag
from fastapi import Depends, FastAPI

from airflow_dtu.report.html.served import NoticeError
from airflow_dtu.web import actions, downloads, pages
from airflow_dtu.web.visits import require_same_origin, require_trigger_right, show_notice

# Airflow leaves a plugin's routes open. These guards hold for each one, and FastAPI's own, which
# they would not cover, are off. The pages show what the logs show: rows' values and SQL.
app = FastAPI(
    openapi_url=None,
    dependencies=[
        Depends(requires_access_dag("GET", DagAccessEntity.RUN)),
        Depends(requires_access_dag("GET", DagAccessEntity.TASK_LOGS)),
    ],
)
app.add_exception_handler(NoticeError, show_notice)
app.include_router(pages.router)
app.include_router(downloads.router)
app.include_router(
    actions.router, dependencies=[Depends(require_trigger_right), Depends(require_same_origin)]
)
