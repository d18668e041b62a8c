"""One pass over a staging table: compare, reject, auto-add, write."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import sqlalchemy as sa

from airflow_dtu.apply.auto_add import AutoAdd, resolve_again
from airflow_dtu.apply.constraints import Constraints
from airflow_dtu.apply.cycles import CycleCheck
from airflow_dtu.apply.delta import Delta, Overlay
from airflow_dtu.apply.dependants import first_causes
from airflow_dtu.apply.languages import insert_rows, lock_key_inserts
from airflow_dtu.apply.readback import Readback
from airflow_dtu.apply.refused_rows import RefusedRowSearch
from airflow_dtu.apply.restarts import LateRejectsError, StaleError
from airflow_dtu.apply.unique_indexes import BY_UNIQUE_INDEX, Uniqueness
from airflow_dtu.apply.writer import ChangeWriter, TrialWriter
from airflow_dtu.clock import Phase
from airflow_dtu.database.catalogue import ForeignKey
from airflow_dtu.database.connection import Turns
from airflow_dtu.database.expressions import ONE, Expression, any_of, flag, number
from airflow_dtu.definition import work_names
from airflow_dtu.definition.types import TEXT
from airflow_dtu.journal.findings import WARNING
from airflow_dtu.staging.checks import Fault, found_in
from airflow_dtu.staging.model import StagedField, StagingTable, labels
from airflow_dtu.staging.rejects import DEPENDS, RowFlags
from airflow_dtu.staging.screening import UNDECIDED, ambiguities, not_found
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.trials import attempt


class UpsertPass:
    """Compares some fields of a staging table with the base table, and writes the differences.

    `waiting` are the lookups into tables that the transaction has yet to apply. A later pass
    fills these in. It is given the delta of the `first`.
    """

    def __init__(
        self,
        ctx: StepContext,
        staging: StagingTable,
        fields: Sequence[StagedField],
        waiting: Collection[StagedField],
        first: Delta | None = None,
        *,
        has_written: bool = False,
        judge: Callable[[Delta], Iterable[Fault]] | None = None,
        only_resolves: bool = False,
        postponed: Collection[ForeignKey] = (),
        overlay: Overlay | None = None,
    ) -> None:
        """`judge` is a handler's own check. With `only_resolves`, the handler writes.

        `postponed` are the deferred foreign keys whose parents may still come.
        """
        self._postponed = postponed
        self._judges = [judge] if judge else []
        self._judges += [
            CycleCheck.of_lookup(ctx, staging, f, waits=f in waiting)
            for f in fields
            if f.spec.cycles == "reject"
        ]
        self._only_resolves = only_resolves
        self._ctx = ctx
        self.staging = staging
        self.waiting = waiting
        self.inserted = self.updated = self.kept = 0
        self._flags = RowFlags(ctx, staging.work)
        self._writer = ChangeWriter(ctx, staging.base, staging.key.column_names, staging.key.scope)
        self._has_written = has_written or first is not None
        self.delta = Delta(ctx, staging, fields, first, overlay)
        self._has_locked = False
        self._readback = Readback(ctx, self.delta)
        self._lookups = [field for field in fields if field.lookup and field not in waiting]

    def run(self, *among: Expression, writes: bool = True) -> None:
        self._restart_if_written(self._flags.record(ambiguities(self.staging, self.delta.fields)))
        if not self.delta.fill(*among):
            return
        open_ = self._found(
            Fault(self.delta.open_flag(f) == ONE, "", f.name) for f in self._lookups
        )
        self._lookups = [f for f in self._lookups if f.name in {fault.field for fault in open_}]
        adders = [AutoAdd(self._ctx, self.staging, f) for f in self._lookups if f.spec.auto_add]
        for adder in adders:
            self._reject(adder.faults(self.delta))
        waves = self._judge([adder.field for adder in adders])
        if not writes:
            return
        for adder in adders:
            self._add(adder)
        if adders:
            for field in self._lookups:
                resolve_again(self._ctx, self.delta, field)
            waves = self._judge([])
        if not self._only_resolves:
            with self._ctx.trace.clock.timing(Phase.WRITING):
                self._write_accepted(waves)
        self._count_kept()
        missing = self._found(map(self._missing, self._lookups))
        self._flags.record(self._joined(missing), WARNING)

    def warn_of_triggers(self, *, looks_again: bool) -> None:
        """Name the fields that triggers changed. With `looks_again`, later triggers count too."""
        if looks_again and (self.inserted or self.updated):
            fields = [field for field in self.delta.fields if field not in self.waiting]
            self._readback.look_again(fields, self.inserted, self.updated)
            self._writer.take_stored([field.name for field in fields])
        self._readback.warn()

    def judge_postponed(self) -> None:
        """Reject by the postponed foreign keys, once nothing more will be written."""
        self._has_written = True
        if self.inserted or self.updated:
            self._reject(Constraints(self._ctx, self.delta, ()).foreign_keys(self._postponed))

    def _found(self, faults: Iterable[Fault]) -> list[Fault]:
        """Most often there is none, and to pass a row over costs less than to aggregate it."""
        listed = list(faults)
        has_any = any_of([fault.condition for fault in listed])
        return found_in(self._ctx.database, self.delta.table, listed, has_any)

    def _joined(self, faults: Iterable[Fault]) -> Iterator[Fault]:
        for fault in faults:
            yield replace(fault, rows=self.delta.with_staging) if fault.rows is None else fault

    def _reject(self, faults: Iterable[Fault]) -> bool:
        batch = self._flags.record(self._joined(faults))
        self._restart_if_written(batch)
        if batch is not None:
            findings, table = self._ctx.findings, self.delta.table
            rejected = sa.select(findings.problems.c.WorkRow).where(findings.in_batch(batch))
            self._ctx.database.write(sa.delete(table).where(table.c.DTUID.in_(rejected)))
        return batch is not None

    def _restart_if_written(self, batch: int | None) -> None:
        if batch is not None and self._has_written:
            findings, c = self._ctx.findings, self._ctx.findings.problems.c
            # A row that lost a unique value to a late reject gets it next time, and is then found.
            may_pass = sa.and_(c.Reason == DEPENDS, c.Message.contains(BY_UNIQUE_INDEX))
            certain = list(findings.read(sa.and_(findings.in_batch(batch), ~may_pass)))
            problems = certain or list(findings.read(findings.in_batch(batch)))
            raise LateRejectsError(self.staging.name, problems)

    def _missing(self, field: StagedField, *where: Expression) -> Fault:
        return not_found(self.staging, field, sa.and_(self.delta.open_flag(field) == ONE, *where))

    def _with_cause(self, fault: Fault) -> Fault:
        """Where a lookup fails because its row is rejected, name the first cause."""
        field = next(field for field in self._lookups if field.label == fault.field)
        assert field.lookup
        if (causes := first_causes(self._ctx, field.lookup.key)) is None:
            return fault
        finds = field.lookup.key.finds(causes, self.staging.staged(field))
        constant = partial(self._ctx.database.expressions.constant, type_=TEXT)
        own = constant(str(fault.reason))
        reason = sa.case((causes.c.message.is_(None), own), else_=constant(DEPENDS))
        rows = self.delta.with_staging.outerjoin(causes, finds)
        return replace(fault, reason=reason, message=causes.c.message, rows=rows)

    def _blanks(self) -> Iterator[Fault]:
        for field in self.delta.fields:
            if field.spec.null_overwrite is None and not field.in_key:
                yield Fault(self.delta.is_blank(field), UNDECIDED, field.label)

    def _count_kept(self) -> None:
        fields = [field for field in self.delta.fields if field.spec.null_overwrite is False]
        if fields:
            counts = (sa.func.sum(flag(self.delta.is_blank(field))) for field in fields)
            self.kept = sum(count or 0 for count in self._ctx.database.rows(sa.select(*counts))[0])

    def _unfit(self, addable: Collection[StagedField]) -> Iterator[Fault]:
        staging = self.staging
        if staging.spec.mode == "update":
            key = staging.key_fields
            reason = f"is not in {staging.base.name}, and `mode: update` adds no rows"
            yield Fault(self.delta.is_new, reason, labels(key), staging.shown(*key))
        for field in self._lookups:
            if field in addable:
                continue
            if field.in_key or field.spec.missing != "warn":  # even if auto-add has failed it
                yield self._missing(field)
            elif not (field.column.nullable or field.column.default):
                yield self._missing(field, self.delta.is_new)

    def _judge(self, addable: Collection[StagedField]) -> int:
        """Reject until every row left can be written. Gives the number of the last wave."""
        constraints = Constraints(self._ctx, self.delta, [*self.waiting, *addable])
        unfit = self._found([*self._unfit(addable), *self._blanks()])
        self._reject(self._with_cause(fault) if fault.is_unresolved else fault for fault in unfit)
        if self._only_resolves:
            return -1
        self._reject(self._found(constraints.of_one_row()))
        self._reject_by_checks(constraints)
        due = [key for key in self.staging.base.foreign_keys if key not in self._postponed]
        uniqueness = Uniqueness(constraints)
        while True:
            # Each rejection may take away a row that another refers to or waits for.
            if self._reject(constraints.foreign_keys(due)) and constraints.refers_to_itself:
                continue
            waves, held = uniqueness.order_waves()
            if held:
                self._require_new()
            own = (fault for judge in self._judges for fault in judge(self.delta))
            if not (self._reject(held) or self._reject(uniqueness.rivals()) or self._reject(own)):
                return waves

    def _reject_by_checks(self, constraints: Constraints) -> None:
        """Reject by CHECKs and the scope. If a CHECK fails on a value, the write finds that row."""
        if faults := list(constraints.of_table()):
            attempt(self._ctx, partial(self._reject, faults), self.staging.name, "checks")

    def _add(self, adder: AutoAdd) -> None:
        """Add a lookup's keys, and reject the rows of those that the database refuses."""
        ctx, work, by_id = self._ctx, self.staging.work.table, [work_names.ID, work_names.ROW]
        refusals = RefusedRowSearch(ctx, self.delta, adder.table, [adder.field])
        before, is_open = ctx.stats.rows_changed, self.delta.open_flag(adder.field) == ONE
        while error := refusals.attempt(partial(adder.add, self.delta)):
            ctx.database.tables.index(work, by_id)  # or each trial would read all its rows
            self._reject(refusals.faults(error, [partial(adder.try_out, self.delta)], is_open))
            ctx.database.tables.drop_index(work, by_id)
        self._has_written |= ctx.stats.rows_changed > before

    def _write_accepted(self, waves: int) -> None:
        """Write the rows, and reject those that the database refuses."""
        ctx, delta, base = self._ctx, self.delta, self.staging.base
        if waves > 1:
            delta.index("DTUWave")
        refusals = RefusedRowSearch(ctx, delta, base.name, self.staging.key_fields)
        self._lock_ahead_of_triggers()
        while error := refusals.attempt(partial(self._write_all, waves)):
            self._require_new()
            trial = TrialWriter(ctx, base)
            writes = [self._writing(trial, wave) for wave in range(waves + 1)]
            self._reject(refusals.faults(error, writes, delta.is_written))
            waves = self._judge([])
            for ids in refusals.later:
                waves += 1
                delta.move_to_wave(ids, waves)
        self._readback.confirm(self.inserted, self.updated)

    def _lock_ahead_of_triggers(self) -> None:
        """Confirm and lock the rows to update now, as our inserts' triggers may move them."""
        database, base, delta = self._ctx.database, self.staging.base, self.delta
        if not base.primary_key or not database.triggers.are_enabled(base):
            return
        _, where = self._update(self._writer.table, [])
        if self._writer.lock(*where) != database.count(
            delta.table, delta.is_written, ~delta.is_new
        ):
            raise StaleError(base.name)
        self._has_locked = True

    def _require_new(self) -> None:
        """A key that someone has added since the comparison is no fault of its row."""
        stored = self.staging.key.rows()
        rows = self.delta.table.join(
            stored, self.staging.key.matches(stored, self.delta.key_values)
        )
        resolved = [self.delta.open_flag(f) != ONE for f in self.staging.key_fields if f.lookup]
        if self._ctx.database.count(rows, self.delta.is_new, *resolved):
            raise StaleError(self.staging.base.name)

    def _write_all(self, waves: int) -> None:
        """Each wave with new rows begins a series, whose updates are one change in the history."""
        self._writer.recordings.clear()  # those of a try that was rolled back
        wave, starts = self.delta.table.c.DTUWave, {0}
        if waves:
            with_new = sa.select(wave).where(self.delta.is_new, wave.is_not(None)).distinct()
            starts |= {1, *(row[0] for row in self._ctx.database.rows(with_new))}
        series = pairwise([*sorted(starts), waves + 1])
        counts = [self._writing(self._writer, first, end - 1)() for first, end in series]
        self.inserted, self.updated = map(sum, zip(*counts, strict=True))

    def _writing(
        self, writer: ChangeWriter, wave: int, last: int = 0
    ) -> Callable[..., tuple[int, int]]:
        """Gives the function that writes a wave's rows, or those that meet its conditions.

        With `last`, it goes on to update the waves up to that one in turn.
        """
        ctx, delta, key = self._ctx, self.delta, self.staging.key
        in_wave = delta.table.c.DTUWave.between(number(wave), number(last or wave))
        turns = Turns(delta.table.c.DTUWave, range(wave, last + 1)) if last > wave else None
        is_changed = sa.and_(delta.is_written, ~delta.is_new)
        totals = sa.select(sa.func.sum(flag(delta.is_new)), sa.func.sum(flag(is_changed)))
        new, changed = (count or 0 for count in ctx.database.rows(totals.where(in_wave))[0])
        fields: list[StagedField] = []
        if changed:
            flags = (sa.func.max(delta.differs_flag(field)) for field in delta.fields)
            (by_field,) = ctx.database.rows(sa.select(*flags).where(is_changed, in_wave))
            fields = [f for f, most in zip(delta.fields, by_field, strict=True) if most > 0]
        if new:
            lock_key_inserts(ctx, key)
        given = {field.name: delta.value(field.name) for field in delta.inserted_fields}
        values, where = self._update(writer.table, fields)

        part_by = self._part_by(new)

        def insert(*among: Expression) -> None:
            rows, line = (
                sa.select(delta.table).where(delta.is_new, in_wave, *among),
                delta.table.c.DTURow,
            )
            order = delta.order if delta.position is None else [delta.position]
            insert_rows(ctx, writer, key, given, rows, line, order, new, part_by)

        def write(*among: Expression) -> tuple[int, int]:
            if new:
                insert(*among)
            if changed:
                own = *where, in_wave, *among
                writer.update(
                    values, *own, expected=changed, line=delta.table.c.DTURow, turns=turns
                )
            return new, changed

        return write

    def _part_by(self, new: int) -> Expression | None:
        """The column by which many new rows may go in parts: not if they refer to each other."""
        delta, base, size = self.delta, self.staging.base, self._ctx.database.dml.rows_per_insert
        if delta.position is None or not size or new <= size:
            return None
        plain = {field.name for field in delta.fields if not field.lookup}
        find = self._ctx.database.catalogue.find
        if any(plain & {*key.columns} and find(key.parent) == base for key in base.foreign_keys):
            return None
        delta.index(str(delta.position.key))
        return delta.position

    def _update(
        self, table: sa.Table, fields: Sequence[StagedField]
    ) -> tuple[dict[str, Expression], list[Expression]]:
        delta = self.delta
        # A field that a row does not change keeps what is stored now, not what was compared.
        values: dict[str, Expression] = {
            field.name: sa.case(
                (delta.differs_flag(field) == ONE, delta.value(field.name)),
                else_=table.c[field.name],
            )
            for field in fields
        }
        identified = self.staging.identified(table, delta.table, delta.stored_key)
        if self._has_locked:
            identified = [self.staging.is_row(table, delta.table)]
        return values, [*identified, ~delta.is_new, delta.is_written]

    def explain(self) -> list[str]:
        changing = [field for field in self.delta.fields if not field.in_key]
        values, where = self._update(self._writer.table, changing)
        delta, columns = self.delta, [field.name for field in self.delta.fields]
        new = sa.select(*map(delta.value, columns)).where(delta.is_new).order_by(*delta.order)
        statements = [delta.comparison(), self._writer.inserting(columns, new)]
        updates = [self._writer.updating(values, *where)] if changing else []
        return [self._ctx.database.show(statement) for statement in (*statements, *updates)]
