"""How long the pages take to open: python -m benchmarks.report_page [ROWS]

A real Airflow loads a file into SQLite, in which that many rows are bad and a tenth as many good.
It then loads that many good rows, and previews a file that changes each of them.
Headless Chromium logs in, and opens the first run's report and the preview.
"""

import csv
import shutil
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from benchmarks import employees
from tests.support.airflow_server import Server
from tests.support.browser import chromium_page, log_in

LIMIT_SECONDS = 1
REPEATS = 7
FAULTS = {"born": "31.02.{}", "salary": "about {}", "hours": "{} h", "active": "maybe {}"}


def prepare(folder, rejects):
    with closing(sqlite3.connect(folder / "hr.db")) as database:
        database.executescript(";".join(employees.schema("INTEGER PRIMARY KEY")))
    job = "datasources: {db: sqlite:///hr.db}" + employees.job("people.csv")
    (folder / "job.yaml").write_text(f"{job}rejects: {{accept: {rejects}}}\n")
    with (folder / "people.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(employees.COLUMNS)
        for number, row in enumerate(employees.employees(rejects + rejects // 10)):
            if number < rejects:
                column, value = list(FAULTS.items())[number % len(FAULTS)]
                row[employees.COLUMNS.index(column)] = value.format(number)
            writer.writerow(row)


def write_good_rows(folder, count, raise_):
    with (folder / "people.csv").open("w", encoding="utf-8", newline="") as file:
        writer, salary = csv.writer(file), employees.COLUMNS.index("salary")
        writer.writerow(employees.COLUMNS)
        for number, row in enumerate(employees.employees(count)):
            row[salary] = f"{number + raise_}.25"
            writer.writerow(row)


def opening(page, url, section, expected):
    """Seconds from the request to the load event."""
    page.goto("about:blank")
    started = time.perf_counter()
    page.goto(url)
    seconds = time.perf_counter() - started
    assert expected in page.inner_text(f"#{section} .pager"), page.inner_text("body")
    return seconds


def measure(page, server, run, section, queries):
    """Gives the median of the first query."""
    url = f"{server.url}/dtu/dags/employees/runs/{quote(run.id)}/report"
    medians = []
    for what, query, expected in queries:
        times = [opening(page, url + query, section, expected) for _ in range(REPEATS)]
        medians.append(statistics.median(times))
        print(f"{f'{section}, {what}':24}{medians[-1]:5.2f} s, slowest {max(times):.2f} s")
    return medians[0]


def main(rows):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "job")
        folder.mkdir()
        prepare(folder, rows)
        with Server(Path(name)) as server, chromium_page(shutil.which("chromium")) as page:
            server.deploy("employees", folder=folder)
            run = server.trigger("employees")
            assert run.end() == "success", run.log("finalize")
            write_good_rows(folder, rows, 0)
            assert server.trigger("employees").end() == "success"
            write_good_rows(folder, rows, 1)
            preview = server.trigger("employees", preview=True)
            assert preview.end() == "success", preview.log("build")
            print(f"{'making the preview':24}{preview.task('build')['duration']:5.1f} s")
            log_in(page, server)
            of_problems = [
                ("first page", "", f"of {rows:,}"),
                ("last page", f"?page={rows}", f"to {rows:,}"),
                ("search", f"?search=maybe+{rows // 4 * 4 - 1}", "1 to 1 of 1"),
            ]
            of_records = [
                ("first page", "", f"of {rows:,}"),
                ("last page", f"?record_page={rows}", f"to {rows:,}"),
                ("search", f"?record_search={rows}.25", "1 to 1 of 1"),
            ]
            medians = [
                measure(page, server, run, "problems", of_problems),
                measure(page, server, preview, "records", of_records),
            ]
    return max(medians) >= LIMIT_SECONDS


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000))
