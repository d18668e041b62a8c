"""A million changes from a file, from PostgreSQL's log and from RabbitMQ: their memory."""

import json
import sys
from contextlib import ExitStack, closing

from benchmarks import measuring
from tests.support import postgres, rabbitmq
from tests.support.databases import Postgres
from tests.support.project import DTU

ROWS, LIMIT_MEGABYTES = 1_000_000, 500
TABLE = "CREATE TABLE item (code integer PRIMARY KEY, n integer, name text)"
FILL = "INSERT INTO item SELECT n, 0, 'name ' || n FROM generate_series(0, {} - 1) n"
JOB = """
job: feeds
datasources: {{db: "{target}", other: "{other}"}}
sources:
  In: {{{origin}, fields: {{code: integer, n: integer, name: text{fields}}}}}
staging:
  Item: {{table: item, key: code, from: In, fields: {{n: n, name: name}}{operation}}}
"""
WITH_ACTIONS = {
    "fields": ", op: text, seq: integer",
    "operation": ", operation: {from: op, sequence: seq}",
}


def changes(rows):
    """Each of half as many keys is updated. Then half of them are deleted, and half updated."""
    for seq in range(rows):
        code, is_last = seq % (rows // 2), seq >= rows // 2
        action = "D" if is_last and code % 2 else "U"
        yield {"op": action, "seq": seq, "code": code, "n": 1 + is_last, "name": f"name {code}"}


def from_file(bench, rows, _):
    with (bench.folder / "in.jsonl").open("w") as file:
        file.writelines(json.dumps(each) + "\n" for each in changes(rows))
    return {"other": "none", "origin": "file: in.jsonl", **WITH_ACTIONS}


def from_queue(bench, rows, stack):
    broker = rabbitmq.RabbitMq(rabbitmq.find_program())
    stack.callback(broker.remove)
    broker.send("in", map(json.dumps, changes(rows)))
    while broker.count("in") < rows:
        pass
    stack.callback(lambda: print("  left in the queue:", broker.count("in")))
    return {"other": broker.url, "origin": "datasource: other, queue_in: in", **WITH_ACTIONS}


def from_log(bench, rows, stack):
    server = postgres.PostgresServer(postgres.find_programs(), logical=True)
    stack.callback(server.remove)
    source = stack.enter_context(closing(Postgres(server)))
    source.execute(f"{TABLE};\n{FILL.format(rows // 2)}")
    origin = "datasource: other, table: item, changes: log"
    job = {"other": source.target, "origin": origin, "fields": "", "operation": ""}
    run(bench, job)
    source.run("UPDATE item SET n = 1; DELETE FROM item WHERE code % 2 = 1; UPDATE item SET n = 2")
    return job


def run(bench, job):
    (path := bench.folder / "job.yaml").write_text(JOB.format(target=bench.database.target, **job))
    return bench.run([*DTU, "run", path])


def main():
    options = measuring.arguments(__doc__, ROWS, ["postgresql"])
    measuring.print_conditions(options.database)
    met = []
    with measuring.bench(options.database) as server:
        for prepare in (from_file, from_log, from_queue):
            with server.beside() as bench, ExitStack() as stack:
                bench.database.execute(f"{TABLE};\n{FILL.format(options.rows // 2)};\nANALYZE")
                cost = run(bench, prepare(bench, options.rows, stack))
                print(f"{prepare.__name__:11}{cost}", flush=True)
                if options.profile:
                    bench.print_profile()
                left = bench.database.rows("SELECT COUNT(*), MIN(n), MAX(code % 2) FROM item")
                assert left == [(options.rows // 4, 2, 0)], left
                met.append(
                    measuring.verdict("  Peak memory in MB", cost.megabytes, LIMIT_MEGABYTES)
                )
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
