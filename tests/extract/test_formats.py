"""Every format goes the same way: typing, rejects, lines, hashes and the rejects workbook."""

import sqlite3
from contextlib import closing
from decimal import Decimal

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import formats
from benchmarks.formats import SCHEMA, WRITERS, job, source
from tests.support.databases import plain
from tests.support.project import call

on_sqlite = pytest.mark.only_on("sqlite")
STORED = "SELECT Code, Name, Hired, Pay FROM item ORDER BY Code"

words = st.text("aZ09é東😀<>&\"',;|\\-_#%$(){}", min_size=1, max_size=6)
tables = st.lists(
    st.tuples(
        st.from_regex("[0-9]{1,10}", fullmatch=True),
        st.lists(words, max_size=3).map(" ".join),
        st.just("") | st.dates().map(str),
        st.just("") | st.decimals(-(10**9), 10**9, places=2).map(str),
    ),
    min_size=1,
    max_size=70,
    unique_by=lambda row: row[0],
)


@pytest.mark.slow
@settings(derandomize=True, database=None, deadline=None, max_examples=8)
@given(rows=tables)
def test_one_table_gives_the_same_base_rows_in_every_format(tmp_path_factory, rows):
    expected = [(c, n or None, d or None, Decimal(p) if p else None) for c, n, d, p in sorted(rows)]
    for name, write in WRITERS.items():
        folder = tmp_path_factory.mktemp("table")
        write(folder / name, rows)
        path = folder / "job.yaml"
        path.write_text(f"job: j\ndatasources: {{db: 'sqlite:///t.db'}}\n{job(source(name))}")
        with closing(sqlite3.connect(folder / "t.db")) as database:
            database.execute(SCHEMA)
            result = call("run", path)
            stored = [tuple(map(plain, row)) for row in database.execute(STORED)]
        assert (result.status, stored) == (0, expected), f"{name}\n{result.text}"


@on_sqlite
@pytest.mark.parametrize(
    ("name", "line"),
    {"fixed.txt": 3, "in.json": 3, "in.xml": 3, "in.parquet": 2, "in.py": 2, "html.xls": 3}.items(),
)
def test_rejects_have_their_lines_and_come_back_in_a_workbook(project, database, name, line):
    database.execute(SCHEMA.replace("VARCHAR(40)", "VARCHAR(5)"))
    rows = [("007", "Vey", "2019-03-21", "1.50"), ("008", "Brännström", "", "1.25")]
    WRITERS[name](project.folder / name, rows)
    project.job(job(source(name) | {"changes": "hash"}))
    assert [reject[:3] for reject in project.run().rejects] == [(line, "Name", "Brännström")]
    assert project.run().counts("Item") == {"read": 2, "skipped": 1, "rejected": 1}
    project.dtu("report", "--rejects", path := project.folder / "rejects.xlsx")
    book = openpyxl.load_workbook(path)
    book.worksheets[0]["C2"] = "Brann"
    book.save(path)
    assert project.run("--file", f"In={path}").outcome == "clean"
    assert database.rows(STORED)[1] == ("008", "Brann", None, Decimal("1.25"))


@on_sqlite
def test_a_rejects_workbook_needs_no_footer(project, database):
    database.execute(SCHEMA)
    project.job(job(source("in.csv") | {"footer": {"starts": "T", "count": 2}, "first_row": 3}))
    assert project.load("Code,Name,Hired,Pay\n,,ISO,EUR\n1,Vey,,x\n0,Lee,,\nT,2\n").status == 3
    project.dtu("report", "--rejects", path := project.folder / "rejects.xlsx")
    book = openpyxl.load_workbook(path)
    book.worksheets[0]["E2"] = 5
    book.save(path)
    assert project.run("--file", f"In={path}").outcome == "clean"
    assert database.rows(STORED)[1:] == [("1", "Vey", None, 5)]


@on_sqlite
@pytest.mark.parametrize("name", ["in.csv.gz", "in.json", "in.xml", "in.parquet", "html.xls"])
def test_init_drafts_a_job_that_loads_the_file(project, database, name):
    database.execute(SCHEMA)
    WRITERS[name](project.folder / name, [("007", "Vey", "2019-03-21", "1.50")])
    arguments = ["--into", "item", "--datasource", database.target, "--output", project.path]
    assert call("init", project.folder / name, *arguments).status == 0
    assert call("run", project.path).status == 0
    assert database.rows(STORED) == [("007", "Vey", "2019-03-21", Decimal("1.5"))]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["in.json", "in.parquet"])
@pytest.mark.thorough
def test_a_million_rows_load_in_under_500_mb(tmp_path, name):
    """`make bench` measures the other formats."""
    assert formats.measure(name, tmp_path)[1] < formats.LIMIT


@pytest.mark.only_on("sqlite")
def test_a_function_can_be_read_in_partitions(project, database):
    database.execute("CREATE TABLE item (K INTEGER PRIMARY KEY)")
    project.write("f.py", "import pandas\ndef rows(): return pandas.DataFrame({'K': range(9)})")
    project.job("""
        sources:
          In: {python: "f.py:rows", fields: {K: integer}, partitions: {by: round_robin, count: 2}}
        staging: {Item: {table: item, key: K, from: In}}
    """)
    assert project.run().counts("Item") == {"read": 9, "inserted": 9}
