"""Random series of files, against a plain model of the rules.

Every row is accounted for, no value changes, and only changes are written.
"""

import random
from collections import Counter
from decimal import Decimal, InvalidOperation

import pytest

from tests.support.people import JOB, SCHEMA, random_file

pytestmark = pytest.mark.slow

STORED = """
    SELECT p.Code, p.ID, p.Name, p.Pay, p.Note, s.Code, b.Code FROM person p
    LEFT JOIN status s ON s.ID = p.StatusID LEFT JOIN person b ON b.ID = p.BossID
"""
FIELDS = ("Name", "Pay", "Note", "Status", "Boss")


class Model:
    def __init__(self, options):
        self.options = options
        self.people = {}
        self.statuses = {"s0"}

    def load(self, rows):
        """Gives the lines that are rejected, and the keys that are inserted and updated."""
        good = self._acceptable(rows)
        known = set(self.people) | {row["Code"] for row in good.values()}
        if self.options["auto_add"]:
            self.statuses |= {row["Status"] for row in good.values()} - {None}
        before = dict(self.people)
        for row in good.values():
            old = before.get(row["Code"], dict.fromkeys(FIELDS))
            self.people[row["Code"]] = {
                name: self._value(name, row[name], old[name], known) for name in FIELDS
            }
        updated = {code for code in before if before[code] != self.people[code]}
        return set(rows) - set(good), set(self.people) - set(before), updated

    def _value(self, name, given, stored, known):
        if given is None:
            return None if self.options["overwrite"] and name in ("Note", "Boss") else stored
        return (
            given
            if given in {"Status": self.statuses, "Boss": known}.get(name, [given])
            else stored
        )

    def _acceptable(self, rows):
        staged = {line: row for line, raw in rows.items() if (row := self._typed(raw))}
        fitting = {line: row for line, row in staged.items() if self._fits(row)}
        first = {row["Code"]: line for line, row in reversed(fitting.items())}
        count = Counter(row["Code"] for row in staged.values())
        good = {
            line: row
            for line, row in fitting.items()
            if (
                first[row["Code"]] == line
                if self.options["duplicates"] == "first"
                else count[row["Code"]] == 1
            )
            and (row["Name"] or row["Code"] in self.people)
            and (row["Pay"] or 0) >= 0
            and not (self.options["auto_add"] and len(row["Status"] or "") > 3)
        }
        while self.options["missing"] == "reject":
            known = {None, *self.people, *(row["Code"] for row in good.values())}
            kept = {line: row for line, row in good.items() if row["Boss"] in known}
            if kept == good:
                break
            good = kept
        return good

    def _typed(self, raw):
        row = {name: text.strip() or None for name, text in raw.items()}
        try:
            return row | {"Pay": row["Pay"] and Decimal(row["Pay"])}
        except InvalidOperation:
            return None

    def _fits(self, row):
        pay = row["Pay"] or 0
        short = 0 < len(row["Code"] or "") <= 4 and len(row["Name"] or "") <= 8
        return short and pay == round(pay, 2) and pay < 10000


@pytest.mark.parametrize("seed", range(8))
def test_database_follows_the_model(project, database, seed):
    chance = random.Random(seed)
    options = {
        "overwrite": bool(seed & 1),
        "auto_add": bool(seed & 2),
        "missing": "reject" if seed & 4 else "warn",
        "duplicates": "reject_all" if seed in (3, 6) else "first",
    }
    database.execute(SCHEMA)
    database.watch("person", "status")
    project.job(JOB.format(**options))
    model, ids = Model(options), {}
    for _ in range(4):
        text, rows = random_file(chance)
        rejected, inserted, updated = model.load(rows)
        result = project.load(text)
        assert result.outcome != "failed", result.error
        assert {line for line, *_ in result.rejects} == rejected
        assert result.report["tables"]["Person"] == {
            "read": len(rows),
            "inserted": len(inserted),
            "updated": len(updated),
            "unchanged": len(rows) - len(rejected) - len(inserted) - len(updated),
            "rejected": len(rejected),
            "left_out": 0,
        }
        stored = {code: rest for code, *rest in database.rows(STORED)}
        assert {
            code: dict(zip(FIELDS, row[1:], strict=True)) for code, row in stored.items()
        } == model.people
        assert set(database.column("SELECT Code FROM status")) == model.statuses
        assert {code: stored[code][0] for code in ids} == ids
        ids = {code: row[0] for code, row in stored.items()}
    database.writes()
    assert {line for line, *_ in project.run().rejects} == rejected
    assert database.writes() == []
