"""Units, by their names."""

import pytest

pytestmark = pytest.mark.thorough_if("postgresql")

UNITS = """
    SELECT p.GlobalPosCode, t.Name, a.UnitID FROM tPosUnitTypeSlot a JOIN tPosition p
        ON p.PosID = a.PosID
    JOIN tUnitText t ON t.UnitID = a.UnitID ORDER BY 1, a.UnitTypeID
"""
BLANKS_CLEAR = "null_overwrite: true #"


def names(database):
    assignments = database.rows("SELECT PosID, UnitID FROM tPosUnitTypeSlot ORDER BY 1, 2")
    assert database.rows("SELECT PosID, UnitID FROM txPosUnit ORDER BY 1, 2") == assignments
    return [f"{position}:{name}" for position, name, _ in database.rows(UNITS)]


def test_same_name_under_two_parents_is_two_units(company, project, database):
    project.edit(BLANKS_CLEAR, "null_overwrite: false #")
    result = company.load(
        "e1,p1", "p1,,North,Sales p2,,South,Sales p3,,North,Sales p4,,North,Stock"
    )
    assert result.counts("PosUnit") == {"read": 4, "inserted": 4}
    sales = [unit for _, name, unit in database.rows(UNITS) if name == "Sales"]
    assert sales[0] == sales[2] != sales[1]
    assert database.value("SELECT COUNT(*) FROM tUnit") == 5
    result = company.load("e1,p1", "p1,,South,Sales p2,,South, p3,,North,Sales")
    assert result.counts("PosUnit") == {"read": 3, "updated": 1, "unchanged": 2, "kept": 1}
    assert names(database)[:4] == ["p1:South", "p1:Sales", "p2:South", "p2:Sales"]


def test_blank_unit_clears_with_null_overwrite_and_rejects_without(company, project, database):
    company.load("e1,p1", "p1,,North,Sales p2,,North,Sales")
    assert company.load("e1,p1", "p1,,North,").counts("PosUnit") == {"read": 1, "updated": 1}
    project.edit(BLANKS_CLEAR, "#")
    result = company.load("e1,p1", "p1,,North, p2,,North,")
    assert [(line, field) for line, field, *_ in result.rejects] == [(3, "Unit2")]
    assert names(database) == ["p1:North", "p2:North", "p2:Sales"]


def test_sub_unit_needs_its_parent_in_the_row_and_adds_nothing_otherwise(company, database):
    result = company.load("e1,p1", f"p1,,,Sales p2,,North,{'x' * 41} p3,,South,")
    assert [(line, field) for line, field, *_ in result.rejects] == [(2, "Unit2"), (3, "Unit2")]
    assert database.column("SELECT Name FROM tUnitText") == ["South"]


@pytest.mark.parametrize(
    ("option", "rejects", "warnings"),
    [("", [(3, "Unit1")], []), (", missing: warn", [], [(3, "Unit1"), (3, "Unit2")])],
)
def test_without_auto_add_units_are_found_in_the_default_language_or_missed(
    company, project, database, option, rejects, warnings
):
    database.execute(
        "INSERT INTO tUnit (UnitTypeID) VALUES (1);\nINSERT INTO tUnitText VALUES (1, 1, 'North')"
    )
    project.edit("unit_type: 1, auto_add: true", f"unit_type: 1{option}")
    result = company.load("e1,p1", "p1,,North, p2,,Nowhere,Sales")
    assert [(line, field) for line, field, *_ in result.rejects] == rejects
    assert [(line, field) for line, field, *_ in result.warnings] == warnings
    assert names(database) == ["p1:North"]
    company.load("e1,p1", "p1")
    assert names(database) == []
