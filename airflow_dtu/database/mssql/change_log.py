"""SQL Server's Change Tracking. It tells primary keys, and a new key as a delete and an insert.

The version is taken before the rows are read. A row that changes meanwhile is read again next time.
"""

from collections.abc import Sequence

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.change_log import ChangeLog, Position, Window
from airflow_dtu.database.connection import Row
from airflow_dtu.database.sql.script import Statement
from airflow_dtu.definition.operation import LOG_WORDS, Action

_STATE = """
    SELECT CHANGE_TRACKING_CURRENT_VERSION(), CHANGE_TRACKING_MIN_VALID_VERSION(OBJECT_ID(:name)),
        OBJECT_ID(:name), HAS_PERMS_BY_NAME(:name, 'OBJECT', 'VIEW CHANGE TRACKING'), DB_NAME(),
        USER_NAME()
"""
_TOO_OLD = "Change Tracking no longer has the changes since the last run"


class MssqlChangeLog(ChangeLog):
    """Reads CHANGETABLE, which needs nothing for each reader."""

    @property
    def _name(self) -> str:
        return self._database.quote(*self._table.path)

    def _state(self) -> Row:
        return self._database.rows(sa.text(_STATE).bindparams(name=self._name))[0]

    def to_set_up(self, key: Sequence[ColumnInfo]) -> list[str]:
        version, oldest, _, may, database, user = self._state()
        quote, table = self._database.quote, self._table
        if table.path[:-2] and table.path[0].casefold() != database.casefold():
            return [f"Give the source a datasource that connects to {table.path[0]}."]
        tracking = "SET CHANGE_TRACKING = ON (CHANGE_RETENTION = 7 DAYS)"
        needs = {
            f"Have this run: ALTER DATABASE {quote(database)} {tracking}.": version is not None,
            f"Have this run: ALTER TABLE {self._name} ENABLE CHANGE_TRACKING.": oldest is not None,
            f"Have this run: GRANT VIEW CHANGE TRACKING ON {self._name} TO {quote(user)}.": may,
            f"Take the key from the primary key of {table.name}: a delete tells no other column.": (
                {column.name for column in key} <= set(table.primary_key)
            ),
        }
        return [need for need, is_met in needs.items() if not is_met]

    def read(self, position: Position | None, key: Sequence[ColumnInfo]) -> Window:
        version, oldest, id_, *_ = self._state()
        reached = {"version": version, "table": id_}
        if position is None or position.get("table") != id_ or position["version"] > version:
            return Window(reached, "the table was replaced or restored")
        if position["version"] < oldest:
            return Window(reached, _TOO_OLD)
        changes = self._changes(position["version"], key)
        if position["version"] < self._state()[1]:  # the clean-up may have run meanwhile
            return Window(reached, _TOO_OLD)
        return Window(reached, None, changes)

    def _changes(self, since: int, key: Sequence[ColumnInfo]) -> sa.Table:
        database, types = self._database, self._database.types
        shape = {"place": types.bigint, "action": types.varchar(1)}
        shape |= types.shape_like({f"k{index}": column for index, column in enumerate(key)})
        table = database.scratch.create(shape)
        delete, write = (f"'{LOG_WORDS[each]}'" for each in (Action.DELETE, Action.WRITE))
        action = f"CASE c.SYS_CHANGE_OPERATION WHEN 'D' THEN {delete} ELSE {write} END"
        columns = ", ".join(f"c.{database.quote(column.name)}" for column in key)
        database.write(
            Statement(
                f"INSERT INTO {database.tables.name_of(table)} "
                f"SELECT c.SYS_CHANGE_VERSION, {action}, {columns} "
                f"FROM CHANGETABLE(CHANGES {self._name}, {since:d}) AS c"
            )
        )
        return table
