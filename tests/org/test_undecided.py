"""Slots and units, where the input leaves something unsaid."""

import pytest

from tests.support.organisation import create_schema

pytestmark = pytest.mark.thorough_if("postgresql")

JOB = """
    language: 1
    rejects: {accept: 100%, stop: 100%}
    sources: {In: {file: in.csv, fields: {Pos: text, A: text, B: text, C: text}}}
    staging:
      Position: {table: tPosition, key: GlobalPosCode, from: In, fields: {GlobalPosCode: Pos}}
"""
UNITS = """
      Own:
        table: tPosUnitTypeSlot
        key: PosID
        handler: units
        from: In
        fields:
          PosID: {lookup: Position, from: Pos}
          Division: {from: A, unit_type: 1, auto_add: true}
          Department: {from: B, unit_type: 2, parent: Division, auto_add: true}
          Team: {from: C, unit_type: 3, parent: Department, auto_add: true}
"""
SLOTS = """
      Employee: {table: tEmployee, key: GlobalEmpCode}
      Own:
        table: tSlot
        key: [PID, PosID]
        handler: slots
        from: In
        fields: {PID: {lookup: Employee, from: A}, PosID: {lookup: Position, from: Pos}}
"""
NAMES = """
    SELECT t.Name FROM tPosUnitTypeSlot s JOIN tUnitText t ON t.UnitID = s.UnitID
    ORDER BY s.UnitTypeID
"""


@pytest.fixture
def load(project, database):
    create_schema(database)

    def load(staging, row, setting=""):
        project.job(JOB + staging.replace("from: In\n", f"from: In\n        {setting}\n"))
        return project.load(f"Pos,A,B,C\n{row}\n")

    return load


@pytest.mark.parametrize(
    ("row", "setting", "names", "counts"),
    [
        ("p,Sales,,", "", ["Sales"], {"updated": 1}),
        ("p,Sales,,", "null_overwrite: false", ["Sales"], {"updated": 1}),
        ("p,Ops,Audit,", "", ["Ops", "Audit"], {"updated": 1}),
        ("p,Ops,,", "", ["Ops", "Plan", "Red"], {"rejected": 1}),
        ("p,Ops,,", "null_overwrite: false", ["Ops", "Plan", "Red"], {"unchanged": 1, "kept": 2}),
        ("p,Ops,,", "null_overwrite: true", ["Ops"], {"updated": 1}),
    ],
)
def test_units_that_a_row_does_not_name(load, database, row, setting, names, counts):
    load(UNITS, "p,Ops,Plan,Red")
    assert load(UNITS, row, setting).counts("Own") == {"read": 1, **counts}
    assert database.column(NAMES) == names
    assert database.value("SELECT COUNT(*) FROM txPosUnit") == len(names)


def test_units_of_types_outside_the_job_go_with_their_parent(load, database):
    load(UNITS, "p,Ops,Plan,Red")
    load(UNITS.partition("          Department")[0], "p,Sales,,")
    assert database.column(NAMES) == ["Sales"]


def test_slot_without_flags_loads_and_a_contradicted_vacancy_is_rejected(load, database):
    database.execute("INSERT INTO tEmployee (GlobalEmpCode) VALUES ('e')")
    assert load(SLOTS, "p,e,,").counts("Own") == {"read": 1, "inserted": 1}
    flags = "SELECT IsPrimaryEmp, IsPrimaryPos FROM tSlot WHERE PID <> -1"
    assert database.rows(flags) == [(1, 1)]
    ((*_, message),) = load(SLOTS, "p,,,").rejects
    assert "another assignment stays. Map `DTUUnassign`" in message
    assert load(SLOTS, "p,,,", "null_overwrite: false").counts("Own") == {"read": 1, "unchanged": 1}
    assert database.rows(flags) == [(1, 1)]
