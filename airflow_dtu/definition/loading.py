"""Turn a job file into a checked job."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from airflow_dtu.definition.freezing import locked_path
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.model import UnknownKeyError
from airflow_dtu.definition.references.feeds import complete_logs
from airflow_dtu.definition.references.job import check_references
from airflow_dtu.definition.yaml_file import LocatedDict, locate, read_yaml
from airflow_dtu.errors import JobError

MOST_ERRORS = 10

_EXPECTED = {
    "dict_type": "a map of names and values",
    "model_type": "a map of settings",
    "list_type": "a list",
    "string_type": "a text",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "too_short": "at least one entry",
}


def load_job(path: Path | str, *, drafting: bool = False) -> Job:
    """Reads and checks a job file. With `drafting`, the files of `dtu scaffold` may be missing."""
    path = Path(path)
    return parse_job(read_yaml(path), path.absolute().parent, drafting=drafting)


def parse_job(document: Mapping[str, Any], folder: Path, *, drafting: bool = False) -> Job:
    try:
        job = Job.model_validate(document, context={"folder": folder, "drafting": drafting})
    except ValidationError as error:
        by_location = dict(reversed([_describe(document, detail) for detail in error.errors()]))
        raise JobError("\n".join(list(reversed(by_location.values()))[:MOST_ERRORS])) from None
    job._folder = folder.parent if job.locked else folder  # a frozen copy keeps the job's paths
    if isinstance(document, LocatedDict) and not job.locked:
        job._frozen = [m for m in job.milestone_names[1:] if locked_path(document.file, m).exists()]
    complete_logs(job)
    check_references(job)
    return job


def _describe(document: Mapping[str, Any], detail: ErrorDetails) -> tuple[str, str]:
    """The location, so that a union's alternatives give one message, and the message."""
    path = _in_document(document, detail["loc"])
    cause = detail.get("ctx", {}).get("error")
    line = locate(document, *path)
    if isinstance(cause, UnknownKeyError):
        line = locate(document, *path, cause.key)
    if detail["type"] == "missing":
        message = f"`{detail['loc'][-1]}` is missing."
    elif detail["type"] in _EXPECTED:
        message = f"expected {_EXPECTED[detail['type']]}."
    elif cause:
        message = str(cause)
    else:
        message = detail["msg"].replace("Input should be", "expected") + "."
    subject = " ".join(part for part in path if isinstance(part, str))
    location = f"{path} {detail['loc'][-1] if detail['type'] == 'missing' else ''}"
    return location, ": ".join(part for part in (line, subject, message) if part)


def _in_document(node: Any, location: tuple[int | str, ...]) -> list[int | str]:
    """Drop the parts that pydantic adds for unions and shorthands."""
    path = []
    for part in location:
        in_list = isinstance(node, list) and isinstance(part, int) and part < len(node)
        if in_list or (isinstance(node, Mapping) and part in node):
            path.append(part)
            node = node[part]
    return path
