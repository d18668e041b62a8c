"""`changes: log` on PostgreSQL, with wal2json."""

import operator
import random
import threading
from contextlib import suppress
from itertools import count

import psycopg
import pytest

from tests.support.databases import Postgres
from tests.support.killing import is_killed
from tests.support.project import example

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("log")]
on_sqlite = pytest.mark.only_on("sqlite")

JOB = example("tasks/postgres-log.md", "customers.yaml").partition("erp_prod}\n")[2]
LONG = "(SELECT string_agg(md5(CAST(n AS text)), '') FROM generate_series(1, 400) n)"
DROP_SLOTS = (
    "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots "
    "WHERE database = current_database()"
)


class Mirror:
    def __init__(self, project, source):
        self.project, self.source, self.target = project, source, project.database
        source.execute("""
            CREATE TABLE client (code text PRIMARY KEY, name text, notes text, other integer);
            INSERT INTO client VALUES ('a', 'Ann', 'x'), ('b', 'Bo', 'y')
        """)
        self.target.execute("""CREATE TABLE customer (
            id GENERATED, code VARCHAR(9) NOT NULL UNIQUE, name VARCHAR(9), notes TEXT)""")
        project.job(JOB, erp=source)

    def run(self, sql=None, *options):
        if sql:
            self.source.execute(sql)
        result = self.project.run(*options)
        self.note = next(s["note"] for s in result.report["steps"] if s["id"] == "import_Legacy")
        return result

    def follow(self, sql=None):
        """Gives the counts of a run that must end with equal tables."""
        result = self.run(sql)
        assert result.outcome == "clean", result.text
        query = "SELECT code, name, notes FROM {} ORDER BY code"
        assert self.target.rows(query.format("customer")) == self.source.rows(
            query.format("client")
        )
        return result.counts("Customer")

    @property
    def ids(self):
        return dict(self.target.rows("SELECT code, id FROM customer"))

    def slots(self, column="confirmed_flush_lsn"):
        own = "pg_replication_slots WHERE database = current_database()"
        return self.source.column(f"SELECT {column} FROM {own}")


@pytest.fixture
def mirror(project, logging_server):
    source = Postgres(logging_server)
    yield Mirror(project, source)
    source.close()


def test_first_copy_joins_up_with_the_log(mirror):
    assert mirror.follow() == {"read": 2, "inserted": 2}
    assert mirror.follow() == {}
    assert "holds back" in mirror.note
    changes = "UPDATE client SET name = NULL WHERE code = 'a';\nDELETE FROM client WHERE code = 'b'"
    assert mirror.follow(changes) == {"read": 2, "updated": 1, "deleted": 1}
    mirror.follow(f"INSERT INTO client VALUES ('c', 'Cy', {LONG})")
    assert mirror.follow("UPDATE client SET name = 'Cyd' WHERE code = 'c'")["updated"] == 1
    before = mirror.ids
    mirror.follow("UPDATE client SET code = 'd' WHERE code = 'c';\nINSERT INTO client VALUES ('c')")
    assert mirror.ids["d"] == before["c"]


@on_sqlite
def test_transaction_that_is_open_during_a_run_comes_with_the_next(mirror):
    mirror.follow()
    before = mirror.ids
    with psycopg.connect(mirror.source.target) as slow:
        slow.execute("UPDATE client SET code = 'c' WHERE code = 'a'")
        mirror.source.execute("SET synchronous_commit = off")
        mirror.follow(
            "UPDATE client SET code = 'd' WHERE code = 'b';\nINSERT INTO client VALUES ('b')"
        )
    assert mirror.run(None, "--full").outcome == "clean"
    assert mirror.follow() == {}
    assert (mirror.ids["c"], mirror.ids["d"]) == (before["a"], before["b"])


@on_sqlite
def test_position_moves_only_after_the_commit(mirror, project):
    assert project.dtu("check").status == project.dtu("preview").status == 0
    assert all(mirror.slots("temporary"))
    mirror.follow()
    before = mirror.slots()
    assert mirror.run("DELETE FROM client", "--break-at", "transaction_all").outcome == "paused"
    assert mirror.slots() == before
    assert project.resume().counts("Customer")["deleted"] == 2
    assert mirror.slots() != before


@on_sqlite
@pytest.mark.parametrize(
    ("loss", "why"),
    [
        (f"DELETE FROM client WHERE code = 'a';\n{DROP_SLOTS}", "the slot was lost"),
        ("TRUNCATE client", "the table was truncated"),
        (
            "ALTER TABLE client RENAME TO old;\nCREATE TABLE client (LIKE old INCLUDING ALL)",
            "replaced",
        ),
    ],
)
def test_gap_in_the_log_forces_a_full_copy_that_deletes_too(mirror, loss, why):
    mirror.follow()
    mirror.follow(loss)
    assert why in mirror.note
    assert mirror.follow("INSERT INTO client VALUES ('z')") == {"read": 1, "inserted": 1}


