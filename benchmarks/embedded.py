"""A load into SQLite, against a plain `executemany` upsert."""

import sys

from benchmarks import employees, measuring

ROWS = 1_000_000
LIMIT = 2


def main():
    options = measuring.arguments(__doc__, ROWS, ["sqlite"], rounds=3)
    measuring.print_conditions(options.database)
    costs = {"executemany": [], "dtu": []}
    with measuring.bench(options.database) as first:
        file = first.folder / "people.csv"
        cents = employees.write_csv(file, options.rows)
        for name in [*costs] * options.rounds:
            with first.beside() as bench:
                employees.create(bench.database)
                is_own = name == "dtu"
                cost = bench.run_job(employees.job(file)) if is_own else bench.run_rival(name, file)
                costs[name].append(cost)
                print(f"{name:11} {cost}", flush=True)
                if options.profile and is_own:
                    bench.print_profile()
                employees.check(bench.database, options.rows, cents)
    plain, own = map(measuring.median, costs.values())
    print(f"Medians:\nexecutemany {plain}\ndtu         {own}")
    return not measuring.verdict("dtu to executemany", own.wall / plain.wall, LIMIT)


if __name__ == "__main__":
    sys.exit(main())
