"""SQL Server's catalogue, from the sys views."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import groupby
from typing import TYPE_CHECKING, Any

from airflow_dtu import names
from airflow_dtu.database.catalogue import (
    Catalogue,
    Check,
    ColumnInfo,
    ForeignKey,
    Generated,
    Parameter,
    Procedure,
    RequiredRights,
    TableInfo,
    UniqueKey,
)
from airflow_dtu.database.connection import Row, Rows
from airflow_dtu.database.mssql import rights
from airflow_dtu.database.mssql.tsql import parameters_with_default
from airflow_dtu.database.mssql.types import CLR_TYPES
from airflow_dtu.database.sql import lexer
from airflow_dtu.database.sql.script import Statement
from airflow_dtu.database.types import INTEGER_BOUNDS
from airflow_dtu.definition.types import FieldType, Kind

if TYPE_CHECKING:
    from airflow_dtu.database.mssql.connection import Mssql

_KINDS = {
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint"), Kind.INTEGER),
    **dict.fromkeys(("decimal", "numeric", "money", "smallmoney"), Kind.DECIMAL),
    **dict.fromkeys(("float", "real"), Kind.FLOAT),
    **dict.fromkeys(("datetime", "smalldatetime", "datetime2", "datetimeoffset"), Kind.DATETIME),
    "bit": Kind.BOOLEAN,
    "date": Kind.DATE,
    "time": Kind.TIME,
}
_BOUNDS: dict[str, tuple[Any, Any]] = {
    "tinyint": (0, 255),
    "smallint": INTEGER_BOUNDS[16],
    "int": INTEGER_BOUNDS[32],
    "bigint": INTEGER_BOUNDS[64],
    "smallmoney": (Decimal("-214748.3648"), Decimal("214748.3647")),
    "money": (Decimal("-922337203685477.5808"), Decimal("922337203685477.5807")),
}
_BYTES_EACH = {"char": 1, "varchar": 1, "nchar": 2, "nvarchar": 2, "binary": 1, "varbinary": 1}
_BINARY = ("binary", "varbinary", "image", "timestamp", *CLR_TYPES)
_WITH_COLLATION = ("char", "varchar", "text", "nchar", "nvarchar", "ntext")
_WITH_SECOND_DIGITS = ("time", "datetime2", "datetimeoffset")

# {sys} stands for the sys schema of the database that is asked about. Without NOLOCK, a query
# that scans one of its views waits for any open DDL in the database. OBJECT_ID waits for DDL on
# that one object, so what is read about it afterwards has been committed.
_NATIVE = """(SELECT MIN(t.name) FROM {sys}.types t WITH (NOLOCK) WHERE t.is_user_defined = 0
    AND t.name <> 'sysname'
    AND t.user_type_id = CASE WHEN u.is_user_defined = 0 AND u.name <> 'sysname'
                              THEN c.user_type_id ELSE c.system_type_id END)"""
"""The type `u` of the column `c` is NULL if it is the user's own, and hidden from the login."""

