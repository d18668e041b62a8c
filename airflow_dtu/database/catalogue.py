"""What a database knows about its tables, in one form for all databases."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from airflow_dtu import names
from airflow_dtu.database.sql import lexer
from airflow_dtu.database.sql.script import Statement
from airflow_dtu.definition.types import FieldType
from airflow_dtu.errors import StepError, nearest

if TYPE_CHECKING:
    from airflow_dtu.database.connection import Database, Rows


class Generated(Enum):
    """Whether and how the database gives a column its value."""

    NO = auto()
    IDENTITY = auto()  # numbers new rows, unless they bring a value
    BY_DEFAULT = auto()  # the same, through a default that only an INSERT can compute
    ALWAYS = auto()  # computed, or a row version


@dataclass(frozen=True)
class ColumnInfo:
    """A column, as the catalogue describes it."""

    name: str
    type: FieldType
    sql_type: str
    """As a column definition or a CAST spells it."""
    native: str = ""
    """The database's name of the type, without its sizes."""
    nullable: bool = True
    default: str | None = None
    generated: Generated = Generated.NO
    collation: str | None = None
    compares_exactly: bool = True
    bounds: tuple[Any, Any] | None = None
    second_digits: int | None = None
    choices: tuple[str, ...] = ()
    is_binary: bool = False
    has_zone: bool = False
    takes_anything: bool = False
    is_built_in: bool = True
    """False for a type that another server may lack."""
    element_type: str | None = None
    """For an array of a domain: the type that the domain rests on."""


@dataclass(frozen=True)
class UniqueKey:
    """A unique index or constraint."""

    name: str
    columns: tuple[str, ...]
    where: str | None = None
    nulls_equal: bool = False
    collations: tuple[str | None, ...] = ()
    is_checked_late: bool = False
    """At the end of a statement or later, so that rows can swap their values."""


@dataclass(frozen=True)
class ForeignKey:
    """A foreign key, on the table that refers."""

    name: str
    columns: tuple[str, ...]
    parent: tuple[str, ...]
    """The parts of the parent table's name."""
    parent_columns: tuple[str, ...]
    """Empty for the parent's primary key."""
    enforced: bool = True
    is_deferred: bool = False
    """Checked at the commit, not at the end of each statement."""


@dataclass(frozen=True)
class Check:
    """A CHECK constraint."""

    name: str
    sql: str


@dataclass(frozen=True)
class Parameter:
    """A parameter of a stored procedure."""

    name: str
    is_required: bool
    is_output: bool = False
    column: ColumnInfo | None = None
    """Its type, where the database would silently cut or round a value to fit."""
    has_zone: bool = False


@dataclass(frozen=True)
class Procedure:
    """A stored procedure, or a function that a step can call like one."""

    path: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    is_function: bool = False


@dataclass(frozen=True)
class TableInfo:
    """A table or a view, with its columns and constraints."""

    path: tuple[str, ...]
    """The full name in parts, as the database spells them."""
    columns: tuple[ColumnInfo, ...]
    is_view: bool = False
    primary_key: tuple[str, ...] = ()
    unique_keys: tuple[UniqueKey, ...] = ()
    """The primary key is among them."""
    foreign_keys: tuple[ForeignKey, ...] = ()
    checks: tuple[Check, ...] = ()
    completes_rows: bool = False
    """A trigger may fill columns before the constraints see them."""
    replaces_rows: bool = False
    """SQLite's ON CONFLICT REPLACE: a write deletes the row that holds its unique value."""
    hides_rules: bool = False
    """It has defaults, checks or filters of indexes whose SQL the login may not read."""
    masked: tuple[str, ...] = ()
    """The columns of which the login sees only masks."""

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    def find(self, name: str) -> ColumnInfo | None:
        spelt = names.find(name, self.column_names)
        return next((column for column in self.columns if column.name == spelt), None)

    def column(self, name: str) -> ColumnInfo:
        if column := self.find(name):
            return column
        raise StepError(
            f'{"view" if self.is_view else "table"} {self.name} has no column "{name}".'
            f"{nearest(name, self.column_names)}"
        )

    def identities(self, columns: Sequence[str]) -> list[str]:
        """Those of the columns that number new rows by themselves."""
        return [name for name in columns if self.column(name).generated == Generated.IDENTITY]

    def columns_in(self, sql: str) -> list[str]:
        """The columns that a condition may refer to."""
        words = lexer.words(sql)
        return [name for name in self.column_names if name.casefold() in words]


