"""When the job's own views are created. See `rules.views` for why not all in build."""

import logging
from collections.abc import Collection

from airflow_dtu.database.connection import Database, Row
from airflow_dtu.database.sql import lexer
from airflow_dtu.definition.freezing import checksum
from airflow_dtu.definition.sql import ANY_DIALECT, SqlText
from airflow_dtu.errors import StepError
from airflow_dtu.journal.schema import VIEW
from airflow_dtu.plan.tree import BUILD
from airflow_dtu.rules.rule import Rule
from airflow_dtu.rules.views import JobViews, View
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.step import Step

log = logging.getLogger(__name__)


class ViewKeeper:
    """Creates the job's views before and after the steps that concern them."""

    def __init__(self) -> None:
        self._left_behind: dict[Database, dict[str, Row]] = {}

    def _outstanding(self, ctx: StepContext) -> list[View]:
        return JobViews.of(ctx).outstanding(ctx) if ctx.job.views else []

    def _worth_trying(self, ctx: StepContext) -> list[View]:
        """A view that no step needs yet may fail, which must not end the other steps' work."""
        is_risky = ctx.database.is_enclosed and not ctx.database.can.survives_errors
        return [] if is_risky else self._outstanding(ctx)

    def _create(
        self, ctx: StepContext, outstanding: list[View], wanted: Collection[View]
    ) -> list[str]:
        return JobViews.of(ctx).create(ctx, [view for view in outstanding if view in wanted])

    def before(self, ctx: StepContext, step: Step) -> None:
        """A step never reads an older version of a view than the job's."""
        if step.id == BUILD:
            return
        database, outstanding = ctx.datasource(step.reads_from), self._outstanding(ctx)
        if database not in self._left_behind:
            with ctx.database.transaction(writes=False):
                self._left_behind[database] = JobViews.of(ctx).left_behind(ctx, database)
        if not (outstanding or self._left_behind[database]):
            return
        with ctx.database.transaction(writes=False):
            words = ctx.open(step.reads_from).catalogue.dependencies_of(step.names_used(ctx))
            needed = JobViews.of(ctx).behind(database, words)
            taken_over = self._refuse_left_behind(
                ctx, step, words.union(*(v.words for v in needed))
            )
        ctx.close()
        for name in taken_over:
            with ctx.database.transaction():
                ctx.journal.delete(VIEW, ctx.journal.is_real(VIEW), Name=name)
        if any(view in outstanding for view in needed):
            database.require_writable()
        if errors := self._create(ctx, outstanding, needed):
            raise StepError(errors[0])

    def for_counting(self, ctx: StepContext, step: Step) -> Step:
        """A rule whose view cannot be created in a preview gets the view's SQL as its query."""
        if isinstance(step, Rule) and not step.spec.query:
            needed = JobViews.of(ctx).behind(ctx.datasource(step.reads_from), step.names_used(ctx))
            views = [view for view in self._outstanding(ctx) if view in needed]
            own = lexer.bare_name(step.spec.subject)
            if [view.word for view in views] == [own] and (sql := views[0].query):
                query = SqlText({ANY_DIALECT: sql})
                return type(step)(ctx.job, step.spec.model_copy(update={"query": query}))
        self.before(ctx, step)
        return step

    def _refuse_left_behind(self, ctx: StepContext, step: Step, words: set[str]) -> list[str]:
        """Gives the names of those that the step creates itself, which are the user's from now."""
        database, created = ctx.datasource(step.reads_from), step.creates(ctx)
        left, taken_over = self._left_behind[database], []
        for word in sorted(words & left.keys()):
            text = database.catalogue.definitions().get(word)
            if "view" in created and word in created:
                taken_over.append(left.pop(word).Name)
            elif text is not None and left[word].Stored in (None, checksum(text)):
                raise StepError(
                    f"view {left[word].Name} is no longer in the job's files. The database still "
                    f"has the one that run {left[word].RunID} created. Put it back under `views`, "
                    "or give the step `active: false`."
                )
        return taken_over

    def after(self, ctx: StepContext, step: Step) -> None:
        """Early, so that people find the views at a breakpoint."""
        if not (outstanding := self._worth_trying(ctx)):
            return
        with ctx.database.transaction(writes=False):
            created = step.creates(ctx)
        wanted = outstanding if step.id == BUILD else JobViews.of(ctx).reading(created)
        for error in self._create(ctx, outstanding, wanted):
            log.debug("Not yet: %s", error)

    def at_the_end(self, ctx: StepContext) -> list[str]:
        """The errors of the views that no step needed, and that still cannot be created."""
        outstanding = self._worth_trying(ctx)
        return self._create(ctx, outstanding, outstanding) if outstanding else []
