"""Tables with a row for each language, 1:1 tables, and a site's own handler."""

import pytest

STATUSES = "SELECT StatusEmpID, SysLID, Code FROM tStatusEmp ORDER BY 1, 2"
STORED = [(1, 1, "active"), (1, 2, "aktiv"), (2, 1, "leave")]
JOB = """
    language: 2
    default_language: 1
    rejects: {accept: 5}
    sources: {In: {file: in.csv, fields: {Code: text, Status: text, City: text}}}
    staging:
      Status: {table: tStatusEmp, key: Code, language_field: SysLID}
      Employee:
        table: tEmployee
        key: GlobalEmpCode
        from: In
        fields: {GlobalEmpCode: Code, StatusEmpID: {lookup: Status, from: Status, auto_add: true}}
        one_to_one: {tEmployeeAddress: {fields: {City: City}}}
"""
CITIES = (
    "SELECT GlobalEmpCode, City FROM tEmployee e JOIN tEmployeeAddress a ON a.PID = e.PID "
    "ORDER BY 1"
)


@pytest.fixture
def load(company, project):
    project.job(JOB)
    return lambda rows: project.load(f"Code,Status,City\n{rows}")


def test_lookup_falls_back_to_the_default_language_and_adds_in_the_jobs(load, database):
    database.execute("INSERT INTO tStatusEmp VALUES (3, 2, 'active'), (3, 3, 'neu')")
    assert load("a,aktiv,\nb,leave,\nc,active,\nd,neu,\ne,frisch,\n").error is None
    statuses = "SELECT StatusEmpID FROM tEmployee WHERE PID <> -1 ORDER BY GlobalEmpCode"
    assert database.column(statuses) == [1, 2, 3, 4, 5]
    assert (5, 2, "frisch") in database.rows(STATUSES)


def test_import_of_a_language_table_adds_a_translation_under_the_same_id(
    company, project, database
):
    project.job("""
        language: 3
        sources: {In: {file: in.csv, fields: {Code: text}}}
        staging: {Status: {table: tStatusEmp, key: Code, language_field: SysLID, from: In}}
    """)
    assert project.load("Code\nleave\nny\n").counts("Status") == {"read": 2, "inserted": 2}
    assert database.rows(STATUSES) == [*STORED, (2, 3, "leave"), (3, 3, "ny")]
    assert project.run().counts("Status") == {"read": 2, "unchanged": 2}


def test_changed_language_stops_before_auto_adding_until_confirmed(load, project, database):
    load("a,aktiv,\n")
    project.edit("language: 2", "language: 3")
    result = load("a,ny,\n")
    assert (result.status, database.rows(STATUSES)) == (4, STORED)
    assert "language is 3, but was 2" in result.error
    project.dtu("abandon")
    assert project.run().status == 4
    assert (project.resume().status, database.rows(STATUSES)[-1]) == (0, (3, 3, "ny"))
    assert project.run().status == 0


TRIGGERS = {
    "sqlite": "CREATE TRIGGER sub AFTER INSERT ON tEmployee "
    "BEGIN INSERT INTO tEmployeeAddress (PID) VALUES (new.PID); END",
    "postgresql": "CREATE FUNCTION sub() RETURNS trigger LANGUAGE plpgsql AS "
    "$$ BEGIN INSERT INTO tEmployeeAddress (PID) VALUES (new.PID); RETURN NULL; END $$; "
    "CREATE TRIGGER sub AFTER INSERT ON tEmployee FOR EACH ROW EXECUTE FUNCTION sub()",
    "mssql": (
        "CREATE TRIGGER sub ON tEmployee AFTER INSERT AS INSERT tEmployeeAddress (PID) "
        "SELECT PID FROM inserted"
    ),
}


@pytest.mark.parametrize("by_trigger", [False, True])
def test_sub_rows_are_filled_in_the_first_run_and_their_row_counts_once(load, database, by_trigger):
    if by_trigger:
        database.run(TRIGGERS[database.dialect])
    assert load("a,,Kiel\nb,,Ulm\n").counts("Employee") == {"read": 2, "inserted": 2}
    assert database.rows(CITIES) == [("a", "Kiel"), ("b", "Ulm")]
    assert load("a,,Bonn\nb,,Ulm\n").counts("Employee") == {"read": 2, "updated": 1, "unchanged": 1}


def test_row_that_its_sub_table_refuses_is_in_neither_table(load, project, database):
    database.execute("""
        CREATE TABLE tEmployeeText (PID INT NOT NULL, SysLID INT NOT NULL,
            GlobalEmpCode VARCHAR(9) NOT NULL,
            PRIMARY KEY (PID, SysLID))
    """)
    text = "tEmployeeText: {language_field: SysLID, fields: {GlobalEmpCode: City}}"
    project.edit("one_to_one: {", f"one_to_one: {{{text}, ")
    assert load("a,,Kiel\nb,neu,\n").counts("Employee") == {"read": 2, "inserted": 1, "rejected": 1}
    assert (database.rows(CITIES), database.rows(STATUSES)) == ([("a", "Kiel")], STORED)
    assert database.rows("SELECT SysLID, GlobalEmpCode FROM tEmployeeText") == [(2, "Kiel")]


BODY = (
    "INSERT INTO tEmployee (GlobalEmpCode, StatusEmpID, LastName) SELECT GlobalEmpCode, "
    "StatusEmpID, DTUNote "
    "FROM tDTUEmployee WHERE DTUIsGarbage = 0 AND GlobalEmpCode NOT IN ('c', 'd')"
)
PROCEDURES = {
    "postgresql": f"CREATE PROCEDURE own() LANGUAGE plpgsql AS $$ BEGIN {BODY}; END $$",
    "mssql": f"CREATE PROCEDURE own AS {BODY}",
}


@pytest.mark.only_on(*PROCEDURES)
def test_own_procedure_gets_the_resolved_staging_table(load, project, database):
    database.run(PROCEDURES[database.dialect])
    project.edit(
        "one_to_one: {tEmployeeAddress: {fields: {City: City}}}", "handler: {procedure: own}"
    )
    project.edit("{GlobalEmpCode: Code,", "{GlobalEmpCode: Code, DTUNote: City,")
    database.execute("INSERT INTO tEmployee (GlobalEmpCode) VALUES ('d')")
    result = load("a,neu,x\na,neu,x\nb,,x\nb,,y\nc,,\nd,leave,\n")
    assert result.counts("Employee") == {"read": 6, "inserted": 1, "unchanged": 2, "rejected": 3}
    assert [line for line, *_ in result.rejects] == [4, 5, 6]
    assert result.rejects[-1] == (6, None, None, "is not stored by the procedure")
    assert result.warnings == [(7, None, None, "is not stored as staged by the procedure")]
    stored = "SELECT GlobalEmpCode, StatusEmpID, LastName FROM tEmployee WHERE PID <> -1 ORDER BY 1"
    assert database.rows(stored) == [("a", 3, "x"), ("d", None, None)]
