"""The JSON Schema of the job file, for editors."""

from typing import Any

from pydantic.json_schema import models_json_schema

from airflow_dtu.definition.job import Job
from airflow_dtu.definition.model import Model
from airflow_dtu.definition.steps import KINDS


def job_schema() -> dict[str, Any]:
    kinds = [KINDS[kind] for kind in sorted(KINDS)]
    models: list[type[Model]] = [Job, *kinds]
    _, schema = models_json_schema([(model, "validation") for model in models])
    definitions = schema["$defs"]
    definitions["AnyStep"] = {"anyOf": [{"$ref": f"#/$defs/{spec.__name__}"} for spec in kinds]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **definitions.pop("Job"),
        "title": "airflow-dtu job",
        "$defs": definitions,
    }
