"""Assignments of employees to positions."""

import random
import shutil

import pytest

from tests.support.organisation import SAMPLE
from tests.support.project import call

pytestmark = pytest.mark.thorough_if(r"postgresql-")

POSITIONS = "p1 p2 p3"
HISTORY = """SELECT e.GlobalEmpCode, p.GlobalPosCode FROM tWorkHistory h
    JOIN tEmployee e ON e.PID = h.PID JOIN tPosition p ON p.PosID = h.PosID ORDER BY 1, 2"""


def test_sample_company_loads_and_a_repeat_writes_nothing(company, project, database):
    shutil.copytree(SAMPLE / "inbox", project.folder / "inbox")
    result = company.run()
    assert (result.outcome, result.counts("Slot")) == ("clean", {"read": 8, "inserted": 8})
    company.assert_slots_in_order()
    company.assert_hierarchy_in_order()
    assert company.supervisors()["Vacant@P5"] == "E02@P3"
    assert (
        database.value("SELECT COUNT(*) FROM tUnitText WHERE Name = 'Planung' AND SysLID = 2") == 2
    )
    before = company.everything()
    assert company.run().counts("Slot") == {"read": 8, "unchanged": 8}
    assert company.everything() == before


def test_latest_row_wins_the_primary_flags(company):
    company.load("e1,p1,1,1 e2,p1,1, e1,p2,0,1 e3,p3,0,0", POSITIONS)
    assert company.slots() == {"e1@p1": (0, 0), "e2@p1": (1, 1), "e1@p2": (1, 1), "e3@p3": (1, 1)}
    result = company.load("e2,p1,1, e1,p1,1,1 e1,p2 e3,p3,0,0")
    assert result.counts("Slot") == {"read": 4, "updated": 3, "unchanged": 1}
    assert company.slots() == {"e1@p1": (1, 1), "e2@p1": (0, 1), "e1@p2": (1, 0), "e3@p3": (1, 1)}


def test_move_ends_the_old_assignment_and_records_it(company, database):
    company.load("e1,p1 e2,p2 e3,p3", POSITIONS)
    company.load("e1,p2 ,p3")
    assert company.slots() == {"e1@p2": (0, 1), "e2@p2": (1, 1)}
    assert database.rows(HISTORY) == [("e1", "p1"), ("e3", "p3")]
    company.assert_slots_in_order()


def test_without_unassign_a_vacancy_that_is_none_is_rejected(company, project):
    project.edit("DTUUnassign: {value: true}", "")
    company.load("e1,p1", POSITIONS)
    result = company.load("e1,p2 ,p1")
    ((line, _, _, message),) = result.rejects
    assert (line, result.counts("Slot")) == (3, {"read": 2, "inserted": 1, "rejected": 1})
    assert "Map `DTUUnassign` to end that, or set `null_overwrite: false`" in message
    assert set(company.slots()) == {"e1@p1", "e1@p2"}


def test_vacancy_that_is_none_warns_with_null_overwrite_false(company, project):
    project.edit("DTUUnassign: {value: true}", "")
    project.edit("handler: slots", "handler: slots\n    null_overwrite: false")
    company.load("e1,p1", POSITIONS)
    result = company.load("e1,p2 ,p1")
    assert (result.rejects, result.warnings[0][0]) == ([], 3)
    assert set(company.slots()) == {"e1@p1", "e1@p2"}


@pytest.mark.parametrize("bad", ["e1,p1,maybe,", "e1,nowhere"])
def test_rejected_row_never_costs_its_employee_an_assignment(company, bad):
    company.load("e1,p1 e2,p1", POSITIONS)
    assert company.load(f"e1,p2 {bad} e2,p3").counts("Slot")["rejected"] == 1
    assert set(company.slots()) == {"e1@p1", "e1@p2", "e2@p3"}


def test_rejected_row_that_could_be_anyones_fails_the_unassigning(company, project):
    company.load("e1,p1 e2,p1", POSITIONS)
    before = company.everything()
    company.write("e1,p2 e1,p1,1,1,extra e2,p3")
    assert "a rejected row does not tell whose it is" in project.run().error
    assert company.everything() == before


@pytest.mark.only_on("sqlite")
def test_partial_input_unassigns_nobody(company, project):
    company.load("e1,p1", POSITIONS)
    given = project.write("fix.csv", "Emp,Pos,MainHolder,MainPosition\ne1,p2,,\n")
    result = project.run(f"--file=Assignments={given}")
    assert "nobody is unassigned, because the input is partial" in result.warnings[0][3]
    assert set(company.slots()) == {"e1@p1", "e1@p2"}
    company.assert_slots_in_order()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
@pytest.mark.thorough_if("sqlite-1")
def test_constraints_hold_after_any_series_of_imports(company, seed):
    chance = random.Random(seed)
    people, codes = [f"e{n}" for n in range(8)], [f"p{n}" for n in range(7)]
    for _ in range(4):
        flags = [",".join(chance.choices(["", "0", "1"], k=2)) for _ in range(10)]
        rows = [
            f"{chance.choice([*people, ''])},{chance.choice([*codes, '', 'x'])},{f}" for f in flags
        ]
        positions = [f"{code},{chance.choice([*codes, ''])}" for code in chance.sample(codes, 7)]
        company.load(" ".join(rows), " ".join(positions), " ".join(people))
        company.assert_slots_in_order()
        company.assert_hierarchy_in_order()
        before = company.everything()
        changes = company.run().report["base_tables"].values()
        assert sum(c["inserted"] + c["updated"] + c["deleted"] for c in changes) == 0
        assert company.everything() == before


