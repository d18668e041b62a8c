"""Each feature at one and at ten times the size: its CPU time must grow no faster, and its memory
stay within the bound. Mappings and organisation data have benchmarks of their own."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta

from benchmarks import measuring
from tests.support.project import DTU

ROWS = 10_000
LIMIT, LIMIT_MEGABYTES = 12, 500
SCHEMA = """
CREATE TABLE team (id GENERATED, code VARCHAR(12) NOT NULL UNIQUE);
CREATE TABLE item (
    id GENERATED, code VARCHAR(12) NOT NULL, n INTEGER, other INTEGER, gone INTEGER,
    since DATE, until DATE, UNIQUE ({key}))
"""
JOB = """
job: growth
rejects: {{accept: 100%, stop: 100%}}
sources:
  In:
    {origin}
    fields: {{code: text, n: integer, word: text, since: date}}
    {source}
staging:
  Team: {{table: team, key: code}}
  Item:
    table: item
    from: In
    key: [{key}]
    fields: {{n: n, {fields}}}
    {staging}
{job}
"""
Lines = Callable[[int], str]


def plain(n):
    return f"c{n},{n},,"


def raised(n):
    return f"c{n},{n + 1},,"


def every_other(n):
    return plain(n) * (n % 2)


def period(n):
    return f"c{n // 10},{n},,{date(2000, 1, 1) + timedelta(days=n % 10)}"


@dataclass
class Feature:
    """`count` is a query that must then give `share` times the size."""

    count: str
    share: float = 1
    lines: Lines = plain
    before: Lines | None = None
    """The lines of an earlier run."""
    command: tuple[str, ...] = ("run",)
    key: str = "code"
    origin: str = "file: in.csv"
    source: str = ""
    fields: str = ""
    staging: str = ""
    job: str = ""
    sql: str = ""


def items(where="1 = 1"):
    return f"SELECT COUNT(*) FROM item WHERE {where}"


def rule(step):
    return f"steps: [{{apply: Item}}, {step}]"


RAISED = items("code = 'c' || (n - 1)")
LEGACY = """CREATE TABLE legacy AS
    WITH RECURSIVE s (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n + 1 < {rows})
    SELECT 'c' || n AS code, n, '' AS word, '' AS since FROM s"""
BOSS = "other: {lookup: Item, from: word}"
FEATURES = {
    "insert": Feature(items()),
    "all work tables": Feature(items(), job="full_work_tables: true"),
    "update": Feature(RAISED, lines=raised, before=plain),
    "hash": Feature(RAISED, lines=raised, before=plain, source="changes: hash"),
    "watermark": Feature(
        items(), origin="query: SELECT * FROM legacy", source="changes: {watermark: n}", sql=LEGACY
    ),
    "partitions": Feature(items(), source="partitions: {by: hash, key: code, count: 4}"),
    "commit_every": Feature(items(), job="commit_every: 5000"),
    "rejects by type": Feature(items(), 0.5, lambda n: plain(n) if n % 2 else f"c{n},x,,"),
    "rejects by lookup": Feature(
        items(),
        0.5,
        lambda n: plain(n) if n % 2 else f"c{n},1,t{n},",
        fields="other: {lookup: Team, from: word}",
    ),
    "auto_add": Feature(
        "SELECT COUNT(*) FROM team",
        0.5,
        lambda n: f"c{n},1,t{n // 2},",
        fields="other: {lookup: Team, from: word, auto_add: true}",
    ),
    "lookup in itself": Feature(items("other > 0"), 1, lambda n: f"c{n},1,c{n // 2},", fields=BOSS),
    "duplicates": Feature(items(), 0.5, lambda n: f"c{n // 2},{n},,", staging="duplicates: last"),
    "field rule": Feature(items("other = n + 1"), fields="other: {rule: n + 1}"),
    "absent, marked": Feature(
        items("gone = 1"), 0.5, every_other, plain, staging="absent: {set: {gone: 1}, limit: 100%}"
    ),
    "absent, deleted": Feature(
        items(), 0.5, every_other, plain, staging="absent: {delete: true, limit: 100%}"
    ),
    "former key": Feature(
        items("code LIKE 'd%'"), 1, lambda n: f"d{n},{n},c{n},", plain, staging="former_key: word"
    ),
    "feed": Feature(
        items(), 0.5, lambda n: f"c{n},{n},{'UD'[n % 2]},", plain, staging="operation: word"
    ),
    "feed, new keys": Feature(
        items("code LIKE 'd%'"),
        0.5,
        lambda n: f"{'cd'[n % 2]}{n // 2},{n},{'BU'[n % 2]},",
        plain,
        staging="operation: {from: word, before: B}",
    ),
    "periods": Feature(
        items("until IS NULL"),
        0.1,
        period,
        key="code, since",
        staging="periods: {from: since, to: until}",
    ),
    "unique shift": Feature(
        RAISED, lines=raised, before=plain, sql="CREATE UNIQUE INDEX one_n ON item (n)"
    ),
    "update rule": Feature(
        items("gone = 1"),
        job=rule("{update_rule: r, table: item, query: 'SELECT id, 1 AS gone_New FROM item'}"),
    ),
    "insert rule": Feature(
        "SELECT COUNT(*) FROM team",
        job=rule("{insert_rule: r, table: team, key: code, query: 'SELECT code FROM item'}"),
    ),
    "delete rule": Feature(
        items(),
        0.5,
        job=rule("{delete_rule: r, table: item, query: 'SELECT id FROM item WHERE n % 2 = 0'}"),
    ),
    "export": Feature(items(), job=rule("{export: out.csv, query: 'SELECT * FROM item'}")),
    "preview": Feature(RAISED, 0, raised, plain, ("preview",)),
    "undo": Feature(items(), 0, before=plain, command=("undo", "--yes")),
    "forget": Feature(
        "SELECT COUNT(*) + 1 FROM tDTUItem",
        before=plain,
        command=("forget", "Item", "c7", "--yes"),
    ),
}


def measure(server, feature, rows):
    with server.beside() as bench:
        job, file = bench.folder / "job.yaml", bench.folder / "in.csv"
        head = f'datasources: {{db: "{bench.database.target}"}}'
        job.write_text(head + JOB.format(**vars(feature)))
        statements = [SCHEMA.format(key=feature.key), feature.sql.format(rows=rows)]
        bench.database.execute(";\n".join(filter(None, statements)))
        for lines, command in ((feature.before, ("run",)), (feature.lines, feature.command)):
            if lines:
                file.write_text(
                    "\n".join(["code,n,word,since", *filter(None, map(lines, range(rows)))])
                )
                bench.database.run("ANALYZE")
                cost = bench.run([*DTU, command[0], job, *command[1:]])
        assert bench.database.value(feature.count) == round(feature.share * rows), bench.output
    return cost


def main():
    options = measuring.arguments(__doc__, ROWS)
    measuring.print_conditions(options.database)
    met = []
    with measuring.bench(options.database) as server:
        for name, feature in FEATURES.items():
            small, large = (measure(server, feature, options.rows * times) for times in (1, 10))
            print(f"{name:18}{small}\n{'':18}{large}", flush=True)
            met.append(measuring.verdict("  CPU, large to small", large.cpu / small.cpu, LIMIT))
            met.append(measuring.verdict("  Peak memory in MB", large.megabytes, LIMIT_MEGABYTES))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
