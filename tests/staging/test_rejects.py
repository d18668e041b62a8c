"""`accept` and `stop`."""

import pytest

JOB = """
    rejects: REJECTS
    sources: {In: {file: in.csv, fields: {K: integer, V: text}}}
    staging: {Item: {table: item, key: K, from: In, fields: {V: V}}}
"""
TWO_OF_TEN_BAD = "K,V\nx,a\n0,toolong\n" + "".join(f"{n},a\n" for n in range(1, 9))


@pytest.fixture
def load(project, database):
    database.execute("CREATE TABLE item (K INTEGER, V VARCHAR(3))")

    def run(rejects, text):
        project.job(JOB.replace("REJECTS", rejects))
        return project.load(text)

    return run


@pytest.mark.parametrize(
    ("rejects", "status", "outcome", "loaded"),
    [
        ("{}", 3, "rejects", 8),
        ("{accept: 1}", 3, "rejects", 8),
        ("{accept: 2}", 0, "warnings", 8),
        ("{accept: 19%}", 3, "rejects", 8),
        ("{accept: 20%, stop: 20%}", 0, "warnings", 8),
        ("{accept: 5, stop: 1}", 1, "failed", 0),
        ("{stop: 15%}", 1, "failed", 0),
    ],
)
def test_verdict_follows_the_limits(load, database, rejects, status, outcome, loaded):
    result = load(rejects, TWO_OF_TEN_BAD)
    assert (result.status, result.outcome) == (status, outcome)
    assert database.value("SELECT COUNT(*) FROM item") == loaded
    assert [line for line, *_ in result.rejects] == [2, 3]


@pytest.mark.parametrize(
    ("rows", "step"), [("x,a\ny,a\n", "import_In"), ("x,a\n1,toolong\n", "transaction_all")]
)
def test_wholly_rejected_source_fails_its_step_and_keeps_the_reasons(load, rows, step):
    result = load("{accept: 10}", "K,V\n" + rows)
    assert result.error.startswith(f"{step}: every row of source In is rejected")
    assert [problem["file"][-6:] for problem in result.report["problems"]] == ["in.csv"] * 2


def test_row_with_two_problems_counts_once(load, project):
    load("{accept: 1}", "K,V\n1,a\n")
    project.edit("V: text", "V: text(1)")
    result = project.load("K,V\n1,a\nx,bb\n")
    assert (result.status, len(result.rejects)) == (0, 2)


def test_header_without_rows_warns_and_changes_nothing(load):
    result = load("{}", "K,V\n")
    assert (result.status, result.outcome, result.counts("Item")) == (0, "warnings", {})


def test_file_that_is_refused_at_its_end_leaves_no_rejects(project, database):
    database.execute("CREATE TABLE item (K INTEGER, V VARCHAR(3))")
    project.job(JOB.replace("REJECTS", "{}").replace("in.csv", "in.csv, batch_size: 1"))
    result = project.load('K,V\nx,a\n"1,0",b\n2.0,c\n')
    assert "disagree" in result.error
    assert not result.rejects
