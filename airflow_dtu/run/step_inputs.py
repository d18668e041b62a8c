"""What a step's result is made from, as digests that tell later whether it has changed."""

import hashlib
import json
from collections.abc import Iterable, Mapping

from airflow_dtu.definition.freezing import checksum
from airflow_dtu.journal.steps import StepLog
from airflow_dtu.plan.tree import BUILD
from airflow_dtu.rules.views import JobViews
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.step import Step

_IN_FILE, _STORED = "view ", "the database's "

Digests = dict[str, str]
"""By the name of the thing, as a message would have it."""


class StepInputs:
    """Makes and compares the digests of what a step is made from.

    Of other databases only the views in the job's files count: a worker may not reach them.
    """

    def __init__(self, ctx: StepContext) -> None:
        self._ctx, self._views = ctx, JobViews.of(ctx)

    def of(self, step: Step) -> Digests:
        ctx, database = self._ctx, self._ctx.datasource(step.reads_from)
        words = step.names_used(ctx)
        stored = database.catalogue.definitions() if words and database is ctx.database else {}
        words = database.catalogue.dependencies_of(words) if stored else words
        return {
            **self._own(step),
            **{
                _IN_FILE + view.name: view.fingerprint[:16]
                for view in self._views.behind(database, words)
            },
            **{_STORED + name: checksum(stored[name]) for name in sorted(words & stored.keys())},
        }

    def _own(self, step: Step, *, in_run: bool = True) -> Digests:
        ctx = self._ctx
        is_approved = step.id == BUILD and ctx.settings.approval
        used = ctx.settings.datasources if is_approved else step.datasources()
        positions = {f"datasource {name}": ctx.settings.datasources.get(name) for name in used}
        taken_over = step.inputs_taken_over(ctx) if in_run else {}
        return {
            name: hashlib.sha256(
                json.dumps(part, sort_keys=True, default=str).encode()
            ).hexdigest()[:16]
            for name, part in (step.inputs(ctx) | taken_over | positions).items()
        }

    def version(self, steps: Iterable[Step]) -> str:
        """A short digest of these steps and of the job's views."""
        own = (self._own(step, in_run=False) for step in steps)
        parts = [*own, *(view.fingerprint for view in self._views.views)]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:8]

    def changed(self, step: Step, then: Digests) -> list[str]:
        """The names of those that are no longer as they were."""
        now = self._own(step)
        in_files = {view.word: view for view in self._views.views}
        by_label = {_IN_FILE + view.name: view for view in self._views.views}
        for name in then:
            word = name.removeprefix(_STORED)
            if name in by_label:
                now[name] = by_label[name].fingerprint[:16]
            elif word != name and word in (stored := self._ctx.database.catalogue.definitions()):
                now[name] = checksum(stored[word])
            elif word != name and word in in_files:  # it is created again when it is needed
                now[name] = then[name]
        return [name for name in {**then, **now} if then.get(name) != now.get(name)]

    def accepted(self, step: Step, then: Digests) -> Digests:
        """The record with which only further changes count."""
        views = {_IN_FILE + view.name: view for view in self._views.views}
        changed = self.changed(step, then)
        replaced = {_STORED + views[name].word for name in changed if name in views}
        return {name: digest for name, digest in self.of(step).items() if name not in replaced}


def stored_sql(ctx: StepContext, own: Digests) -> dict[str, str | None]:
    """The present SQL of the views and procedures that the run's work was made from."""
    records = (
        json.loads(r.MadeFrom or "null") for r in StepLog(ctx.journal, ctx.run_id).read().values()
    )
    names = {
        name for record in (own, *records) for name in record or () if name.startswith(_STORED)
    }
    return {name: ctx.database.catalogue.definitions().get(name[len(_STORED) :]) for name in names}


def excuse_own_changes(ctx: StepContext, before: Mapping[str, str | None], own: Digests) -> Digests:
    """A view that a step has replaced outdates no step. Gives that step's record without it."""
    after, steps = ctx.database.catalogue.definitions(), StepLog(ctx.journal, ctx.run_id)
    changed = {name for name in before if before[name] != after.get(name[len(_STORED) :])}
    for row in steps.read().values() if changed else ():
        if changed & (then := json.loads(row.MadeFrom or "null") or {}).keys():
            kept = {name: digest for name, digest in then.items() if name not in changed}
            steps.set(row.StepID, MadeFrom=json.dumps(kept))
    return {name: digest for name, digest in own.items() if name not in changed}
