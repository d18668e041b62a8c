"""PostgreSQL's log, by logical decoding with wal2json.

A window holds the transactions that its snapshot sees, and that the snapshot before did not. So the
table, read in the same snapshot, fits the log exactly, and a full copy joins up with it.
"""

import re
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo, UniqueKey
from airflow_dtu.database.change_log import ChangeLog, Position, Window
from airflow_dtu.database.connection import Row
from airflow_dtu.database.expressions import ONE, ZERO, Expression, any_of, numbered
from airflow_dtu.database.sql.script import Part, Statement
from airflow_dtu.definition.operation import LOG_WORDS, Action
from airflow_dtu.definition.types import TEXT
from airflow_dtu.errors import StepError, TransientError

_SERVER = """
    SELECT current_setting('wal_level') = 'logical', rolsuper OR rolreplication,
        quote_ident(rolname),
        (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> :slot)
            < CAST(current_setting('max_replication_slots') AS integer),
        pg_is_in_recovery(), has_database_privilege(current_database(), 'TEMPORARY')
    FROM pg_roles WHERE rolname = current_user
"""
_ALLOWED_PLUGINS = "SELECT setting FROM pg_settings WHERE name = 'output_plugin_libraries'"
_TABLES = """
    SELECT c.oid, nspname, relname, relkind, relpersistence, relreplident = 'f',
        ARRAY(SELECT CAST(attname AS text) FROM pg_index JOIN pg_attribute
                ON attrelid = indrelid AND attnum = ANY(indkey[0 : indnkeyatts - 1])
            WHERE indrelid = c.oid AND indimmediate AND CASE relreplident
                WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END),
        relfilenode || ' ' || relnatts
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE c.oid IN (WITH RECURSIVE tree AS (
        SELECT CAST(CAST(:name AS regclass) AS oid) AS member
        UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = member) TABLE tree)
    ORDER BY c.oid
"""
_SLOT = """
    SELECT confirmed_flush_lsn - '0/0' AS start, wal_status = 'lost' AS is_lost,
        pg_size_pretty(pg_current_wal_lsn() - restart_lsn) AS held
    FROM pg_replication_slots WHERE slot_name = :slot
"""
_ADVANCE = """
    SELECT pg_replication_slot_advance(slot_name, CAST('0/0' AS pg_lsn) + CAST(:lsn AS numeric))
    FROM pg_replication_slots WHERE slot_name = :slot AND NOT active AND wal_status <> 'lost'
        AND confirmed_flush_lsn - '0/0' BETWEEN :start AND :lsn - 1
"""
# The log has only the low 32 bits of a transaction's number.
_FULL_XID = """CAST(CAST(latest + (CAST(CAST(xid AS text) AS bigint) - latest % 4294967296
    + 6442450944) % 4294967296 - 2147483648 AS text) AS xid8)"""
_NO_PLUGIN = "Install the plugin wal2json on the server, such as Debian's postgresql-NN-wal2json."


