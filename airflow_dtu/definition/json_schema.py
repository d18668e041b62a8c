"""The JSON Schema of the job file, for editors."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from airflow_dtu.definition.job import Job
from airflow_dtu.definition.model import Model
from airflow_dtu.definition.steps import KINDS


def meanings(model: type[Model]) -> dict[str, str]:
    """By key, the docstring below it. Pydantic could read these, but in every process."""
    found = {}
    for owner in (each for each in reversed(model.__mro__) if issubclass(each, Model)):
        (definition,) = ast.parse(inspect.getsource(owner)).body
        assert isinstance(definition, ast.ClassDef)
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = inspect.cleandoc(text)
    fields = model.model_fields.items()
    return {field.alias or name: found[name] for name, field in fields if name in found}


class _WithMeanings(GenerateJsonSchema):
    """Describes each key."""

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        generated = super().model_schema(schema)
        for key, meaning in meanings(schema["cls"]).items():
            generated["properties"][key]["description"] = meaning
        return generated


def job_schema() -> dict[str, Any]:
    kinds = [KINDS[kind] for kind in sorted(KINDS)]
    models: list[type[Model]] = [Job, *kinds]
    _, schema = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_WithMeanings
    )
    definitions = schema["$defs"]
    definitions["AnyStep"] = {"anyOf": [{"$ref": f"#/$defs/{spec.__name__}"} for spec in kinds]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **definitions.pop("Job"),
        "title": "airflow-dtu job",
        "$defs": definitions,
    }
