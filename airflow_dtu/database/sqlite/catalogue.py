"""SQLite's catalogue. Collations and CHECKs stand only in the text of CREATE TABLE."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby

from airflow_dtu import names
from airflow_dtu.database.catalogue import (
    Catalogue,
    Check,
    ColumnInfo,
    ForeignKey,
    Generated,
    TableInfo,
    UniqueKey,
)
from airflow_dtu.database.sql import lexer
from airflow_dtu.database.sql.lexer import Token
from airflow_dtu.database.sqlite.types import NUMERIC_TEXT, UNTYPED
from airflow_dtu.database.types import INTEGER_BOUNDS
from airflow_dtu.definition.types import FieldType, Kind

_OBJECTS = "(SELECT * FROM sqlite_temp_master UNION ALL SELECT * FROM sqlite_master)"

_KINDS = {
    r"INT": Kind.INTEGER,
    r"CHAR|CLOB|TEXT": Kind.TEXT,
    r"BOOL|^BIT$": Kind.BOOLEAN,
    r"DATETIME|TIMESTAMP": Kind.DATETIME,
    r"DATE": Kind.DATE,
    r"TIME": Kind.TIME,
    r"REAL|FLOA|DOUB": Kind.FLOAT,
    r"^DEC|^NUM|MONEY": Kind.DECIMAL,
}


def _field_type(declared: str) -> tuple[FieldType, str]:
    upper = declared.upper()
    kind = next((kind for pattern, kind in _KINDS.items() if re.search(pattern, upper)), None)
    sizes = [int(size) for size in re.findall(r"\d+", upper.partition("(")[2])]
    if kind is None:
        return FieldType(Kind.TEXT), UNTYPED if upper in ("", "BLOB", "ANY") else NUMERIC_TEXT
    if kind == Kind.TEXT and sizes:
        return FieldType(kind, length=sizes[0]), kind
    if kind == Kind.DECIMAL and sizes:
        return FieldType(kind, precision=sizes[0], scale=[*sizes, 0][1]), kind
    return FieldType(kind), kind


def _entries(create_table: str) -> Iterator[list[tuple[int, Token]]]:
    """The definitions of the columns and constraints."""
    entry: list[tuple[int, Token]] = []
    for depth, token in lexer.with_depth(list(lexer.tokens(create_table))):
        if depth == 1 and token.text == ",":
            yield entry
            entry = []
        elif depth and (entry or token.is_code) and token.kind != "comment":
            entry.append((depth, token))
    if entry:
        yield entry


def _collations(create_table: str) -> dict[str, str]:
    found = {}
    for entry in _entries(create_table):
        outer = [token for depth, token in entry if depth == 1 and token.is_code]
        keywords = [token.keyword for token in outer]
        if "COLLATE" in keywords:
            collation = lexer.unquote(outer[keywords.index("COLLATE") + 1]).upper()
            found[lexer.unquote(outer[0])] = collation
    return {column: collation for column, collation in found.items() if collation != "BINARY"}


def _checks(create_table: str) -> Iterator[Check]:
    for entry in _entries(create_table):
        outer = [
            (i, token) for i, (depth, token) in enumerate(entry) if depth == 1 and token.is_code
        ]
        for index, (_, token) in enumerate(outer):
            if token.keyword == "CHECK":
                start, end = outer[index + 1][0], outer[index + 2][0]
                sql = lexer.join([inner for _, inner in entry[start + 1 : end]]).strip()
                named = index > 1 and outer[index - 2][1].keyword == "CONSTRAINT"
                yield Check(lexer.unquote(outer[index - 1][1]) if named else f"({sql})", sql)


def _filter(create_index: str) -> str:
    tokens = list(lexer.tokens(create_index))
    where = next(i for i, token in enumerate(tokens) if token.keyword == "WHERE")
    return lexer.join(tokens[where + 1 :])


class SqliteCatalogue(Catalogue):
    """SQLite's catalogue."""

    def names(self, schema: tuple[str, ...] = ()) -> list[str]:
        rows = self._query("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        return [row.name for row in rows if not row.name.startswith("sqlite_")]

    def calls_writer(self, words: set[str]) -> bool:
        return False  # its SQL defines no functions

    def _read_definitions(self) -> Mapping[str, str]:
        rows = self._query("SELECT name, sql FROM sqlite_master WHERE type = 'view'")
        return {row.name.casefold(): row.sql for row in rows}

    def definitions_with(self, text: str) -> list[str]:
        own = "SELECT sql FROM sqlite_master WHERE type IN ('view', 'trigger')"
        return [sql for (sql,) in self._query(own) if text in sql.lower()]

    def _referring_tables(self, table: TableInfo) -> list[list[str]]:
        rows = self._query(
            "SELECT DISTINCT own.name FROM sqlite_master AS own, "
            "pragma_foreign_key_list(own.name) AS fk "
            "WHERE own.type = 'table' AND lower(fk.\"table\") = lower(:name)",
            name=table.name,
        )
        return [[row.name] for row in rows]

    def _read(self, parts: tuple[str, ...]) -> TableInfo | None:
        if [part.lower() for part in parts[:-1]] not in ([], ["main"]):
            return None
        rows = self._query(
            f"SELECT name, type, sql FROM {_OBJECTS} "
            "WHERE type IN ('table', 'view') AND dtu_lower(name) = dtu_lower(:name)",
            name=parts[-1],
        )
        name = names.find(parts[-1], [row.name for row in rows])
        if name is None:
            return None
        _, type_, sql = next(row for row in rows if row.name == name)
        sql = sql if type_ == "table" else ""
        columns, primary_key = self._columns(name, sql)
        return TableInfo(
            path=(name,),
            columns=columns,
            is_view=type_ == "view",
            primary_key=primary_key,
            unique_keys=tuple(self._unique_keys(name, columns)),
            foreign_keys=tuple(self._foreign_keys(name, sql)),
            checks=tuple(_checks(sql)),
            replaces_rows=bool(re.search(r"\bON\s+CONFLICT\s+REPLACE\b", sql, re.IGNORECASE)),
        )

    def _columns(self, table: str, sql: str) -> tuple[tuple[ColumnInfo, ...], tuple[str, ...]]:
        rows = self._query("SELECT * FROM pragma_table_xinfo(:table)", table=table)
        primary_key = tuple(row.name for row in sorted(rows, key=lambda row: row.pk) if row.pk)
        has_rowid = not re.search(r"WITHOUT\s+ROWID[^)]*$", sql, re.IGNORECASE)
        collations = _collations(sql)
        columns = []
        for row in rows:
            type_, native = _field_type(row.type)
            is_rowid = has_rowid and primary_key == (row.name,) and row.type.upper() == "INTEGER"
            generated = Generated.IDENTITY if is_rowid else Generated.NO
            columns.append(
                ColumnInfo(
                    name=row.name,
                    type=type_,
                    sql_type="BLOB" if native == UNTYPED else row.type,
                    native=native,
                    nullable=not (row.notnull or row.pk),
                    default=_default(row.dflt_value),
                    generated=Generated.ALWAYS if row.hidden else generated,
                    collation=collations.get(row.name),
                    has_zone=True,  # moments are text here
                    takes_anything=native == UNTYPED,
                    compares_exactly=row.name not in collations,
                    bounds=INTEGER_BOUNDS[64] if type_.kind == Kind.INTEGER else None,
                )
            )
        return tuple(columns), primary_key

    def _unique_keys(self, table: str, columns: tuple[ColumnInfo, ...]) -> Iterator[UniqueKey]:
        for column in columns:
            if column.generated == Generated.IDENTITY:
                yield UniqueKey(f"({column.name})", (column.name,))
        own = {column.name: column.collation or "BINARY" for column in columns}
        for index in self._query(
            "SELECT list.name, list.partial, object.sql FROM pragma_index_list(:table) AS list "
            'LEFT JOIN sqlite_master AS object USING (name) WHERE list."unique"',
            table=table,
        ):
            parts = self._query(
                "SELECT * FROM pragma_index_xinfo(:name) WHERE key", name=index.name
            )
            if all(part.name for part in parts):
                listed = tuple(part.name for part in parts)
                yield UniqueKey(
                    name=index.name if index.sql else f"({', '.join(listed)})",
                    columns=listed,
                    where=_filter(index.sql) if index.partial else None,
                    collations=tuple(
                        None if part.coll.upper() == own[part.name] else part.coll for part in parts
                    ),
                )

    def _foreign_keys(self, table: str, sql: str) -> Iterator[ForeignKey]:
        rows = self._query(
            'SELECT id, "table" AS parent, "from" AS own, "to" AS other '
            "FROM pragma_foreign_key_list(:table) ORDER BY id, seq",
            table=table,
        )
        deferred = {
            lexer.unquote(token).casefold()
            for entry in _entries(sql)
            if any(token.keyword == "DEFERRED" for _, token in entry)
            for _, token in entry
        }
        for _, group in groupby(rows, lambda row: row.id):
            parts = list(group)
            columns = tuple(part.own for part in parts)
            yield ForeignKey(
                name=f"({', '.join(columns)}) to {parts[0].parent}",
                columns=columns,
                parent=(parts[0].parent,),
                parent_columns=tuple(part.other for part in parts if part.other),
                is_deferred=columns[0].casefold() in deferred,
            )


def _default(sql: str | None) -> str | None:
    """SQLite takes a bare or double-quoted word after DEFAULT as text."""
    if sql is None or sql.upper() == "NULL":
        return None
    first, *rest = lexer.tokens(sql)
    is_word = first.kind == "word" and not re.match(r"\d|CURRENT_|TRUE$|FALSE$", first.keyword)
    if not rest and (is_word or first.kind == "quoted"):
        return "'" + lexer.unquote(first).replace("'", "''") + "'"
    return sql
