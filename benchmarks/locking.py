"""How long a reload locks the base table, and an application's slowest write meanwhile.

The application writes a row that the reload changes, again and again.
"""

import statistics
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import psycopg

from benchmarks import employees, loading, measuring

LIMIT = 2
PAUSE_SECONDS = 0.005
WRITE = "UPDATE employee SET phone = phone WHERE code = 'E00000000'"
LOCKS = """
SELECT 1 FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE relation = 'employee'::regclass AND mode <> 'AccessShareLock'
    AND backend_type = 'client backend' AND application_name <> 'application'
"""


def repeat(url, sql, done):
    """Gives each try's start, its seconds, and its number of rows."""
    tries = []
    with psycopg.connect(url, autocommit=True, application_name="application") as connection:
        while not done.wait(PAUSE_SECONDS):
            started = time.perf_counter()
            rows = connection.execute(sql).rowcount
            tries.append((started, time.perf_counter() - started, rows))
    return tries


def watched_reload(bench, contender, file):
    """Gives the seconds from the first lock to the last, and those of the slowest write."""
    done = Event()
    with ThreadPoolExecutor() as pool:
        looks, writes = (
            pool.submit(repeat, bench.database.target, sql, done) for sql in (LOCKS, WRITE)
        )
        try:
            loading.load(bench, contender, file)
        finally:
            done.set()
    locked = [started for started, _, rows in looks.result() if rows]
    return locked[-1] - locked[0], max(seconds for _, seconds, _ in writes.result())


def main():
    options = measuring.arguments(__doc__, loading.ROWS, ["postgresql"], rounds=3)
    measuring.print_conditions(options.database)
    figures = defaultdict(list)
    with measuring.bench(options.database) as bench:
        files = [bench.folder / "first.csv", bench.folder / "raised.csv"]
        cents = [
            employees.write_csv(f, options.rows, raise_every=100 * n) for n, f in enumerate(files)
        ]
        employees.create(bench.database)
        loading.load(bench, loading.HAND, files[0])
        for contender in [loading.HAND, loading.DTU] * options.rounds:
            turn = int(contender == loading.HAND)  # each takes back what the other has changed
            bench.database.run("VACUUM ANALYZE")
            figures[contender].append(found := watched_reload(bench, contender, files[turn]))
            print("{:4} locked {:.2f} s, slowest write {:.2f} s".format(contender, *found))
            employees.check(bench.database, options.rows, cents[turn])
    hand, own = ([*map(statistics.median, zip(*each, strict=True))] for each in figures.values())
    met = [
        measuring.verdict(f"{what}, dtu to hand-written", own[index] / hand[index], LIMIT)
        for index, what in enumerate(["Time locked", "Slowest write"])
    ]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
