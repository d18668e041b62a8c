"""What a call costs before it has rows to work on."""

import subprocess
import sys

from benchmarks import employees, measuring
from tests.support.project import DTU

ROWS = 100
LIMIT_HELP, LIMIT_JOB = 0.3, 2


def main():
    options = measuring.arguments(__doc__, ROWS, rounds=9)
    measuring.print_conditions(options.database)
    helps, jobs = [], []
    with measuring.bench(options.database) as first:
        file = first.folder / "people.csv"
        cents = employees.write_csv(file, options.rows)
        for _ in range(options.rounds):
            with first.beside() as bench:
                with bench.measured() as cost:
                    assert b"Usage: dtu" in subprocess.check_output([*DTU, "--help"])
                helps.append(cost)
                employees.create(bench.database)
                jobs.append(bench.run_job(employees.job(file)))
                employees.check(bench.database, options.rows, cents)
    met = [
        measuring.verdict("Seconds of dtu --help", measuring.median(helps).wall, LIMIT_HELP),
        measuring.verdict("Seconds of a first run", measuring.median(jobs).wall, LIMIT_JOB),
    ]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
