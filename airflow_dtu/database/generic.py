"""Any other database that SQLAlchemy reaches. It can be read, and be a rule's affected side."""

import math
import zlib
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NoReturn

import sqlalchemy as sa

from airflow_dtu import names
from airflow_dtu.database.catalogue import Catalogue, ColumnInfo, ForeignKey, Generated, TableInfo
from airflow_dtu.database.coercion import Coercion, FitChecks
from airflow_dtu.database.connection import ENGINE_OPTIONS, Capabilities, Database, refuse_as_own
from airflow_dtu.database.dml import Dml, Triggers
from airflow_dtu.database.expressions import ZERO, Expression, Expressions, Query, number
from airflow_dtu.database.inference import TypeInference
from airflow_dtu.database.scratch import Scratch
from airflow_dtu.database.sql.script import Fragment, Statement
from airflow_dtu.database.tables import Shape, Tables
from airflow_dtu.database.transfer import Conversion, UnfitError
from airflow_dtu.database.types import Types
from airflow_dtu.definition.types import FieldType, Kind
from airflow_dtu.errors import DtuError, JobError, StepError

if TYPE_CHECKING:
    pass

MYSQL = ("mysql", "mariadb")
_FLOAT_CODE, _ANY_PLACES = 4, 31
"""How their protocol describes a FLOAT without a declared number of decimal places."""

_KINDS: dict[type, Kind] = {
    bool: Kind.BOOLEAN,
    int: Kind.INTEGER,
    Decimal: Kind.DECIMAL,
    float: Kind.FLOAT,
    date: Kind.DATE,
    time: Kind.TIME,
    datetime: Kind.DATETIME,
}
_REFERRING = """
    SELECT DISTINCT table_schema, table_name FROM information_schema.key_column_usage
    WHERE referenced_table_schema = COALESCE(:schema, DATABASE()) AND referenced_table_name = :name
"""


class GenericCatalogue(Catalogue):
    """The catalogue of any other database, by SQLAlchemy's reflection."""

    def calls_writer(self, words: set[str]) -> bool:
        """MariaDB and MySQL let a query's functions write. Each one of the user's may."""
        if self._database.dialect not in MYSQL:
            return False
        functions = "SELECT routine_name FROM information_schema.routines"
        return any(name.casefold() in words for (name,) in self._query(functions))

    @property
    def _inspector(self) -> sa.Inspector:
        return sa.inspect(self._database.connection)

    def names(self, schema: tuple[str, ...] = ()) -> list[str]:
        within = ".".join(schema) or None
        with self._database.translated():
            return self._inspector.get_table_names(within) + self._inspector.get_view_names(within)

    def _read_definitions(self) -> Mapping[str, str]:
        return {}

    def _referring_tables(self, table: TableInfo) -> Iterable[Sequence[str]]:
        """On MariaDB and MySQL those of all schemas, and elsewhere those of the table's own."""
        schema = ".".join(table.path[:-1]) or None
        if self._database.dialect in MYSQL:
            return self._query(_REFERRING, schema=schema, name=table.name)
        with self._database.translated():
            found = self._inspector.get_multi_foreign_keys(schema)
        return [(*table.path[:-1], name) for (_, name), keys in found.items() if keys]

    def _read(self, parts: tuple[str, ...]) -> TableInfo | None:
        name, schema = names.find(parts[-1], self.names(parts[:-1])), ".".join(parts[:-1]) or None
        if name is None:
            return None
        with self._database.translated():
            inspector = self._inspector
            schema = None if schema == inspector.default_schema_name else schema  # one path for it
            key = inspector.get_pk_constraint(name, schema)["constrained_columns"]
            return TableInfo(
                path=(schema, name) if schema else (name,),
                columns=tuple(map(self._column, inspector.get_columns(name, schema))),
                is_view=name in inspector.get_view_names(schema),
                primary_key=tuple(key),
                foreign_keys=tuple(map(_foreign_key, inspector.get_foreign_keys(name, schema))),
            )

    def _column(self, reflected: Mapping[str, Any]) -> ColumnInfo:
        type_, python_type, sql_type = reflected["type"], None, ""
        with suppress(NotImplementedError, sa.exc.CompileError):
            sql_type = type_.compile(self._database.engine.dialect)
            python_type = float if isinstance(type_, sa.Float) else type_.python_type
        native = sql_type.partition("(")[0].partition(" ")[0].lower()
        if self._database.dialect in MYSQL and native in ("bit", "year"):
            python_type = bool if native == "bit" and (type_.length or 1) == 1 else int
        kind = _KINDS.get(python_type or str, Kind.TEXT)
        field_type = FieldType(kind)
        if kind == Kind.DECIMAL and type_.precision:
            field_type = FieldType(kind, precision=type_.precision, scale=type_.scale or 0)
        elif (native, getattr(type_, "length", 0)) == ("bit", 64) or (
            native == "bigint" and getattr(type_, "unsigned", False)
        ):
            field_type = FieldType(Kind.DECIMAL, precision=20, scale=0)
        elif python_type is str and native != "set":  # a SET's length is that of one member
            field_type = FieldType(kind, length=getattr(type_, "length", None))
        is_identity = reflected.get("autoincrement") is True or reflected.get("identity")
        generated = Generated.IDENTITY if is_identity else Generated.NO
        return ColumnInfo(
            name=reflected["name"],
            type=field_type,
            sql_type=sql_type,
            native=native,
            nullable=reflected["nullable"],
            default=reflected.get("default"),
            generated=Generated.ALWAYS if reflected.get("computed") else generated,
            compares_exactly=kind != Kind.TEXT,
            is_binary=python_type is bytes,
            has_zone=bool(getattr(type_, "timezone", False)),
        )


