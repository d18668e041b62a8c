"""The tables that a step writes, as Airflow assets."""

import hashlib
from functools import cache
from pathlib import Path
from urllib.parse import quote

from airflow.sdk import Asset

from airflow_dtu.database.adapters import parse_url
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.settings import settings_for
from airflow_dtu.operators.jobs import calling_folder
from airflow_dtu.plan.tree import Task


def table_asset(datasource: str, table: str) -> Asset:
    """The asset of a table, for another DAG's `schedule`. `datasource` is an id or a URL."""
    return _asset(datasource, table, calling_folder())


def assets_written(job: Job, task: Task, milestone: str) -> list[Asset]:
    written = task.step.writes() if task.applies(milestone) else []
    targets = settings_for(job, milestone).datasources if written else {}
    return [
        _asset(target, table, job.folder)
        for datasource, table in written
        if (target := targets.get(datasource or job.own_datasource))
    ]


@cache
def _asset(target: str, table: str, folder: Path) -> Asset:
    return Asset(asset_uri(target, table.lower(), folder))


def asset_uri(target: str, name: str, folder: Path) -> str:
    address = _address(target, folder) if "://" in target else quote(target, safe="")
    return f"dtu://{address}/{quote(name, safe='')}"


def _address(target: str, folder: Path) -> str:
    url = parse_url(target, folder)
    server = ":".join(str(part) for part in (url.host, url.port) if part)
    # Options can pick another host or schema, but are not for everybody's eyes.
    options = url.query and hashlib.sha256(str(sorted(url.query.items())).encode()).hexdigest()[:8]
    parts = (url.get_backend_name(), server, (url.database or "").strip("/"), options)
    return quote("/".join(str(part) for part in parts if part), safe="/:")
