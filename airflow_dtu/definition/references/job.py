"""Check that the parts of a job name one another rightly. No database is needed for that."""

from collections.abc import Iterator
from typing import Any

from airflow_dtu import names
from airflow_dtu.definition import work_names
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.model import Model
from airflow_dtu.definition.references.feeds import check_feeds
from airflow_dtu.definition.references.mappings import check_datasets, width_problem
from airflow_dtu.definition.references.organisation import check_organisation
from airflow_dtu.definition.references.scaling import check_scaling
from airflow_dtu.definition.references.steps import check_steps
from airflow_dtu.definition.sql import PLACEHOLDER, SqlText
from airflow_dtu.definition.staging import Staging, StagingField
from airflow_dtu.errors import nearest

BUILT_IN_VALUES = ("StagingTable", "SysLID", "Milestone", "RunID", "RunStart", "PartialInput")
DAG_PARAMS = ("milestone", "breakpoints", "only", "files", "preview", "full")


def check_references(job: Job) -> None:
    _check_milestones(job)
    if twice := names.repeated(work_names.work_tables(job)) or names.repeated(job.staging):
        raise job.error(f"two sources or staging tables share the name {twice}.", "staging")
    for name in job.sources:
        _check_source(job, name)
    for name in job.staging:
        _check_lookups(job, name)
    for name, staging in job.staging.items():
        key_width(job, name)
        _check_staging(job, name, staging)
    for view in job.views:
        if view.datasource:
            job.require("datasource", view.datasource, job.datasources, "views")
    check_feeds(job)
    check_scaling(job)
    check_organisation(job)
    check_datasets(job)
    check_steps(job)
    _check_placeholders(job)


def _check_milestones(job: Job) -> None:
    for name in job.variables:
        if names.find(name, (*BUILT_IN_VALUES, *DAG_PARAMS)):
            raise job.error(f'"{name}" is built in. Give the variable another name.', "variables")
    for index, (name, milestone) in enumerate(job.milestones.items()):
        for datasource in milestone.datasources:
            milestone.require("datasource", datasource, job.datasources, "datasources")
        for variable in milestone.variables:
            milestone.require("variable", variable, job.variables, "variables")
        if index and job.own_datasource not in milestone.datasources:
            raise job.error(
                f"milestone {name} must name the job's own datasource, {job.own_datasource}. "
                f"Write `{job.own_datasource}: same` to share it.",
                "milestones",
                name,
            )
    if job.scheduled_milestone:
        known = job.milestone_names
        job.require("milestone", job.scheduled_milestone, known, "scheduled_milestone")
    elif job.schedule and len(job.milestones) > 1:
        raise job.error("with several milestones, name the `scheduled_milestone`.", "schedule")


def _check_source(job: Job, name: str) -> None:
    source = job.sources[name]
    if source.datasource:
        source.require("datasource", source.datasource, job.datasources, "datasource")
    if twice := names.repeated([*work_names.RESERVED, *source.fields]):
        raise source.error(f'source {name}: the name "{twice}" is taken.', "fields", twice)
    for field in source.unique:
        if not names.find(field, source.fields):
            message = f'source {name} has no field "{field}".{nearest(field, source.fields)}'
            raise source.error(message, "unique")


def _check_lookups(job: Job, name: str) -> None:
    staging = job.staging[name]
    for field, spec in staging.all_fields:
        if spec.lookup:
            staging.require("staging table", spec.lookup, job.staging, "fields", field, "lookup")


def key_width(job: Job, name: str, trail: tuple[str, ...] = ()) -> int:
    """How many values find a row of this staging table, with lookups in its key spelt out."""
    staging = job.staging[name]
    if name in trail:
        cycle = " -> ".join([*trail[trail.index(name) :], name])
        raise staging.error(f"the keys form a cycle of lookups: {cycle}.", "key")
    return sum(
        key_width(job, spec.lookup, (*trail, name)) if spec.lookup else 1
        for spec in staging.key_fields.values()
    )


def _check_staging(job: Job, name: str, staging: Staging) -> None:
    if staging.from_:
        staging.require("source", staging.from_, job.sources, "from")
    for field, spec in staging.all_fields:
        if problem := _field_problem(job, staging, field, spec):
            path = ("fields", field) if field in staging.fields else ("key",)
            raise staging.error(f"staging {name}: {problem}", *path)
    searches = {"former_key": _of_former_key, "absent": _of_absent, "periods": _of_periods}
    for key, search in searches.items():
        if getattr(staging, key) and (problem := next(search(job, name), None)):
            raise staging.error(f"staging {name}: {problem}", key)