@dataclass
class RequiredRights:
    """What a job does in one database, for which its login needs rights."""

    tables: dict[TableInfo, list[str]] = field(default_factory=dict)
    """Each with its verbs: SELECT, INSERT, UPDATE, DELETE, or ALTER."""
    procedures: list[Procedure] = field(default_factory=list)
    creates_tables: bool = False
    creates_views: bool = False

    def add(self, table: TableInfo | None, *verbs: str) -> None:
        if table:
            self.tables[table] = list(dict.fromkeys([*self.tables.get(table, ["SELECT"]), *verbs]))


class Catalogue(ABC):
    """Answers are kept until `forget`, which the user's SQL and our own DDL trigger."""

    def __init__(self, database: "Database") -> None:
        self._database = database
        self._tables: dict[tuple[str, ...], TableInfo | None] = {}
        self._definitions: Mapping[str, str] | None = None

    def forget(self) -> None:
        self._tables.clear()
        self._definitions = None

    def find(self, name: str | Sequence[str]) -> TableInfo | None:
        """A table or view by a name of one to three parts, in any case."""
        parts = tuple(lexer.name_parts(name) if isinstance(name, str) else name)
        if parts not in self._tables:
            self._tables[parts] = self._read(parts)
        return self._tables[parts]

    def table(self, name: str | Sequence[str], what: str = "table") -> TableInfo:
        found = self.find(name)
        if found and found.masked:  # they would be compared, copied, and written back by an undo
            grants = "; ".join(self.missing_rights(RequiredRights({found: ["SELECT"]})))
            raise StepError(
                f"the login sees only masks in {found.name}.{found.masked[0]}. Ask for: {grants}."
            )
        if found:
            return found
        parts = lexer.name_parts(name) if isinstance(name, str) else name
        hint = nearest(parts[-1], self.names(tuple(parts[:-1])))
        raise StepError(f'there is no {what} "{".".join(parts)}".{hint}')

    def definitions(self) -> Mapping[str, str]:
        if self._definitions is None:
            self._definitions = self._read_definitions()
        return self._definitions

    def definitions_with(self, text: str) -> list[str]:
        """The SQL of each view, routine and trigger that holds this text of lower case."""
        return [sql for sql in self.definitions().values() if text in sql.lower()]

    def dependencies_of(self, words: set[str]) -> set[str]:
        """The words, with those of each view and procedure that they lead to."""
        reached, todo = set(words), list(words)
        while todo:
            new = lexer.words(self.definitions().get(todo.pop(), "")) - reached
            reached |= new
            todo.extend(new)
        return reached

    @abstractmethod
    def calls_writer(self, words: set[str]) -> bool:
        """Whether SQL with these words may call a function that writes, also through a view."""

    def missing_rights(self, needs: RequiredRights) -> list[str]:
        """The GRANTs that the login lacks."""
        return []

    def hidden_definitions(self, words: set[str]) -> list[str]:
        """The GRANTs without which the login cannot read the SQL that these words lead to."""
        return []

    def procedures(self, name: str) -> list[Procedure]:
        """Those of this name: there may be several, with different parameters."""
        *schema, own = lexer.name_parts(name)
        known = self._procedures(tuple(schema), own)
        spelt = names.find(own, [procedure.path[-1] for procedure in known])
        if spelt is None:
            hint = nearest(own, [procedure.path[-1] for procedure in known])
            raise StepError(f'there is no procedure "{name}".{hint}')
        return [procedure for procedure in known if procedure.path[-1] == spelt]

    def _procedures(self, schema: tuple[str, ...], name: str) -> list[Procedure]:
        """All of the schema; those called `name` with their parameters."""
        raise StepError(
            f"a `procedure` step needs SQL Server or PostgreSQL, and this is "
            f"{self._database.dialect}. Use an `sql` step."
        )

    def describe(self, query: Statement) -> Sequence[ColumnInfo]:
        """The columns of a query, as far as the database declares their types."""
        return ()

    def referrers(self, table: TableInfo) -> list[tuple[TableInfo, ForeignKey]]:
        """The foreign keys that point at a table, each with the table that has it."""
        return [
            (other, foreign)
            for other in filter(None, map(self.find, self._referring_tables(table)))
            for foreign in other.foreign_keys
            if (parent := self.find(foreign.parent)) and parent.path == table.path
        ]

    @abstractmethod
    def _referring_tables(self, table: TableInfo) -> Iterable[Sequence[str]]:
        """The names of the tables that have a foreign key to this one."""

    def _query(self, sql: str, **parameters: Any) -> "Rows":
        return self._database.rows(sa.text(sql).bindparams(**parameters))

    @abstractmethod
    def names(self, schema: tuple[str, ...] = ()) -> list[str]:
        """The tables and views of a schema; by default those that need no schema."""

    @abstractmethod
    def _read(self, parts: tuple[str, ...]) -> TableInfo | None: ...

    @abstractmethod
    def _read_definitions(self) -> Mapping[str, str]:
        """The SQL of every view and procedure, by its name in folded case."""
