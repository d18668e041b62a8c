"""A job without SQL stores its good rows once, and gives what it would give with all tables."""

import json

import pytest

SCHEMA = """
CREATE TABLE team (ID GENERATED, Code VARCHAR(9) NOT NULL UNIQUE);
CREATE TABLE person (
    ID GENERATED, Code VARCHAR(9) NOT NULL UNIQUE, Name VARCHAR(9), Born DATE, Pay DECIMAL(9,2),
    Hours INTEGER, TeamID INTEGER REFERENCES team (ID));
INSERT INTO team (Code) VALUES ('red')
"""
JOB = """
rejects: {accept: 100%, stop: 100%}
sources:
  In:
    file: in.csv
    fields:
      {Code: text, Name: text, Born: date, Pay: "decimal(9,2)", Hours: integer, Team: text,
       Unused: text}
staging:
  Team: {table: team, key: Code}
  Person:
    table: person
    key: Code
    from: In
    fields: {Name: , Born: , Pay: , Hours: {default: 40}, TeamID: {lookup: Team, from: Team}}
"""
ROWS = """Code;Name;Born;Pay;Hours;Team;Unused
a;Ann;31.01.1990;1.234,50;8;red;u
b; Bo ;01.02.1991;7,5;007;blue;v
c;Cy;never;1;;red;w
d;Di;02.03.1992;2,25;;blue;x
"""
CELLS = "SELECT Cells FROM tzDTURejectedRow ORDER BY DTURow"
FULL = ["tdtuin_typed", "tdtuin_untyped", "tdtuperson"]
LEAN = ["tdtuin_assent", "tdtuin_rejects", "tdtuperson"]


@pytest.fixture
def job(project, database):
    database.execute(SCHEMA)
    project.write("in.csv", ROWS)

    def write(more=""):
        project.job(JOB + more)
        return project

    return write


def work_tables(database):
    return sorted(n for n in database.tables() if n.startswith("tdtu") and n != "tdtuteam")


@pytest.mark.parametrize(("more", "tables"), [("", LEAN), ("full_work_tables: true", FULL)])
def test_rows_that_are_rejected_early_or_late_are_kept_as_they_came(job, database, more, tables):
    result = job(more).run()
    assert result.counts("Person") == {"read": 4, "inserted": 1, "rejected": 3}
    assert database.rows("SELECT Code, Pay, Hours FROM person") == [("a", 1234.5, 8)]
    assert [json.loads(cells) for cells in database.column(CELLS)] == [
        ["b", " Bo ", "01.02.1991", "7,5", "007", "blue", "v"],
        ["c", "Cy", "never", "1", "", "red", "w"],
        ["d", "Di", "02.03.1992", "2,25", "", "blue", "x"],
    ]
    assert work_tables(database) == tables


@pytest.mark.parametrize(
    "more",
    [
        "steps: [{apply: Person}, {sql: UPDATE team SET Code = Code, name: own}]",
        "steps: [{apply: Person, breakpoint: true}]",
        "archive_runs: 1",
    ],
)
@pytest.mark.only_on("sqlite")
def test_job_that_may_read_its_work_tables_keeps_every_row(job, database, more):
    job(more).run()
    assert database.value("SELECT COUNT(*) FROM tDTUIn_Typed") == 4
    assert database.value("SELECT COUNT(*) FROM tDTUIn_Untyped") == 4


def test_view_on_a_staging_table_keeps_every_row(job, database):
    job().run()
    database.execute("CREATE VIEW mine AS SELECT Code FROM tDTUPerson")
    job().run()
    assert work_tables(database) == FULL


def test_no_table_is_left_with_the_rows_of_an_earlier_run(job, database):
    job("full_work_tables: true").run()
    job().run()
    assert work_tables(database) == LEAN


