"""Each row of a table takes the unique value that the next one gives up, at two sizes."""

import sys

from benchmarks import measuring

ROWS = 10_000
LIMIT = 12
SCHEMA = "CREATE TABLE place (id GENERATED, code VARCHAR(9) NOT NULL UNIQUE, pos INTEGER UNIQUE)"
JOB = """
job: places
sources: {In: {file: places.csv, fields: {code: text, pos: integer}}}
staging: {Place: {table: place, key: code, from: In, fields: {pos: pos}}}
"""


def shift(server, rows):
    with server.beside() as bench:
        bench.database.execute(SCHEMA)
        for offset in (0, 1):
            lines = "".join(f"c{number},{number + offset}\n" for number in range(rows))
            (bench.folder / "places.csv").write_text(f"code,pos\n{lines}")
            cost = bench.run_job(JOB)
        totals = bench.database.rows("SELECT COUNT(*), MIN(pos), MAX(pos) FROM place")
        assert totals == [(rows, 1, rows)], totals
    print(f"{rows:10,} rows {cost}", flush=True)
    return cost


def main():
    options = measuring.arguments(__doc__, ROWS)
    measuring.print_conditions(options.database)
    with measuring.bench(options.database) as server:
        small, large = (shift(server, rows) for rows in (options.rows, options.rows * 10))
    return not measuring.verdict("CPU, large to small", large.cpu / small.cpu, LIMIT)


if __name__ == "__main__":
    sys.exit(main())
