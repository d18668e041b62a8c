"""A partitioned source gives the result of the unpartitioned one."""

import re

import pytest

from tests.support.feed import People
from tests.support.project import Project

ROWS = [
    *("a,Ann,5,red", "b,Bo,10", "c,Cy", "a,Twin,99", "d,Di,20,blue"),
    *("e,far too long,30", "f,Fay,-3", "g,Gus,300", "h,Ann,15", "i,Ida,old"),
]
UNIQUE = "\n    unique: name"
ROUND_ROBIN = "partitions: {by: round_robin, count: 3}"
RANGE = "partitions: {by: range, key: age, bounds: [10, 20]}"
HASH = "partitions: {by: hash, key: [name, age], count: 3}"


def partitions(result):
    return [step["rows"] for step in result.report["steps"] if step["id"].startswith("read_")]


def outcome(people, result):
    problems = [
        (p["file"].rpartition("/")[2], p["line"], p["field"]) for p in result.report["problems"]
    ]
    kept = people.database.column("SELECT Cells FROM tzDTURejectedRow ORDER BY DTURow")
    stored = people.database.rows("SELECT * FROM person ORDER BY id")
    return result.counts("Person"), len(result.report["files"]), problems, kept, stored


@pytest.fixture
def plain(tmp_path, new_database):
    return People(Project(tmp_path / "plain", new_database("sqlite")))


def fill_legacy(database):
    database.execute(
        "CREATE TABLE legacy (n INTEGER, code VARCHAR(9), name TEXT, age INTEGER, team TEXT)"
    )
    for place, row in enumerate(ROWS[:-1]):
        code, name, age, team = [*row.split(","), "", ""][:4]
        database.execute(
            f"INSERT INTO legacy VALUES ({place}, '{code}', '{name}', {age or 'NULL'}, '{team}')"
        )


@pytest.mark.parametrize(
    ("how", "sizes"),
    [
        ("partitions: file", [3, 4, 3]),
        ("partitions: {by: file, count: 2}", [6, 4]),
        (ROUND_ROBIN, [4, 3, 3]),
        (RANGE, [4, 2, 4]),
        ("partitions: {by: range, key: code, bounds: [c]}", [3, 7]),
        (HASH, None),
    ],
)
def test_files(people, plain, how, sizes):
    results = []
    for each, source in ((plain, ""), (people, how)):
        each.job(source + UNIQUE)
        for number, rows in enumerate((ROWS[:3], ROWS[3:7], ROWS[7:])):
            each.write(*rows, name=f"in{number}.csv")
        results.append(each.project.run())
    assert outcome(people, results[1]) == outcome(plain, results[0])
    assert results[1].counts("Person") == {"read": 10, "inserted": 3, "rejected": 7}
    assert partitions(results[1]) == sizes or (
        not sizes and sum(map(bool, partitions(results[1]))) > 1
    )


@pytest.mark.parametrize("how", [ROUND_ROBIN, RANGE, HASH])
def test_ordered_query(people, plain, how):
    results = []
    for each, source in ((plain, ""), (people, how)):
        fill_legacy(each.database)
        query = "query: SELECT * FROM legacy ORDER BY n DESC"
        each.job(source + UNIQUE, "duplicates: first", origin=query, missing="warn")
        results.append(each.project.run())
    assert outcome(people, results[1]) == outcome(plain, results[0])
    assert people.names["a"] == "Twin"


@pytest.mark.parametrize(
    ("origin", "how", "sizes"),
    [
        ("query: WITH l AS (SELECT * FROM legacy) SELECT * FROM l", RANGE, [3, 2, 4]),
        ("query: SELECT * FROM legacy", HASH, None),
        (
            "",
            "partitions: {by: query, queries: [SELECT * FROM legacy WHERE n < 2, "
            "SELECT * FROM legacy WHERE n >= 2]}",
            [2, 7],
        ),
    ],
)
def test_queries_that_the_database_filters(people, origin, how, sizes):
    fill_legacy(people.database)
    people.job(how, "duplicates: reject_all", origin=origin, missing="warn")
    result = people.project.run()
    assert result.counts("Person") == {"read": 9, "inserted": 5, "rejected": 4}
    assert sorted(people.names) == ["b", "c", "d", "f", "h"]
    assert partitions(result) == [file["rows"] for file in result.report["files"]]
    assert sizes in (None, partitions(result))


@pytest.mark.only_on("sqlite")
def test_hash_in_mariadb(people, new_database):
    fill_legacy(far := new_database("mariadb"))
    people.job(f"{HASH}\n    datasource: far", origin="query: SELECT * FROM legacy", far=far)
    result = people.project.run()
    assert result.counts("Person") == {"read": 9, "inserted": 4, "rejected": 5}
    assert max(partitions(result)) < 9


