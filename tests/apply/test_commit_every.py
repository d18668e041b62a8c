"""`commit_every`."""

from itertools import count

import pytest

from tests.support.killing import is_killed

EVERY_TWO = "commit_every: 2"
ROWS = ["a,Ann", "b,Bo,300", "c,Cy,1,blue", "a,Twin", "d,Di", "e,Eve,7", "f,Fay"]
LENIENT = {"staging": "duplicates: first", "missing": "warn"}
# Of ROWS, in a lenient job.
COUNTS = {"read": 7, "inserted": 5, "rejected": 2}
PROBLEMS = [(3, "age"), (5, "code"), (4, "team_id")]


def problems(result):
    return [problem[:2] for problem in (*result.rejects, *result.warnings)]


def fail_at_eve(database):
    """A faulty trigger is not foreseen, and no fault of a row. Gives the statement that ends it."""
    if database.dialect == "sqlite":
        when = "BEFORE INSERT ON person WHEN NEW.name = 'Eve'"
        database.run(f"CREATE TRIGGER eve {when} BEGIN SELECT RAISE(IGNORE); END")
    elif database.dialect == "mssql":
        test = "IF EXISTS (SELECT 1 FROM inserted WHERE name = 'Eve')"
        fault = "RAISERROR('no room in nowhere', 17, 1)"
        database.run(f"CREATE TRIGGER eve ON person AFTER INSERT AS {test} {fault}")
    else:
        database.run(
            "CREATE FUNCTION eve() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            "DELETE FROM nowhere; END $$; CREATE TRIGGER eve BEFORE INSERT ON person FOR EACH ROW "
            "WHEN (NEW.name = 'Eve') EXECUTE FUNCTION eve()"
        )
    return "DROP TRIGGER eve" + " ON person" * (database.dialect == "postgresql")


@pytest.mark.parametrize(
    ("options", "counts", "found", "codes"),
    [
        (
            {},
            {"read": 7, "inserted": 3, "rejected": 4},
            [(2, "code"), (3, "age"), (4, "team_id"), (5, "code")],
            "def",
        ),
        (LENIENT, COUNTS, PROBLEMS, "acdef"),
    ],
    ids=["strict", "lenient"],
)
def test_result_is_that_of_one_transaction_and_can_be_undone(people, options, counts, found, codes):
    people.job(top=EVERY_TWO, **options)
    people.write(*ROWS)
    assert people.project.dtu("preview", "--json").counts("Person") == counts
    assert people.names == {}
    result = people.project.run()
    assert (result.counts("Person"), problems(result)) == (counts, found)
    assert people.database.column("SELECT code FROM person ORDER BY id") == list(codes)
    assert people.project.dtu("undo", "--yes").status == 0
    assert people.names == {}


def test_failure_keeps_the_commits_and_the_run_resumes_after_them(people):
    people.job("changes: hash", top=EVERY_TWO, **LENIENT)
    mend = fail_at_eve(people.database)
    failed = people.load(*ROWS)
    assert ("person took" if people.database.dialect == "sqlite" else "nowhere") in failed.error
    assert sorted(people.names) == ["a", "c"]
    assert failed.report["tables"]["Person"]["inserted"] == 2
    people.database.run(mend)
    people.database.execute("UPDATE person SET name = 'Edited' WHERE code = 'a'")
    result = people.project.resume()
    assert (result.counts("Person"), problems(result)) == (COUNTS, PROBLEMS)
    assert result.report["base_tables"]["person"]["inserted"] == 5
    assert people.names["a"] == "Edited"


def test_rejects_of_an_interval_that_fails_twice_count_once(people):
    people.job(top=EVERY_TWO)
    fail_at_eve(people.database)
    for result in (people.load("a,Ann", "b,Bo", "c,Cy,300", "e,Eve"), people.project.resume()):
        assert (result.outcome, problems(result)) == ("failed", [(4, "age")])
        assert result.report["tables"]["Person"]["rejected"] == 1


def test_source_that_is_committed_twice_is_remembered_rightly(people):
    people.job("changes: hash", top=EVERY_TWO)
    people.project.edit(
        "sources:\n  People",
        "sources:\n  Teams: {file: t.csv, changes: hash, fields: {code: text}}\n  People",
    )
    people.project.edit("key: code}", "key: code, from: Teams}")
    people.project.write("t.csv", "code\nblue\n")
    mend = fail_at_eve(people.database)
    assert people.load(*ROWS).outcome == "failed"
    people.database.run(mend)
    people.project.resume()
    people.project.run()
    assert people.database.column("SELECT code FROM tDTUTeam") == []


def test_default_stays_all_or_nothing(people):
    people.job()
    fail_at_eve(people.database)
    assert (people.load(*ROWS).outcome, people.names) == ("failed", {})


