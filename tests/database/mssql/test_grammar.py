"""The check of T-SQL itself, and the adapter's statements that no job on SQLite leads to."""

import re
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from airflow_dtu.database.catalogue import (
    ForeignKey,
    Parameter,
    Procedure,
    RequiredRights,
    TableInfo,
)
from airflow_dtu.database.mssql import catalogue, rights
from airflow_dtu.database.mssql.catalogue import column_info
from airflow_dtu.definition.types import FieldType, Kind
from airflow_dtu.journal.migrations import MIGRATIONS
from airflow_dtu.journal.store import Journal
from airflow_dtu.rules.sql import Script
from tests.conftest import require
from tests.support import scriptdom
from tests.support.project import Project
from tests.support.tsql_plugin import replayed
from tests.support.tsql_replay import Divergence, collecting_mssql

TYPES = """bit tinyint smallint int bigint decimal money smallmoney float real date time datetime
    smalldatetime datetime2 datetimeoffset char varchar nchar nvarchar text ntext xml
    uniqueidentifier binary varbinary image timestamp sql_variant hierarchyid geometry geography"""


@pytest.fixture(autouse=True)
def _parser():
    require(scriptdom.is_available(), "Mono (Debian's package mono-devel)")


@pytest.fixture
def mssql():
    """The adapter. All that it sends during the test must be T-SQL."""
    statements = []
    database = collecting_mssql(statements)
    with database.transaction():
        yield database
    assert len(statements) > 3
    assert {sql: f for sql in statements if (f := scriptdom.faults(sql))} == {}


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT a FROM t LIMIT 1",
        "SELECT a || b FROM t",
        "SELECT 1 FROM t WHERE a IS DISTINCT FROM b",
        "SELECT a = b AS same FROM t",
        "CREATE TEMPORARY TABLE t (a int)",
        "SELECT 1; CREATE VIEW v AS SELECT 1 AS a",
        "SELECT 1 FROM t WHERE a = TRUE",
        "SELECT LENGTH(a) FROM t",
        "SELECT a FROM t GROUP BY 1",
        f"SELECT [{'a' * 129}] FROM t",
        "INSERT INTO t (a) VALUES " + ", ".join(["(1)"] * 1001),
    ],
    ids=lambda sql: sql[:40],
)
def test_invalid_tsql_is_found(sql):
    assert scriptdom.faults(sql)


def test_replay_that_takes_another_way_fails(tmp_path, new_database, monkeypatch):
    project = Project(tmp_path, new_database("sqlite"))
    project.job("steps: [sql: SELECT 1]")
    assert replayed(project, "run").status == 0
    monkeypatch.setattr(Script, "run", lambda _, run: _ask_only_mssql(run.database))
    with pytest.raises(Divergence, match="only the replay has asked"):
        replayed(project, "run")


def _ask_only_mssql(database):
    return database.scalar(sa.select(1)) if database.dialect == "mssql" else 0


@pytest.mark.parametrize("native", TYPES.split())
def test_checks_and_comparisons_of_every_type(mssql, native):
    database, column = mssql, column_info("c", native, 20, 9, 2, "Latin1_General_CI_AS")
    scratch = mssql.scratch.create({"c": database.types.sql_type_like(column)})
    for source in (None, *(FieldType(kind) for kind in Kind)):
        if staging_type := database.types.staging_type(source, column):
            stored = database.coercion.stored(scratch.c.c, staging_type, column)
            conditions = [
                test for test, _ in database.coercion.fit_checks(scratch.c.c, staging_type, column)
            ]
            conditions.append(database.expressions.differs(stored, scratch.c.c, column))
            conditions += [
                database.expressions.key(stored, column, m).is_(None) for m in (None, "ignore_case")
            ]
            conditions.append(database.expressions.same(stored, scratch.c.c, column))
            mssql.rows(
                sa.select(database.expressions.as_text(scratch.c.c, column.type)).where(*conditions)
            )
    mssql.rows(mssql.dml.reading(TableInfo(("dbo", "t"), (column,)), ["c"]))
    mssql.dml.load_values(scratch, [["a"]], [column])


