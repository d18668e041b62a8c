"""Changes as people read them: by keys, with a new row as one insert, and found by their text."""

import re

import pytest

from tests.report.test_page import lines, section, served, words, written

JOB = """
rejects: {accept: 9}
sources:
  People: {file: in.csv, fields: {Code: text, Name: text, Pay: integer, Boss: text}}
staging:
  Person:
    table: person
    key: Code
    from: People
    null_overwrite: true
    absent: {delete: true, limit: 99}
    fields: {Name: Name, Pay: Pay, BossID: {lookup: Person, from: Boss}}
steps:
  - {validate: Person, where: Pay < 0, message: "Pay {Pay} is negative"}
  - apply: Person
"""
HEADER = "Code,Name,Pay,Boss\n"


@pytest.fixture
def load(project):
    project.database.execute(
        "CREATE TABLE person (ID GENERATED, code VARCHAR(9), name VARCHAR(20), pay INT, "
        "bossid INT REFERENCES person)"
    )
    project.job(JOB)
    return lambda *rows: project.load(HEADER + "\n".join(rows))


def changes(page):
    return [
        words(row) for row in re.split("<tr>", section(page, "changes").split("</table>")[0])[2:]
    ]


def test_lookups_show_keys_even_of_rows_that_are_gone(project, load):
    load("A,,,B", "B,,,", "C,,,")
    project.write("in.csv", HEADER + "A,,,C\nC,,,")
    previewed = project.dtu("preview", "--json").report["changes"]
    assert [(c["old"], c["new"]) for c in previewed if c["field"] == "bossid"] == [("B", "C")]
    project.run()
    load("A,,,", "D,,,")
    load("A,,,D", "D,,,", "E,,,")  # on SQLite these two have the IDs of B and C
    assert "person code A updated bossid B C in.csv:2" in changes(written(project, "--run", 2))
    told = re.findall(
        r"(insert|update) +bossid +(.*?) +in\.csv", project.dtu("history", "Person", "A").text
    )
    assert [(action, values.split()) for action, values in told] == [
        ("insert", ['"B"']),
        ("update", ['"B"', '"C"']),
        ("update", ['"C"']),
        ("update", ['"D"']),
    ]


def test_new_row_with_a_boss_is_one_insert(project, load):
    load("A,,1,")
    load("A,,2,B", "B,,,C", "C,,,")
    assert [row for row in changes(served(project)) if "updated" in row] == [
        "person code A updated pay 1 2 in.csv:2",
        "person code A updated bossid empty B in.csv:2",
    ]
    undone = project.dtu("undo", "--yes").text
    assert "delete 2 inserted rows" in undone
    assert "restore the old values of 1 update\n" in undone
    load("A,,1,", "X,,,", "Y,,,")
    assert "person code B inserted bossid C in.csv:3" in changes(written(project, "--run", 2))


def test_changes_are_found_by_the_text_that_the_page_shows(project, load):
    load(*(f"P{n:02},,," for n in range(12)), "Q,,,P07")
    for search, expected in {
        "Code P03": ["person code P03 inserted code P03 in.csv:5"],
        "in.csv:1": [],
        "IN.csv:12": ["person code P10 inserted code P10 in.csv:12"],
        "p07": [
            "person code P07 inserted code P07 in.csv:9",
            "person code Q inserted bossid P07 in.csv:14",
        ],
    }.items():
        assert changes(served(project, change_search=search)) == expected, search


def test_problems_name_their_record_and_are_found_by_their_row(project, load):
    result = load("001,Ann Berg,x,", "002,Bo Dahl,-5,", "003,Cy Berg,1,009", "004,Di Ek,-6,")
    assert [(p["record"], p["message"]) for p in result.report["problems"]][:3] == [
        ("Code 001", "not a number"),
        ("Code 002", "Pay -5 is negative"),
        ("Code 003", "is not found in person"),
    ]
    found = {
        "berg": [2, 4],
        "Dahl, Bo": [3],
        "Code 003": [4],
        "in.csv:5": [5],
        "in.csv": [2, 3, 4, 5],
    }
    for search, expected in found.items():
        assert lines(served(project, search=search)) == expected, search
    assert "2 rejected Pay Pay … is negative" in words(section(served(project), "problems"))


@pytest.mark.only_on("sqlite")
def test_given_file_has_leavers_only_if_it_is_whole_and_is_no_trend_otherwise(project, load):
    everyone = [f"P{n},,," for n in range(20)]
    load(*everyone)
    few = f"People={project.write('few.csv', HEADER + 'P1,,1,')}"
    assert "no record of Person is gone" in project.dtu("preview", "--file", few).text
    whole = project.dtu("preview", "--json", "--file", few, "--whole").report
    assert whole["base_tables"]["person"]["deleted"] == 19
    for _ in range(4):
        project.run("--file", few)
        assert "than usual" not in served(project)
    load(*everyone)
    assert 'aria-label="Rows read, by run: 20, 20"' in served(project)


def test_key_is_that_of_the_jobs_own_tenant(project):
    project.database.execute(
        """
        CREATE TABLE dept (tenant INT, id INT, code VARCHAR(9), PRIMARY KEY (tenant, id));
        CREATE TABLE staff (code VARCHAR(9), tenant INT, dept INT,
            FOREIGN KEY (tenant, dept) REFERENCES dept (tenant, id));
        INSERT INTO dept VALUES (1, 1, 'other'), (2, 1, 'sales'), (3, 1, 'third')
        """
    )
    project.job(
        """
        sources: {Staff: {file: in.csv, fields: {Code: text, Dept: text}}}
        staging:
          Dept: {table: dept, key: code, scope: tenant = 2}
          Staff:
            table: staff
            key: Code
            from: Staff
            fields: {tenant: {value: 2}, dept: {lookup: Dept, from: Dept}}
        """
    )
    project.load("Code,Dept\nA,sales")
    assert "staff code A inserted dept sales in.csv:2" in changes(written(project))