@on_sqlite
@pytest.mark.parametrize("is_there_first", [True, False])
def test_gap_never_deletes_rows_that_may_come_from_elsewhere(mirror, project, is_there_first):
    if not is_there_first:
        mirror.follow()
    mirror.target.execute("INSERT INTO customer (code) VALUES ('own')")
    assert mirror.run().outcome == ("warnings" if is_there_first else "clean")
    assert "nobody knows whether they were deleted" in mirror.run(DROP_SLOTS).error
    assert mirror.run(None, "--full").outcome == "warnings"
    assert "own" in mirror.ids
    project.edit("key: code", "key: code, absent: {delete: true, limit: 1}")
    mirror.follow()
    assert mirror.follow("INSERT INTO client VALUES ('z')") == {"read": 1, "inserted": 1}


def test_rejected_change_is_tried_again_until_it_loads(mirror):
    mirror.follow()
    before = mirror.ids
    mirror.target.execute(f"""
        CREATE TABLE bill (customer_id INTEGER REFERENCES customer (id));
        INSERT INTO bill VALUES ({before["b"]})
    """)
    changes = """
        UPDATE client SET code = 'c', name = 'far too long' WHERE code = 'a';
        INSERT INTO client VALUES ('a', 'New');
        DELETE FROM client WHERE code = 'b'
    """
    for sql in (changes, None):
        assert mirror.run(sql).counts("Customer") == {"read": 5, "rejected": 5}
    mirror.target.execute("DELETE FROM bill")
    mirror.follow("UPDATE client SET name = 'Cy' WHERE code = 'c'")
    assert mirror.ids["c"] == before["a"]
    assert mirror.follow() == {}


@on_sqlite
def test_partitions_and_a_key_that_is_not_the_primary_one(mirror, project):
    mirror.source.execute("""
        DROP TABLE client;
        CREATE TABLE client (code text UNIQUE, name text, notes text) PARTITION BY RANGE (code);
        CREATE TABLE "early, a.b" PARTITION OF client FOR VALUES FROM ('a') TO ('m');
        CREATE TABLE late PARTITION OF client DEFAULT
    """)
    assert 'ALTER TABLE "public"."late" REPLICA IDENTITY FULL' in project.dtu("check").text
    mirror.follow(
        'ALTER TABLE late REPLICA IDENTITY FULL;\nALTER TABLE "early, a.b" REPLICA IDENTITY FULL'
    )
    mirror.follow("INSERT INTO client VALUES ('a'), ('b'), ('x')")
    assert mirror.follow("UPDATE client SET code = 'z' WHERE code = 'a'")["deleted"] == 1


@on_sqlite
def test_check_says_what_to_set_up(mirror, project, new_database):
    assert "max_slot_wal_keep_size" in project.dtu("check").text
    project.edit("key: code", "key: name")
    assert "must hold a unique key of client" in project.dtu("check").text
    (plain := new_database("postgresql")).execute(
        "CREATE TABLE client (code text PRIMARY KEY, name text, notes text)"
    )
    project.job(JOB, erp=plain)
    assert "Set wal_level = logical" in project.dtu("check").text


@on_sqlite
def test_source_may_be_the_jobs_own_database(mirror, project):
    mirror.source.execute("CREATE TABLE customer (id GENERATED, code text, name text, notes text)")
    project.database = mirror.target = mirror.source
    project.job(JOB.replace("datasource: erp", "datasource: db"))
    mirror.follow()
    assert mirror.follow("DELETE FROM client") == {"read": 2, "deleted": 2}


def test_rows_whose_key_cannot_be_stored_do_not_block_their_correction(mirror):
    mirror.follow()
    before = mirror.ids
    long = f"""INSERT INTO client VALUES ('far too long'), ('NULL'), ('b ');
        {RENAME("a", "much too long")}"""
    assert mirror.run(long).counts("Customer")["rejected"] == 5
    mirror.follow("""
        UPDATE client SET code = 'c' WHERE code = 'much too long';
        UPDATE client SET code = 'd' WHERE code = 'NULL';
        DELETE FROM client WHERE code IN ('far too long', 'b ')
    """)
    assert mirror.ids["c"] == before["a"]


@on_sqlite
def test_many_rejects_are_tried_again_by_a_copy(mirror):
    mirror.follow()
    many = "INSERT INTO client SELECT n, 'far too long' FROM generate_series(1, 600) n"
    assert mirror.run(many).counts("Customer") == {"read": 600, "rejected": 600}
    mirror.project.edit("name: name", "name: {rule: 'substr(name, 1, 3)'}")
    assert mirror.run().counts("Customer")["inserted"] == 600
    assert "rejects are tried again" in mirror.note


@on_sqlite
def test_two_rows_of_the_source_with_one_key_are_rejected(mirror, project):
    project.edit("key: code", "key: code, match: ignore_case")
    assert "become the same key" in project.dtu("check").text
    assert mirror.run("INSERT INTO client VALUES ('A')").counts("Customer")["rejected"] == 2


