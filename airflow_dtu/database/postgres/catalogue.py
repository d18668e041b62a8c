"""PostgreSQL's catalogue."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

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
from airflow_dtu.database.connection import Row
from airflow_dtu.database.sql import lexer
from airflow_dtu.database.sql.effects import WRITING_WORDS
from airflow_dtu.database.sql.script import Statement
from airflow_dtu.database.types import INTEGER_BOUNDS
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
_ZONED = "timestamp with time zone"
_BITS = {"int2": 16, "int4": 32, "int8": 64}
_EXACT_TEXT = ("text", "varchar", "bpchar", "name", "uuid")

_RELATIONS = """
    SELECT c.oid, n.nspname AS schema, c.relname AS name, c.relkind IN ('v', 'm') AS is_view
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND n.nspname <> 'pg_catalog'
      AND CASE WHEN :schema = '' THEN pg_table_is_visible(c.oid)
               ELSE lower(n.nspname) = lower(:schema) END
"""

# A domain, or an array of one, is taken as the type at the end of its chain of domains.
_CHAIN = """
    WITH RECURSIVE chain AS (
        SELECT attnum, atttypid AS type, atttypmod AS size, false AS in_array, 0 AS depth
        FROM pg_attribute WHERE attrelid = :oid AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT attnum, CASE WHEN t.typtype = 'd' THEN t.typbasetype ELSE t.typelem END,
               t.typtypmod, in_array OR t.typtype <> 'd', depth + 1
        FROM chain JOIN pg_type t ON t.oid = chain.type LEFT JOIN pg_type e ON e.oid = t.typelem
        WHERE t.typtype = 'd' OR e.typtype = 'd'
    )
"""
_COLUMNS = f"""{_CHAIN}
    SELECT a.attname AS name, b.typname AS native, format_type(b.oid, own.size) AS sql_type,
           CASE WHEN last.in_array THEN format_type(last.type, last.size) END AS element_type,
           NOT (a.attnotnull OR domains.not_null) AS nullable,
           COALESCE(pg_get_expr(d.adbin, d.adrelid), t.typdefault) AS default_sql,
           b.typnamespace = CAST('pg_catalog' AS regnamespace) AS built_in,
           a.attidentity <> '' AS identity, a.attgenerated <> '' AS computed,
           CASE WHEN l.collname <> 'default' AND b.typname <> 'name'
                THEN CAST(CAST(l.oid AS regcollation) AS text) END AS collation,
           COALESCE(l.collisdeterministic, true) AS deterministic,
           ARRAY(SELECT CAST(enumlabel AS text) FROM pg_enum
                 WHERE enumtypid = b.oid ORDER BY enumsortorder) AS choices
    FROM pg_attribute a
    JOIN (SELECT attnum, max(depth) FILTER (WHERE NOT in_array) AS own, max(depth) AS last,
                 bool_or(typnotnull AND NOT in_array) AS not_null
          FROM chain JOIN pg_type ON pg_type.oid = chain.type GROUP BY attnum
    ) domains ON domains.attnum = a.attnum
    JOIN chain own ON own.attnum = a.attnum AND own.depth = domains.own
    JOIN chain last ON last.attnum = a.attnum AND last.depth = domains.last
    JOIN pg_type t ON t.oid = a.atttypid
    JOIN pg_type b ON b.oid = own.type
    LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
    LEFT JOIN pg_collation l ON l.oid = a.attcollation
    WHERE a.attrelid = :oid ORDER BY a.attnum
"""
_DOMAIN_CHECKS = f"""{_CHAIN}
    SELECT k.conname AS name, pg_get_expr(k.conbin, 0) AS sql, quote_ident(a.attname) AS owner
    FROM chain JOIN pg_constraint k ON k.contypid = chain.type AND k.contype = 'c'
    JOIN pg_attribute a ON a.attrelid = :oid AND a.attnum = chain.attnum
    WHERE NOT in_array ORDER BY a.attnum, 1
