"""Write the pages that come from the code. `make docs` runs this; a test keeps them current."""

import json
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from types import NoneType
from typing import Any, Literal, Union, get_args, get_origin

import typer
from pydantic_core import PydanticUndefined

from airflow_dtu.cli.main import app
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.json_schema import job_schema, meanings
from airflow_dtu.definition.model import Model
from airflow_dtu.definition.source import FileFormat, Source
from airflow_dtu.definition.steps import KINDS, AnyStep, StepSpec

FOLDER = Path(__file__).parent


def _models_in(annotation: Any) -> Iterator[type[Model]]:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _choices(annotation: Any) -> list[str]:
    """The values of a key that takes nothing else."""
    options = get_args(annotation) if get_origin(annotation) is Union else [annotation]
    options = [option for option in options if option is not NoneType]
    if any(get_origin(option) is not Literal for option in options):
        return []
    return [f"`{c}`" for option in options for c in get_args(option) if isinstance(c, str) and c]


def _default(field: Any) -> str:
    if field.is_required():
        return "required"
    if field.default in (None, "", PydanticUndefined):
        return ""
    if isinstance(field.default, list):
        return f"`[{', '.join(field.default)}]`"
    if isinstance(field.default, timedelta):
        units = {
            "d": timedelta(days=1),
            "h": timedelta(hours=1),
            "m": timedelta(minutes=1),
            "s": timedelta(seconds=1),
        }
        return next(f"`{field.default // u}{n}`" for n, u in units.items() if not field.default % u)
    return f"`{str(field.default).lower() if isinstance(field.default, bool) else field.default}`"


def _section(title: str, model: type[Model], path: str, told: set[Any]) -> Iterator[str]:
    """A table of the model's keys, then those of the maps inside it."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    if model is not StepSpec and issubclass(model, StepSpec):
        fields = {key: f for key, f in fields.items() if key not in StepSpec.model_fields}
    yield f"## {title}\n"
    if model.shorthand:
        yield f"A single value in place of these keys sets `{model.shorthand}`.\n"
    if model is not Source and issubclass(model, FileFormat):
        fields = {key: f for key, f in fields.items() if key not in FileFormat.model_fields}
        first, *_, last = FileFormat.model_fields
        yield f"The keys of [`sources`](#sources) from `{first}` to `{last}` work here too.\n"
    meaning_of = meanings(model)
    yield "| Key | Default | Meaning |\n|---|---|---|"
    for key, field in sorted(fields.items(), key=lambda item: not item[1].is_required()):
        choices = _choices(field.annotation)
        meaning = " ".join(
            [*meaning_of[key].split(), *([f"({', '.join(choices)})"] * bool(choices))]
        )
        yield f"| `{key}` | {_default(field)} | {meaning} |"
    yield ""
    for key, field in fields.items():
        for inner in _models_in(field.annotation):
            if inner not in told:
                told.add(inner)
                yield from _section(f"`{path}{key}`", inner, f"{path}{key}.", told)


def job_reference() -> str:
    told: set[Any] = {AnyStep, StepSpec}
    lines = [
        "# Job reference\n",
        "This page lists every key of a job file. [Defaults](defaults.md) explains the defaults",
        "that decide what is written.\n",
        "Paths are relative to the job file. Wherever SQL is expected, you can also give the path",
        "of a `.sql` file, or one version for each database:",
        "`{mssql: ..., postgresql: ..., sqlite: ...}`. Values are read as you type them, so",
        "`NO` and `0012` are text.",
        "For completion in an editor, point it at [job.schema.json](job.schema.json), which",
        "`dtu schema` also prints.\n",
        *_section("The job", Job, "", told),
        *_section("Every step", StepSpec, "steps.", told),
    ]
    for kind, spec in sorted(KINDS.items()):  # they register in the order of imports
        lines += _section(f"Step `{kind}`", spec, f"{kind}.", told)
    return "\n".join(lines)


def commands() -> str:
    group: Any = typer.main.get_command(app)
    parent = group.make_context("dtu", [], resilient_parsing=True, terminal_width=96)
    lines = ["# Commands\n", f"{group.epilog}\n"]
    for name, command in group.commands.items():
        context = command.make_context(name, [], parent=parent, resilient_parsing=True)
        lines.append(f"## dtu {name}\n\n```text\n{command.get_help(context)}\n```\n")
    return "\n".join(lines)


def pages() -> dict[Path, str]:
    return {
        FOLDER / "job-reference.md": job_reference(),
        FOLDER / "commands.md": commands(),
        FOLDER / "job.schema.json": json.dumps(job_schema(), indent=2) + "\n",
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
