"""A second connection writes at each point between the comparison and the commit.

Whatever the point, the tables must end as if it had written wholly before the run, or after it.
"""

import re
import threading
from contextlib import suppress
from itertools import count

import psycopg
import pytest

from airflow_dtu.database.connection import Database

pytestmark = [pytest.mark.slow, pytest.mark.only_on("postgresql")]

SCHEMA = """
    DROP TABLE IF EXISTS address, emp;
    CREATE TABLE emp (
        id GENERATED, tenant INT, code TEXT NOT NULL, name TEXT, note TEXT, active INT DEFAULT 1
        {index});
    CREATE TABLE address (id INT PRIMARY KEY REFERENCES emp ON DELETE CASCADE, city TEXT);
    INSERT INTO emp (tenant, code, name) VALUES (7, 'A', 'old'), (7, 'G', 'gone');
    INSERT INTO address VALUES (1, 'old')
"""
JOB = """
    sources: {In: {file: in.csv, fields: {code: text, name: text, city: text}}}
    staging:
      Emp:
        table: emp
        key: code
        from: In
        scope: tenant = 7
        absent: {set: {active: 0}, limit: 100%}
        fields: {name: name, tenant: {value: 7}}
        one_to_one: {address: {fields: {city: city}}}
"""
STATE = """
    SELECT tenant, code, name, note, active, city FROM emp LEFT JOIN address USING (id)
    ORDER BY 1, 2, 3
"""
UNIQUE = ", UNIQUE (tenant, code)"
ADDS_THE_KEY = "INSERT INTO emp (tenant, code, note) VALUES (7, 'N', 'typed')"
EDITS = [
    "UPDATE emp SET note = 'typed' WHERE code = '{code}'",
    "UPDATE emp SET name = 'typed' WHERE code = '{code}'",
    "UPDATE emp SET code = 'Z', name = 'Zed' WHERE code = '{code}'",
    "UPDATE emp SET tenant = 8 WHERE code = '{code}'",
    "DELETE FROM emp WHERE code = '{code}'",
]


class Race:
    def __init__(self, project, monkeypatch, sql, index=UNIQUE):
        self.project, self.database, self.monkeypatch = project, project.database, monkeypatch
        self.sql, self.index = sql, index
        project.job(JOB)
        project.write("in.csv", "code,name,city\nA,Ann,Oslo\nN,New,Rome\n")

    def reset(self):
        self.database.execute(SCHEMA.format(index=self.index))

    def application(self):
        with (
            psycopg.connect(self.database.target, autocommit=True) as connection,
            suppress(psycopg.IntegrityError, psycopg.errors.DeadlockDetected),
        ):
            connection.execute(self.sql)

    def serial_results(self, prepare, act):
        results = []
        for order in ((self.application, act), (act, self.application)):
            prepare()
            for each in order:
                each()
            results.append(self.database.rows(STATE))
        return results

    def interleaved_results(self, prepare, act):
        """With the application's statement before each of ours on its table, and the commit."""
        for point in count():
            prepare()
            thread = threading.Thread(target=self.application)
            with self.monkeypatch.context() as patch:
                patch.setattr(Database, "execute", self._interrupting(point, thread))
                act()
            if thread.ident is None:
                assert point > 5
                return
            thread.join()
            yield self.database.rows(STATE)

    def _interrupting(self, point, thread):
        execute, points = Database.execute, count()
        touches = re.compile(r'"public"\."emp"|SET CONSTRAINTS|"undone"=')

        def interrupted(database, statement, *arguments, **options):
            if touches.search(database.show(statement)) and next(points) == point:
                thread.start()
                while thread.is_alive() and not self.database.value(WAITING):
                    thread.join(0.01)
            return execute(database, statement, *arguments, **options)

        return interrupted


WAITING = """
    SELECT COUNT(*) FROM pg_stat_activity
    WHERE wait_event_type = 'Lock' AND datname = current_database()
"""


def run(project):
    result = project.run()
    assert result.outcome == "clean", result.text


@pytest.mark.parametrize(
    "sql",
    [
        *(edit.format(code="A") for edit in EDITS),
        *(edit.format(code="G") for edit in EDITS[3:]),
        "UPDATE emp SET code = 'N' WHERE code = 'G'",
        ADDS_THE_KEY,
    ],
)
@pytest.mark.thorough_if("'G'|note = |name = |DELETE|tenant = 8")
def test_run_loses_nothing(project, monkeypatch, sql):
    race = Race(project, monkeypatch, sql)
    allowed = race.serial_results(race.reset, lambda: run(project))
    for result in race.interleaved_results(race.reset, lambda: run(project)):
        assert result in allowed


def test_key_that_the_application_adds_before_the_write_is_updated_without_an_index(
    project, monkeypatch
):
    race = Race(project, monkeypatch, ADDS_THE_KEY, index="")
    race.reset()
    execute, added = Database.execute, []

    def add_first(database, statement, *arguments, **options):
        if 'INSERT INTO "public"."emp"' in database.show(statement) and not added:
            added.append(race.application())
        return execute(database, statement, *arguments, **options)

    monkeypatch.setattr(Database, "execute", add_first)
    assert project.run().counts("Emp") == {"read": 2, "updated": 2}
    assert project.database.rows("SELECT name, note FROM emp WHERE code = 'N'") == [
        ("New", "typed")
    ]


@pytest.mark.parametrize(
    "sql",
    [
        *(edit.format(code="N") for edit in (EDITS[0], EDITS[2], EDITS[4])),
        *(edit.format(code="A") for edit in (EDITS[0], EDITS[1], EDITS[4])),
        "INSERT INTO remark SELECT id FROM emp WHERE code = 'N'",
    ],
)
@pytest.mark.thorough_if("DELETE|'A'|note = |postgresql-UPDATE")
def test_undo_loses_nothing(project, database, monkeypatch, sql):
    race = Race(project, monkeypatch, sql)

    def prepare():
        database.execute("DROP TABLE IF EXISTS remark")
        race.reset()
        database.execute("CREATE TABLE remark (emp INT REFERENCES emp ON DELETE CASCADE)")
        run(project)

    def undo():
        result = project.dtu("undo", "--yes")
        assert result.status == 0 or "would destroy later work" in result.text

    allowed = race.serial_results(prepare, undo)
    for result in race.interleaved_results(prepare, undo):
        assert result in allowed
