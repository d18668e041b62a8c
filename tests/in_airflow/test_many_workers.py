"""A partitioned job under the Celery executor, while one of two workers dies."""

import shutil

import pytest

from tests.conftest import require
from tests.support.airflow_grid import Grid

JOB = """
rejects: {accept: 1}
sources:
  Legacy:
    query: SELECT * FROM legacy WHERE gate()
    partitions: {by: range, key: n, bounds: [1000, 2000, 3000]}
    fields: {n: integer, code: text}
staging: {Item: {table: item, key: code, from: Legacy, duplicates: first, fields: {n: }}}
steps: [{apply: Item, queue: writers}]
"""
SCHEMA = """
CREATE TABLE item (id GENERATED, code VARCHAR(9) UNIQUE, n INTEGER);
CREATE TABLE legacy AS SELECT n, 'c' || n % 4000 AS code FROM generate_series(0, 4000) AS n;
CREATE FUNCTION gate() RETURNS boolean LANGUAGE sql
    AS 'SELECT true FROM pg_advisory_xact_lock_shared(7)'
"""
WAITING = "SELECT COUNT(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"


@pytest.mark.slow
@pytest.mark.only_on("postgresql")
def test_partition_of_a_killed_worker_goes_to_the_other(project, database, tmp_path_factory):
    redis = require(shutil.which("redis-server"), "Redis (Debian's package redis-server)")
    database.execute(SCHEMA)
    database.run("SELECT pg_advisory_lock(7)")
    project.job(JOB)
    with Grid(tmp_path_factory.mktemp("grid"), redis) as grid:
        grid.add_worker("doomed", "default")
        grid.add_worker("survivor", "default,writers")
        grid.deploy("test", folder=project.folder)
        run = grid.trigger("test")
        grid.until("both workers to be in a partition", lambda: database.value(WAITING) == 2)
        grid.kill_worker("doomed")
        database.run("SELECT pg_advisory_unlock(7)")
        assert run.end() == "success"
        assert max(task["try_number"] for task in run.mapped("read_Legacy")) == 2
        assert run.task("apply_Item")["queue"] == "writers"
    attempts = "SELECT Attempt FROM tzDTUStep WHERE StepID LIKE 'read%' ORDER BY 1"
    assert database.column(attempts) == [1, 1, 1, 2]
    report = project.dtu("report", "--json")
    assert report.counts("Item") == {"read": 4001, "inserted": 4000, "rejected": 1}
    assert database.rows("SELECT COUNT(*), SUM(n) FROM item") == [(4000, sum(range(4000)))]