def test_every_query_of_the_catalogue(mssql):
    for name, sql in vars(catalogue).items():
        if isinstance(sql, str) and "{sys}" in sql and sql.strip().startswith("SELECT"):
            values = dict.fromkeys(re.findall(r":(\w+)", sql), name)
            mssql.catalogue._ask(sql, ["other db"], **values)


def test_call_of_a_procedure(mssql):
    text = column_info("t", "varchar", -1, 0, 0)
    parameters = (Parameter("a", True, column=text), Parameter("b", False, True, text))
    mssql.run(mssql.call(Procedure(("db", "dbo", "my proc"), parameters), {"a": "back\\\nslash"}))


def test_journal_of_a_thousand_steps_keeps_to_the_limit_of_values(mssql):
    table = mssql.tables.describe("steps", {"a": "int", "b": "int"})
    mssql.execute(sa.insert(table), [{"a": n, "b": n} for n in range(2500)])


def test_rights_triggers_and_locks(mssql):
    table = TableInfo(("far", "dbo", "t"), (column_info("c", "int", 4, 10, 0),), masked=("c",))
    needs = RequiredRights({table: ["ALTER"]}, [Procedure(("dbo", "p"), ())], True, True)
    assert mssql.catalogue.missing_rights(needs) == ["USE [far]; GRANT UNMASK TO [user]; USE [db]"]
    assert rights.to_see_definitions(mssql, [1]) == []
    assert mssql.catalogue.allows_truncate(table)
    assert not mssql.triggers.are_enabled(table)
    mssql.dml.hold_columns(mssql.tables.of(table))
    mssql.dml.lock_rows(sa.select().select_from(t := mssql.tables.of(table)), t, for_delete=True)


def test_change_tracking(mssql, monkeypatch):
    key = [column_info("c", "nvarchar", 20, 0, 0, "Latin1_General_CI_AS")]
    table = TableInfo(("dbo", "my table"), tuple(key), primary_key=("c",))
    log, rows, state = mssql.change_log(table, "reader", None), mssql.rows, [9, 4, 1, 0, "db", "me"]
    monkeypatch.setattr(mssql, "rows", lambda query: rows(query) or [state])
    assert log.to_set_up(key) == [
        "Have this run: GRANT VIEW CHANGE TRACKING ON [dbo].[my table] TO [me]."
    ]
    assert "no longer has" in log.read({"version": 3, "table": 1}, key).gap
    assert "restored" in log.read({"version": 10, "table": 1}, key).gap
    window = log.read({"version": 4, "table": 1}, key)
    assert (window.gap, window.position) == (None, {"version": 9, "table": 1})
    assert [*log.events(window), *log.rows(key, log.is_changed(window, key, [["a"], [None]]))] == []


def test_migrations_of_the_journal(mssql):
    for migrate in MIGRATIONS.values():
        migrate(Journal(mssql))


def test_statements_that_depend_on_what_the_catalogue_tells(mssql, monkeypatch):
    column, known = column_info("c", "int", 4, 10, 0), mssql.catalogue
    table = TableInfo(("dbo", "t"), (column,))
    found = SimpleNamespace(id=1, schema_name="dbo", name="t", type="U ")
    monkeypatch.setattr(known, "_object", lambda *_: found)
    assert known.find("t").path == table.path
    assert list(known._parameters((), 1)) == []
    monkeypatch.setattr(known, "find", lambda _: table)
    mssql.tables.replace_view("v", " AS SELECT 1 AS c")
    rows = mssql.rows
    monkeypatch.setattr(mssql, "rows", lambda query: rows(query) or [("name",)])
    mssql.tables.reshape(mssql.tables.describe("t", {"c": "bigint"}), {"c": "int"})
    with mssql.triggers.disabled([table]):
        monkeypatch.setattr(mssql, "rows", rows)
    foreign = ForeignKey("fk", ("c",), table.path, ("c",))
    monkeypatch.setattr(known, "referrers", lambda _: [(TableInfo(("u",), (column,)), foreign)])
    mssql.dml.truncate(table)