class PostgresChangeLog(ChangeLog):
    """A replication slot for each reader."""

    def _ask(self, sql: str, **parameters: Any) -> Sequence[Row]:
        return self._database.rows(sa.text(sql).bindparams(**parameters))

    def _members(self) -> Sequence[Row]:
        """The table, and its partitions."""
        return self._ask(_TABLES, name=self._database.quote(*self._table.path))

    def _slot(self) -> Row | None:
        return next(iter(self._ask(_SLOT, slot=self._reader)), None)

    def to_set_up(self, key: Sequence[ColumnInfo]) -> list[str]:
        ((is_logical, may, role, has_room, is_standby, has_temp),) = self._ask(
            _SERVER, slot=self._reader
        )
        needs = {
            "Set wal_level = logical, and restart the server.": is_logical,
            f"Have this run: ALTER ROLE {role} REPLICATION.": may,
            "Raise max_replication_slots, or drop a slot that nobody reads.": has_room,
            "Connect to the primary server, not to a standby.": not is_standby,
            f"Grant TEMPORARY on the database to {role}.": has_temp,
        }
        for (allowed,) in self._ask(_ALLOWED_PLUGINS):
            need = "Add wal2json to output_plugin_libraries, and reload the configuration."
            needs[need] = "wal2json" in allowed
        for _, schema, name, kind, persistence, is_full, identity, _ in self._members():
            table = self._database.quote(schema, name)
            needs[f"Name a table that is logged, which {table} is not."] = (
                kind in "rp" and persistence == "p"
            )
            needs[f"Have this run: ALTER TABLE {table} REPLICA IDENTITY FULL."] = (
                kind != "r" or is_full or {column.name for column in key} <= set(identity)
            )
        return [need for need, is_met in needs.items() if not is_met]

    @property
    def unique_keys(self) -> list[UniqueKey]:
        return [each for each in super().unique_keys if not each.is_checked_late]

    def risks(self) -> list[str]:
        self._try_plugin()
        if self._ask("SHOW max_slot_wal_keep_size")[0][0] != "-1":
            return []
        return [
            f"while the job does not run, its slot {self._reader} keeps the server's log without "
            "a limit. Set max_slot_wal_keep_size."
        ]

    def _try_plugin(self) -> None:
        """With a slot that goes with its connection. The plugin is loaded before any waiting."""
        if self._slot() is None:
            try:
                with self._connect() as other, other.transaction(writes=False):
                    other.execute(Statement("SET LOCAL statement_timeout = '2s'"))
                    other.rows(_creating(self._reader, is_temporary=True))
            except TransientError:
                return
            except StepError as error:
                raise _explained(error) from None

    def prepare(self) -> None:
        database = self._database
        with database.transaction(writes=False):
            slot = self._slot()
            if slot and slot.is_lost:
                self._ask("SELECT pg_drop_replication_slot(:slot)", slot=self._reader)
            if not slot or slot.is_lost:
                try:
                    database.rows(_creating(self._reader, is_temporary=False))
                except StepError as error:
                    raise _explained(error) from None

    def read(self, position: Position | None, key: Sequence[ColumnInfo]) -> Window:
        database = self._database
        database.execute(Statement("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"))
        # Before the snapshot, or a TRUNCATE could empty the table under it.
        database.execute(
            Statement(f"LOCK {database.quote(*self._table.path)} IN ACCESS SHARE MODE")
        )
        snapshot = self._ask("SELECT CAST(pg_current_snapshot() AS text)")[0][0]
        slot, members = self._slot(), self._members()
        if slot is None or slot.is_lost:
            return Window(None, "the slot is lost")
        start, files = int(slot.start), [member[-1] for member in members]
        names = [*(" ".join(map(str, member[:3])) for member in members), *(c.name for c in key)]
        gap = None
        if position is None or not position.get("start", -1) <= start <= position.get("lsn", -1):
            gap = "the slot was lost"
        elif position["names"] != names:
            gap = "the table, its key or its partitions were replaced or renamed"
        seen = snapshot if position is None or gap else position["snapshot"]
        end = self._flush()
        log = self._decoded(members, key, end, seen, snapshot)
        later = sa.func.min(log.c.lsn).filter(log.c.action.is_(None))
        truncates = sa.func.count().filter(log.c.action == "T")
        ((first_unseen, truncated),) = database.rows(sa.select(later, truncates))
        lsn = max(start, int(first_unseen or end))
        reached = {"start": start, "lsn": lsn, "snapshot": snapshot, "names": names, "files": files}
        note = f"the slot {self._reader} holds back {slot.held} of log"
        if gap or truncated:
            return Window(reached, gap or "the table was truncated", note=note)
        rewrite = "the table was altered" if position and position["files"] != files else None
        return Window(reached, None, self._changes(log, len(key)), note, rewrite)

    def _flush(self) -> int:
        """A place behind each commit that the snapshot sees. Only what is on disk is decoded."""
        with self._connect() as other, other.transaction():
            other.execute(Statement("SET LOCAL synchronous_commit = local"))
            message = "pg_logical_emit_message(true, 'dtu', CAST('' AS text))"
            return int(other.scalar(Statement(f"SELECT {message} - '0/0'")))

    def _decoded(
        self, members: Sequence[Row], key: Sequence[ColumnInfo], end: int, seen: str, snapshot: str
    ) -> sa.Table:
        """The changes that are not `seen`. Those that the snapshot does not see have no action."""
        database = self._database

        def text(value: object) -> Expression:
            return database.expressions.constant(str(value), TEXT)

        def is_in(own: str) -> list[Part]:
            return [f"pg_visible_in_snapshot({_FULL_XID}, CAST(", text(own), " AS pg_snapshot))"]

        def value(column: ColumnInfo, *sides: str) -> list[Part]:
            named: list[Part] = ["jsonb_build_object('name', ", text(column.name), ")"]
            found: list[Part] = []
            for side in sides:  # an update leaves out a long value that it has not changed
                path = f"'$.{side}[*] ? (@.name == $name).value'"
                found += [f"jsonb_path_query_first(change, {path}, ", *named, "), "]
            return [", CAST(COALESCE(", *found, f"NULL) #>> '{{}}' AS {column.sql_type})"]

        keys: list[Part] = []
        for index, column in enumerate(key):
            keys += [*value(column, "identity"), f" AS old{index}"]
            keys += [*value(column, "columns", "identity"), f" AS new{index}"]
        tables = ",".join(".".join(map(_escaped, member[1:3])) for member in members)
        query = Statement(
            *("SELECT place, lsn, change ->> 'action' AS action", *keys),
            " FROM (SELECT place, lsn - '0/0' AS lsn, CASE WHEN ",
            *(*is_in(snapshot), " THEN CAST(data AS jsonb) END AS change"),
            *(f" FROM CAST({int(snapshot.split(':')[1])} AS bigint) AS latest,",),
            *(" pg_logical_slot_peek_changes(", text(self._reader)),
            f", CAST('0/0' AS pg_lsn) + {end}, NULL, 'format-version', '2',",
            " 'include-types', 'off',",
            *(" 'include-transaction', 'off', 'add-tables', ", text(tables), ")"),
            " WITH ORDINALITY AS log (lsn, xid, data, place)",
            *(""" WHERE NOT starts_with(data, '{"action":"M"') AND NOT """, *is_in(seen)),
            " OFFSET 0) AS changes",
        )
        log = database.tables.of(database.scratch.from_query(query))
        database.tables.analyze(log)
        return log

    def _changes(self, log: sa.Table, width: int) -> sa.Subquery:
        old, new = ([log.c[f"{side}{n}"] for n in range(width)] for side in ("old", "new"))
        as_text = self._database.expressions.as_text
        pairs = zip(old, new, strict=True)
        differs = any_of([as_text(a, TEXT).is_distinct_from(as_text(b, TEXT)) for a, b in pairs])
        renames = sa.and_(log.c.action == "U", differs)

        def rows(action: Action, key: Sequence[Expression], where: Expression) -> sa.Select[Any]:
            place = log.c.place + log.c.place + (ONE if action == Action.RENAMED else ZERO)
            word = self._database.expressions.constant(LOG_WORDS[action], TEXT)
            return sa.select(place.label("place"), word.label("action"), *numbered(key)).where(
                where
            )

        return sa.union_all(
            rows(Action.DELETE, old, log.c.action == "D"),
            rows(Action.BEFORE, old, renames),
            rows(Action.RENAMED, new, renames),
            rows(Action.WRITE, new, log.c.action.in_(["I", "U"])),
        ).subquery()

    def release(self, position: Position) -> None:
        if "lsn" in position:
            with self._database.transaction(writes=False):
                self._ask(_ADVANCE, slot=self._reader, start=position["start"], lsn=position["lsn"])


def _creating(slot: str, *, is_temporary: bool) -> sa.Executable:
    sql = "SELECT pg_create_logical_replication_slot(:slot, 'wal2json', :is_temporary)"
    return sa.text(sql).bindparams(slot=slot, is_temporary=is_temporary)


def _explained(error: StepError) -> StepError:
    is_missing = "wal2json" in str(error) and "output_plugin_libraries" not in str(error)
    return StepError(f"{error}. {_NO_PLUGIN}") if is_missing else error


def _escaped(name: str) -> str:
    return re.sub(r"""([\s'",.*\\])""", r"\\\1", name)
