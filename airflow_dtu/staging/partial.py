"""Which sources a run reads when it is given files for only some."""

from collections.abc import Iterator, Sequence

from airflow_dtu.staging.access import tables_read
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.transaction import Transaction
from airflow_dtu.steps.base import Step
from airflow_dtu.steps.context import Run


def sources_needed(run: Run, steps: Sequence[Step]) -> set[str]:
    """The given ones, and those that SQL reads together with them: a join needs both sides."""
    layout = layout_of(run)
    origins = {
        work.name.casefold(): {name}
        for name, work in (*layout.typed.items(), *layout.untyped.items())
    }
    meetings = []
    for step in _statements(run, steps):
        filled = [name.casefold() for name in step.fills]
        touched = [*filled, *(work.name.casefold() for work in tables_read(run, step))]
        meetings.append({source for name in touched for source in origins.get(name, ())})
        origins |= dict.fromkeys(filled, meetings[-1])
    needed = set(run.files)
    while more := {source for met in meetings if met & needed for source in met} - needed:
        needed |= more
    return needed


def _statements(run: Run, steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        parts = step.parts if isinstance(step, Transaction) else [step]
        for part in parts:
            if isinstance(part, Step) and (
                not part.spec
                or (part.spec.applies(run.settings.milestone) and part.spec.on_partial != "skip")
            ):
                yield part
