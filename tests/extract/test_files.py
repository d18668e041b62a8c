"""Waiting for files, archiving them, and the same table in every format."""

import datetime
import hashlib
import os
import resource
import subprocess
import threading
from decimal import Decimal

import openpyxl
import pytest
import xlwt

from tests.support.processes import peak_megabytes
from tests.support.project import DTU

on_sqlite = pytest.mark.only_on("sqlite")

JOB = """
    sources: {{In: {{file: "{file}", {options} fields: {{K: text, D: date, N: "decimal(9,2)"}}}}}}
    staging: {{Item: {{table: item, key: K, from: In, fields: {{D: D, N: N}}}}}}
"""
CSV = "K,D,N\n007,2020-03-29,1.50\nÅ東,1999-12-31,-0.07\n"
ROWS = [("007", "2020-03-29", Decimal("1.5")), ("Å東", "1999-12-31", Decimal("-0.07"))]


@pytest.fixture
def job(project, database):
    database.execute("CREATE TABLE item (K VARCHAR(9), D DATE, N DECIMAL(9,2))")

    def write(options="", file="in.csv", more=""):
        project.job(JOB.format(file=file, options=options) + f"    {more}")
        return project

    return write


def test_archive_never_overwrites_and_moves_files_with_rejects(job, project):
    job("archive: done,")
    project.load(CSV)
    assert project.load(f"{CSV}x,bad,1\n").status == 3
    assert [path.read_text()[-8:] for path in sorted((project.folder / "done").iterdir())] == [
        "x,bad,1\n",
        "1,-0.07\n",
    ]
    assert not (project.folder / "in.csv").exists()


@on_sqlite
def test_file_stays_until_its_rows_are_committed(job, project):
    job(
        "archive: done,",
        more="steps: [{transaction: T, steps: [apply: Item, sql: DELETE FROM gone]}]",
    )
    assert project.load(CSV).status == 1
    assert project.run("--only", "import_In").status == 0
    assert (project.folder / "in.csv").exists()
    project.run()
    project.edit("DELETE FROM gone", "SELECT 1")
    assert project.resume().status == 0
    assert (project.folder / "done/in.csv").read_text() == CSV


@on_sqlite
def test_file_that_was_replaced_meanwhile_is_not_archived(job, project):
    job("archive: done,", more="steps: [{apply: Item, breakpoint: true}]").load(CSV)
    project.write("in.csv", CSV.replace("007", "008"))
    assert "has changed since it was read" in project.resume().warnings[0][3]
    assert "008" in (project.folder / "in.csv").read_text()


@on_sqlite
@pytest.mark.slow
def test_wait_takes_a_late_file_and_gives_up_at_its_end(job, project):
    assert "no file matches" in job("wait: 1s,").run().error
    job("wait: 1m,")
    threading.Timer(1, project.write, ["in.csv", CSV]).start()
    result = project.run()
    assert result.counts("Item") == {"read": 2, "inserted": 2}
    assert "waiting for its file" in result.stderr


def test_journal_keeps_what_was_read(job, project, database):
    job().load(CSV)
    checksum = hashlib.sha256(CSV.encode()).hexdigest()
    stored = database.rows("SELECT Path, Bytes, Checksum FROM tzDTUFile WHERE Modified IS NOT NULL")
    assert stored == [(str(project.folder / "in.csv"), len(CSV.encode()), checksum)]


@on_sqlite
def test_remote_file_is_read_and_archived_through_airflows_object_storage(job, project, database):
    project.write("bucket/in/a.csv", CSV)
    bucket = f"file://{project.folder}/bucket"
    assert job(f'archive: "{bucket}/done",', f"{bucket}/in/*.csv").run().outcome == "clean"
    assert database.rows("SELECT * FROM item") == ROWS
    assert [p.name for p in (project.folder / "bucket").glob("*/*")] == ["a.csv"]
    assert (project.folder / "bucket/done/a.csv").read_text() == CSV


def save(path):
    cells = [("K", "D", "N"), *((k, datetime.date.fromisoformat(d), float(n)) for k, d, n in ROWS)]
    if path.suffix == ".csv":
        path.write_text(CSV, encoding="utf-8")
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in cells:
            book.active.append(row)
        book.save(path)
    else:
        book = xlwt.Workbook()
        sheet, as_date = book.add_sheet("s"), xlwt.easyxf(num_format_str="DD.MM.YYYY")
        for r, row in enumerate(cells):
            for c, value in enumerate(row):
                sheet.write(r, c, value, *[as_date] * isinstance(value, datetime.date))
        book.save(path)


@pytest.mark.only_on("sqlite", "postgresql")
@pytest.mark.parametrize("name", ["in.csv", "in.xlsx", "in.xls"])
def test_every_format_gives_the_same_rows_in_an_ascii_locale_and_a_far_zone(job, database, name):
    project = job(
        file=name,
        more="steps: [{validate: Item, where: N < 0, message: '{K}', reject: false}, apply: Item]",
    )
    save(project.folder / name)
    foreign = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "TZ": "Pacific/Apia"}
    subprocess.run(
        [*DTU, "run", project.path], env=os.environ | foreign, check=True, capture_output=True
    )
    assert database.rows("SELECT * FROM item ORDER BY D DESC") == ROWS


@on_sqlite
@pytest.mark.parametrize(
    "content",
    ['K,D,N\n"' + "x" * 50_000_000, "K,D,N" + ",c" * 5000 + "\n"],
    ids=["cell", "columns"],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(job, content):
    project = job()
    project.write("in.csv", content)
    done = subprocess.run(
        [*DTU, "run", project.path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "limit" in done.stdout) == (1, True)


@pytest.mark.only_on("postgresql")
@pytest.mark.slow
@pytest.mark.thorough
def test_million_bad_rows_end_in_a_short_summary_in_flat_memory(job):
    project = job()
    with (project.folder / "in.csv").open("w") as file:
        file.write("K,D,N\n")
        file.writelines(f"{n},soon,\n" if n % 4 else f"{n},,{n} kg\n" for n in range(1_000_000))
    status, megabytes, output = peak_megabytes([*DTU, "run", project.path])
    assert (status, megabytes < 500, len(output.splitlines()) < 50) == (1, True, True)
    by_reason = [line.split()[-1] for line in output.splitlines() if line.startswith("rejected: ")]
    assert by_reason == ["750,000", "250,000"]
