"""`dtu report --rejects` for a run with many rejects, against XlsxWriter alone on the same rows."""

import sys

import openpyxl
import xlsxwriter

from benchmarks import employees, measuring, report_page
from tests.support.project import DTU

ROWS = 100_000
LIMIT_SECONDS = 8


def write_plainly(path, rows):
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        for line, row in enumerate(rows):
            sheet.write_row(line, 0, row)


def main():
    options = measuring.arguments(__doc__, ROWS, ["sqlite"], rounds=3)
    measuring.print_conditions(options.database)
    with measuring.bench(options.database) as bench:
        job, path = bench.folder / "job.yaml", bench.folder / "rejects.xlsx"
        report_page.prepare(bench.folder, options.rows)
        bench.run([*DTU, "run", job])
        rows = [["a reason", *row, "people.csv", 1] for row in employees.employees(options.rows)]
        own, plain = [], []
        for _ in range(options.rounds):
            own.append(bench.run([*DTU, "report", job, "--rejects", path]))
            with bench.measured() as cost:
                write_plainly(bench.folder / "plain.xlsx", rows)
            plain.append(cost)
            print(f"dtu        {own[-1]}\nXlsxWriter {cost}", flush=True)
        sheet = openpyxl.load_workbook(path, read_only=True)["People"]
        assert sum(1 for _ in sheet.iter_rows(values_only=True)) == options.rows + 1
    limit = round(max(LIMIT_SECONDS, measuring.median(plain).wall), 1)
    return not measuring.verdict("Seconds", measuring.median(own).wall, limit)


if __name__ == "__main__":
    sys.exit(main())
