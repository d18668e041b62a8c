"""Every statement that the product generates is T-SQL, and is as the snapshots show it.

The tests in replayed.txt run once more, with each call of `dtu` replayed against the SQL Server
adapter. When the SQL has changed on purpose, run this file with UPDATE_SNAPSHOTS=1, and read the
diff. When a new place sends SQL, add a test that reaches it to replayed.txt.
"""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import sqlalchemy as sa

from airflow_dtu.database.mssql.catalogue import column_info
from airflow_dtu.database.sql.script import Statement
from airflow_dtu.journal import schema
from airflow_dtu.journal.store import Journal
from tests.conftest import require
from tests.database.mssql.test_grammar import TYPES
from tests.support import scriptdom
from tests.support.project import REPOSITORY
from tests.support.tsql_replay import collecting_mssql
from tests.support.tsql_senders import reached, senders

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("statements")]

REPLAYED = Path(__file__).with_name("replayed.txt")
SNAPSHOTS = Path(__file__).with_name("snapshots")
OF_OTHER_DATABASES = {
    "ChangeWriter._parts",
    "RuleRows._unload",  # needs a transaction that survives an error
    "Tables.copy",
    "Tables.correct_statistics",
    "Tables.drop_index",
    "Dml.hold_columns",
    "Tables.replace_view",
    "_refused_texts",
    "has_repeats",  # its first statement
}
NEEDS_PROCEDURES = {"OwnProcedure._without_followers.mark"}
"""SQLite has none, so only the suite on a server runs these."""
NEEDS_LOG_OR_QUEUE = {
    "acknowledge_messages",
    "LoggedTable._rejected",
    "Capture._applied_log",
    "Feed._delete_unlogged",
}
"""The same for these, whose source is another server."""
_VARYING = (
    (r"N'(?:[^']|'')*'", lambda match: "N'...'" if re.search(r"[/@{\d]", match[0]) else match[0]),
    (r"'\d{4}-\d\d-\d\d[^']*'", "'2000-01-01'"),
    (r"\b\d{15,}\b|\d\.\d{17}e[+-]\d+|\(-\d{5,}\)", "1"),
    (r"(#dtu_scratch)_\d+|(tzDTU(?:History|Sequence)_\w+)_[0-9a-f]{10}", r"\1\2"),
)


@pytest.fixture(scope="module")
def statements(tmp_path_factory):
    """Each as its SQL and then the calls that sent it."""
    require(scriptdom.is_available(), "Mono (Debian's package mono-devel)")
    found = tmp_path_factory.mktemp("tsql") / "statements.json"
    options = ["-p", "tests.support.tsql_plugin", f"--tsql={found}", "-p", "no:cacheprovider"]
    options += [f"--basetemp={found.with_name('tests')}", "--tb=short"]
    own = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
    ended = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *REPLAYED.read_text().splitlines()],
        cwd=REPOSITORY,
        env=own | {"PYTHONHASHSEED": "0"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return [each for of_test in json.loads(found.read_text()).values() for each in of_test]


def steady(sql):
    """Without what differs from run to run."""
    for pattern, replacement in _VARYING:
        sql = re.sub(pattern, replacement, sql)
    return sql


def test_each_statement_is_tsql(statements):
    distinct = {steady(sql): sql for sql, *_ in statements}.values()
    assert {sql: faults for sql in distinct if (faults := scriptdom.faults(sql))} == {}


def test_each_place_that_sends_sql_is_reached(statements):
    known = senders()
    missed = {sender.function for sender in set(known) - reached(known, statements)}
    assert missed == OF_OTHER_DATABASES | NEEDS_PROCEDURES | NEEDS_LOG_OR_QUEUE


def entry(title, sql):
    lines = (line.strip() for line in sql.splitlines() if line.strip())
    options = {"subsequent_indent": "    ", "break_long_words": False}
    return "\n".join(
        [f"-- {title}", *(textwrap.fill(line, 100, **options) for line in lines), "\n"]
    )


def column_types():
    """For each type: a text or its like on the way in, the checks, the comparison, the way out."""
    database = collecting_mssql([])
    new, old = sa.column("new"), sa.column("old")
    for native in TYPES.split():
        column = column_info("c", native, 20, 9, 2, "SQL_Latin1_General_CP1_CI_AS")
        staging_type = database.types.staging_type(None, column)
        parts = {"as stored": database.coercion.stored(new, staging_type, column)}
        parts |= {
            why: test for test, why in database.coercion.fit_checks(new, staging_type, column)
        }
        parts |= {
            "compared": database.expressions.exact(old, column),
            "as text": database.expressions.as_text(old, column.type),
        }
        for what, part in parts.items():
            if part is not new and part is not old:
                yield entry(f"{native}: {what}", database.render(Statement(part)))


def journal_tables():
    database = collecting_mssql(sent := [])
    journal = Journal(database)
    for spec in schema.ALL:
        journal.create(spec)
    journal.select(schema.CAPTURE, Job="job")
    return (entry("journal", sql) for sql in sent if "tzDTU" in sql and "[sys]" not in sql)


def snapshots(statements):
    """By package, the first statement that each place has sent."""
    firsts, texts, shown = {}, {}, set()
    for place, (sql, *calls) in reversed(list(enumerate(statements))):
        if not (sql.startswith("CREATE") and any("Scratch.fill" in call for call in calls)):
            firsts |= {(file, line): place for file, _, line in calls}
    for sender in senders():
        positions = [firsts[key] for line in sender.lines if (key := (sender.file, line)) in firsts]
        if positions and (sql := steady(statements[min(positions)][0])) not in shown:
            shown.add(sql)
            name, title = (
                f"{sender.file.partition('/')[0]}.sql",
                f"{sender.file}: {sender.function}",
            )
            texts[name] = texts.get(name, "") + entry(title, sql)
    return texts


def test_snapshots_show_what_is_sent(statements):
    texts = snapshots(statements)
    texts |= {"column_types.sql": "".join(column_types()), "schema.sql": "".join(journal_tables())}
    if os.environ.get("UPDATE_SNAPSHOTS"):
        for path in SNAPSHOTS.glob("*.sql"):
            path.unlink()
        for name, text in texts.items():
            (SNAPSHOTS / name).write_text(text, encoding="utf-8")
    assert {path.name for path in SNAPSHOTS.iterdir()} == texts.keys()
    for name, text in texts.items():
        assert (SNAPSHOTS / name).read_text(encoding="utf-8") == text
