"""Rows that turn out bad after something was written for them."""

import logging
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from airflow_dtu.steps.context import Run

log = logging.getLogger(__name__)

T = TypeVar("T")


class LateRejectsError(Exception):
    def __init__(self, staging: str, problems: list[Any]) -> None:
        self.staging = staging
        self.problems = problems


def despite_late_rejects(run: Run, work: Callable[[dict[str, list[Any]]], T]) -> T:
    """Repeat `work` from a savepoint, giving it the late rejects so far by staging table."""
    late: dict[str, list[Any]] = defaultdict(list)
    while True:
        mark, statements, notes = run.findings.kept.mark(), len(run.statements), len(run.notes)
        before = set(run.applied), run.changed_data, run.rows_changed
        try:
            with run.database.savepoint():
                return work(late)
        except LateRejectsError as rejects:
            log.info("Starting over, without some rows of %s.", rejects.staging)
            late[rejects.staging] += rejects.problems
            run.findings.kept.rewind(mark)
            del run.statements[statements:], run.notes[notes:]
            run.applied, run.changed_data, run.rows_changed = before
