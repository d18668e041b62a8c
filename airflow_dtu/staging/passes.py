"""One pass over a staging table: compare, reject, auto-add, write."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import sqlalchemy as sa

from airflow_dtu.clock import Phase
from airflow_dtu.database.values import Expression, flag, number
from airflow_dtu.journal.findings import WARNING
from airflow_dtu.staging.auto_add import AutoAdd, resolve_again
from airflow_dtu.staging.constraints import Constraints
from airflow_dtu.staging.delta import ONE, Delta
from airflow_dtu.staging.flags import Fault, Flags
from airflow_dtu.staging.late_rejects import LateRejectsError
from airflow_dtu.staging.mapping import Field, Mapping, labels
from airflow_dtu.staging.screening import ambiguities
from airflow_dtu.staging.translations import insert_rows
from airflow_dtu.staging.uniqueness import Uniqueness
from airflow_dtu.staging.writer import ChangeWriter
from airflow_dtu.steps.context import Run


class Pass:
    """`waiting` are the lookups into tables that the transaction has yet to apply.

    A later pass fills these in. It is given the delta of the `first`.
    """

    def __init__(
        self,
        run: Run,
        mapping: Mapping,
        fields: Sequence[Field],
        waiting: Collection[Field],
        first: Delta | None = None,
        *,
        has_written: bool = False,
        judge: Callable[[Delta], Iterable[Fault]] | None = None,
        only_resolves: bool = False,
    ) -> None:
        """`judge` is a handler's own check. With `only_resolves`, the handler writes."""
        self._extra_judge = judge
        self._only_resolves = only_resolves
        self._run = run
        self.mapping = mapping
        self.waiting = waiting
        self.inserted = self.updated = 0
        self._flags = Flags(run, mapping.work)
        self._writer = ChangeWriter(run, mapping.base, mapping.key.column_names, mapping.key.scope)
        self._has_written = has_written or first is not None
        self.delta = Delta(run, mapping, fields, first)
        self._lookups = [field for field in fields if field.lookup and field not in waiting]

    def run(self, *among: Expression, writes: bool = True) -> None:
        self._note(self._flags.record(ambiguities(self.mapping, self.delta.fields)))
        if not self.delta.fill(*among):
            return
        open_ = self._found(
            Fault(self.delta.open_flag(f) == ONE, "", f.name) for f in self._lookups
        )
        self._lookups = [f for f in self._lookups if f.name in {fault.field for fault in open_}]
        adders = [AutoAdd(self._run, self.mapping, f) for f in self._lookups if f.spec.auto_add]
        for adder in adders:
            self._reject(adder.faults(self.delta))
        waves = self._judge([adder.field for adder in adders])
        if not writes:
            return
        if adders:
            self._has_written |= bool(sum([adder.add(self.delta) for adder in adders]))
            for field in self._lookups:
                resolve_again(self._run, self.delta, field)
            waves = self._judge([])
        for wave in range(waves + 1):
            with self._run.clock.timing(Phase.WRITING):
                self._write(self.delta.table.c.DTUWave == number(wave))
        self._flags.record(self._joined(self._found(map(self._missing, self._lookups))), WARNING)

    def _found(self, faults: Iterable[Fault]) -> list[Fault]:
        return self._flags.found(self.delta.table, list(faults))

    def _joined(self, faults: Iterable[Fault]) -> Iterator[Fault]:
        for fault in faults:
            yield replace(fault, rows=self.delta.with_staging) if fault.rows is None else fault

    def _reject(self, faults: Iterable[Fault]) -> bool:
        batch = self._flags.record(self._joined(faults))
        self._note(batch)
        if batch is not None:
            findings, table = self._run.findings, self.delta.table
            rejected = sa.select(findings.problems.c.WorkRow).where(findings.in_batch(batch))
            self._run.database.write(sa.delete(table).where(table.c.DTUID.in_(rejected)))
        return batch is not None

    def _note(self, batch: int | None) -> None:
        if batch is not None and self._has_written:
            findings = self._run.findings
            raise LateRejectsError(self.mapping.name, list(findings.read(findings.in_batch(batch))))

    def _missing(self, field: Field, *where: Expression) -> Fault:
        assert field.lookup
        condition = sa.and_(self.delta.open_flag(field) == ONE, *where)
        reason = f"is not found in {field.lookup.key.base.name}"
        return Fault(condition, reason, field.label, self.mapping.shown(field), is_unresolved=True)

    def _unfit(self, addable: Collection[Field]) -> Iterator[Fault]:
        mapping = self.mapping
        if mapping.spec.mode == "update":
            key = mapping.key_fields
            reason = f"is not in {mapping.base.name}, and `mode: update` adds no rows"
            yield Fault(self.delta.is_new, reason, labels(key), mapping.shown(*key))
        for field in self._lookups:
            if field in addable:
                continue
            if field.in_key or field.spec.missing == "reject":
                yield self._missing(field)
            elif not (field.column.nullable or field.column.default):
                yield self._missing(field, self.delta.is_new)

    def _judge(self, addable: Collection[Field]) -> int:
        """Reject until every row left can be written. Gives the number of the last wave."""
        constraints = Constraints(self._run, self.delta, [*self.waiting, *addable])
        self._reject(self._found(self._unfit(addable)))
        if self._only_resolves:
            return -1
        self._reject(self._found(constraints.of_one_row()))
        self._reject(constraints.of_table())
        uniqueness = Uniqueness(constraints)
        while True:
            # Each rejection may take away a row that another refers to or waits for.
            if self._reject(constraints.foreign_keys()) and constraints.refers_to_itself:
                continue
            waves, held = uniqueness.order_waves()
            own = self._extra_judge(self.delta) if self._extra_judge else ()
            if not (self._reject(held) or self._reject(uniqueness.rivals()) or self._reject(own)):
                return waves

    def _write(self, in_wave: Expression) -> None:
        delta = self.delta
        is_changed = sa.and_(delta.is_written, ~delta.is_new)
        totals = sa.select(sa.func.sum(flag(delta.is_new)), sa.func.sum(flag(is_changed)))
        ((new, changed),) = self._run.database.rows(totals.where(in_wave))
        self.inserted += new or 0
        self.updated += changed or 0
        if new:
            values = {field.name: delta.value(field.name) for field in delta.fields}
            rows = sa.select(delta.table).where(delta.is_new, in_wave)
            insert_rows(self._run, self.mapping.key, values, rows, delta.order, expected=new)
        if changed:
            flags = (sa.func.max(delta.differs_flag(field)) for field in delta.fields)
            (by_field,) = self._run.database.rows(sa.select(*flags).where(is_changed, in_wave))
            fields = [field for field, rows in zip(delta.fields, by_field, strict=True) if rows]
            values, where = self._update(fields, in_wave)
            self._writer.update(values, *where, expected=changed, line=delta.table.c.DTURow)

    def _update(
        self, fields: Sequence[Field], *where: Expression
    ) -> tuple[dict[str, Expression], list[Expression]]:
        delta, table = self.delta, self._writer.table
        # A field that a row does not change keeps what is stored now, not what was compared.
        values: dict[str, Expression] = {
            field.name: sa.case(
                (delta.differs_flag(field) == ONE, delta.value(field.name)),
                else_=table.c[field.name],
            )
            for field in fields
        }
        identified = self.mapping.identified(table, delta.table)
        return values, [*identified, ~delta.is_new, delta.is_written, *where]

    def explain(self) -> list[str]:
        changing = [field for field in self.delta.fields if not field.in_key]
        values, where = self._update(changing)
        delta, columns = self.delta, [field.name for field in self.delta.fields]
        new = sa.select(*map(delta.value, columns)).where(delta.is_new).order_by(*delta.order)
        statements = [delta.comparison(), self._writer.inserting(columns, new)]
        updates = [self._writer.updating(values, *where)] if changing else []
        return [self._run.database.show(statement) for statement in (*statements, *updates)]