def test_edit_that_needs_the_missing_rows_is_sent_back_to_build(job, database):
    project = job()
    project.edit("stop: 100%", "stop: 1")
    project.edit("accept: 100%", "accept: 1")
    assert project.run().outcome == "failed"
    job()
    project.edit("from: In", "from: In\n    where: Unused <> 'u'")
    assert "Run again from build" in project.resume().error
    assert database.value("SELECT COUNT(*) FROM person") == 0


def test_history_has_the_line_of_each_new_row_across_parts(job, database, monkeypatch):
    monkeypatch.setattr("airflow_dtu.database.postgres.dml.PostgresDml.rows_per_insert", 2)
    codes = "qcxamb"
    rows = [f"{code};N;{'never' if code == 'x' else ''};;;red;" for code in codes]
    job().load("\n".join([ROWS.splitlines()[0], *rows]))
    assert database.column("SELECT Code FROM person ORDER BY ID") == [*"qcamb"]
    (history,) = (name for name in database.tables() if name.startswith("tzdtuhistory_person"))
    lines = f"SELECT Code, DTURow FROM person JOIN {history} ON K0 = ID ORDER BY ID"
    assert database.rows(lines) == [("q", 2), ("c", 3), ("a", 5), ("m", 6), ("b", 7)]


def test_fill_takes_a_variable_that_was_edited_after_the_import(job, database):
    project = job("variables: {Usual: 40}")
    project.edit("default: 40", "default: '{{Usual}}'")
    project.edit("{accept: 100%, stop: 100%}", "{accept: 1, stop: 2}")
    assert project.run().outcome == "failed"
    database.execute("INSERT INTO team (Code) VALUES ('blue')")
    project.edit("Usual: 40", "Usual: 20")
    project.resume("--from", "fill_Person")
    assert database.column("SELECT Hours FROM person ORDER BY Code") == [8, 7, 20]


@pytest.mark.only_on("sqlite")
def test_renamed_job_forgets_and_drops_what_it_has_stored(job, database):
    project = job()
    project.run()
    project.edit("job: test", "job: renamed")
    project.dtu("forget", "Person", "c", "--yes")
    assert database.rows("SELECT * FROM tDTUIn_Rejects") == []
    assert database.rows("SELECT * FROM tDTUIn_AsSent") == []
    project.edit("job: renamed", "job: renamed\nfull_work_tables: true")
    project.run()
    assert work_tables(database) == FULL


@pytest.mark.only_on("sqlite", "postgresql")
def test_trigger_or_materialized_view_keeps_the_table_that_it_reads(job, database):
    job("full_work_tables: true").run()
    query = "SELECT Code FROM tDTUIn_Typed"
    database.run(
        f"CREATE TRIGGER own AFTER UPDATE ON person BEGIN {query}; END"
        if database.dialect == "sqlite"
        else f"CREATE MATERIALIZED VIEW own AS {query}"
    )
    assert job().run().outcome != "failed"
    assert work_tables(database) == FULL


@pytest.mark.only_on("postgresql")
def test_row_that_sql_has_staged_is_inserted_among_many(job, database, monkeypatch):
    monkeypatch.setattr("airflow_dtu.database.postgres.dml.PostgresDml.rows_per_insert", 1)
    adding = "{sql: \"INSERT INTO tDTUPerson (Code) VALUES ('extra')\", name: own}"
    job(
        f"steps: [{{validate: Person, where: 1 = 0, message: x}}, {adding}, {{apply: Person}}]"
    ).run()
    assert database.column("SELECT Code FROM person ORDER BY Code") == ["a", "extra"]


@pytest.mark.only_on("sqlite")
def test_edited_staging_table_is_loaded_again_by_the_import(job, database):
    project = job()
    project.edit("{accept: 100%, stop: 100%}", "{accept: 1, stop: 2}")
    assert project.run().outcome == "failed"
    database.execute("INSERT INTO team (Code) VALUES ('blue')")
    project.edit("default: 40", "default: 20")
    assert "Run again from import_In" in project.resume().error
    project.resume("--from", "import_In")
    assert database.column("SELECT Hours FROM person ORDER BY Code") == [8, 7, 20]
