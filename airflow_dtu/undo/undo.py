"""Undo a run: all of its recorded changes, the last first, in one transaction."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from airflow_dtu.apply.feeds.sequences import undo_sequences
from airflow_dtu.database.catalogue import TableInfo
from airflow_dtu.definition.steps import TransactionSpec
from airflow_dtu.errors import RefusedError, StepError, counted
from airflow_dtu.incremental.state import undo_captures
from airflow_dtu.journal.history import (
    RECORDED_CAUSES,
    Action,
    ChangeSet,
    inserts_before,
    join_inserted,
    keys_in,
    read_change_sets,
)
from airflow_dtu.journal.replacements import undo_replacements
from airflow_dtu.journal.runs import Runs, describe
from airflow_dtu.journal.schema import CHANGE_SET, LOG, STEP, TABLE_AUDIT
from airflow_dtu.journal.store import now
from airflow_dtu.staging.references import references_to
from airflow_dtu.steps.context import StepContext
from airflow_dtu.undo.reversal import Reversal, gather_rows

_REVERSALS = {
    Action.INSERT: ("delete", "inserted row"),
    Action.UPDATE: ("restore the old values of", "update"),
    Action.DELETE: ("put back", "deleted row"),
}


@dataclass(frozen=True)
class UndoScope:
    """What an undo takes back, and what stays."""

    rows: Counter[tuple[str, Action]]
    beyond: list[str]

    def lines(self) -> Iterator[str]:
        for (table, action), rows in self.rows.items():
            verb, noun = _REVERSALS[action]
            yield f"{table}: {verb} {counted(rows, noun)}"
        for line in self.beyond:
            yield f"cannot be undone: {line}"


class Undo:
    """Takes one run back.

    `ctx` is a context of the run to take back, in an open transaction.
    """

    def __init__(self, ctx: StepContext) -> None:
        self._ctx = ctx
        self._runs = Runs(ctx.journal, ctx.job)
        self._changes = read_change_sets(ctx.journal, RunID=ctx.run_id)
        self._reversible = [
            change for change in self._changes if change.rows and self._is_reversible(change)
        ]

    def _is_reversible(self, change: ChangeSet) -> bool:
        return (
            change.is_whole and not self._ctx.database.catalogue.table(change.layout.path).is_view
        )

    def scope(self, *, partial: bool) -> UndoScope:
        row = self._runs.get(self._ctx.run_id)
        assert row
        if row.Undone:
            raise RefusedError(f"run {row.RunID} was undone {row.Undone}.{self._alternative()}")
        self._runs.refuse_if_busy()
        beyond = list(dict.fromkeys(self._beyond()))
        if beyond and not (partial and self._reversible):
            advice = " With --partial, the rest is undone." if self._reversible else ""
            raise RefusedError(
                _listed(f"Undo cannot take back all of {describe(row)}:", beyond)
                + f"\nNothing is undone.{advice}"
            )
        if not self._reversible:
            raise RefusedError(f"run {row.RunID} has changed nothing.{self._alternative()}")
        return UndoScope(self._rows(), beyond)

    def _rows(self) -> Counter[tuple[str, Action]]:
        """A row counts once: one that the run has inserted and then updated is only deleted."""
        database, rows = self._ctx.database, Counter[tuple[str, Action]]()
        updates: dict[object, list[ChangeSet]] = defaultdict(list)
        for change in self._reversible:
            is_update = change.action == Action.UPDATE
            rows[change.table, change.action] += 0 if is_update else change.rows
            if is_update:
                updates[*change.layout.path, *change.layout.identity].append(change)
        for alike in updates.values():
            updated, inserts = keys_in(database, alike), inserts_before(alike[-1], self._changes)
            joined, is_new = join_inserted(database, updated, list(updated.c)[:-1], inserts)
            rows[alike[0].table, Action.UPDATE] += database.count(joined, ~is_new)
        return +rows

    def _alternative(self) -> str:
        runs = self._runs.all(Milestone=self._ctx.settings.milestone, ChangedData=1, Undone=None)
        return f" The last run whose changes stand is --run {runs[0].RunID}." if runs else ""

    def _beyond(self) -> Iterator[str]:
        journal, run_id = self._ctx.journal, self._ctx.run_id
        for row in journal.select(CHANGE_SET, RunID=run_id, Action=Action.UNSEEN.value):
            yield f"{row.StepID}: the job's own SQL"
        for row in journal.select(TABLE_AUDIT, RunID=run_id):
            has_written = row.Inserted or row.Updated or row.Deleted
            if has_written and row.Cause not in (*RECORDED_CAUSES, "sql"):
                yield f"{row.StepID}: a {row.Cause} that wrote to {row.TableName}"
        for row in journal.select(STEP, only=["StepID"], RunID=run_id, InDoubt=1):
            yield f"{row.StepID}: it is unknown whether the step took effect"
        for change in self._changes:
            if change.erased:
                rows = counted(change.erased, "row")
                yield f"{change.step}: {rows} of {change.table} that `dtu forget` has erased"
            if not self._is_reversible(change):
                yield f"{change.step}: rows of {change.table} that cannot be told apart again"
            elif change.fired_triggers:
                yield f"{change.step}: what the triggers of {change.table} did"

    def perform(self, by: str, *, partial: bool) -> UndoScope:
        ctx = self._ctx
        ctx.journal.prepare()  # no run starts until this transaction ends
        scope = self.scope(partial=partial)
        self._hold_tables()
        references = references_to(ctx, self._bases())
        reversals = [
            (change, Reversal(ctx.database, change, gather_rows(ctx.database, change)))
            for change in reversed(self._reversible)
        ]
        if retyped := list(dict.fromkeys(line for _, each in reversals for line in each.retyped())):
            heading = f"Undo cannot restore run {ctx.run_id} exactly:"
            raise RefusedError(f"{_listed(heading, retyped)}\nNothing is undone.")
        for _, reversal in reversed(reversals):  # parents first, as applications lock them
            reversal.lock()
        inserts = [reversal for change, reversal in reversals if change.action == Action.INSERT]
        self._refuse(conflict for reversal in inserts for conflict in reversal.later_entries())
        for change, reversal in reversals:
            self._refuse(
                reversal.conflicts(references, is_known_by_key=self._has_one_row_per_key(change))
            )
            try:
                reversal.apply(without_triggers=self._had_triggers_off(change))
            except StepError as error:
                raise StepError(f"{change.table}: {error} Nothing is undone.") from None
        undo_replacements(ctx.journal, ctx.job.job, ctx.run_id)
        undo_sequences(ctx)
        undo_captures(ctx)
        undone = f"{'in part ' if scope.beyond else ''}on {now():%Y-%m-%d %H:%M} UTC by {by}"
        ctx.journal.update(LOG, {"Undone": undone}, RunID=ctx.run_id)
        return scope

    def _has_one_row_per_key(self, change: ChangeSet) -> bool:
        """Beside a `scope`, a row with the same business key may be another record."""
        scoped = (
            self._ctx.database.catalogue.find(s.table)
            for s in self._ctx.job.staging.values()
            if s.scope
        )
        return tuple(change.layout.path) not in [table.path for table in scoped if table]

    def _had_triggers_off(self, change: ChangeSet) -> bool:
        """They are then off for the reversal too. A trigger that was added since must fire."""
        job, find = self._ctx.job, self._ctx.database.catalogue.find
        names = [
            n for s in job.all_steps() if isinstance(s, TransactionSpec) for n in s.disable_triggers
        ]
        for staging in job.staging.values():
            names += map(job.org_table, staging.traits.disables_triggers)
        tables = [table.path for table in map(find, names) if table]
        return not change.fired_triggers and tuple(change.layout.path) in tables

    def _bases(self) -> list[TableInfo]:
        table = self._ctx.database.catalogue.table
        return list(dict.fromkeys(table(change.layout.path) for change in self._reversible))

    def _hold_tables(self) -> None:
        """Keep their columns as they are until the undo ends, and then read them afresh."""
        database = self._ctx.database
        for base in self._bases():
            database.dml.hold_columns(database.tables.of(base))
        database.catalogue.forget()

    def _refuse(self, conflicts: Iterable[str]) -> None:
        if found := list(conflicts):
            heading = f"Undoing run {self._ctx.run_id} would destroy later work:"
            raise RefusedError(f"{_listed(heading, found)}\nNothing is undone.")


def _listed(heading: str, lines: Iterable[str]) -> str:
    return "\n  ".join([heading, *lines])
