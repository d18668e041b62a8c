"""The payroll sample's ten nights, against what the manual says that each must leave behind."""

import re
import shutil
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from tests.support import organisation
from tests.support.project import REPOSITORY

SAMPLE = REPOSITORY / "dags/jobs/payroll"
SCHEMA = (REPOSITORY / "dags/databases/payroll.sql").read_text(encoding="utf-8")
TABLES = re.findall(r"CREATE TABLE (\w+)", SCHEMA)
GONE, TODAY = "gone", "today"

# Each query gives a row's ID, the two parts of its name, and its values. People go by their last
# name, because their number may change.
SLOT = """(
    SELECT s.SlotID, s.IsPrimaryEmp, COALESCE(e.LastName, e.GlobalEmpCode) AS Who,
        p.GlobalPosCode AS Pos
    FROM tSlot s JOIN tEmployee e ON e.PID = s.PID JOIN tPosition p ON p.PosID = s.PosID
)"""
QUERIES = {
    "people": """
        SELECT e.PID, e.LastName, NULL, e.GlobalEmpCode, e.Gender, e.Country, d.Code, m.LastName,
            e.Active, e.LeftOn, e.ChangedInRun
        FROM tEmployee e LEFT JOIN tDepartment d ON d.DeptID = e.DeptID
        LEFT JOIN tEmployee m ON m.PID = e.MentorID WHERE e.PID <> -1
    """,
    "slots": f"""
        SELECT s.SlotID, s.Who, s.Pos, s.IsPrimaryEmp, boss.Who, boss.Pos FROM {SLOT} s
        LEFT JOIN tSlotPosRelation r ON r.SlotID = s.SlotID
        LEFT JOIN {SLOT} boss ON boss.SlotID = r.ParentSlotID WHERE s.Pos <> 'Unassigned'
    """,
    "unassigned": f"SELECT SlotID, Who, NULL FROM {SLOT} s WHERE Pos = 'Unassigned'",
    "history": """
        SELECT h.WorkHistoryID, e.LastName, p.GlobalPosCode, h.EndDate FROM tWorkHistory h
        JOIN tEmployee e ON e.PID = h.PID JOIN tPosition p ON p.PosID = h.PosID
    """,
    "dependants": """
        SELECT d.DependantID, e.LastName, d.FirstName, d.Born
        FROM tDependant d JOIN tEmployee e ON e.PID = d.PID
    """,
    "salaries": """
        SELECT s.SalaryID, e.LastName, s.ValidFrom, s.ValidTo, s.Amount
        FROM tSalary s JOIN tEmployee e ON e.PID = s.PID
    """,
}

