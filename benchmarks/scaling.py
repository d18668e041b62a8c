"""Ten times the rows: a first load, and a reload into a table that has no index on its key."""

import sys

from benchmarks import employees, measuring

ROWS = 10_000_000
LIMIT, LIMIT_MEGABYTES = 12, 500


def load(server, options, rows, *, indexed):
    """The last of the loads: the first one, or without an index the reload after it."""
    file = server.folder / "people.csv"
    with server.beside() as bench:
        employees.create(bench.database, indexed=indexed)
        for raise_every in [0] if indexed else [0, 100]:
            cents = employees.write_csv(file, rows, raise_every=raise_every)
            cost = bench.run_job(employees.job(file))
            employees.check(bench.database, rows, cents)
        print(f"{rows:10,} rows, {'first load' if indexed else 'no index':10} {cost}", flush=True)
        if options.profile:
            bench.print_profile()
    return cost


def main():
    options = measuring.arguments(__doc__, ROWS)
    measuring.print_conditions(options.database)
    met = []
    with measuring.bench(options.database) as server:
        for name, rows in (("No index", options.rows // 10), ("First load", options.rows)):
            small, large = (
                load(server, options, size, indexed=name != "No index")
                for size in (rows // 10, rows)
            )
            met.append(measuring.verdict(f"{name}, large to small", large.wall / small.wall, LIMIT))
    met.append(measuring.verdict("Peak memory in MB", large.megabytes, LIMIT_MEGABYTES))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
