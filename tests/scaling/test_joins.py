"""The work of the joins, counted in rows and steps, not in seconds."""

import pytest

from airflow_dtu.database.base import Database
from airflow_dtu.database.sqlite import Sqlite
from tests.support.project import Project

UNINDEXED = """
CREATE TABLE t (id GENERATED, code VARCHAR(9));
CREATE TABLE p (id GENERATED, code VARCHAR(9), boss INTEGER, team INTEGER);
INSERT INTO t (code) VALUES ('old');
INSERT INTO p (code) VALUES ('old')
"""
JOB = """
sources: {S: {file: in.csv, fields: {code: text, boss: text, team: text}}}
staging:
  T: {table: t, key: code}
  P: {table: p, key: code, from: S, fields: {boss: {lookup: P}, team: {lookup: T, auto_add: true}}}
"""
ROWS = 3000


@pytest.mark.only_on("sqlite", "postgresql")
def test_tables_without_an_index_and_with_stale_statistics_are_not_scanned_for_each_row(
    tmp_path, database, monkeypatch
):
    database.execute(
        UNINDEXED + ";\nDELETE FROM t;\nDELETE FROM p" * (database.dialect != "sqlite")
    )
    database.run("ANALYZE")
    project, thousands, opening = Project(tmp_path, database), [], Sqlite._open

    def counting(self):
        connection = opening(self)
        connection.set_progress_handler(lambda: thousands.append(1), 1000)
        return connection

    monkeypatch.setattr(Sqlite, "_open", counting)
    project.job(JOB)
    rows = (f"c{n},c{(n + 7) % ROWS},t{n}" for n in range(ROWS))
    assert project.load("\n".join(["code,boss,team", *rows])).outcome == "clean"
    assert database.value("SELECT COUNT(*) FROM p WHERE boss > 0 AND team > 0") == ROWS
    if database.dialect == "sqlite":
        assert 0 < len(thousands) * 1000 < ROWS * ROWS
        return
    others = "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database()"
    while database.value(others) > 1:  # a process hands in its counts as it ends
        pass
    assert ROWS < database.value("SELECT SUM(seq_tup_read) FROM pg_stat_user_tables") < ROWS * 200


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize(("edit", "joins", "second"), [("team_code", 1, 1), ("'b'", 2, 2)])
def test_lookups_of_one_key_share_a_join_unless_sql_has_set_them_apart(
    tmp_path, database, monkeypatch, edit, joins, second
):
    database.execute("""
        CREATE TABLE t (id GENERATED, code VARCHAR(9) UNIQUE);
        CREATE TABLE p (code VARCHAR(9) PRIMARY KEY, team INTEGER, payer INTEGER);
        INSERT INTO t (code) VALUES ('a'), ('b')
    """)
    project, statements, execute = Project(tmp_path, database), [], Database.execute

    def noting(self, statement, *arguments, **options):
        statements.append(self.show(statement))
        return execute(self, statement, *arguments, **options)

    monkeypatch.setattr(Database, "execute", noting)
    project.job(f"""
        sources: {{S: {{file: in.csv, fields: {{code: text, team: text}}}}}}
        staging:
          T: {{table: t, key: code}}
          P:
            table: p
            key: code
            from: S
            fields: {{team: {{lookup: T}}, payer: {{lookup: T, from: team}}}}
        steps:
          - transaction: X
            steps: [{{sql: UPDATE tDTUP SET payer_code = {edit}}}, {{apply: P}}]
    """)
    project.load("code,team\nx,a\n")
    assert database.rows("SELECT team, payer FROM p") == [(1, second)]
    (comparison,) = [sql for sql in statements if sql.startswith("INSERT") and "DTUOpen" in sql]
    assert comparison.count('FROM "t"') == joins