# What each night changes, and the lines that it rejects.
#   people:   number, gender, country, department, mentor, active, left on, changed in run
#   slots:    whether it is the position's primary one, and whom it reports to
#   salaries: end, amount
NIGHTS = {
    "01: the first load, with two vacant positions": {
        "people": {
            "OKAFOR": ("101", 2, "NO", "FINANCE", None, 1, None, 1),
            "LINDQVIST": ("102", 1, "SE", "SALES", "OKAFOR", 1, None, 1),
            "HAUGEN": ("103", 2, "NO", "PLANT", "OKAFOR", 1, None, 1),
            "MOREAU": ("104", 1, "FR", "SALES", "LINDQVIST", 1, None, 1),
            "TANAKA": ("105", 2, "JP", "PLANT", "HAUGEN", 1, None, 1),
            "BERG": ("106", 3, "NO", "FINANCE", None, 1, None, 1),
        },
        "slots": {
            "OKAFOR CEO": (1, None, None),
            "LINDQVIST SALES": (1, "OKAFOR", "CEO"),
            "MOREAU NORTH": (1, "LINDQVIST", "SALES"),
            "Vacant SOUTH": (1, "LINDQVIST", "SALES"),
            "HAUGEN PLANT": (1, "OKAFOR", "CEO"),
            "Vacant BUYER": (1, "HAUGEN", "PLANT"),
            "TANAKA LINE": (1, "HAUGEN", "PLANT"),
            "BERG BOOKS": (1, "OKAFOR", "CEO"),
        },
        "unassigned": {"Vacant": ()},
        "dependants": {
            "OKAFOR Ada": ("2012-03-14",),
            "OKAFOR Emeka": ("2008-02-29",),
            "LINDQVIST Nils": ("2015-06-01",),
            "HAUGEN Siv": ("2019-11-23",),
            "MOREAU Luc": ("2008-08-09",),
        },
        "salaries": {
            "OKAFOR 2026-01-01": (None, 9000),
            "LINDQVIST 2026-01-01": (None, 7000),
            "HAUGEN 2026-01-01": (None, 7200),
            "MOREAU 2026-01-01": (None, 4800),
            "TANAKA 2026-01-01": (None, Decimal("4100.50")),
            "BERG 2026-01-01": (None, 5000),
        },
    },
    "02: two join, one as the other's mentor, for a fixed term and in a shared position": {
        "people": {
            "NOVAK": ("107", 2, "CZ", "SALES", "SILVA", 1, None, 2),
            "SILVA": ("108", 1, "PT", "PLANT", "TANAKA", 1, None, 2),
        },
        "slots": {
            "Vacant SOUTH": GONE,
            "NOVAK SOUTH": (1, "LINDQVIST", "SALES"),
            "SILVA LINE": (0, "HAUGEN", "PLANT"),
        },
        "dependants": {"NOVAK Jan": ("2021-01-30",)},
        "salaries": {"NOVAK 2026-02-01": (None, 4700), "SILVA 2026-02-01": ("2026-07-31", 3900)},
    },
    "03: Berg transfers with a raise, and one of Okafor's dependants goes": {
        "people": {"BERG": ("106", 3, "NO", "PLANT", "HAUGEN", 1, None, 3)},
        "slots": {
            "BERG BOOKS": GONE,
            "Vacant BOOKS": (1, "OKAFOR", "CEO"),
            "Vacant BUYER": GONE,
            "BERG BUYER": (1, "HAUGEN", "PLANT"),
        },
        "history": {"BERG BOOKS": (TODAY,)},
        "dependants": {"OKAFOR Emeka": GONE},
        "salaries": {"BERG 2026-01-01": ("2026-05-31", 5000), "BERG 2026-06-01": (None, 5400)},
    },
    "04: the head of sales leaves, whose dependant stays, and Novak succeeds him": {
        "people": {
            "LINDQVIST": ("102", 1, "SE", "SALES", "OKAFOR", 0, TODAY, 4),
            "MOREAU": ("104", 1, "FR", "SALES", None, 1, None, 4),
            "NOVAK": ("107", 2, "CZ", "SALES", "OKAFOR", 1, None, 4),
        },
        "slots": {
            "LINDQVIST SALES": GONE,
            "NOVAK SALES": (1, "OKAFOR", "CEO"),
            "NOVAK SOUTH": GONE,
            "Vacant SOUTH": (1, "NOVAK", "SALES"),
            "MOREAU NORTH": (1, "NOVAK", "SALES"),
        },
        "unassigned": {"LINDQVIST": ()},
        "history": {"LINDQVIST SALES": (TODAY,), "NOVAK SOUTH": (TODAY,)},
        "salaries": {"NOVAK 2026-02-01": ("2026-06-30", 4700), "NOVAK 2026-07-01": (None, 6500)},
    },
    "05: nothing changes": {},
    "06: Haugen gets a new number and a raise, and Berg a back-dated one": {
        "people": {"HAUGEN": ("203", 2, "NO", "PLANT", "OKAFOR", 1, None, 6)},
        "salaries": {
            "HAUGEN 2026-01-01": ("2026-06-30", 7200),
            "HAUGEN 2026-07-01": (None, 7500),
            "BERG 2026-01-01": ("2026-03-31", 5000),
            "BERG 2026-04-01": ("2026-05-31", 5200),
        },
    },
    "07: Dahl cannot join and Tanaka does not leave, for an unknown code each": {
        "salaries": {"TANAKA 2026-01-01": (None, Decimal("4150.50"))},
        "rejected": {"people.csv:4", "people.csv:8", "dependants.csv:5", "pay.csv:3"},
    },
    "08: both codes are corrected, and Moreau's last dependant goes": {
        "people": {
            "TANAKA": ("105", 2, "NO", "PLANT", "HAUGEN", 1, None, 8),
            "DAHL": ("109", 1, "DK", "FINANCE", "OKAFOR", 1, None, 8),
        },
        "slots": {"Vacant BOOKS": GONE, "DAHL BOOKS": (1, "OKAFOR", "CEO")},
        "dependants": {"DAHL Mia": ("2023-05-17",), "MOREAU Luc": GONE},
        "salaries": {"DAHL 2026-08-01": (None, 5100)},
    },
    "09: Lindqvist is rehired under his successor, with a gap in his pay": {
        "people": {"LINDQVIST": ("102", 1, "SE", "SALES", "NOVAK", 1, None, 9)},
        "slots": {"Vacant SOUTH": GONE, "LINDQVIST SOUTH": (1, "NOVAK", "SALES")},
        "unassigned": {"LINDQVIST": GONE},
        "dependants": {"LINDQVIST Tove": ("2026-08-20",)},
        "salaries": {
            "LINDQVIST 2026-01-01": ("2026-06-30", 7000),
            "LINDQVIST 2026-10-01": (None, 5600),
        },
    },
    "10: a circle of mentors and an overlap are rejected, and Silva's fixed term stays": {
        "salaries": {
            "MOREAU 2026-01-01": ("2026-10-31", 4800),
            "MOREAU 2026-11-01": (None, 5000),
            "SILVA 2026-11-01": (None, 4200),
        },
        "rejected": {"people.csv:2", "pay.csv:2"},
    },
}


