"""A whole load of a workbook that has error cells, against `pandas.read_excel` alone."""

import sys
from datetime import date
from decimal import Decimal

import xlsxwriter

from benchmarks import employees, measuring

ROWS = 200_000
ERROR_EVERY = 1000
REJECTS = 3  # the exit status


def write_workbook(path, count):
    """With shared strings and typed cells, as Excel saves. Gives the good rows' cents."""
    cents = 0
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, employees.COLUMNS)
        for line, row in enumerate(employees.employees(count), 1):
            typed = [*map(date.fromisoformat, row[5:7]), Decimal(row[7]), int(row[8])]
            sheet.write_row(line, 0, [*row[:5], *typed, row[9] == "true", *row[10:]])
            if line % ERROR_EVERY:
                cents += int(typed[2] * 100)
            else:
                sheet.write_formula(line, 7, "=1/0", None, "#DIV/0!")
    return cents


def main():
    options = measuring.arguments(__doc__, ROWS, rounds=3)
    measuring.print_conditions(options.database)
    errors, theirs, ours = options.rows // ERROR_EVERY, [], []
    with measuring.bench(options.database) as first:
        file = first.folder / "people.xlsx"
        cents = write_workbook(file, options.rows)
        for _ in range(options.rounds):
            with first.beside() as bench:
                theirs.append(bench.run_rival("read_excel", file))
                assert bench.output == str(options.rows), bench.output
                employees.create(bench.database)
                ours.append(bench.run_job(employees.job(file), REJECTS))
                print(f"read_excel {theirs[-1]}\ndtu        {ours[-1]}", flush=True)
                if options.profile:
                    bench.print_profile()
                employees.check(bench.database, options.rows - errors, cents)
                rejects = "SELECT COUNT(*) FROM tzDTUProblem WHERE Reason = 'is an error cell'"
                assert bench.database.value(rejects) == errors
    plain, own = measuring.median(theirs), measuring.median(ours)
    print(f"Medians:\nread_excel {plain}\ndtu        {own}")
    return not measuring.verdict("dtu run to read_excel", own.wall / plain.wall, 1)


if __name__ == "__main__":
    sys.exit(main())
