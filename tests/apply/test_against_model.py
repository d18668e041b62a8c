"""Random series of files, against a plain model of the rules.

Every row is accounted for, no value changes, and only changes are written.
"""

import random
from collections import Counter
from decimal import Decimal, InvalidOperation

import pytest

from tests.support.people import SCHEMA, job, random_file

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
        """Gives the rejected lines, the inserted and the updated keys, and the values kept."""
        good = self._acceptable(rows)
        written = {row["Code"]: row for row in good.values()}
        known = set(self.people) | set(written)
        if self.options.get("auto_add"):
            self.statuses |= {row["Status"] for row in written.values()} - {None}
        kept = sum(self._blanks(row).count(False) for row in written.values())
        before = dict(self.people)
        for code, row in written.items():
            old = before.get(code, dict.fromkeys(FIELDS))
            self.people[code] = {
                name: self._value(name, row[name], old[name], known) for name in FIELDS
            }
        updated = {code for code in before if before[code] != self.people[code]}
        return set(rows) - set(good), set(self.people) - set(before), updated, kept

    def _clears(self, name):
        """The field's `null_overwrite`, or else the table's."""
        own = self.options.get("overwrite") if name in ("Note", "Boss") else None
        return self.options.get("blanks") if own is None else own

    def _blanks(self, row):
        """The setting for each of the row's blanks over a stored value."""
        stored = self.people.get(row["Code"], {})
        return [self._clears(n) for n in FIELDS if row[n] is None and stored.get(n) is not None]

    def _value(self, name, given, stored, known):
        if given is None:
            return None if self._clears(name) else stored
        return (
            given
            if given in {"Status": self.statuses, "Boss": known}.get(name, [given])
            else stored
        )

    def _acceptable(self, rows):
        good = {
            line: row
            for line, row in self._without_duplicates(rows).items()
            if (row["Name"] or row["Code"] in self.people)
            and (row["Pay"] or 0) >= 0
            and None not in self._blanks(row)
            and self._takes_status(row["Status"])
        }
        while self.options.get("missing_boss") != "warn":
            known = {None, *self.people, *(row["Code"] for row in good.values())}
            kept = {line: row for line, row in good.items() if row["Boss"] in known}
            if kept == good:
                break
            good = kept
        return good

    def _takes_status(self, status):
        if self.options.get("auto_add"):
            return len(status or "") <= 3
        return status in {None, *self.statuses} or self.options.get("missing_status") == "warn"

    def _without_duplicates(self, rows):
        typed = {line: self._typed(raw) for line, raw in rows.items()}
        fitting = {line: row for line, row in typed.items() if row and self._fits(row)}
        first = {row["Code"]: line for line, row in reversed(fitting.items())}
        count = Counter(raw["Code"] for raw in rows.values())

        def may_load(line, row):
            if self.options.get("duplicates") == "first":
                return first[row["Code"]] == line
            if self.options.get("duplicates") == "reject_all":
                return count[row["Code"]] == 1
            # Here too, a twin that is bad itself, or unreadable, counts as one that differs.
            return all(typed[other] == row for other in rows if rows[other]["Code"] == row["Code"])

        return {line: row for line, row in fitting.items() if may_load(line, row)}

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


@pytest.mark.parametrize(
    ("seed", "options"),
    list(enumerate([{}, {}, {}, {"auto_add": True}, {"overwrite": True}, {"blanks": False}])),
)
def test_defaults_follow_the_model(project, database, seed, options):
    follow_model(project, database, seed, options, tidy=True)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.thorough_if("postgresql")
def test_explicit_settings_follow_the_model(project, database, seed):
    options = {
        "blanks": False,
        "overwrite": bool(seed & 1),
        "auto_add": bool(seed & 2),
        "missing_status": "warn",
        "missing_boss": "reject" if seed & 4 else "warn",
        "duplicates": "reject_all" if seed in (3, 6) else "first",
    }
    follow_model(project, database, seed, options, tidy=False)


def follow_model(project, database, seed, options, *, tidy):
    chance = random.Random(seed)
    database.execute(SCHEMA)
    database.watch("person", "status")
    project.job(job(**options))
    model, ids = Model(options), {}
    for _ in range(4):
        text, rows = random_file(chance, tidy=tidy)
        rejected, inserted, updated, kept = model.load(rows)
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
            "skipped": 0,
            "superseded": 0,
            "deleted": 0,
            "kept": kept,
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
