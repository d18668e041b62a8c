"""The trigger form: a job's DAG params, and what a run makes of them."""

from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import Any

from airflow.sdk import Param

from airflow_dtu.definition.job import Job
from airflow_dtu.definition.model import Scalar, as_list, as_typed
from airflow_dtu.definition.settings import settings_for, typed_like
from airflow_dtu.errors import JobError, nearest
from airflow_dtu.operators.orders import ORDER
from airflow_dtu.plan.tree import Plan
from airflow_dtu.sources.file_overrides import parse_file_overrides, require_input_folder

WHOLE = "whole-files"
"""No variable can have this name."""


def job_params(plan: Plan) -> dict[str, Param]:
    job, steps = plan.job, list(plan.nodes)
    params = {
        "milestone": Param(
            job.runnable_milestones[0],
            type="string",
            enum=job.runnable_milestones,
            title="Milestone",
            description="Picks the datasources, the variables and the steps that apply.",
        ),
        "breakpoints": Param(
            None,
            type=["array", "null"],
            examples=steps,
            title="Breakpoints",
            description="Pause before these steps, as well as at the job's own breakpoints.",
        ),
        "only": Param(
            None,
            type=["string", "null"],
            examples=steps[1:],
            title="Only",
            description="Run just this step or group, with the imports that it needs.",
        ),
    }
    params["preview"] = Param(
        False,
        type="boolean",
        title="Preview",
        description="Show what the run would change, in its tab DTU report, and keep none of it.",
    )
    if any(source.changes for source in job.sources.values()):
        params["full"] = Param(
            False,
            type="boolean",
            title="Full",
            description="Load all rows, also those that `changes` would skip.",
        )
    if sources := [name for name, source in job.sources.items() if source.file]:
        params["files"] = Param(
            None,
            type=["array", "null"],
            items={"type": "string"},
            title="Files",
            description=f"Load only these files, such as corrected rejects: {sources[0]}=PATH, one "
            "to a line. PATH starts at the job file's folder, and lies in an input folder.",
        )
        params[WHOLE] = Param(
            False,
            type="boolean",
            title="Whole files",
            description="Each of Files is its source's whole input, so `absent` applies.",
        )
    for name in job.variables:
        # So the form shows one line, and sends it as typed. A list of types gets a large box.
        kinds = [{"type": kind} for kind in ("string", "number", "boolean", "null")]
        params[name] = Param(None, anyOf=kinds, description=_if_empty(job, name))
    return params


def _if_empty(job: Job, variable: str) -> str:
    values = {
        m: as_typed(settings_for(job, m).variables[variable]) for m in job.runnable_milestones
    }
    if len(set(values.values())) == 1:
        return f"If empty: {values[job.runnable_milestones[0]]}"
    return "If empty: " + ", ".join(f"{value} in {name}" for name, value in values.items())


def refuse_unknown(conf: Mapping[str, Any], known: Collection[str]) -> None:
    """Airflow passes a misspelt param, and the run would go to the default milestone."""
    for name in conf:
        if name not in known and name != ORDER:
            raise JobError(f'unknown param "{name}".{nearest(name, known)}')


def variables_from(job: Job, params: Mapping[str, Any]) -> dict[str, Scalar]:
    return {
        name: typed_like(default, str(as_typed(params[name])))
        for name, default in job.variables.items()
        if params.get(name) not in (None, "")
    }


def files_from(job: Job, milestone: str, params: Mapping[str, Any]) -> dict[str, str]:
    """The input folders are the job's own: variables from the same form do not move them."""
    pairs = [pair for pair in map(str, as_list(params.get("files") or [])) if pair.strip()]
    files = parse_file_overrides(job, pairs, job.folder)
    variables = {**settings_for(job, milestone).variables, "Milestone": milestone}
    for path in files.values():
        require_input_folder(job, variables, path)
    return files


def as_scalar(value: Any) -> Scalar:
    """For a value from Python or from a template."""
    if value is None:
        raise JobError("a variable cannot be None.")
    if isinstance(value, float):
        return Decimal(repr(value))
    return value if isinstance(value, Scalar) else str(value)