def attempts(people):
    return people.database.column(
        "SELECT Attempt FROM tzDTUStep WHERE StepID LIKE 'read%' ORDER BY StepID"
    )


def test_continuing_reads_only_the_partition_that_failed(people):
    people.job("partitions: file")
    people.write("a,Ann", name="in1.csv")
    people.project.write("in2.csv", "")
    failed = people.project.run()
    assert re.search(r"read_People\[1\]: .*in2.csv: the file is empty", failed.error)
    assert "has no partition" in people.project.dtu("continue", "--from", "read_People[2]").text
    assert (failed.states["read_People[0]"], failed.states["read_People[1]"]) == (
        "complete",
        "failed",
    )
    people.write("b,Bo", name="in2.csv")
    assert people.project.resume().counts("Person") == {"read": 2, "inserted": 2}
    assert attempts(people) == [1, 2]


def test_mending_one_query_leaves_the_other_partitions(people):
    fill_legacy(people.database)
    queries = "SELECT * FROM legacy WHERE n = 0, SELECT * FROM legcy WHERE n = 1"
    people.job(f"partitions: {{by: query, queries: [{queries}]}}", origin="")
    assert people.project.run().outcome == "failed"
    people.project.edit("legcy", "legacy")
    assert people.project.resume().counts("Person") == {"read": 2, "inserted": 2}
    assert attempts(people) == [1, 2]
    people.project.edit("n = 0", "n = 2")
    assert people.project.resume("--from", "read_People[1]").counts("Person")["inserted"] == 1
    assert (people.staged, attempts(people)) == (["b", "c"], [2, 3])


def test_repeating_the_import_finds_the_files_anew(people):
    people.job("partitions: file", "duplicates: first")
    people.load("a,Ann", "a,Al")
    people.write("b,Bo", name="in2.csv")
    result = people.project.resume("--from", "import_People")
    assert result.counts("Person") == {"read": 3, "inserted": 1, "unchanged": 1, "rejected": 1}


def test_file_that_changes_between_partitions_fails_the_import(people):
    people.job(ROUND_ROBIN)
    people.load(*ROWS[:3], options=["--break-at", "fill_Person"])
    people.write(*ROWS[2::-1])
    result = people.project.resume("--from", "read_People[0]")
    assert "have not seen the same rows" in result.error
    assert people.names == {}


def test_emptied_work_table_does_not_pass_for_the_source(people):
    people.job(ROUND_ROBIN)
    people.load(*ROWS[:3], options=["--break-at", "import_People"])
    people.database.execute("DELETE FROM tDTUPeople_Typed")
    assert "holds 0 rows, but the partitions left 3" in people.project.resume().error


def test_partitions_that_read_dates_in_two_ways_fail(project, database):
    database.execute("""
        CREATE TABLE t (n INTEGER PRIMARY KEY, day DATE);
        CREATE TABLE legacy (n INTEGER, day VARCHAR(10));
        INSERT INTO legacy VALUES (1, '13/01/2020'), (2, '01/13/2020')
    """)
    project.job("""
        sources:
          S:
            query: SELECT * FROM legacy
            partitions: {by: range, key: n, bounds: [2]}
            fields: {n: integer, day: date}
        staging: {T: {table: t, key: n, from: S, fields: {day: }}}
    """)
    assert 'the values of "day" disagree' in project.run().error


def test_only_preview_archive_and_corrections_work_with_partitions(people):
    people.job(f"{ROUND_ROBIN}\n    archive: done", "null_overwrite: false")
    people.write(*ROWS[:3])
    assert people.project.dtu("check").status == 0
    assert people.project.dtu("preview", "--json").counts("Person") == {"read": 3, "inserted": 3}
    assert people.project.run("--only", "transaction_all").counts("Person")["inserted"] == 3
    assert [path.name for path in people.project.folder.glob("**/*.csv")] == ["in.csv"]
    assert (people.project.folder / "done/in.csv").exists()
    result = people.project.run("--file", f"People={people.write('a,Al', name='mended.csv')}")
    assert (result.counts("Person"), partitions(result)) == (
        {"read": 1, "updated": 1, "kept": 2},
        [],
    )


def test_repeated_partition_refuses_a_new_file_whose_rows_would_seem_absent(project, database):
    database.execute("CREATE TABLE t (n INTEGER);\nINSERT INTO t VALUES (1), (2)")
    project.job("""
        sources: {S: {file: "*.csv", partitions: file, fields: {n: integer}}}
        staging: {T: {table: t, key: n, from: S, absent: {delete: true, limit: 100%}}}
    """)
    assert project.load("other\n1\n2\n", "a.csv").outcome == "failed"
    project.write("a.csv", "n\n1\n")
    project.write("b.csv", "n\n2\n")
    assert "b.csv: the file is new. Run again from split_S" in project.resume().error
    assert project.resume("--from", "split_S").counts("T")["unchanged"] == 2
