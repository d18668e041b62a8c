"""What the journal and the work tables keep."""

import pytest

from airflow_dtu.journal import schema, store

RUNS = "SELECT RunID FROM tzDTULog ORDER BY RunID"


def test_audit_tables_hold_the_counts(importing, database):
    importing().load("K,V\n1,a\nx,b\n2,far too long\n")
    assert database.rows("SELECT Source, RowsRead, Rejected FROM tzDTUAuditPreStagingData") == [
        ("In", 3, 1)
    ]
    staging = (
        "SELECT Staging, Staged, Inserted, Rejected FROM tzDTUAuditStagingData WHERE Applied = 1"
    )
    assert database.rows(staging) == [("Item", 2, 1, 2)]
    assert database.rows("SELECT TableName, Inserted FROM tzDTUAuditTableData") == [("item", 1)]


def test_runs_that_change_nothing_do_not_push_out_those_that_did(importing, database):
    project = importing("keep_runs: 2")
    for value in "abcccc":
        project.load(f"K,V\n1,{value}\n")
    assert database.column(RUNS) == [2, 3, 5, 6]
    assert database.column("SELECT DISTINCT RunID FROM tzDTUStep ORDER BY RunID") == [2, 3, 5, 6]


def test_work_tables_keep_the_last_rows_as_they_came(importing, database):
    importing("full_work_tables: true").load("K,V\n 1 ,a\nx,b\n")
    assert database.rows("SELECT DTURow, K FROM tDTUIn_Untyped ORDER BY 1") == [
        (2, " 1 "),
        (3, "x"),
    ]
    assert database.rows("SELECT K, DTUIsGarbage FROM tDTUIn_Typed ORDER BY DTURow") == [
        (1, 0),
        (None, 1),
    ]
    assert database.rows("SELECT K, V FROM tDTUItem") == [(1, "a")]


def test_empty_staging_empties_only_after_a_run_in_order(importing, database):
    project = importing("empty_staging: true", "full_work_tables: true")
    project.run()
    assert database.value("SELECT COUNT(*) FROM tDTUIn_Untyped") == 0
    project.load("K,V\n1,a\nx,b\n")
    assert database.value("SELECT COUNT(*) FROM tDTUIn_Untyped") == 2


def test_archive_runs_keeps_copies_of_earlier_runs(importing, database):
    project = importing("archive_runs: 2")
    for value in "abcd":
        project.load(f"K,V\n1,{value}\n")
    copies = sorted(name for name in database.tables() if name.startswith("tdtuitem_run"))
    assert copies == ["tdtuitem_run2", "tdtuitem_run3"]
    assert database.column("SELECT V FROM tDTUItem_Run2") == ["b"]


def test_view_on_a_work_table_survives_a_new_field(importing, database):
    project = importing("full_work_tables: true")
    project.run()
    database.execute("CREATE VIEW mine AS SELECT K FROM tDTUIn_Typed")
    project.edit("full_work_tables: true", "")
    project.edit("V: text", "V: text, W: date")
    assert project.load("K,V,W\n5,a,2020-01-01\n").outcome == "clean"
    assert database.rows("SELECT K FROM mine") == [(5,)]


@pytest.mark.parametrize("table", ["tDTUItem", "tzDTULog"])
def test_foreign_table_with_our_name_is_left_alone(importing, database, table):
    database.execute(f"CREATE TABLE {table} (x INTEGER);\nINSERT INTO {table} VALUES (7)")
    result = importing().dtu("run")
    assert result.status == 1
    assert table.lower() in result.text.lower()
    assert database.value(f"SELECT x FROM {table}") == 7


@pytest.mark.parametrize("command", ["run", "report", "check"])
def test_journal_from_a_newer_release_is_refused(importing, database, command):
    project = importing()
    project.run()
    database.execute("UPDATE tzDTUJournal SET FormatVersion = 99")
    result = project.dtu(command)
    assert result.status != 0
    assert "has format 99, from a newer release" in result.text


def test_older_journal_is_migrated_and_keeps_its_runs(importing, database, monkeypatch):
    project = importing()
    project.run()
    today = schema.FORMAT_VERSION
    added = schema.TableSpec("tzDTULater", {"RunID": schema.INTEGER})
    monkeypatch.setattr(schema, "FORMAT_VERSION", today + 1)
    monkeypatch.setitem(store.MIGRATIONS, today, lambda journal: journal.create(added))
    assert project.dtu("report", "--json").counts("Item") == {"read": 2, "inserted": 2}
    assert database.value("SELECT FormatVersion FROM tzDTUJournal") == today + 1
    assert "tzdtulater" in database.tables()