def _of_former_key(job: Job, name: str) -> Iterator[str]:
    staging = job.staging[name]
    assert staging.former_key
    former = staging.former_key.as_field
    if problem := _input_problem(job, staging, "`former_key`", former, key_width(job, name)):
        yield problem
    if staging.mode == "insert":
        yield "`mode: insert` changes no stored row, so it takes no `former_key`."
    keys = staging.key_fields.values()
    if any(key.rule or key.xref for key in keys) and not former.is_computed:
        yield (
            "the key has a rule or a map, so say how the former one is computed, as in "
            "`former_key: {rule: upper(OldCode)}`."
        )


def _of_absent(job: Job, name: str) -> Iterator[str]:
    staging = job.staging[name]
    assert staging.absent
    if staging.absent.unassign != (staging.handler == "slots"):
        yield "`absent: {unassign: true}` is the form for `handler: slots`, and only for that."
    fields, parent = staging.active_fields, staging.parent_staging
    if parent in job.staging:
        if [field.lookup for field in fields.values()].count(parent) != 1:
            yield f"`within: {parent}` needs exactly one field that looks up {parent}."
        if not job.staging[parent].is_filled:
            yield f"`within: {parent}` needs a staging table with `from` or `fill`."
        return
    for column in (column for column in staging.absent.within if not names.find(column, fields)):
        hint = nearest(column, [*fields, *job.staging])
        yield f'`within` takes fields or a staging table, and "{column}" is neither.{hint}'


def _of_periods(job: Job, name: str) -> Iterator[str]:
    staging = job.staging[name]
    assert staging.periods
    start, end = staging.periods.from_, staging.periods.to
    if not staging.is_filled or staging.mode != "upsert":
        yield "`periods` needs `from` or `fill`, and takes no `mode`."
    if not names.find(start, staging.key) or names.find(end, staging.key):
        yield f"the key must have a period's start, {start}, and not its end, {end}."
    for label, field in staging.active_fields.items():
        if names.find(label, (start, end)) and (field.lookup or field.write != "always"):
            yield f"{label} bounds a period, so it takes neither `lookup` nor `write`."


def _field_problem(job: Job, staging: Staging, field: str, spec: StagingField) -> str | None:
    if staging.key_fields.get(field) is spec and (not spec.active or spec.write != "always"):
        return f"{field} is part of the key, so it is always active and written."
    if spec.from_ and not staging.from_:
        return f"{field} takes no `from` in a staging table that has none."
    if spec.is_computed and not staging.from_:
        return f"{field} takes `rule`, `xref` and `default` only in a staging table with `from`."
    return _input_problem(
        job, staging, field, spec, key_width(job, spec.lookup) if spec.lookup else 1
    )


def _input_problem(
    job: Job, staging: Staging, field: str, spec: StagingField, width: int
) -> str | None:
    origins = (
        [] if spec.value is not None or spec.rule or not staging.from_ else spec.from_ or [field]
    )
    for values in (
        spec.value,
        None if spec.maps_several(width) else origins or None,
        spec.rule or None,
        spec.xref or None,
        spec.default or None,
    ):
        if values is not None and len(values) != width:
            return f"{field} takes {width} value(s), in the order of its key, not {len(values)}."
    known = job.sources[staging.from_].fields if staging.from_ else {}
    for origin in (origin for origin in origins if not names.find(origin, known)):
        is_constant = spec.default and not spec.from_
        hint = " For a constant, write `value`." if is_constant else nearest(origin, known)
        return f'source {staging.from_} has no field "{origin}".{hint}'
    for name in (name for name in spec.xref if name and name not in job.value_maps):
        return f'{field}: unknown value map "{name}".{nearest(name, job.value_maps)}'
    given = len(spec.from_) if spec.maps_several(width) else 1
    problems = (width_problem(job, field, name, given) for name in spec.xref if name)
    return next(filter(None, problems), None)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, SqlText):
        yield from value.texts.values()
    elif isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _parts(value: Any) -> Iterator[Model]:
    if isinstance(value, Model):
        yield value
        value = value.__dict__
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parts(item)


def _check_placeholders(job: Job) -> None:
    """SQL is checked where it is bound, as only then are its comments told from its code."""
    known = [*job.variables, *BUILT_IN_VALUES]
    for part in _parts(job):
        own = ["default"] if isinstance(part, StagingField) else []
        for key in ("path", "archive", "queue_in", "value", "parameters", "set", "export", *own):
            for text in _texts(part.__dict__.get(key)):
                for name in PLACEHOLDER.findall(text):
                    owner = part if part.is_located else job
                    owner.require("variable", name, known, key)