_OBJECTS = """
    SELECT o.object_id AS id, s.name AS schema_name, o.name, o.type,
           CASE WHEN s.name = SCHEMA_NAME() THEN 0 ELSE 1 END AS preference
    FROM {sys}.objects o WITH (NOLOCK)
    JOIN {sys}.schemas s WITH (NOLOCK) ON s.schema_id = o.schema_id
"""
_IN_SCHEMA = """
    WHERE (LOWER(s.name) = LOWER(:schema) OR :schema = '' AND s.name IN (SCHEMA_NAME(), 'dbo'))
"""
_COLUMNS = f"""
    SELECT c.name, {_NATIVE} AS native, c.max_length, c.precision, c.scale, c.collation_name,
           c.is_nullable, c.is_identity, c.is_computed, c.generated_always_type,
           c.default_object_id, d.object_id AS constraint_id, d.definition, c.is_masked
    FROM {{sys}}.columns c WITH (NOLOCK)
    LEFT JOIN {{sys}}.types u WITH (NOLOCK) ON u.user_type_id = c.user_type_id
    LEFT JOIN {{sys}}.default_constraints d WITH (NOLOCK)
        ON d.parent_object_id = :id AND d.object_id = c.default_object_id
    WHERE c.object_id = :id ORDER BY c.column_id
"""
_UNIQUE_KEYS = """
    SELECT i.name, i.is_primary_key, i.has_filter, i.filter_definition, c.name AS column_name
    FROM {sys}.indexes i WITH (NOLOCK)
    JOIN {sys}.index_columns k WITH (NOLOCK)
        ON k.object_id = i.object_id AND k.index_id = i.index_id
    JOIN {sys}.columns c WITH (NOLOCK) ON c.object_id = k.object_id AND c.column_id = k.column_id
    WHERE i.object_id = :id AND i.is_unique = 1 AND i.is_disabled = 0 AND k.key_ordinal > 0
    ORDER BY i.name, k.key_ordinal
"""
_FOREIGN_KEYS = """
    SELECT f.name, f.is_disabled, s.name AS schema_name, o.name AS parent,
           c.name AS column_name, p.name AS parent_column
    FROM {sys}.foreign_keys f WITH (NOLOCK)
    JOIN {sys}.foreign_key_columns k WITH (NOLOCK) ON k.constraint_object_id = f.object_id
    JOIN {sys}.objects o WITH (NOLOCK) ON o.object_id = f.referenced_object_id
    JOIN {sys}.schemas s WITH (NOLOCK) ON s.schema_id = o.schema_id
    JOIN {sys}.columns c WITH (NOLOCK)
        ON c.object_id = k.parent_object_id AND c.column_id = k.parent_column_id
    JOIN {sys}.columns p WITH (NOLOCK) ON p.object_id = k.referenced_object_id
        AND p.column_id = k.referenced_column_id
    WHERE f.parent_object_id = :id ORDER BY f.name, k.constraint_column_id
"""
_CHECKS = """
    SELECT name, definition FROM {sys}.check_constraints WITH (NOLOCK)
    WHERE parent_object_id = :id AND is_disabled = 0 ORDER BY name
"""
_INSTEAD_OF = """
    SELECT name FROM {sys}.triggers WITH (NOLOCK)
    WHERE parent_id = :id AND is_instead_of_trigger = 1 AND is_disabled = 0
"""
_REFERRING = """
    SELECT DISTINCT s.name AS schema_name, o.name FROM {sys}.foreign_keys f WITH (NOLOCK)
    JOIN {sys}.objects o WITH (NOLOCK) ON o.object_id = f.parent_object_id
    JOIN {sys}.schemas s WITH (NOLOCK) ON s.schema_id = o.schema_id
    WHERE f.referenced_object_id = OBJECT_ID(:name)
"""
_PARAMETERS = f"""
    SELECT c.name, {_NATIVE} AS native, c.max_length, c.precision, c.scale, c.is_output
    FROM {{sys}}.parameters c WITH (NOLOCK)
    LEFT JOIN {{sys}}.types u WITH (NOLOCK) ON u.user_type_id = c.user_type_id
    WHERE c.object_id = :id AND c.parameter_id > 0 ORDER BY c.parameter_id
"""
_MODULES = """
    SELECT name, object_id FROM {sys}.objects WITH (NOLOCK)
    WHERE type IN ('V', 'P', 'FN', 'IF', 'TF')
"""
_DEFINITION = "SELECT definition FROM {sys}.sql_modules WITH (NOLOCK) WHERE object_id = :id"
_DEFINITIONS_WITH = """
    SELECT definition FROM {sys}.sql_modules WITH (NOLOCK)
    WHERE CHARINDEX(:text, LOWER(definition)) > 0
"""
_REFUSES_TRUNCATE = """
    SELECT 1 FROM {sys}.tables WITH (NOLOCK)
    WHERE object_id = OBJECT_ID(:name) AND (
        temporal_type <> 0 OR is_replicated = 1 OR is_merge_published = 1 OR is_tracked_by_cdc = 1
        OR is_memory_optimized = 1 OR HAS_PERMS_BY_NAME(:name, 'OBJECT', 'ALTER') = 0)
"""
_INDEXED_VIEWS = """
    SELECT v.object_id FROM {sys}.views v WITH (NOLOCK)
    JOIN {sys}.indexes i WITH (NOLOCK) ON i.object_id = v.object_id AND i.index_id = 1
"""


def column_info(
    name: str, native: str, size: int, precision: int, scale: int, collation: str | None = None
) -> ColumnInfo:
    """`size` is in bytes, or -1 for (max)."""
    kind = _KINDS.get(native, Kind.TEXT)
    type_, sql_type = FieldType(kind), native
    if native in _BYTES_EACH:
        length = size // _BYTES_EACH[native] if size > 0 else None
        type_, sql_type = FieldType(kind, length=length), f"{native}({length or 'max'})"
    elif kind == Kind.DECIMAL:
        type_ = FieldType(kind, precision=precision, scale=scale)
        sql_type = native if "money" in native else f"{native}({precision},{scale})"
    elif native in _WITH_SECOND_DIGITS:
        sql_type = f"{native}({scale})"
    return ColumnInfo(
        name=name,
        type=type_,
        sql_type=sql_type,
        native=native,
        collation=collation if native in _WITH_COLLATION else None,
        compares_exactly=kind != Kind.TEXT or native == "uniqueidentifier",
        bounds=_BOUNDS.get(native),
        second_digits=scale if native in _WITH_SECOND_DIGITS else None,
        is_binary=native in _BINARY,
        has_zone=native == "datetimeoffset",
    )