@on_sqlite
def test_changes_that_the_log_does_not_show_and_an_undo_force_a_copy(mirror, project):
    mirror.follow()
    before = mirror.ids
    mirror.follow("ALTER TABLE client ALTER name TYPE text USING upper(name)")
    assert project.dtu("undo", "--yes").status == 0
    mirror.follow("DELETE FROM client WHERE code = 'a';\nUPDATE client SET code = 'c'")
    assert (mirror.ids, mirror.note.count("undone")) == ({"c": before["b"]}, 1)
    project.edit("table: client", "table: renamed")
    assert mirror.run("DELETE FROM client;\nALTER TABLE client RENAME TO renamed").status == 0
    assert mirror.ids == {}


LINES = """  Line:
    table: line
    key: [customer_id, n]
    from: Lines
    fields: {customer_id: {lookup: Customer, from: code}, tag: tag}
"""
RENAME = "UPDATE client SET code = '{1}' WHERE code = '{0}'".format


@pytest.fixture
def lines(mirror, project):
    """Gives what must be equal on both sides."""
    mirror.source.execute("""
        CREATE TABLE item (code text REFERENCES client ON UPDATE CASCADE ON DELETE CASCADE,
            n integer, tag text, PRIMARY KEY (code, n));
        INSERT INTO item VALUES ('a', 1, 'a1'), ('a', 2, 'a2'), ('b', 1, 'b1')
    """)
    mirror.target.execute("""CREATE TABLE line (
        id GENERATED, customer_id INTEGER NOT NULL REFERENCES customer (id), n INTEGER NOT NULL,
        tag TEXT, UNIQUE (customer_id, n))""")
    source = "{datasource: erp, table: item, changes: log, fields: {code: , n: integer, tag: }}"
    project.edit("staging:\n", f"  Lines: {source}\nstaging:\n{LINES}")
    mirror.follow()
    stored = "SELECT code, n, tag FROM line JOIN customer c ON c.id = customer_id ORDER BY 1, 2"
    return lambda: (mirror.target.rows(stored), mirror.source.rows("TABLE item ORDER BY 1, 2"))


@on_sqlite
def test_child_waits_while_its_parents_change_of_key_is_rejected(mirror, lines):
    changes = f"""{RENAME("a", "c")};
        INSERT INTO client VALUES ('a', 'far too long');
        INSERT INTO item VALUES ('a', 9, 'new')"""
    assert "inserted" not in mirror.run(changes).counts("Line")
    mirror.follow("UPDATE client SET name = 'short'")
    assert operator.eq(*lines())


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.thorough_if(r"-(?!9\])|postgresql")
def test_children_follow_random_changes_of_their_parents(mirror, lines, seed):
    chance = random.Random(seed)
    swap = [RENAME("a", "t"), RENAME("b", "a"), RENAME("t", "b")]
    mirror.follow(";\n".join(swap))
    assert operator.eq(*lines())
    for _ in range(5):
        for _ in range(25):
            key, n = chance.choice("abcd"), chance.randrange(3)
            is_it = f"code = '{key}' AND n = {n}"
            of_line = [
                f"INSERT INTO item VALUES ('{key}', {n}, '{chance.random()}')",
                f"DELETE FROM item WHERE {is_it}",
                f"UPDATE item SET code = '{chance.choice('abcd')}' WHERE {is_it}",
            ]
            with suppress(psycopg.errors.IntegrityError):
                mirror.source.run(chance.choices(of_line, [3, 1, 1])[0])
            change_at_random(mirror.source.connection, chance, "abcd")
        mirror.follow()
        assert operator.eq(*lines())


def change_at_random(connection, chance, keys="abcdefgh"):
    key, other = chance.choices(keys, k=2)
    value = chance.choice(["NULL", f"'{chance.randrange(99)}'"])
    statement = chance.choice(
        [
            f"INSERT INTO client VALUES ('{key}', {value}, {LONG})",
            f"UPDATE client SET name = {value} WHERE code >= '{key}'",
            f"UPDATE client SET code = '{other}' WHERE code = '{key}'",
            f"UPDATE client SET code = '{other}' WHERE code = '{key}'",
            f"DELETE FROM client WHERE code = '{key}'",
        ]
    )
    with suppress(psycopg.errors.UniqueViolation):
        connection.execute(statement)


@pytest.mark.thorough_if("postgresql")
@pytest.mark.parametrize("after", [False, True])
def test_random_changes_and_a_kill_at_each_commit_end_with_equal_tables(mirror, project, after):
    chance, is_over = random.Random(after), threading.Event()

    def keep_changing():
        with psycopg.connect(mirror.source.target, autocommit=True) as connection:
            while not is_over.wait(0.01):
                change_at_random(connection, chance)

    (application := threading.Thread(target=keep_changing)).start()
    try:
        for commit in count(1):
            if not is_killed(["run", project.path], commit=commit, after=after):
                break
        assert commit > 8
        assert project.run().outcome == "clean"
    finally:
        is_over.set()
        application.join()
    mirror.follow()
    assert "all rows count as changed" not in mirror.note
