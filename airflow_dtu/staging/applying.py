"""Apply a staging table to its base table, and count each of its rows once."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from airflow_dtu.database.values import any_of, flag
from airflow_dtu.journal.findings import ERROR
from airflow_dtu.journal.schema import STAGING_AUDIT
from airflow_dtu.staging.absence import Absence
from airflow_dtu.staging.accounts import account
from airflow_dtu.staging.delta import ONE
from airflow_dtu.staging.flags import Flags
from airflow_dtu.staging.mapping import Field, Mapping
from airflow_dtu.staging.passes import Pass
from airflow_dtu.staging.screening import reject_followers, screen
from airflow_dtu.steps.base import names_in
from airflow_dtu.steps.context import Run

Tables = Collection[tuple[str, ...]]
"""Base tables, by their full names."""


def waiting_for(mapping: Mapping, tables: Tables) -> Iterator[Field]:
    for field in mapping.fields:
        if field.lookup and field.lookup.key.base.path in tables:
            yield field


class Application:
    def __init__(self, run: Run, mapping: Mapping) -> None:
        self._run = run
        self._mapping = mapping
        self._waiting: list[Field] = []

    def start(self, later: Tables, late_rejects: Sequence[Any]) -> None:
        """Write the rows, but for lookups that this table or a `later` one may still satisfy."""
        run, mapping = self._run, self._mapping
        self._waiting = list(waiting_for(mapping, [*later, mapping.base.path]))
        self._warn_of_empty_lookups()
        followers = screen(run, mapping)
        if late_rejects:
            batch = run.findings.next_batch()
            for problems in late_rejects:
                run.findings.load(problems, Batch=batch)
            Flags(run, mapping.work).mark(batch, ERROR)
        first = Pass(run, mapping, mapping.fields, self._waiting)
        if followers is None:
            first.run()
        else:
            first.run(~sa.exists().where(followers.c.Twin == mapping.work.id))
            reject_followers(run, mapping, followers)
        self._delta = first.delta
        run.applied.add(mapping.name)
        if mapping.spec.absent:
            marked = Absence(run, mapping).apply(self._account())
            run.audit(mapping.base.name, "absent", updated=marked)
            run.notes += [f"{marked:,} row(s) of {mapping.base.name} are absent"] * bool(marked)

    def _account(self) -> dict[str, Any]:
        return account(self._run, self._mapping, names_in(self._run, self._mapping.spec.fill))

    def _warn_of_empty_lookups(self) -> None:
        fields = [field for field in self._mapping.fields if field not in self._waiting]
        keys = {f.lookup.key.name: f.lookup.key for f in fields if f.lookup and not f.spec.auto_add}
        for key in keys.values():
            some = sa.select(ONE).select_from(key.rows()).limit(1)
            if not key.spec.is_filled and not self._run.database.rows(some):
                reason = f"staging {key.name} serves lookups only, and {key.base.name} is empty"
                self._run.findings.warn(reason)

    def resolve(self, later: Tables) -> None:
        """Fill in the lookups that no table in `later` can satisfy any more."""
        mapping, first = self._mapping, self._delta
        still = list(waiting_for(mapping, later))
        due = [field for field in self._waiting if field not in still]
        self._waiting = [field for field in self._waiting if field in still]
        is_open = any_of([first.open_flag(field) == ONE for field in due])
        if not due or not self._run.database.count(first.table, is_open):
            return
        stamps = [f for f in mapping.fields if f.spec.write == "on_change" and not f.lookup]
        again = Pass(self._run, mapping, [*mapping.key_fields, *due, *stamps], (), first)
        again.run(mapping.work.id.in_(sa.select(first.table.c.DTUID).where(is_open)))
        written = sa.select(again.delta.table.c.DTUID).where(again.delta.is_written)
        marking = sa.update(first.table).values(DTUWrite=1)
        self._run.database.write(marking.where(~first.is_written, first.table.c.DTUID.in_(written)))

    def finish(self) -> int:
        run, mapping, delta = self._run, self._mapping, self._delta
        totals = sa.select(sa.func.sum(flag(delta.is_new)), sa.func.sum(flag(delta.is_written)))
        inserted, written = (int(total or 0) for total in run.database.rows(totals)[0])
        good = run.database.count(mapping.work.table, mapping.work.is_good)
        counts = {"Inserted": inserted, "Updated": written - inserted, "Unchanged": good - written}
        before = self._account()
        run.journal.insert(STAGING_AUDIT, Applied=1, **before, **counts, **run.findings.owner)
        run.audit(mapping.base.name, "apply", inserted=inserted, updated=written - inserted)
        return written