def test_finalize_tidies_and_runs_finally_steps_after_a_failure(company, project, database):
    database.execute("CREATE TABLE tally (n INT)")
    steps = "steps: [apply: Employee, apply: Position, sql: DELETE FROM gone, apply: Slot]"
    project.edit("\nsources:", f"\n{steps}\nfinally: [sql: INSERT INTO tally VALUES (1)]\nsources:")
    shutil.copytree(SAMPLE / "inbox", project.folder / "inbox")
    assert project.run().status == 1
    company.assert_slots_in_order()
    assert (company.slots(), database.column("SELECT n FROM tally")) == ({}, [1])
    project.edit("DELETE FROM gone", "SELECT 1")
    assert project.resume().status == 0
    assert database.column("SELECT n FROM tally") == [1, 1]


def test_failing_finally_step_turns_the_run_red(company, project):
    project.edit("\nsources:", "\nfinally: [sql: DELETE FROM gone]\nsources:")
    shutil.copytree(SAMPLE / "inbox", project.folder / "inbox")
    assert project.run().error.startswith("sql_DELETE_gone:")


def test_triggers_are_off_only_while_the_handler_or_the_transaction_works(
    company, project, database
):
    database.watch("tSlot", "tEmployee", "tPosition")
    applies = "[apply: Employee, apply: Position, apply: Slot]"
    steps = f"steps: [{{transaction: T, disable_triggers: tPosition, steps: {applies}}}]"
    project.edit("\nsources:", f"\n{steps}\nsources:")
    company.load("e1,p1", "p1", "e1")
    assert database.writes() == [("tEmployee", "insert")]
    database.execute(
        "UPDATE tSlot SET PID = PID WHERE SlotID = -1;\nUPDATE tPosition SET Title = 'x' "
        "WHERE PosID = -1"
    )
    assert database.writes() == [("tPosition", "update"), ("tSlot", "update")]


@pytest.mark.only_on("sqlite")
def test_tables_and_columns_can_be_renamed(company, project, database):
    database.execute(
        "ALTER TABLE tWorkHistory RENAME TO Past;\nALTER TABLE tSlot RENAME IsPrimaryEmp TO Main"
    )
    project.edit("IsPrimaryEmp:", "Main:")
    project.edit(
        "\nsources:", "\norganisation: {tWorkHistory: Past, tSlot.IsPrimaryEmp: Main}\nsources:"
    )
    company.load("e1,p1", POSITIONS)
    company.load("e1,p2")
    assert database.value("SELECT COUNT(*) FROM Past") == 1
    assert database.column("SELECT Main FROM tSlot WHERE PID >= 0 AND PosID >= 0") == [1]


@pytest.mark.only_on("sqlite")
def test_old_command_line_runs_the_job_with_that_id(company, project, monkeypatch):
    shutil.copytree(SAMPLE / "inbox", project.folder / "inbox")
    project.edit("\nsources:", "\nid: 7\nsources:")
    monkeypatch.setenv("DTU_JOBS_FOLDER", str(project.folder))
    assert "no job in" in call("/DTUCfgID=1", "/build").stderr
    assert (call("/dtucfgid=7", "/BUILD", "/Import").status, company.slots()) == (0, {})
    assert (call("/execute", "/DTUCfgID=7").status, len(company.slots())) == (0, 6)
    assert "secret" not in call("/DTUCfgID=7", "/pwd=secret").text


def with_leavers(project):
    project.edit(
        "    from: People\n", "    from: People\n    absent: {set: {LastName: gone}, limit: 100%}\n"
    )


@pytest.mark.parametrize("successor", ["e2", ""])
def test_leaver_loses_the_slot_and_the_staff_report_to_the_successor(
    company, project, database, successor
):
    with_leavers(project)
    company.load("e1,p1 s1,p2", "p1, p2,p1", people="e1 e2 s1")
    before = company.everything()
    company.load("e2,p1 s1,p2" if successor else "s1,p2", people="e2 s1")
    assert company.supervisors() == {"s1@p2": f"{successor or 'Vacant'}@p1"}
    assert database.rows(HISTORY) == [("e1", "p1")]
    company.assert_slots_in_order()
    assert project.dtu("undo", "--yes").status == 0
    assert company.everything() == before


def test_leaver_keeps_the_slot_where_the_job_ends_no_assignments(company, project):
    with_leavers(project)
    project.edit("DTUUnassign: {value: true}", "")
    company.load("e1,p1 s1,p2", POSITIONS, people="e1 s1")
    company.load("s1,p2", people="s1")
    assert set(company.slots()) == {"e1@p1", "s1@p2"}


def test_absent_assignments_end_unless_their_employee_has_a_rejected_row(
    company, project, database
):
    project.edit("DTUUnassign: {value: true}", "")
    project.edit("work_history: true", "work_history: true\n    absent: {unassign: true, limit: 2}")
    company.load("e1,p1 e1,p2 e2,p2 e3,p3 s1,p3", POSITIONS)
    company.write("e1,p1")
    assert "4 of 5 rows of" in project.run().error
    company.load("e1,p1 e2,unknown s1,p3")
    assert set(company.slots()) == {"e1@p1", "e2@p2", "s1@p3"}
    assert database.rows(HISTORY) == [("e1", "p2"), ("e3", "p3")]
    company.assert_slots_in_order()