"""


def _column_names(table: str, numbers: str) -> str:
    return f"""ARRAY(
        SELECT CAST(a.attname AS text) FROM unnest({numbers}) WITH ORDINALITY AS n(number, place)
        JOIN pg_attribute a ON a.attrelid = {table} AND a.attnum = n.number ORDER BY n.place)"""


_UNIQUE_KEYS = f"""
    SELECT c.relname AS name, i.indisprimary AS is_primary,
           {_column_names("i.indrelid", "i.indkey[0:i.indnkeyatts - 1]")} AS columns,
           pg_get_expr(i.indpred, i.indrelid) AS filter,
           pg_get_indexdef(i.indexrelid) LIKE '%NULLS NOT DISTINCT%' AS nulls_equal,
           NOT i.indimmediate AS is_deferrable
    FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
    WHERE i.indrelid = :oid AND i.indisunique AND i.indisvalid AND i.indexprs IS NULL ORDER BY 1
"""

_CONSTRAINTS = f"""
    SELECT k.conname AS name, k.contype AS type, k.condeferred AS is_deferred,
           pg_get_expr(k.conbin, k.conrelid) AS sql, n.nspname AS schema, p.relname AS parent,
           {_column_names("k.conrelid", "k.conkey")} AS columns,
           {_column_names("k.confrelid", "k.confkey")} AS parent_columns
    FROM pg_constraint k
    LEFT JOIN pg_class p ON p.oid = k.confrelid LEFT JOIN pg_namespace n ON n.oid = p.relnamespace
    WHERE k.conrelid = :oid AND k.contype IN ('c', 'f') AND k.conparentid = 0 ORDER BY 1
"""

# In tgtype, 1 is FOR EACH ROW, 2 is BEFORE and 4 is INSERT.
_BEFORE_INSERT = """
    SELECT 1 FROM pg_trigger WHERE tgtype & 7 = 7 AND tgenabled <> 'D' AND (
        tgrelid = :oid OR tgrelid IN (SELECT relid FROM pg_partition_tree(CAST(:oid AS oid))))
"""
# What an extension's code does cannot be read. These two only compute values.
_VOLATILE = """
    SELECT CASE WHEN l.lanname IN ('sql', 'plpgsql') THEN pg_get_functiondef(p.oid) END
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    JOIN pg_language l ON l.oid = prolang
    WHERE nspname NOT IN ('pg_catalog', 'information_schema') AND prokind IN ('f', 'p')
      AND provolatile = 'v' AND lower(proname) = ANY (:names)
      AND prorettype <> CAST('trigger' AS regtype)
      AND COALESCE(probin, '') NOT IN ('$libdir/pgcrypto', '$libdir/uuid-ossp')
"""
_WRITING_FUNCTIONS = {"setval", "lo_unlink", "lo_import", "lo_put", "lo_from_bytea"}
_RIGHTS = """
    SELECT 'TEMPORARY ON DATABASE ' || quote_ident(current_database()) AS missing
    WHERE NOT has_database_privilege(current_database(), 'TEMPORARY')
    UNION ALL
    SELECT 'CREATE ON SCHEMA ' || quote_ident(current_schema())
    WHERE :creates AND NOT has_schema_privilege(current_schema(), 'CREATE')
"""
_TABLE_RIGHTS = """
    WITH own AS (
        SELECT c.oid, n.oid AS space, quote_ident(nspname) AS schema, quote_ident(relname) AS name
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE nspname = :schema AND relname = :name)
    SELECT 'USAGE ON SCHEMA ' || schema FROM own WHERE NOT has_schema_privilege(space, 'USAGE')
    UNION ALL
    SELECT verb || ' ON ' || schema || '.' || name FROM own, unnest(CAST(:verbs AS text[])) AS verb
    WHERE NOT CASE WHEN verb = 'DELETE' THEN has_table_privilege(own.oid, verb)
                   ELSE has_any_column_privilege(own.oid, verb) END
    UNION ALL
    SELECT 'USAGE ON SEQUENCE ' || CAST(CAST(s.oid AS regclass) AS text)
    FROM own JOIN pg_attrdef d ON d.adrelid = own.oid AND 'INSERT' = ANY (CAST(:verbs AS text[]))
    JOIN pg_depend ON objid = d.oid AND classid = CAST('pg_attrdef' AS regclass)
    JOIN pg_class s ON s.oid = refobjid
    WHERE CASE WHEN s.relkind = 'S' THEN NOT has_sequence_privilege(s.oid, 'USAGE, UPDATE') END
