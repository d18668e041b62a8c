"""PostgreSQL's catalogue."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from airflow_dtu import names
from airflow_dtu.database.base import Row
from airflow_dtu.database.catalogue import (
    Catalogue,
    Check,
    ColumnInfo,
    ForeignKey,
    Generated,
    Parameter,
    Procedure,
    TableInfo,
    UniqueKey,
)
from airflow_dtu.database.user_sql import Statement
from airflow_dtu.database.values import INTEGER_BOUNDS
from airflow_dtu.definition.types import FieldType, Kind

_KINDS = {
    **dict.fromkeys(("int2", "int4", "int8"), Kind.INTEGER),
    **dict.fromkeys(("float4", "float8"), Kind.FLOAT),
    **dict.fromkeys(("timestamp", "timestamptz"), Kind.DATETIME),
    **dict.fromkeys(("numeric", "money"), Kind.DECIMAL),
    "bool": Kind.BOOLEAN,
    "date": Kind.DATE,
    "time": Kind.TIME,
}
_BITS = {"int2": 16, "int4": 32, "int8": 64}
_EXACT_TEXT = ("text", "varchar", "bpchar", "name", "uuid")

_RELATIONS = """
    SELECT c.oid, n.nspname AS schema, c.relname AS name, c.relkind IN ('v', 'm') AS is_view
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND n.nspname <> 'pg_catalog'
      AND CASE WHEN :schema = '' THEN pg_table_is_visible(c.oid)
               ELSE lower(n.nspname) = lower(:schema) END
"""

# A domain is taken as its base type; its own checks fail the transaction.
_COLUMNS = """
    SELECT a.attname AS name, b.typname AS native,
           format_type(b.oid, CASE WHEN t.typtype = 'd' THEN t.typtypmod ELSE a.atttypmod END)
               AS sql_type,
           NOT (a.attnotnull OR t.typnotnull) AS nullable,
           COALESCE(pg_get_expr(d.adbin, d.adrelid), t.typdefault) AS default_sql,
           b.typnamespace = CAST('pg_catalog' AS regnamespace) AS built_in,
           a.attidentity <> '' AS identity, a.attgenerated <> '' AS computed,
           CASE WHEN l.collname <> 'default' AND b.typname <> 'name'
                THEN CAST(CAST(l.oid AS regcollation) AS text) END AS collation,
           COALESCE(l.collisdeterministic, true) AS deterministic,
           ARRAY(SELECT CAST(enumlabel AS text) FROM pg_enum
                 WHERE enumtypid = b.oid ORDER BY enumsortorder) AS choices
    FROM pg_attribute a
    JOIN pg_type t ON t.oid = a.atttypid
    JOIN pg_type b ON b.oid = CASE WHEN t.typtype = 'd' THEN t.typbasetype ELSE t.oid END
    LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
    LEFT JOIN pg_collation l ON l.oid = a.attcollation
    WHERE a.attrelid = :oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum
"""


def _column_names(table: str, numbers: str) -> str:
    return f"""ARRAY(
        SELECT CAST(a.attname AS text) FROM unnest({numbers}) WITH ORDINALITY AS n(number, place)
        JOIN pg_attribute a ON a.attrelid = {table} AND a.attnum = n.number ORDER BY n.place)"""


_UNIQUE_KEYS = f"""
    SELECT c.relname AS name, i.indisprimary AS is_primary,
           {_column_names("i.indrelid", "i.indkey[0:i.indnkeyatts - 1]")} AS columns,
           pg_get_expr(i.indpred, i.indrelid) AS filter,
           pg_get_indexdef(i.indexrelid) LIKE '%NULLS NOT DISTINCT%' AS nulls_equal
    FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
    WHERE i.indrelid = :oid AND i.indisunique AND i.indisvalid AND i.indexprs IS NULL ORDER BY 1
"""

_CONSTRAINTS = f"""
    SELECT k.conname AS name, k.contype AS type, NOT k.condeferred AS enforced,
           pg_get_expr(k.conbin, k.conrelid) AS sql, n.nspname AS schema, p.relname AS parent,
           {_column_names("k.conrelid", "k.conkey")} AS columns,
           {_column_names("k.confrelid", "k.confkey")} AS parent_columns
    FROM pg_constraint k
    LEFT JOIN pg_class p ON p.oid = k.confrelid LEFT JOIN pg_namespace n ON n.oid = p.relnamespace
    WHERE k.conrelid = :oid AND k.contype IN ('c', 'f') AND k.conparentid = 0 ORDER BY 1
"""

# In tgtype, 1 is FOR EACH ROW, 2 is BEFORE and 4 is INSERT.
_BEFORE_INSERT = (
    "SELECT 1 FROM pg_trigger WHERE tgrelid = :oid AND tgtype & 7 = 7 AND tgenabled <> 'D'"
)

_DEFINITIONS = """
    SELECT viewname, definition FROM pg_views
    WHERE schemaname NOT IN ('pg_catalog', 'information_schema')
    UNION ALL
    SELECT proname, pg_get_functiondef(p.oid)
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE nspname NOT IN ('pg_catalog', 'information_schema') AND prokind IN ('f', 'p')
"""


_PROCEDURES = """
    SELECT nspname AS schema, proname AS name, prokind AS kind, proargnames AS names,
           CAST(proargmodes AS text[]) AS modes, pronargs - pronargdefaults AS required
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE prokind IN ('f', 'p') AND nspname <> 'pg_catalog'
      AND CASE WHEN :schema = '' THEN pg_function_is_visible(p.oid)
               ELSE lower(nspname) = lower(:schema) END
