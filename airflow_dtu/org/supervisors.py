"""Keep slot relations in step with position relations.

A slot's supervisor is the primary incumbent of its position's parent. A relation that differed
from that before a change was set by someone on purpose, and stays.
"""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from airflow_dtu.database.values import Expression, number
from airflow_dtu.org.schema import NOBODY, Org, OrgTable

Forced = Callable[[Expression, Expression], Expression]
"""Given a slot and a hierarchy, whether its relation must follow even if it deviates."""


def _listed(table: sa.Table, slot: Expression, hierarchy: Expression) -> sa.Exists:
    own = table.alias()
    return sa.exists().where(own.c.Slot == slot, own.c.Hierarchy == hierarchy).correlate_except(own)


class Supervisors:
    """Make it before the change, and call `follow` after it."""

    def __init__(self, org: Org, relations: OrgTable) -> None:
        self._org = org
        self._stored = stored = relations
        self._positions = org.find("tPosRelation")
        own = [stored["SlotID"].label("Slot"), stored["PosHierID"].label("Hierarchy")]
        deviating = sa.select(*own).where(stored["ParentSlotID"].is_not(None))
        if self._positions:
            wanted = self._wanted(self._positions)
            agreeing = sa.exists().where(
                *self._is_for(wanted), wanted.c.Parent == stored["ParentSlotID"]
            )
            deviating = deviating.where(~agreeing)
        self._deviating = org.scratch(deviating, "Slot")

    @classmethod
    def of(cls, org: Org) -> "Supervisors | None":
        relations = org.find("tSlotPosRelation")
        return cls(org, relations) if relations and org.find("tSlot") else None

    def _is_for(self, wanted: sa.Table) -> list[Expression]:
        return [
            wanted.c.Slot == self._stored["SlotID"],
            wanted.c.Hierarchy == self._stored["PosHierID"],
        ]

    def _wanted(self, positions: OrgTable) -> sa.Table:
        slot = self._org.table("tSlot")
        boss = slot.alias()
        is_primary = self._org.database.values.as_integer(boss["IsPrimaryEmp"]) == number(1)
        own = [slot["SlotID"], positions["PosHierID"]]
        rows = (
            sa.select(
                own[0].label("Slot"),
                own[1].label("Hierarchy"),
                sa.func.min(boss["SlotID"]).label("Parent"),
            )
            .select_from(slot.rows)
            .join(positions.rows, positions["PosID"] == slot["PosID"])
            .join(boss.rows, boss["PosID"] == positions["ParentPosID"])
            .where(is_primary, slot["PosID"] != NOBODY, boss["PosID"] != NOBODY)
            .group_by(*own)
        )
        return self._org.scratch(rows, "Slot")

    def hand_over(self, heirs: sa.Table) -> None:
        """Before the slots `Gone` are deleted: their reports pass to `Heir`."""
        stored = self._stored
        stored.delete(stored["SlotID"].in_(sa.select(heirs.c.Gone)))
        # Between two relations that were set by hand, the hand-over could close a cycle.
        by_hand = [
            _listed(self._deviating, s, stored["PosHierID"])
            for s in (stored["SlotID"], heirs.c.Heir)
        ]
        passes = [stored["ParentSlotID"] == heirs.c.Gone, heirs.c.Heir.is_not(None)]
        stored.update({"ParentSlotID": heirs.c.Heir}, *passes, sa.not_(sa.and_(*by_hand)))
        if orphans := stored.delete(stored["ParentSlotID"].in_(sa.select(heirs.c.Gone))):
            self._org.run.findings.warn(f"{orphans:,} slot(s) have lost their supervisor's slot")

    def follow(self, forced: Forced | None = None) -> None:
        if self._positions is None:
            return
        stored, wanted, database = self._stored, self._wanted(self._positions), self._org.database
        if forced and database.count(self._positions.rows):
            table = self._deviating
            database.write(sa.delete(table).where(forced(table.c.Slot, table.c.Hierarchy)))
        follows = ~_listed(self._deviating, stored["SlotID"], stored["PosHierID"])
        parent = stored["ParentSlotID"]
        differs = sa.or_(parent.is_(None), parent != wanted.c.Parent)
        stored.update({"ParentSlotID": wanted.c.Parent}, *self._is_for(wanted), differs, follows)
        stored.delete(
            follows, parent.is_not(None), ~_listed(wanted, stored["SlotID"], stored["PosHierID"])
        )
        missing: sa.Select[*tuple[Any, ...]] = sa.select(wanted).where(
            ~sa.exists().where(*self._is_for(wanted))
        )
        stored.insert(["SlotID", "PosHierID", "ParentSlotID"], missing.order_by(wanted.c.Slot))
