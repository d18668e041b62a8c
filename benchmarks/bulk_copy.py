"""The client's CPU for a first load into the server of DTU_TEST_MSSQL_URL, against PostgreSQL."""

import os
import statistics
import sys
from contextlib import closing

from benchmarks import employees, measuring
from tests.support.mssql import Mssql

ROWS = 100_000
LIMIT = 2


def client_seconds(bench, file, rows):
    for statement in employees.schema():
        bench.database.execute(statement)
    cost = bench.run_job(employees.job(file))
    assert bench.database.value("SELECT COUNT(*) FROM employee") == rows
    print(f"{bench.database.dialect:12} client {cost.client:.2f} s", flush=True)
    return cost.client


def main():
    options = measuring.arguments(__doc__, ROWS, ["postgresql"], rounds=3)
    url = os.environ.get("DTU_TEST_MSSQL_URL") or sys.exit("Set DTU_TEST_MSSQL_URL.")
    own, theirs = [], []
    with measuring.bench("postgresql") as server:
        employees.write_csv(file := server.folder / "in.csv", options.rows)
        for _ in range(options.rounds):
            with server.beside() as bench:
                # Both have an Airflow connection, so that both pay for importing Airflow.
                os.environ["AIRFLOW_CONN_BENCH"] = bench.database.target.replace("ql:", ":", 1)
                bench.database.target = "bench"
                theirs.append(client_seconds(bench, file, options.rows))
            with closing(Mssql(url)) as database:
                bench = measuring.Bench(server.folder, database)
                own.append(client_seconds(bench, file, options.rows))
    ratio = statistics.median(own) / statistics.median(theirs)
    return not measuring.verdict("SQL Server to PostgreSQL", ratio, LIMIT)


if __name__ == "__main__":
    sys.exit(main())