"""

_REFERRING = """
    SELECT DISTINCT nspname, relname FROM pg_constraint
    JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
    WHERE contype = 'f' AND confrelid = CAST(:name AS regclass)
"""

_TYPE = """
    SELECT typname, format_type(oid, :size), typnamespace = CAST('pg_catalog' AS regnamespace)
    FROM pg_type WHERE oid = :oid
"""


def _typed(name: str, native: str, sql_type: str) -> ColumnInfo:
    kind = _KINDS.get(native, Kind.TEXT)
    sizes = [int(size) for size in re.findall(r"(?<=[(,])-?\d+", sql_type)]
    type_ = FieldType(kind)
    sizes = [18, 2] if native == "money" else sizes
    if sizes and native in ("varchar", "bpchar"):
        type_ = FieldType(kind, length=sizes[0])
    elif sizes and kind == Kind.DECIMAL:
        type_ = FieldType(kind, precision=sizes[0], scale=sizes[1])
    return ColumnInfo(
        name=name,
        type=type_,
        sql_type=sql_type,
        native=native,
        compares_exactly=kind != Kind.TEXT or native in _EXACT_TEXT,
        bounds=INTEGER_BOUNDS.get(_BITS.get(native, 0)),
        second_digits=sizes[0] if sizes and kind in (Kind.DATETIME, Kind.TIME) else None,
        is_binary=native == "bytea",
        has_zone=native == "timestamptz",
    )


def _column(row: Row) -> ColumnInfo:
    generated = Generated.NO
    if row.computed:
        generated = Generated.ALWAYS
    elif row.identity or (row.default_sql or "").startswith("nextval("):
        generated = Generated.IDENTITY
    typed = _typed(row.name, row.native, row.sql_type)
    return replace(
        typed,
        nullable=row.nullable,
        default=row.default_sql if generated == Generated.NO else None,
        generated=generated,
        collation=row.collation,
        compares_exactly=(typed.compares_exactly or bool(row.choices)) and row.deterministic,
        choices=tuple(row.choices),
        is_built_in=row.built_in,
    )


def _procedure(row: Row) -> Procedure:
    modes = row.modes or ["i"] * len(row.names or [])
    parameters, inputs = [], 0
    for name, mode in zip(row.names or [], modes, strict=True):
        inputs += mode in "ibv"
        if mode in "ibv" or row.kind == "p":
            parameters.append(Parameter(name, mode != "o" and inputs <= row.required, mode == "o"))
    return Procedure((row.schema, row.name), tuple(parameters), row.kind == "f")


class PostgresCatalogue(Catalogue):
    def names(self, schema: tuple[str, ...] = ()) -> list[str]:
        return [row.name for row in self._query(_RELATIONS, schema="".join(schema[-1:]))]

    def _read_definitions(self) -> Mapping[str, str]:
        definitions: dict[str, str] = {}
        for name, sql in self._query(_DEFINITIONS):
            definitions[name.casefold()] = f"{definitions.get(name.casefold(), '')}\n{sql}"
        return definitions

    def _procedures(self, schema: tuple[str, ...], name: str) -> list[Procedure]:
        return [_procedure(row) for row in self._query(_PROCEDURES, schema="".join(schema[-1:]))]

    def _referring_tables(self, table: TableInfo) -> Sequence[Row]:
        return self._query(_REFERRING, name=self._database.quote(*table.path))

    def describe(self, query: Statement) -> Sequence[ColumnInfo]:
        result = self._database.execute(
            Statement("SELECT * FROM (", *query.parts, ") AS q LIMIT 0")
        )
        shape = result.cursor.pgresult
        found = [(name, shape.ftype(i), shape.fmod(i)) for i, name in enumerate(result.keys())]
        result.close()
        columns = []
        for name, oid, size in found:
            ((native, sql_type, built_in),) = self._query(_TYPE, oid=oid, size=size)
            columns.append(replace(_typed(name, native, sql_type), is_built_in=built_in))
        return columns

    def _read(self, parts: tuple[str, ...]) -> TableInfo | None:
        if len(parts) > 2 and parts[0] != self._database.own_name():
            return None
        found = self._query(
            f"{_RELATIONS} AND lower(c.relname) = lower(:name)",
            schema="".join(parts[-2:-1]),
            name=parts[-1],
        )
        name = names.find(parts[-1], [row.name for row in found])
        if name is None:
            return None
        oid, schema, _, is_view = next(row for row in found if row.name == name)
        keys = self._query(_UNIQUE_KEYS, oid=oid)
        constraints = self._query(_CONSTRAINTS, oid=oid)
        return TableInfo(
            path=(schema, name),
            columns=tuple(_column(row) for row in self._query(_COLUMNS, oid=oid)),
            is_view=is_view,
            primary_key=next((tuple(key.columns) for key in keys if key.is_primary), ()),
            unique_keys=tuple(
                UniqueKey(key.name, tuple(key.columns), key.filter, key.nulls_equal) for key in keys
            ),
            foreign_keys=tuple(
                ForeignKey(
                    row.name,
                    tuple(row.columns),
                    (row.schema, row.parent),
                    tuple(row.parent_columns),
                    row.enforced,
                )
                for row in constraints
                if row.type == "f"
            ),
            checks=tuple(Check(row.name, row.sql) for row in constraints if row.type == "c"),
            completes_rows=bool(self._query(_BEFORE_INSERT, oid=oid)),
        )