def _column(row: Row) -> ColumnInfo:
    default = row.definition or ""
    generated = Generated.IDENTITY if row.is_identity else Generated.NO
    if row.is_computed or row.generated_always_type or row.native == "timestamp":
        generated = Generated.ALWAYS
    elif re.search("newsequentialid|next value for", default, re.IGNORECASE):
        generated = Generated.BY_DEFAULT  # these two may not stand in a query
    elif row.default_object_id and not default:
        generated = Generated.BY_DEFAULT  # it is bound, or the login lacks VIEW DEFINITION
    native = row.native or "varbinary"  # a CLR type of the user's
    return replace(
        column_info(row.name, native, row.max_length, row.precision, row.scale, row.collation_name),
        nullable=bool(row.is_nullable),
        default=default if default and generated == Generated.NO else None,
        generated=generated,
    )


class _Definitions(Mapping[str, str]):
    """The SQL of the views and procedures, by name.

    Each text is fetched when it is asked for: an application may have thousands.
    """

    def __init__(self, catalogue: "MssqlCatalogue", modules: Rows) -> None:
        self._catalogue, self._texts = catalogue, dict[str, str]()
        self.ids: dict[str, list[int]] = {}
        for name, id_ in modules:
            self.ids.setdefault(name.casefold(), []).append(id_)

    def __getitem__(self, name: str) -> str:
        if name not in self._texts:
            texts = filter(None, map(self._catalogue.definition, sorted(self.ids[name])))
            self._texts[name] = "".join(f"\n{text}" for text in texts)
        if not self._texts[name]:  # it is hidden or encrypted
            raise KeyError(name)
        return self._texts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __len__(self) -> int:
        return len(self.ids)


