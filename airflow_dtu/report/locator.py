"""What leads from a DAG run to its run in the journal."""

import json
import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from airflow_dtu.database.adapters import parse_url
from airflow_dtu.definition.freezing import document_of
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.settings import settings_for

TAB_ROUTE = "dtu-report"
_KEY = "airflow_dtu"
_OUTLINED = (
    *("datasources", "variables", "milestones", "timezone", "lock_timeout"),
    *("language", "default_language", "organisation", "staging"),
)


def origin_of(dag_id: str, run_id: str, task_id: str, map_index: int | None = None) -> str:
    """How the journal names the task that opened a run."""
    mapped = f"[{map_index}]" if map_index is not None and map_index >= 0 else ""
    return f"Airflow {dag_id} {run_id} {task_id}{mapped}"


def dag_run_of(origin: str) -> tuple[str, str] | None:
    """The DAG id and the run id, if a task has opened the run."""
    match = re.fullmatch(r"Airflow (\S+) (.+) \S+", origin)
    return (match[1], match[2]) if match else None


@dataclass(frozen=True)
class Locator:
    """Where a job's journal is, and what the pages need of the job. They lack its files."""

    job: str
    folder: str
    journals: dict[str, str]
    """The connection id or URL, by milestone. A job's URLs hold no password."""
    outline: dict[str, Any] = field(default_factory=dict)
    """The job's fields and keys, without its steps and paths."""
    uploads: list[str] = field(default_factory=list)
    """The sources that take a file."""
    milestones: list[str] = field(default_factory=list)
    """Those that the DAG runs."""
    is_whole_dag: bool = False
    """The DAG does nothing but the job, so the pages may trigger it."""

    @classmethod
    def of(cls, job: Job, *, is_whole_dag: bool = False) -> "Locator":
        journals = {
            milestone: target
            for milestone in job.milestone_names
            if (target := settings_for(job, milestone).datasources.get(job.own_datasource))
        }
        uploads = [name for name, source in job.sources.items() if source.file]
        milestones = [name for name in job.runnable_milestones if name in journals]
        return cls(
            job.job, str(job.folder), journals, _outline(job), uploads, milestones, is_whole_dag
        )

    def to_json(self) -> str:
        return json.dumps({_KEY: vars(self)}, default=str)

    @classmethod
    def from_json(cls, text: str | None) -> "Locator | None":
        try:
            stored = json.loads(text or "")[_KEY]
            return cls(
                **{each.name: stored[each.name] for each in fields(cls) if each.name in stored}
            )
        except (ValueError, KeyError, TypeError):
            return None

    def outlined_job(self) -> Job:
        """A job that can be reported on, but not run."""
        document = self.outline or {"datasources": {"own": "own"}}
        document = {**document, "job": self.job, "steps": [{"sql": "SELECT 1"}]}
        job = Job.model_validate(document, context={"folder": Path(self.folder)})
        job._folder = Path(self.folder)
        return job

    def target(self, milestone: str) -> sa.URL | str:
        """A URL, or a connection id."""
        target = self.journals[milestone]
        return parse_url(target, Path(self.folder)) if "://" in target else target


def _outline(job: Job) -> dict[str, Any]:
    outline = {
        key: document_of(getattr(job, key)) for key in _OUTLINED if key in job.model_fields_set
    }
    outline["sources"] = {
        name: {
            "file": name,
            "fields": {
                n: {"type": str(f.type), "column": f.column} for n, f in source.fields.items()
            },
        }
        for name, source in job.sources.items()
    }
    return outline