"""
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
           CAST(COALESCE(proallargtypes, CAST(proargtypes AS oid[])) AS regtype[])::text[] AS types,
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
        element_type=row.element_type,
    )


def _domain_check(row: Row) -> Check:
    """In terms of the column."""
    tokens = lexer.tokens(row.sql, "postgresql")
    return Check(row.name, "".join(row.owner if t.text == "VALUE" else t.text for t in tokens))


def _procedure(row: Row) -> Procedure:
    modes = row.modes or ["i"] * len(row.names or [])
    parameters, inputs = [], 0
    for name, mode, type_ in zip(row.names or [], modes, row.types, strict=False):
        inputs += mode in "ibv"
        if mode in "ibv" or row.kind == "p":
            is_required, has_zone = mode != "o" and inputs <= row.required, type_ == _ZONED
            parameters.append(Parameter(name, is_required, mode == "o", has_zone=has_zone))
    return Procedure((row.schema, row.name), tuple(parameters), row.kind == "f")


class PostgresCatalogue(Catalogue):
    """PostgreSQL's catalogue."""

    def names(self, schema: tuple[str, ...] = ()) -> list[str]:
        return [row.name for row in self._query(_RELATIONS, schema="".join(schema[-1:]))]

    def _read_definitions(self) -> Mapping[str, str]:
        definitions: dict[str, str] = {}
        for name, sql in self._query(_DEFINITIONS):
            definitions[name.casefold()] = f"{definitions.get(name.casefold(), '')}\n{sql}"
        return definitions

    def definitions_with(self, text: str) -> list[str]:
        others = self._query(
            "SELECT definition FROM pg_matviews UNION SELECT definition FROM pg_rules"
        )
        return super().definitions_with(text) + [sql for (sql,) in others if text in sql.lower()]

    def _procedures(self, schema: tuple[str, ...], name: str) -> list[Procedure]:
        return [_procedure(row) for row in self._query(_PROCEDURES, schema="".join(schema[-1:]))]

    def calls_writer(self, words: set[str]) -> bool:
        if not words:
            return False
        reached = self.dependencies_of(words)
        for (sql,) in self._query(_VOLATILE, names=sorted(reached)):
            # Past its own CREATE OR REPLACE.
            if sql is None or not WRITING_WORDS.isdisjoint(lexer.words(sql.split(maxsplit=3)[3])):
                return True
        return not _WRITING_FUNCTIONS.isdisjoint(reached)

    def missing_rights(self, needs: RequiredRights) -> list[str]:
        rows = [*self._query(_RIGHTS, creates=needs.creates_tables or needs.creates_views)]
        for table, verbs in needs.tables.items():
            schema, name = table.path[-2:]
            granted = [verb for verb in verbs if verb != "ALTER"]  # only an owner may
            rows += self._query(_TABLE_RIGHTS, schema=schema, name=name, verbs=granted)
        ((login,),) = self._query("SELECT quote_ident(current_user)")
        return [f"GRANT {right} TO {login}" for (right,) in dict.fromkeys(rows)]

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
                UniqueKey(
                    key.name, tuple(key.columns), key.filter, key.nulls_equal, (), key.is_deferrable
                )
                for key in keys
            ),
            foreign_keys=tuple(
                ForeignKey(
                    row.name,
                    tuple(row.columns),
                    (row.schema, row.parent),
                    tuple(row.parent_columns),
                    is_deferred=row.is_deferred,
                )
                for row in constraints
                if row.type == "f"
            ),
            checks=(
                *(Check(row.name, row.sql) for row in constraints if row.type == "c"),
                *map(_domain_check, self._query(_DOMAIN_CHECKS, oid=oid)),
            ),
            completes_rows=bool(self._query(_BEFORE_INSERT, oid=oid)),
        )
