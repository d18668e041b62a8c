"""What a consultant would write instead. Each is a process: `-m benchmarks.rivals NAME URL FILE`.

Each imports only what it needs, as its start-up is part of its time.
"""

import os
import sys
import tempfile
from pathlib import Path

PLAIN = ["first_name", "last_name", "email", "phone", "born", "hired", "salary", "hours", "active"]
WRITTEN = [*PLAIN, "department_id", "status_id"]
STAGE = """
CREATE UNLOGGED TABLE stage (
    code text, first_name text, last_name text, email text, phone text, born date, hired date,
    salary numeric(10,2), hours integer, active boolean, department text, status text)
"""
LOOKED_UP = """
stage s LEFT JOIN department d ON d.code = s.department LEFT JOIN status t ON t.code = s.status
"""


def listed(names, table=""):
    return ", ".join(f"{table}{name}" for name in names)


def merge(connection):
    """One join finds the new and the changed rows. The session has the settings of dtu's."""
    given = f"{listed(PLAIN, 's.')}, d.id, t.id"
    named = f"{listed(PLAIN, 's.')}, d.id AS department_id, t.id AS status_id"
    insert = f"INSERT INTO employee (code, {listed(WRITTEN)})"
    connection.execute("SET work_mem = '64MB'; SET random_page_cost = 1.1; SET jit = off")
    connection.execute("ANALYZE stage (code, department, status)")
    if not connection.execute("SELECT 1 FROM employee LIMIT 1").fetchall():
        connection.execute(f"{insert} SELECT s.code, {given} FROM {LOOKED_UP}; DROP TABLE stage")
        return
    connection.execute(f"""
        CREATE TEMPORARY TABLE delta AS SELECT e.id, s.code, {named}
        FROM {LOOKED_UP} LEFT JOIN employee e ON e.code = s.code
        WHERE e.id IS NULL OR ({given}) IS DISTINCT FROM ({listed(WRITTEN, "e.")});
        ANALYZE delta (id);
        UPDATE employee e SET ({listed(WRITTEN)}) = ({listed(WRITTEN, "s.")})
        FROM delta s WHERE s.id = e.id;
        {insert} SELECT code, {listed(WRITTEN)} FROM delta WHERE id IS NULL;
        DROP TABLE stage""")


def merge_plainly(connection):
    """As most people write it, and with the server's own settings."""
    given = f"{listed(PLAIN, 's.')}, d.id, t.id"
    connection.execute(f"""
        ANALYZE stage;
        UPDATE employee e SET ({listed(WRITTEN)}) = ({given}) FROM {LOOKED_UP}
        WHERE e.code = s.code AND ({given}) IS DISTINCT FROM ({listed(WRITTEN, "e.")});
        INSERT INTO employee (code, {listed(WRITTEN)}) SELECT s.code, {given} FROM {LOOKED_UP}
        WHERE NOT EXISTS (SELECT 1 FROM employee e WHERE e.code = s.code);
        DROP TABLE stage""")


def by_hand(url, file, then=merge):
    import psycopg

    with psycopg.connect(url) as connection, Path(file).open("rb") as data:
        connection.execute(STAGE)
        with connection.cursor().copy("COPY stage FROM STDIN (FORMAT csv, HEADER)") as copy:
            while block := data.read(2**20):
                copy.write(block)
        then(connection)


def by_plain(url, file):
    by_hand(url, file, merge_plainly)


def by_pandas(url, file):
    import pandas as pd
    import psycopg

    with psycopg.connect(url) as connection:
        connection.execute(STAGE)
        connection.commit()
        frame = pd.read_csv(file, dtype={"phone": str}, parse_dates=["born", "hired"])
        through = url.replace("postgresql:", "postgresql+psycopg:")
        frame.to_sql("stage", through, if_exists="append", index=False, chunksize=50_000)
        merge(connection)


def by_dlt(url, file, file_format="parquet", strategy="upsert"):
    """Into a table of its own, which has no index and no foreign key. It looks nothing up."""
    os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
    os.environ["DESTINATION__POSTGRES__CREATE_INDEXES"] = "false"
    os.environ["DATA_WRITER__DISABLE_COMPRESSION"] = "true"
    os.environ["DATA_WRITER__FILE_MAX_ITEMS"] = "250000"  # so that both cores load
    import dlt
    import pyarrow as pa
    from pyarrow import csv

    types = {"phone": pa.string(), "salary": pa.decimal128(10, 2)}
    batches = csv.open_csv(
        file,
        csv.ReadOptions(block_size=2**24),
        convert_options=csv.ConvertOptions(column_types=types),
    )
    destination = dlt.destinations.postgres(url.replace("@", ":trusted@"))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DLT_DATA_DIR"] = folder
        dlt.pipeline("employees", folder, destination=destination, dataset_name="dlt").run(
            (batch for batch in batches),
            table_name="employee",
            primary_key="code",
            write_disposition={"disposition": "merge", "strategy": strategy},
            loader_file_format=file_format,
        )


def by_executemany(url, file):
    import csv
    import sqlite3

    connection = sqlite3.connect(url.removeprefix("sqlite:///"))
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON")
    departments = dict(connection.execute("SELECT code, id FROM department"))
    statuses = dict(connection.execute("SELECT code, id FROM status"))
    upsert = f"""
        INSERT INTO employee (code, {listed(WRITTEN)}) VALUES (?{", ?" * len(WRITTEN)})
        ON CONFLICT (code) DO UPDATE SET ({listed(WRITTEN)}) = ({listed(WRITTEN, "excluded.")})"""
    with connection, Path(file).open(encoding="utf-8", newline="") as data:
        rows = csv.reader(data)
        next(rows)
        connection.executemany(
            upsert, ((*r[:9], r[9] == "true", departments[r[10]], statuses[r[11]]) for r in rows)
        )
    connection.close()


def by_read_excel(_, file):
    import pandas as pd

    print(len(pd.read_excel(file)))


if __name__ == "__main__":
    globals()[f"by_{sys.argv[1]}"](*sys.argv[2:])
