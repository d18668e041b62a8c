"""How long the report's page takes to open: python -m benchmarks.report_page [REJECTS]

A real Airflow loads a file into SQLite, in which that many rows are bad and a tenth as many good.
Headless Chromium then logs in, and opens the page.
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


def opening(page, url, expected):
    """Seconds from the request to the load event."""
    page.goto("about:blank")
    started = time.perf_counter()
    page.goto(url)
    seconds = time.perf_counter() - started
    assert expected in page.inner_text("#problems .pager"), page.inner_text("body")
    return seconds


def main(rejects):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "job")
        folder.mkdir()
        prepare(folder, rejects)
        with Server(Path(name)) as server, chromium_page(shutil.which("chromium")) as page:
            server.deploy("employees", folder=folder)
            run = server.trigger("employees")
            assert run.end() == "success", run.log("finalize")
            log_in(page, server)
            url = f"{server.url}/dtu/dags/employees/runs/{quote(run.id)}/report"
            print(f"{'the very first request':24}{opening(page, url, f'of {rejects:,}'):5.2f} s")
            medians = {}
            for what, query, expected in [
                ("first page", "", f"of {rejects:,}"),
                ("last page", f"?page={rejects}", f"to {rejects:,}"),
                ("search", f"?search=maybe+{rejects // 4 * 4 - 1}", "1 to 1 of 1"),
            ]:
                times = [opening(page, url + query, expected) for _ in range(REPEATS)]
                medians[what] = statistics.median(times)
                print(f"{what:24}{medians[what]:5.2f} s, slowest {max(times):.2f} s")
    return medians["first page"] >= LIMIT_SECONDS


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000))
