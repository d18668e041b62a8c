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

from tests.conftest import require
from tests.support import scriptdom
from tests.support.project import REPOSITORY
from tests.support.tsql_senders import reached, senders

pytestmark = pytest.mark.xdist_group("statements")

REPLAYED = Path(__file__).with_name("replayed.txt")
SNAPSHOTS = Path(__file__).with_name("snapshots")
OF_OTHER_DATABASES = {
    "ChangeWriter._insert_and_record",
    "RuleRows._unload",  # needs a transaction that survives an error
    "Tables.copy",
    "Tables.correct_statistics",
    "Tables.drop_index",
    "Tables.hold_columns",
    "Tables.replace_view",
    "_refused_texts",
    "has_repeats",  # its first statement
}
NEEDS_PROCEDURES = {"OwnProcedure._without_followers.mark"}
"""SQLite has none, so only the suite on a server runs these."""
_VARYING = (
    (r"N'(?:[^']|'')*'", lambda match: "N'...'" if re.search(r"[/@{\d]", match[0]) else match[0]),
    (r"'\d{4}-\d\d-\d\d[^']*'", "'2000-01-01'"),
    (r"\b\d{15,}\b|\d\.\d{17}e[+-]\d+|\(-\d{5,}\)", "1"),
    (r"(#dtu_scratch)_\d+|(tzDTUHistory_\w+)_[0-9a-f]{10}", r"\1\2"),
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
    assert missed == OF_OTHER_DATABASES | NEEDS_PROCEDURES


def snapshots(statements):
    """By package, the first statement that each place has sent."""
    firsts, texts, shown = {}, {}, set()
    for place, (_, *calls) in reversed(list(enumerate(statements))):
        firsts |= {(file, line): place for file, _, line in calls}
    for sender in senders():
        places = [firsts[key] for line in sender.lines if (key := (sender.file, line)) in firsts]
        if places and (sql := steady(statements[min(places)][0])) not in shown:
            shown.add(sql)
            lines = (line.strip() for line in sql.splitlines() if line.strip())
            options = {"subsequent_indent": "    ", "break_long_words": False}
            body = "\n".join(textwrap.fill(line, 100, **options) for line in lines)
            name = f"{sender.file.partition('/')[0]}.sql"
            texts[name] = f"{texts.get(name, '')}-- {sender.file}: {sender.function}\n{body}\n\n"
    return texts


def test_snapshots_show_what_is_sent(statements):
    texts = snapshots(statements)
    if os.environ.get("UPDATE_SNAPSHOTS"):
        for path in SNAPSHOTS.glob("*.sql"):
            path.unlink()
        for name, text in texts.items():
            (SNAPSHOTS / name).write_text(text, encoding="utf-8")
    assert {path.name for path in SNAPSHOTS.iterdir()} == texts.keys()
    for name, text in texts.items():
        assert (SNAPSHOTS / name).read_text(encoding="utf-8") == text
