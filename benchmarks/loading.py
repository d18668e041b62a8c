"""A first load and a nightly reload on PostgreSQL: dtu, hand-written SQL, dlt and pandas."""

import sys
from collections import defaultdict

from benchmarks import employees, measuring

ROWS = 1_000_000
HAND, PLAIN, DTU, HASH, DLT, PANDAS = "hand", "plain", "dtu", "dtu, changes: hash", "dlt", "pandas"
FIRST, RELOAD = "First load", "Reload, 1% changed"
LIMITS = [
    (FIRST, DTU, HAND, 1.3),
    (RELOAD, DTU, HAND, 1.5),
    (RELOAD, DTU, DLT, 1),
    (RELOAD, HASH, HAND, 0.8),
]

_WITH_CODES = """(SELECT e.*, d.code AS department, s.code AS status FROM employee e
    JOIN department d ON d.id = e.department_id JOIN status s ON s.id = e.status_id) AS e"""


def load(bench, contender, file):
    if contender in (DTU, HASH):
        return bench.run_job(employees.job(file, "changes: hash" * (contender == HASH)))
    return bench.run_rival(contender, file)


def digest(database, contender, rows, cents):
    """Of every value, to hold against the other contenders'."""
    employees.check(database, rows, cents, "dlt.employee" if contender == DLT else "employee")
    table = "dlt.employee" if contender == DLT else _WITH_CODES
    return database.value(f"SELECT SUM(hashtext(ROW({employees.HEADER})::text)) FROM {table}")


def main():
    options = measuring.arguments(__doc__, ROWS, ["postgresql"], rounds=3)
    measuring.print_conditions(options.database)
    costs, digests = defaultdict(list), defaultdict(set)
    with measuring.bench(options.database) as server:
        files = {FIRST: server.folder / "first.csv", RELOAD: server.folder / "reload.csv"}
        cents = {
            case: employees.write_csv(file, options.rows, raise_every=100 * (case == RELOAD))
            for case, file in files.items()
        }
        for contender in [HAND, PLAIN, DTU, HASH, DLT, PANDAS] * options.rounds:
            with server.beside() as bench:
                employees.create(bench.database)
                for case, file in files.items():
                    # As a day's autovacuum would.
                    bench.database.run("VACUUM ANALYZE" + " department, status" * (case == FIRST))
                    costs[case, contender].append(cost := load(bench, contender, file))
                    print(f"{case:19} {contender:19} {cost}", flush=True)
                    if options.profile and contender in (DTU, HASH):
                        bench.print_profile()
                    digests[case].add(digest(bench.database, contender, options.rows, cents[case]))
                    assert len(digests[case]) == 1, f"{contender} has loaded other values"
    medians = {key: measuring.median(each) for key, each in sorted(costs.items())}
    print("Medians, and their ratio to hand-written:")
    for (case, contender), cost in medians.items():
        print(f"{case:19} {contender:19} {cost.wall / medians[case, HAND].wall:5.2f} {cost}")
    met = [
        measuring.verdict(
            f"{case}: {own} to {other}", medians[case, own].wall / medians[case, other].wall, limit
        )
        for case, own, other, limit in LIMITS
    ]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
