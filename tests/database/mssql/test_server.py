"""What only a server that speaks T-SQL can show."""

import threading
from decimal import Decimal

import pytest

from tests.staging.test_values import NO, UUID, load

pytestmark = pytest.mark.only_on("mssql")
lacks = pytest.mark.not_on_babelfish

IMPORT = """
    sources: {In: {file: in.csv, trim: false, fields: {K: integer, V: text}}}
    staging: {Item: {table: item, key: K, from: In, fields: {V: V}}}
"""
VALUES = "SELECT V FROM item ORDER BY K"
ITEM = "CREATE TABLE item (K int PRIMARY KEY, V nvarchar(max))"


@pytest.mark.parametrize(
    ("type_", "column", "given"),
    [
        ("integer", "tinyint", {"255": 255, "-1": NO}),
        ("text", "ntext", {"Ω": "Ω"}),
        ("text", "nchar(3)", {"ab": "ab ", "abcd": NO}),
        ("text", "uniqueidentifier", {UUID.upper(): UUID, f"{UUID}0": NO, "nope": NO}),
        ("decimal(20,5)", "money", {"1.2345": Decimal("1.2345"), "1.23456": NO, "9" * 15: NO}),
        ("date", "datetime", {"2020-01-10": "2020-01-10 00:00:00", "1500-01-01": NO}),
        (
            "datetime",
            "datetime2(0)",
            {"1500-01-10 08:00": "1500-01-10 08:00:00", "2020-01-10 08:00:01.5": NO},
        ),
        (
            "datetime",
            "smalldatetime",
            {"2020-01-10 08:00": "2020-01-10 08:00:00", "2020-01-10 08:00:01": NO},
        ),
        pytest.param(
            "datetime",
            "datetime",
            {
                "2020-01-10 08:00:00.003": "2020-01-10 08:00:00.003000",
                "2020-01-10 08:00:00.001": NO,
            },
            marks=lacks("keeps datetime in milliseconds, not in 1/300 s"),
        ),
        pytest.param(
            "text",
            "varchar(5) COLLATE Latin1_General_CI_AS",
            {"Größe": "Größe", "東京": NO},
            marks=lacks("has no code pages"),
        ),
        pytest.param(
            "text", "nvarchar(3)", {"a😀": "a😀", "😀😀": NO}, marks=lacks("counts an emoji as one")
        ),
    ],
)
def test_legacy_type_holds_a_value_exactly_or_rejects_it(project, database, type_, column, given):
    load(project, database, type_, column, given)


@lacks("keeps six digits of a second")
def test_seventh_digit_of_a_second_survives_import_and_snapshot(project, database):
    database.execute("CREATE TABLE item (K int, V datetime2(7))")
    steps = "steps: [apply: Item, {refresh_snapshot: copy, from: {datasource: db, table: item}}]"
    project.job(f"{IMPORT}    {steps}")
    project.load("K,V\n1,2020-01-10 08:00:01.1234567\n")
    assert database.value("SELECT CONVERT(varchar(27), V, 121) FROM copy").endswith("01.1234567")


def test_bulk_copy_keeps_spaces_and_long_text_and_sees_their_change(project, database):
    database.execute(ITEM)
    project.job(IMPORT)
    project.load(f"K,V\n1,a\n2,b  \n3,{'é' * 20000}\n")
    result = project.load(f"K,V\n1,a \n2,b  \n3,{'é' * 20000}\n")
    assert result.counts("Item") == {"read": 3, "updated": 1, "unchanged": 2}
    assert database.column(VALUES) == ["a ", "b  ", "é" * 20000]


def test_identity_computed_and_rowversion_columns_are_left_to_the_server(project, database):
    database.execute(
        "CREATE TABLE item (ID GENERATED, K int, V nvarchar(9), Twice AS K * 2, Stamp rowversion)"
    )
    project.job(IMPORT)
    project.load("K,V\n5,a\n3,b\n")
    stamps = database.rows("SELECT ID, Twice, Stamp FROM item ORDER BY ID")
    assert [row[:2] for row in stamps] == [(1, 10), (2, 6)]
    project.run()
    assert database.rows("SELECT ID, Twice, Stamp FROM item ORDER BY ID") == stamps
    project.edit("{V: V}", "{Twice: K}")
    assert "the database computes" in project.run().error


def test_trigger_changes_no_count(project, database):
    database.execute(f"{ITEM};\nCREATE TABLE audit (n int)")
    database.run(
        "CREATE TRIGGER noisy ON item AFTER INSERT, UPDATE AS INSERT audit VALUES (1), (2), (3)"
    )
    project.job(f"{IMPORT}    steps: [apply: Item, {{name: all, sql: UPDATE item SET V = V}}]")
    result = project.load("K,V\n1,a\n2,b\n")
    assert (result.counts("Item"), result.rows("all")) == ({"read": 2, "inserted": 2}, 2)


def test_rule_reaches_another_database_by_a_name_of_three_parts(project, database, new_database):
    other = new_database("mssql")
    database.execute(f"{ITEM};\nINSERT item VALUES (1, 'a')")
    other.execute(f"{ITEM};\nINSERT item VALUES (1, 'old')")
    rule = "{insert_rule: item, table: '{{datasource.far}}.dbo.item', existing: update}"
    project.job(f"steps: [{rule}]", far=other)
    assert project.run().outcome == "clean"
    assert other.column(VALUES) == ["a"]