def _foreign_key(reflected: Mapping[str, Any]) -> ForeignKey:
    parent = tuple(filter(None, (reflected["referred_schema"], reflected["referred_table"])))
    own, referred = tuple(reflected["constrained_columns"]), tuple(reflected["referred_columns"])
    return ForeignKey(reflected["name"] or "", own, parent, referred)


class _Single(sa.TypeDecorator[float]):
    """A four-byte float that arrives as eight, with the fewest digits that tell it apart."""

    impl = sa.types.NullType
    cache_ok = True

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> float | None:
        if value is None or (value == int(value) and abs(value) < 2**63):
            return None if value is None else float(value)
        shortened = (float(f"{value:.{digits}g}") for digits in range(6, 10))
        return next(each for each in shortened if array("f", [each])[0] == value)


class GenericTypes(Types):
    """The types that the database has declared itself: we name none of our own."""

    row_key = "INTEGER NOT NULL PRIMARY KEY"
    decimal_digits = 1000

    def sql_type(self, type_: FieldType, like: ColumnInfo | None = None) -> str:
        return like.sql_type if like else "INTEGER"

    def snapshot_type(
        self, column: ColumnInfo, *, same_dialect: bool, inferred: TypeInference
    ) -> str:
        raise JobError(
            "a snapshot is created on SQL Server, PostgreSQL or SQLite. Create it yourself."
        )


class GenericExpressions(Expressions):
    """Standard SQL, with what we know of MariaDB and MySQL."""

    def __init__(self, types: Types, dialect: str) -> None:
        super().__init__(types)
        self._is_mysql = dialect in MYSQL

    def bucket(self, values: Sequence[Expression], count: int) -> Expression | None:
        if not self._is_mysql:
            return None
        return sa.func.crc32(sa.func.concat_ws(sa.literal_column("','"), *values)) % number(count)

    def exact(self, value: Expression, column: ColumnInfo) -> Expression:
        if self._is_mysql and not column.compares_exactly:
            return self.cast(value, "BINARY")
        return value

    def cast(self, value: Expression, sql_type: str) -> Expression:
        return Fragment("CAST(", value, f" AS {sql_type})")


class GenericCoercion(Coercion):
    """Checks no value in SQL, as we know too little. `load_values` reads back what it wrote."""

    def fit_checks(
        self, value: Expression, staging_type: FieldType, column: ColumnInfo
    ) -> FitChecks:
        yield from ()


class GenericTables(Tables):
    """Tables whose names SQLAlchemy quotes only where it must."""

    def name_of(self, table: sa.Table) -> str:
        return self._database.engine.dialect.identifier_preparer.format_table(table)

    def describe(self, name: str, shape: Shape) -> sa.Table:
        table = super().describe(name, shape)
        table.name = sa.quoted_name(table.name, quote=None)
        return table

    def of(self, info: TableInfo) -> sa.Table:
        """Unquoted where possible: SQLAlchemy gives Oracle's upper-case names in lower case."""
        columns: list[sa.Column[Any]] = [sa.Column(column.name) for column in info.columns]
        schema = info.path[0] if len(info.path) > 1 else None
        return sa.Table(info.name, sa.MetaData(), *columns, schema=schema)


class GenericScratch(Scratch):
    """Ordinary tables that stand in for temporary ones, which differ too much."""

    create_verb = "CREATE TABLE"

    def next_name(self) -> str:
        # The same name on every attempt, so that the next one drops what a killed one left.
        self._numbered += 1
        return f"dtu_scratch_{zlib.crc32(self.owner.encode()):08x}_{self._numbered}"

    def create(self, table: sa.Table | Shape) -> sa.Table:
        table = table if isinstance(table, sa.Table) else self.describe(table)
        self._drop(table)
        return super().create(table)

    def _drop(self, table: sa.Table) -> None:
        with self._database.translated():
            table.drop(self._database.connection, checkfirst=True)

    def index(self, table: sa.Table, columns: Sequence[str]) -> None:
        with suppress(StepError):  # some types cannot be indexed; the rule is then only slower
            self._database.tables.index(table, columns)

    def drop_all(self) -> None:
        """Not before the commit: dropping a table may itself commit."""

    def forget(self) -> None:
        self._numbered = 0
        with suppress(DtuError, sa.exc.SQLAlchemyError):
            while self._tables:
                self._drop(self._tables.pop())
                self._database.connection.commit()


