"""DTU.exe's command line, so that scheduled commands keep working: /DTUCfgID=1 /build ..."""

import os
from pathlib import Path

from airflow_dtu.definition.yaml_file import read_yaml
from airflow_dtu.errors import JobError, nearest

FOLDER_VARIABLE = "DTU_JOBS_FOLDER"
PHASES = ("/build", "/import", "/execute")
JOB_ID = "/dtucfgid"


def translate(arguments: list[str]) -> list[str]:
    """The same call as `dtu run`."""
    job_id, phases = None, []
    for argument in arguments:
        name, _, value = argument.lower().partition("=")
        if name == JOB_ID:
            job_id = value
        elif argument.lower() in PHASES:
            phases.append(f"--{name[1:]}")
        elif name in ("/uid", "/pwd"):
            raise JobError("/uid and /pwd have gone: the login belongs in an Airflow connection.")
        else:
            raise JobError(f'unknown option "{name}".{nearest(name, ["/DTUCfgID", *PHASES])}')
    if not job_id:
        raise JobError("name the job with /DTUCfgID=N, where N is the `id` in its file.")
    return ["run", str(_job_file(job_id)), *phases]


def _job_file(job_id: str) -> Path:
    folder = Path(os.environ.get(FOLDER_VARIABLE, "jobs"))
    found, unreadable = [], []
    for path in sorted([*folder.rglob("*.yaml"), *folder.rglob("*.yml")]):
        try:
            document = read_yaml(path)
            if str(document.get("id")) == job_id and "locked" not in document:
                found.append(path)
        except JobError as error:
            unreadable.append(f"\n{error}")
    if len(found) > 1:
        raise JobError(f"several jobs have `id: {job_id}`: {', '.join(map(str, found))}.")
    if not found:
        raise JobError(
            f"no job in {folder} has `id: {job_id}`. {FOLDER_VARIABLE} names the folder."
            + "".join(unreadable)
        )
    return found[0]
