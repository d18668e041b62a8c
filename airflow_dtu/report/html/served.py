"""What a page knows of Airflow when it is served there, and its links to other pages."""

import csv
import io
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode

from airflow_dtu.database.sql import lexer
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.references.job import key_width
from airflow_dtu.report.changes import EMPTY


@dataclass(frozen=True)
class Served:
    """The DAG of a page, and what its reader may do there."""

    dag: str = ""
    """The path under which the DAG's pages are."""
    jobs: Mapping[str, str] = field(default_factory=dict)
    """The names of the DAG's jobs, by the task that opens their runs."""
    has_outline: bool = True
    """The DAG tells the job's fields and keys."""
    milestones: Sequence[str] = ()
    uploads: Sequence[str] = ()
    is_whole_dag: bool = False
    may_write: bool = False
    progress: str | None = None
    """While the DAG run works: a text that changes with each new state of it."""
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    """Names one sending of a form, so that a second click starts nothing."""

    @property
    def has_job(self) -> bool:
        return bool(self.milestones)

    def report_of(self, run_id: str) -> str:
        return f"{self.dag}/runs/{quote(run_id, safe='')}/report"


@dataclass(eq=False)
class NoticeError(Exception):
    """What a page says in place of what was asked for. `detail` is shown as it is laid out."""

    title: str
    text: str
    detail: str = ""
    status: int = 200
    level: str = ""


def key_parts(job: Job, staging: str, key: str) -> list[str]:
    """The values of a key as someone has typed it: with commas between them, as in a CSV file."""
    if staging not in job.staging or key_width(job, staging) == 1:
        return [key.strip()]
    line = " ".join(key.splitlines())
    return [part.strip() for part in next(csv.reader([line], skipinitialspace=True), [])]


def history_link(
    served: Served, job: Job, about: Mapping[str, str], table: str, record: str
) -> str | None:
    """The link to a record's history, if the job has a key for it. `about` goes into the query."""
    for name, staging in job.staging.items():
        if table.casefold() not in map(lexer.bare_name, (staging.table, *staging.one_to_one)):
            continue
        if staging.language_field:
            record = re.sub(rf"(?i), {re.escape(staging.language_field)} -?\d+$", "", record)
        later = "|".join(map(re.escape, staging.key))
        values = re.split(rf"(?i), (?:{later}) ", re.sub(rf"(?i)^(?:{later}|\S+) ", "", record))
        if len(values) < (width := key_width(job, name)):
            values = [part for value in values for part in value.split(", ")]
        if len(values) == width:
            line = io.StringIO()
            csv.writer(line, lineterminator="").writerow("" if v == EMPTY else v for v in values)
            query = {**about, "staging": name, "key": line.getvalue() if values[1:] else values[0]}
            return f"{served.dag}/history?{urlencode(query)}"
    return None