class MssqlCatalogue(Catalogue):
    """SQL Server's catalogue."""

    _database: "Mssql"

    def _ask(self, sql: str, database: Sequence[str] = (), **parameters: Any) -> Rows:
        """`database` is empty for the connection's own."""
        sys = self._database.quote(*database, "sys").replace(":", r"\:")
        return self._query(sql.format(sys=sys), **parameters)

    def _other_database(self, qualifiers: Sequence[str]) -> tuple[str, ...]:
        own = (self._database.engine.url.database or "").casefold()
        return tuple(part for part in qualifiers[:-1] if part.casefold() != own)

    def _objects(self, qualifiers: Sequence[str], types: str, name: str = "") -> Rows:
        named = "AND (:name = '' OR LOWER(o.name) = LOWER(:name))"
        sql = f"{_OBJECTS} {_IN_SCHEMA} AND o.type IN ({types}) {named} ORDER BY preference"
        return self._ask(
            sql, self._other_database(qualifiers), schema="".join(qualifiers[-1:]), name=name
        )

    def _object(self, parts: Sequence[str], types: str) -> Row | None:
        """By its name in any case, also where the database minds the case."""

        def exactly(*path: str) -> Row | None:
            name = ".".join(part and self._database.quote(part) for part in path)
            sql = f"{_OBJECTS} WHERE o.object_id = OBJECT_ID(:name) AND o.type IN ({types})"
            return next(iter(self._ask(sql, database, name=name)), None)

        database = self._other_database(parts[:-1])
        if found := exactly(*database, *parts[-2:]):
            return found
        alike = self._objects(parts[:-1], types, parts[-1])
        spelt = names.find(parts[-1], [row.name for row in alike])
        row = next((row for row in alike if row.name == spelt), None)
        return row and exactly(*database, row.schema_name, row.name)

    def names(self, schema: tuple[str, ...] = ()) -> list[str]:
        return [row.name for row in self._objects(schema, "'U', 'V'")]

    def calls_writer(self, words: set[str]) -> bool:
        return False  # T-SQL lets no function write

    def _read_definitions(self) -> Mapping[str, str]:
        return _Definitions(self, self._ask(_MODULES))

    def definitions_with(self, text: str) -> list[str]:
        return [sql for (sql,) in self._ask(_DEFINITIONS_WITH, text=text)]

    def definition(self, id_: int, database: Sequence[str] = ()) -> str | None:
        return next((row[0] for row in self._ask(_DEFINITION, database, id=id_)), None)

    def allows_truncate(self, table: TableInfo) -> bool:
        database = table.path[:-2]
        if self._ask(_REFUSES_TRUNCATE, database, name=self._database.quote(*table.path)):
            return False
        texts = (self.definition(id_, database) for (id_,) in self._ask(_INDEXED_VIEWS, database))
        return all(text and table.name.casefold() not in lexer.words(text) for text in texts)

    def missing_rights(self, needs: RequiredRights) -> list[str]:
        return rights.missing_rights(self._database, needs)

    def hidden_definitions(self, words: set[str]) -> list[str]:
        known = self.definitions()
        assert isinstance(known, _Definitions)
        hidden = [
            name
            for name in sorted(self.dependencies_of(words) & known.ids.keys())
            if name not in known
        ]
        ids = [id_ for name in hidden for id_ in known.ids[name]]
        return rights.to_see_definitions(self._database, ids)

    def _read(self, parts: tuple[str, ...]) -> TableInfo | None:
        table = self._object(parts, "'U', 'V'") if len(parts) < 4 else None
        if table is None:
            return None
        database = self._other_database(parts[:-1])
        path = (*database, table.schema_name, table.name)

        def about(sql: str) -> Rows:
            return self._ask(sql, database, id=table.id)

        keys, own = list(_grouped(about(_UNIQUE_KEYS))), about(_COLUMNS)
        checks, masked = about(_CHECKS), [row.name for row in own if row.is_masked]
        rules = [row.definition for row in (*checks, *(c for c in own if c.constraint_id))]
        rules += [key.filter_definition for key, _, _ in keys if key.has_filter]
        return TableInfo(
            path=path,
            columns=tuple(map(_column, own)),
            masked=tuple(rights.still_masked(self._database, path, masked)),
            is_view=table.type.strip() == "V",
            primary_key=next((columns for key, columns, _ in keys if key.is_primary_key), ()),
            unique_keys=tuple(
                UniqueKey(
                    key.name, columns, key.filter_definition, nulls_equal=True, is_checked_late=True
                )
                for key, columns, _ in keys
                if key.filter_definition or not key.has_filter  # else the server alone can tell
            ),
            foreign_keys=tuple(
                ForeignKey(
                    key.name,
                    columns,
                    (*database, key.schema_name, key.parent),
                    tuple(row.parent_column for row in rows),
                    enforced=not key.is_disabled,
                )
                for key, columns, rows in _grouped(about(_FOREIGN_KEYS))
            ),
            checks=tuple(Check(*row) for row in checks if row.definition),
            hides_rules=not all(rules),
            completes_rows=bool(about(_INSTEAD_OF)),
        )

    def _referring_tables(self, table: TableInfo) -> list[tuple[str, ...]]:
        database = table.path[:-2]
        rows = self._ask(_REFERRING, database, name=self._database.quote(*table.path))
        return [(*database, *row) for row in rows]

    def _procedures(self, schema: tuple[str, ...], name: str) -> list[Procedure]:
        database, found = self._other_database(schema), []
        for row in self._objects(schema, "'P', 'PC'"):
            is_asked_for = row.name.casefold() == name.casefold()
            parameters = tuple(self._parameters(database, row.id)) if is_asked_for else ()
            found.append(Procedure((*database, row.schema_name, row.name), parameters))
        return found

    def _parameters(self, database: Sequence[str], id_: int) -> Iterator[Parameter]:
        text = self.definition(id_, database)
        optional = parameters_with_default(text) if text else None
        for name, native, *sizes, is_output in self._ask(_PARAMETERS, database, id=id_):
            required = not is_output and optional is not None and name.casefold() not in optional
            column = column_info(name, native, *sizes) if native else None
            yield Parameter(
                name.lstrip("@"), required, bool(is_output), column, native == "datetimeoffset"
            )

    def describe(self, query: Statement) -> Sequence[ColumnInfo]:
        rows = self._query(
            "EXEC sp_describe_first_result_set :query", query=self._database.render(query)
        )
        return [
            column_info(
                row.name or "",
                row.system_type_name.partition("(")[0],
                *(row.max_length, row.precision, row.scale, row.collation_name),
            )
            for row in rows
            if not row.is_hidden
        ]


def _grouped(rows: Rows) -> Iterator[tuple[Row, tuple[str, ...], Rows]]:
    """For each constraint: its first row, its columns and all its rows."""
    for _, group in groupby(rows, lambda row: row.name):
        own = list(group)
        yield own[0], tuple(row.column_name for row in own), own