def today():
    return str(datetime.now(UTC).date())


def stored(database, query, first_day):
    """The values and the IDs, each by the row's name."""
    values, ids, days = {}, {}, {first_day, today()}
    for id_, who, what, *rest in database.rows(query):
        name = f"{who} {what}" if what else who
        assert name not in ids
        is_stamped = query in (QUERIES["people"], QUERIES["history"])
        values[name] = tuple(TODAY if is_stamped and value in days else value for value in rest)
        ids[name] = id_
    return values, ids


def rejected_lines(result):
    errors = [problem for problem in result.report["problems"] if problem["level"] == "error"]
    return {f"{Path(problem['file']).name}:{problem['line']}" for problem in errors}


@pytest.mark.slow
@pytest.mark.thorough_if("postgresql")
def test_ten_nights_are_followed_and_can_be_undone(project, database, content, monkeypatch):
    monkeypatch.setattr(organisation, "SCHEMA", SCHEMA)
    organisation.create_schema(database)
    shutil.copytree(SAMPLE, project.folder, dirs_exist_ok=True)
    job = (SAMPLE / "payroll.yaml").read_text(encoding="utf-8")
    project.job(job[job.index("variables:") :])
    expected, ids = ({part: {} for part in QUERIES} for _ in range(2))
    first_day, before = today(), {}

    for run, (night, changes) in enumerate(NIGHTS.items(), 1):
        before[run] = content(*TABLES)
        result = project.run("--var", f"night={night[:2]}")
        assert result.status == 0, (night, result.error)
        assert rejected_lines(result) == changes.get("rejected", set()), night
        for part, query in QUERIES.items():
            rows = expected[part] | changes.get(part, {})
            expected[part] = {name: row for name, row in rows.items() if row != GONE}
            earlier = ids[part]
            values, ids[part] = stored(database, query, first_day)
            assert values == expected[part], night
            assert all(earlier.get(name, id_) == id_ for name, id_ in ids[part].items()), night
        if not changes:  # which leaves nothing to undo
            assert content(*TABLES) == before.pop(run)

    for run in reversed(before):
        result = project.dtu("undo", "--yes", "--run", run)
        assert result.status == 0, result.text
        assert content(*TABLES) == before[run], f"after undoing run {run}"
