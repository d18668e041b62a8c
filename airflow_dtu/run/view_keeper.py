"""When the job's own views are created. See `rules.views` for why not all in build."""

import logging
from collections.abc import Collection

from airflow_dtu.errors import StepError
from airflow_dtu.plan.tree import BUILD
from airflow_dtu.rules.views import JobViews, View
from airflow_dtu.steps.base import Step
from airflow_dtu.steps.context import Run

log = logging.getLogger(__name__)


class ViewKeeper:
    def __init__(self) -> None:
        self._views: JobViews | None = None

    def _of(self, run: Run) -> JobViews:
        self._views = self._views or JobViews(run)
        return self._views

    def _outstanding(self, run: Run) -> list[View]:
        return self._of(run).outstanding(run) if run.job.views else []

    def _create(self, run: Run, outstanding: list[View], wanted: Collection[View]) -> list[str]:
        return self._of(run).create(run, [view for view in outstanding if view in wanted])

    def before(self, run: Run, step: Step) -> None:
        """A step never reads an older version of a view than the job's."""
        if step.id == BUILD or not (outstanding := self._outstanding(run)):
            return
        with run.database.transaction(writes=False):
            words = run.open(step.reads_from).catalogue.reach(step.names_used(run))
        run.close()
        needed = self._of(run).behind(run.datasource(step.reads_from), words)
        if errors := self._create(run, outstanding, needed):
            raise StepError(errors[0])

    def after(self, run: Run, step: Step) -> None:
        """Early, so that people find the views at a breakpoint."""
        if not (outstanding := self._outstanding(run)):
            return
        with run.database.transaction(writes=False):
            created = step.creates(run)
        wanted = outstanding if step.id == BUILD else self._of(run).reading(created)
        for error in self._create(run, outstanding, wanted):
            log.debug("Not yet: %s", error)

    def at_the_end(self, run: Run) -> list[str]:
        """The errors of the views that no step needed, and that still cannot be created."""
        outstanding = self._outstanding(run)
        return self._create(run, outstanding, outstanding) if outstanding else []
