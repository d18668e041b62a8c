"""The report's page, as a file and as Airflow serves it."""

import html
import re

import pytest

from airflow_dtu.cli.shell import environment
from airflow_dtu.definition.loading import load_job
from airflow_dtu.report.html import page as report_page
from airflow_dtu.report.html.paging import Asked
from airflow_dtu.report.html.served import Served
from airflow_dtu.report.trend import Point, Trend
from airflow_dtu.run.past_runs import find_run, open_journal
from tests.support import migration

JOB = """
rejects: {accept: 100}
sources:
  People: {file: in.csv, fields: {Code: {required: true}, Age: integer}}
staging:
  Person: {table: person, key: Code, from: People, fields: {Age: Age}}
"""


@pytest.fixture
def people(project):
    project.database.execute("CREATE TABLE person (ID GENERATED, Code VARCHAR(9), Age INT)")
    project.job(JOB)
    return lambda *rows: project.load("\n".join(["Code,Age", *rows]))


def written(project, *options):
    path = project.folder / "report.html"
    assert project.dtu("report", "--html", path, *options).status == 0
    return path.read_text(encoding="utf-8")


def served(project, **asked):
    job = load_job(project.path)
    run = find_run(job, None, environment())
    with (
        open_journal(job, run.Milestone, environment()) as journal,
        journal.database.transaction(writes=False),
    ):
        return report_page.served_page(journal, job, run, Asked(**asked), Served())


def section(page, name):
    return re.search(rf'<section id="{name}">(.*?)</section>', page, re.DOTALL)[1]


def words(markup):
    return " ".join(
        html.unescape(re.sub(r"<[^>]*>", " ", markup.partition("<body>")[2] or markup)).split()
    )


def lines(page):
    return [int(line) for line in re.findall(r">in\.csv:(\d+)<", section(page, "problems"))]


def test_problems_are_searched_narrowed_and_paged(project, people, monkeypatch):
    monkeypatch.setattr(report_page, "ROWS_PER_PAGE", 4)
    people("A,5x", "B,a_b", "C,axb", "D,[ab]", "E,ØST", ",1", "G,it's!", "H,8")
    found = {"A_B": [3], "øst": [6], "'s!": [8], "required": [7], "zzz": []}
    for search, expected in {**found, "Line 4": [4]}.items():
        assert lines(served(project, search=search)) == expected, search
    pages = [lines(served(project, page=number)) for number in (-1, 1, 2, 10**30)]
    assert pages == [[2, 3, 4, 5], [2, 3, 4, 5], [6, 7, 8], [6, 7, 8]]
    of_age, of_code = re.findall(r"\?reason=(\w+)", served(project))
    assert lines(served(project, reason=of_code)) == [7]
    assert lines(served(project, reason=of_age, page=2)) == [6, 8]


@pytest.mark.not_on_babelfish("misreads an escaped % or [ in LIKE")
def test_search_knows_no_wildcards(project, people):
    people("A,5%", "B,[ab]", "C,a")
    assert [lines(served(project, search=text)) for text in ("%", "[ab]")] == [[2], [3]]


def test_file_stands_alone_and_tells_what_changed(project, people):
    people("A,1", "B,2")
    people("A,1", "B,3", "C,4", "D,<b>old</b>")
    page = written(project)
    assert (
        "in.csv 4 rows read 1 inserted into person 1 updated in person "
        "1 unchanged in person 1 rejected" in words(page)
    )
    assert "person code b updated age 2 3 in.csv:3" in words(section(page, "changes")).lower()
    assert "&lt;b&gt;old&lt;/b&gt;" in section(page, "problems")
    assert re.findall(r'(?:href|src|action)="[^#]|url\(|@import', page) == []
    assert words(written(project, "--run", "1")).startswith("Succeeded Run 1 of test")


@pytest.mark.only_on("sqlite")
def test_undone_run_is_not_called_a_success(project, people):
    people("A,1")
    assert project.dtu("undo", "--yes").status == 0
    assert words(written(project, "--run", "1")).startswith("Undone Run 1 of test")


@pytest.mark.only_on("sqlite")
def test_search_text_stays_text(project, people):
    people("A,1", "B,x")
    hostile = '"><i id=x>'
    assert "<i id" not in served(project, search=hostile, reason=hostile, change_search=hostile)


@pytest.mark.only_on("sqlite")
def test_file_says_when_it_holds_only_the_first_rows(project, people, monkeypatch):
    monkeypatch.setattr(report_page, "ROWS_IN_FILE", 2)
    people("A,x", "B,y", "C,z", "D,1")
    page = written(project)
    assert (lines(page), "This file holds the first 2 of 3." in page) == ([2, 3], True)


@pytest.mark.only_on("sqlite")
def test_failed_step_shows_its_error_and_sql_and_the_rows_not_applied(project, people):
    project.job(JOB + "steps: [{transaction: t, steps: [{apply: Person}, {sql: SELECT nope}]}]")
    people("A,1")
    page = written(project)
    assert words(page).startswith("Failed")
    assert "The step transaction_t failed." in words(page)
    assert "1 not applied to person" in words(page)
    assert re.search(r"no such column: nope.*<pre>.*SELECT nope", section(page, "steps"), re.DOTALL)


@pytest.mark.only_on("sqlite")
def test_file_far_smaller_than_usual_needs_attention(project, people):
    for count in (20, 22, 21, 3):
        people(*(f"C{number},1" for number in range(count)))
    assert "People is far smaller than usual: 3 rows, against 21." in words(written(project))
    assert "than usual" not in written(project, "--run", "3")


@pytest.mark.parametrize(
    ("rows", "flag"),
    [
        ([100, 100, 100, 50], "far smaller"),
        ([100, 100, 100, 51], None),
        ([100, 100, 100, 199], None),
        ([100, 9000, 100, 200], "far larger"),
        ([0, 0, 0, 5], "far larger"),
        ([1, 1, 1, 3], None),
        ([100, 100, 1], None),
    ],
)
def test_unusual_is_half_or_double_the_median(rows, flag):
    failed = [Point(0, None, "failed", 7)] * 4
    assert Trend("People", [*failed, *(Point(0, None, "clean", n) for n in rows)]).flag == flag


@pytest.mark.only_on("sqlite", "postgresql")
def test_migration_shows_its_reconciliation_and_reports(project):
    migration.install(project)
    project.run()
    page = written(project)
    assert (
        "KNA1 from SHOP Rows read 3 left out by where 0 held back 1 in KNA1 2 exported 2"
        in words(section(page, "reconciliation"))
    )
    assert re.search(r"WithoutCity: 1 row .* =Lik Mutter", words(section(page, "reports")))
