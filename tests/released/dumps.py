"""A whole database as plain SQL, and back."""

import re
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

from tests.support import postgres

_HEADING = "-- Written by tests/released/make.py on "


def dump(database, day):
    """`day` is that of the first run, in UTC."""
    if database.dialect == "sqlite":
        return f"{_HEADING}{day}\n" + "\n".join(database.connection.iterdump()) + "\n"
    options = ["--rows-per-insert=100", "--no-owner", "--no-privileges", "--encoding=UTF8"]
    command = [postgres.find_programs() / "pg_dump", *options, database.target]
    sql = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    # What stands around the objects is for psql, or for one version of the server.
    sql = sql[sql.index("--\n-- Name: ") : sql.index("--\n-- PostgreSQL database dump complete")]
    return f"{_HEADING}{day}\n" + re.sub(r"\n*--\n-- (Data for )?Name: .*\n--\n+", "\n", sql)


def load(database, sql):
    if database.dialect == "sqlite":
        # A dump is in the order of its names, so this connection checks no foreign keys.
        with closing(sqlite3.connect(database.path)) as connection:
            connection.executescript(sql)
    else:
        database.connection.execute(sql)


def as_of_yesterday(sql):
    """Moves the runs' times, in whichever column they are. The data's own dates are older."""
    written = date.fromisoformat(sql.partition("\n")[0].removeprefix(_HEADING))
    shift = datetime.now(UTC).date() - timedelta(days=1) - written
    moved = {str(day): str(day + shift) for day in (written, written + timedelta(days=1))}
    return re.sub("|".join(moved), lambda found: moved[found[0]], sql)