def test_repeating_an_earlier_step_starts_the_intervals_over(people):
    people.job(top=EVERY_TWO, **LENIENT)
    mend = fail_at_eve(people.database)
    people.load(*ROWS)
    people.database.run(mend)
    people.write("z,Zoe", *ROWS)
    result = people.project.resume("--from", "import_People")
    assert result.counts("Person") == {"read": 8, "inserted": 4, "unchanged": 2, "rejected": 2}


def test_stop_is_checked_before_the_first_commit(people):
    people.job(top=EVERY_TWO, stop="1")
    result = people.load("a,Ann", "b,Bo", "c,Cy", "d,Di,300", "e,Eve,300")
    assert "more than `stop: 1` allows. The step has kept nothing." in result.error
    assert (people.names, problems(result)) == ({}, [(5, "age"), (6, "age")])


def test_stop_foresees_the_validations_of_a_later_table(people):
    parts = "{apply: Person}, {validate: Copy, where: code > 'a'}, {apply: Copy}"
    people.job(top=f"steps: [{{transaction: T, {EVERY_TWO}, steps: [{parts}]}}]", stop="1")
    people.project.edit("staging:", "staging:\n  Copy: {table: other, key: code, from: People}")
    people.database.execute("CREATE TABLE other (code VARCHAR(10))")
    assert "kept nothing." in people.load("a,Ann", "b,Bo", "c,Cy").error
    assert people.names == {}


def test_merge_auto_add_shared_tables_and_absent_go_through_intervals(people):
    people.database.execute("""
        CREATE TABLE more (id INTEGER PRIMARY KEY, age INTEGER CHECK (age < 50));
        INSERT INTO person (code, active) VALUES ('gone', 1)
    """)
    options = ["duplicates: merge", "one_to_one: {more: {fields: {age: }}}"]
    options.append("absent: {set: {active: 0}, limit: 1}")
    people.job("", "\n    ".join(options), f"steps: [{{apply: Person, {EVERY_TWO}}}]")
    people.project.edit("from: team", "from: team, auto_add: true")
    result = people.load("a,Ann,1,new", "b,Bo,60", "c,Cy,2,new", "a,Ann,1,new", "b,Bo,60")
    assert result.counts("Person") == {"read": 5, "inserted": 2, "unchanged": 1, "rejected": 2}
    assert people.database.rows("SELECT code, active FROM person ORDER BY code") == [
        ("a", 1),
        ("c", 1),
        ("gone", 0),
    ]
    assert people.database.value("SELECT COUNT(*) FROM team") == 2


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "{apply: Person}",
            "{apply: Person}, {sql: SELECT 1}",
            "sql_SELECT_1 is committed together",
        ),
        ("lookup: Team", "lookup: Person", "team_id of staging Person looks up rows that may come"),
        (
            "from: People",
            "from: People\n    handler: {procedure: p}",
            "the handler of staging Person",
        ),
        ("{apply: Person}", "{apply: Person, commit_every: 5}", "a transaction is one task"),
    ],
)
def test_refused_before_any_write(people, old, new, message):
    people.job(top=f"steps: [{{transaction: T, {EVERY_TWO}, steps: [{{apply: Person}}]}}]")
    people.project.edit(old, new)
    people.write(*ROWS)
    result = people.project.dtu("run")
    assert (result.status, people.names) == (2, {})
    assert message in result.text


@pytest.mark.slow
@pytest.mark.only_on("sqlite", "postgresql")
@pytest.mark.parametrize("source", ["changes: hash", "partitions: {by: round_robin, count: 2}"])
@pytest.mark.thorough_if("postgresql-partitions|sqlite-changes|sqlite-partitions")
def test_kill_after_any_commit_writes_each_row_once(people, source):
    people.job(source, top=EVERY_TWO, **LENIENT)
    people.write(*ROWS)
    people.database.watch("person")
    for commit in count(2):
        if not is_killed(["run", str(people.project.path)], commit=commit, after=True):
            break
        people.project.resume()
        result = people.project.dtu("report", "--json")
        assert (result.counts("Person"), problems(result)) == (COUNTS, PROBLEMS)
        assert people.database.writes() == [("person", "insert")] * 5
        people.database.execute("DELETE FROM person")
        people.database.writes()
    assert commit > 10


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize(
    "lines",
    [
        "commit_every: 10\nsteps: [{truncate: item}]",
        "steps: [{transaction: T, commit_every: 10, steps: [{truncate: item}]}]",
    ],
)
def test_commit_every_without_an_apply_is_an_error(project, lines):
    project.job(lines)
    result = project.dtu("run")
    assert (result.status, "`commit_every` has no effect here" in result.text) == (2, True)
