"""Ends assignments: those that `DTUUnassign` replaces, those that are absent, and leavers'."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from airflow_dtu.apply.lifecycle.absent import AbsentRows
from airflow_dtu.apply.lifecycle.former_keys import renamed_parents
from airflow_dtu.database.expressions import ALWAYS, ONE, Expression, Query
from airflow_dtu.definition.types import FieldType, Kind
from airflow_dtu.errors import StepError
from airflow_dtu.org.schema import NOBODY, Org
from airflow_dtu.org.slot_repair import SlotRepair
from airflow_dtu.staging.counts import account
from airflow_dtu.staging.input_rows import Fate, InputRows
from airflow_dtu.staging.layout import providers
from airflow_dtu.staging.model import StagingTable
from airflow_dtu.steps.step import names_in


class Unassigning:
    """Finds the slots that end with an import, and records their work history."""

    def __init__(self, org: Org, staging: StagingTable, wishes: sa.Table) -> None:
        """`wishes` are the import's good rows: PID, PosID and DTUUnassign."""
        self._org = org
        self._ctx = org.ctx
        self._staging = staging
        self._wishes = wishes
        self._slot = org.table("tSlot")
        person = staging.find(self._slot.column("PID").name)
        assert person
        assert person.lookup
        self._person, self._lookup = person, person.lookup

    def end_assignments(self, repair: SlotRepair) -> None:
        slot, other = self._slot, self._wishes.alias()
        is_wished = sa.exists().where(slot["PID"] == other.c.PID, other.c.PosID == slot["PosID"])
        if not (reasons := list(self._reasons())):
            return
        real = sa.select(*(slot[role].label(role) for role in ("SlotID", "PID", "PosID"))).where(
            slot["PID"] != NOBODY, slot["PosID"] != NOBODY, ~is_wished.correlate(slot.rows)
        )
        selects = [real.where(*reason) for reason in reasons]
        ending = self._org.scratch(sa.select(sa.union(*selects).subquery()))
        repair.remove(sa.select(ending.c.SlotID))
        if self._staging.spec.work_history:
            day = str(self._ctx.variables.value("RunStart").local.date())
            today = self._ctx.database.expressions.constant(day, FieldType(Kind.DATE))
            ended = sa.select(ending.c.PID, ending.c.PosID, today).order_by(ending.c.SlotID)
            self._org.table("tWorkHistory").insert(["PID", "PosID", "EndDate"], ended)

    def _reasons(self) -> Iterator[list[Expression]]:
        """Each is the conditions that a slot meets which ends, unless the input has it."""
        ctx, staging, slot, wishes = self._ctx, self._staging, self._slot, self._wishes
        asking = wishes.c.DTUUnassign == ONE
        is_asked = bool(ctx.database.count(wishes, asking))
        if ctx.is_partial_for(staging.spec):
            if is_asked:
                ctx.findings.warn(
                    f"staging {staging.name}: nobody is unassigned, because the input is partial. "
                    "The next run of a whole file does it"
                )
            return
        if is_asked:
            movers = sa.select(wishes.c.PID).where(asking)
            vacated = sa.select(wishes.c.PosID).where(asking, wishes.c.PID == NOBODY)
            is_replaced = sa.or_(slot["PID"].in_(movers), slot["PosID"].in_(vacated))
            yield [is_replaced, self._has_no_row(slot["PID"], Fate.REJECTED, Fate.LEFT_OUT)]
        if staging.spec.absent:
            yield [slot["SlotID"].in_(self._absent())]
        field = next((f for f in staging.extras if f.name.casefold() == "dtuunassign"), None)
        if is_asked or staging.spec.absent or (field and field.spec.value is None):
            for leavers in self._leavers():
                yield [
                    slot["PID"].in_(sa.select(leavers)),
                    self._has_no_row(slot["PID"], Fate.REJECTED),
                ]

    def _absent(self) -> Query:
        staging, absent = self._staging, AbsentRows(self._ctx, self._staging)
        assert staging.spec.absent
        person, position = (
            absent.search.stored.c[self._slot.column(r).name] for r in ("PID", "PosID")
        )
        fates = [
            Fate.REJECTED,
            *([Fate.LEFT_OUT] if staging.spec.absent.filtered == "present" else []),
        ]
        absent.search.only(person != NOBODY, position != NOBODY, self._has_no_row(person, *fates))
        gone, slot = absent.find(self._counts(), [self._person]).table, self._slot.alias()
        return sa.select(slot["SlotID"]).select_from(
            gone.join(slot.rows, staging.is_row(slot.rows, gone))
        )

    def _leavers(self) -> Iterator[sa.Table]:
        """The employees whom `absent` has marked, and who still hold a position."""
        slot = self._slot
        for people in providers(self._ctx, self._lookup.key):
            if not (people.spec.absent and people.spec.absent.set):
                continue
            if (marked := AbsentRows(self._ctx, people).marked(self._lookup.target)) is not None:
                holders = sa.select(slot["PID"].label("PID")).where(
                    slot["PID"].in_(marked), slot["PosID"] != NOBODY
                )
                if self._ctx.database.has_rows(found := self._org.scratch(holders, "PID")):
                    yield found

    def _counts(self) -> dict[str, Any]:
        return account(self._ctx, self._staging, names_in(self._ctx, self._staging.spec.fill))

    def _has_no_row(self, person: Expression, *fates: Fate) -> Expression:
        """An employee with a row that has not loaded keeps all assignments."""
        staging, work, rows = self._staging, self._staging.work, InputRows(self._ctx, self._staging)
        is_hidden = staging.spec.fill and self._counts()["Rejected"] > self._ctx.database.count(
            work.table, ~work.is_good
        )
        if is_hidden or rows.unreadable([self._person]) is not None:
            setting = "absent" if staging.spec.absent else "DTUUnassign"
            raise StepError(
                f"staging {staging.name}: `{setting}` cannot tell whose assignments end: a "
                "rejected row does not tell whose it is."
            )
        selects = []
        own = list(rows.values([self._person], fates))
        renamed = [
            each for named in own for each in renamed_parents(self._ctx, self._person, named)
        ]
        for named in (each.subquery() for each in (*own, *renamed)):
            joined, found = self._lookup.join(named, list(named.c))
            selects.append(sa.select(found.label("PID")).select_from(joined))
        if not selects:
            return ALWAYS
        spared = self._org.scratch(sa.select(sa.union(*selects).subquery()), "PID")
        return ~sa.exists().where(person == spared.c.PID).correlate_except(spared)