class GenericDml(Dml):
    """Reads and writes in the SQL that every database has."""

    def exactly(self, info: TableInfo, columns: Sequence[str]) -> Query:
        """MariaDB and MySQL send a FLOAT with six digits, and a BIT as bytes."""
        query = super().exactly(info, columns)
        if self._database.dialect not in MYSQL:
            return query
        selected = []
        for value in query.selected_columns:
            native = info.column(value.name).native
            if native == "float" and "," not in info.column(value.name).sql_type:
                selected.append(sa.type_coerce(value + ZERO, _Single()).label(value.name))
            else:
                selected.append((value + ZERO if native == "bit" else value).label(value.name))
        return query.with_only_columns(*selected)

    def reading(self, info: TableInfo, columns: Sequence[str]) -> sa.Executable:
        return self.exactly(info, columns)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        refuse_as_own(self._database)

    loading = insert_returning_keys = _refuse

    @contextmanager
    def given_identities(self, info: TableInfo, columns: Sequence[str]) -> Iterator[None]:
        yield  # MariaDB and MySQL move their counter by themselves

    def load_values(
        self, table: sa.Table, columns: Sequence[Sequence[Any]], like: Sequence[ColumnInfo]
    ) -> None:
        database, keys = self._database, table.c.keys()
        database.execute(
            sa.insert(table),
            [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)],
        )
        number, *_ = table.c
        back = database.rows(sa.select(table).where(number >= columns[0][0]).order_by(number))
        _, *stored = zip(*back, strict=True)
        for column, sent, kept in zip(like, columns[1:], stored, strict=True):
            pairs = zip(sent, Conversion(database.coercion, column)(kept), strict=True)
            for index, (before, after) in enumerate(pairs):
                if before != after:
                    raise UnfitError(
                        f'{column.name}: the value "{before}" would become "{after}" in a column '
                        f"of the type {column.sql_type}.",
                        index,
                    )

    def update_from(
        self,
        table: sa.Table,
        values: Mapping[str, Expression],
        match: Expression,
        *where: Expression,
    ) -> sa.Update:
        """With subqueries, which every database has."""
        looked_up = {
            name: sa.select(value).where(match).correlate(table).scalar_subquery()
            for name, value in values.items()
        }
        return (
            sa.update(table)
            .values(looked_up)
            .where(sa.exists().where(match, *where).correlate(table))
        )


class GenericTriggers(Triggers):
    """Knows of no triggers: only an import switches them off or reads their effects back."""

    def _enabled(self, table: TableInfo) -> Iterator[tuple[str, str]]:
        yield from ()


class Generic(Database):
    """A connection to a database that has no adapter of its own."""

    can = Capabilities(
        rolls_back_fully=False,  # DDL may commit, and some engines have no transactions
        survives_errors=True,
        has_truncate=False,
        enforces_types=True,
        converts_in_sql=False,
        name_bytes=128,
        outlasting_words=frozenset(),
    )

    def __init__(self, url: sa.URL) -> None:
        self.dialect = url.get_backend_name()
        try:
            engine = sa.create_engine(url, **ENGINE_OPTIONS)
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise JobError(f"the driver for {url.drivername} is not installed: {error}.") from None
        super().__init__(engine)
        self.catalogue = GenericCatalogue(self)
        self.types = GenericTypes()
        self.expressions = GenericExpressions(self.types, self.dialect)
        self.coercion = GenericCoercion(self.expressions)
        self.tables = GenericTables(self)
        self.scratch = GenericScratch(self)
        self.dml = GenericDml(self)
        self.triggers = GenericTriggers(self)

    def commit(self) -> None:
        super().commit()
        self.scratch.forget()

    def has_transaction(self) -> bool:
        return True  # without savepoints, only the failed statement is taken back

    def _lock_until_commit(self, name: str) -> None:
        """We know of no such lock here."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        refuse_as_own(self)

    check_deferred = stop_deferring = show_presence = is_present = _refuse

    def _prepare(self) -> None:
        if self.dialect in MYSQL:
            self._server_id = self.scalar(Statement("SELECT CONNECTION_ID()"))
            if self.locks.limit:
                seconds = math.ceil(self.locks.limit)
                limits = f"innodb_lock_wait_timeout = {seconds}, lock_wait_timeout = {seconds}"
                self.execute(Statement(f"SET SESSION {limits}"))
            self.connection.rollback()

    def _check_result(self, result: sa.CursorResult[Any]) -> None:
        if self.dialect not in MYSQL:
            return
        for name, code, *_, places, _ in result.cursor.description:
            if code == _FLOAT_CODE and (places or 0) >= _ANY_PLACES:
                raise StepError(
                    f"the server rounds the FLOAT column {name} to six digits. "
                    f"In the query, write CAST({name} AS DOUBLE) AS {name}."
                )

    def _cancel_statement(self, driver_connection: Any) -> None:
        if self.dialect not in MYSQL:
            driver_connection.cancel()
            return
        with self.engine.connect() as other:
            other.exec_driver_sql(f"KILL QUERY {int(self._server_id)}")