def test_script_with_go_and_its_own_transaction(project, database):
    database.execute(ITEM)
    project.write(
        "s.sql",
        """
        CREATE VIEW v AS SELECT 7 AS K
        GO
        DECLARE @k int = (SELECT K FROM v);
        BEGIN TRANSACTION; INSERT item VALUES (@k, {{text}}); COMMIT
        go
        """,
    )
    project.job('variables: {text: "a\\\\\\nb"}\nsteps: [sql: s.sql]')
    assert project.run().outcome == "clean"
    assert database.rows("SELECT * FROM item") == [(7, "a\\\nb")]


def in_transaction(project, database, sql):
    """Runs `sql` between two writes, and gives the result; no write may be kept."""
    database.execute(ITEM)
    project.write("middle.sql", sql)
    inner = "sql: INSERT item (K) VALUES (1), sql: middle.sql, sql: INSERT INTO item (K) VALUES (3)"
    project.job(f"steps: [{{transaction: T, steps: [{inner}]}}]")
    result = project.run()
    assert (result.states["transaction_T"], database.rows("SELECT K FROM item")) == ("failed", [])
    return result


def test_error_after_a_result_set_fails_the_step(project, database):
    assert (
        "too late"
        in in_transaction(project, database, "SELECT 1; THROW 50000, 'too late', 1").error
    )


@pytest.mark.parametrize(
    "after", ["", "BEGIN TRANSACTION; BEGIN TRANSACTION", "INSERT item (K) VALUES (2)"]
)
def test_procedure_that_rolls_back_and_swallows_the_error_fails_its_step(project, database, after):
    database.run(
        "CREATE PROCEDURE quiet AS BEGIN TRY BEGIN TRANSACTION; THROW 50000, 'hidden', 1; END TRY "
        "BEGIN CATCH ROLLBACK END CATCH"
    )
    call = f"BEGIN TRY EXEC quiet END TRY BEGIN CATCH PRINT 'swallowed' END CATCH; {after}"
    assert "ended the step's transaction" in in_transaction(project, database, call).error
    assert "It is unknown whether transaction_T took effect" in project.resume().error


def test_stray_commit_commits_nothing(project, database):
    assert "does not pair" in in_transaction(project, database, "COMMIT").error


def test_use_of_another_database_is_refused(project, database):
    assert "Remove its USE" in in_transaction(project, database, "USE master").error


def test_parameter_that_the_server_would_cut_is_refused(project, database):
    database.run("CREATE PROCEDURE p @code nvarchar(3) AS PRINT @code")
    project.job("steps: [{procedure: p, parameters: {code: four}}]")
    assert 'parameter code: the value "four"' in project.run().error


@lacks("does not tell a deadlock's victim by SQL Server's rules")
def test_victim_of_a_deadlock_is_retried(project, database):
    database.execute(f"{ITEM};\nINSERT item VALUES (1, ''), (2, '')")
    rival = database.connect().cursor()
    rival.execute(
        "SET DEADLOCK_PRIORITY HIGH; BEGIN TRANSACTION; UPDATE item SET V = 'r' WHERE K = 2"
    )
    wait = (
        "WHILE NOT EXISTS (SELECT 1 FROM item WITH (NOLOCK) WHERE V = 'x') "
        "WAITFOR DELAY '0:0:0.1'; "
        "UPDATE item SET V = 'r' WHERE K = 1; COMMIT"
    )
    thread = threading.Thread(target=rival.execute, args=[wait], daemon=True)
    thread.start()
    project.job(
        "retries: 1\nsteps: [sql: UPDATE item SET V += 'x' WHERE K = 1; "
        "UPDATE item SET V += 'x' WHERE K = 2]"
    )
    result = project.run()
    thread.join()
    rival.connection.close()
    assert "deadlock" in result.stderr
    assert database.column(VALUES) == ["rx", "rx"]


@lacks("has no Change Tracking")
def test_change_tracking_gives_a_copy_then_changes_and_a_copy_after_a_gap(project, database):
    database.run(f"ALTER DATABASE {database.name} SET CHANGE_TRACKING = ON")
    database.execute(
        f"{ITEM};\n{ITEM.replace('item', 'old')};\nINSERT old VALUES (1, 'a'), (2, 'b')"
    )
    project.job("""
        sources: {In: {table: old, changes: log, fields: {K: integer, V: text}}}
        staging: {Item: {table: item, key: K, from: In, fields: {V: V}}}
    """)
    assert "ENABLE CHANGE_TRACKING" in project.dtu("check").text
    database.run("ALTER TABLE old ENABLE CHANGE_TRACKING")
    assert project.run().counts("Item") == {"read": 2, "inserted": 2}
    database.execute("DELETE old WHERE K = 1;\nINSERT old VALUES (3, NULL)")
    assert project.run().counts("Item") == {"read": 2, "inserted": 1, "deleted": 1}
    assert database.column(VALUES) == ["b", None]
    database.execute("INSERT old VALUES (5, 'e');\nTRUNCATE TABLE old;\nINSERT old VALUES (4, 'd')")
    assert project.run().outcome == "clean"
    assert database.column(VALUES) == ["d"]
