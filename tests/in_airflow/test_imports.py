"""Imports, run as DAGs."""

import pytest

from tests.support.oracle_hr import TABLES, OracleHr

ITEMS = """
    rejects: {accept: ACCEPT}
    sources:
      In: {file: in.csv, fields: {Code: text, Size: integer}}
    staging:
      Item: {table: item, key: [Code], from: In, fields: {Code: Code, Size: Size}}
    steps:
      - transaction: Load
        steps:
          - {validate: Item, where: Size > 100, message: too large}
          - apply: Item
          - sql: LAST
"""


@pytest.fixture
def items(project, database):
    def prepare(accept=5, last="UPDATE item SET Size = Size WHERE 1 = 0"):
        database.execute("CREATE TABLE item (ID GENERATED, Code VARCHAR(5) NOT NULL, Size INT)")
        database.execute("INSERT INTO item (Code, Size) VALUES ('A', 1)")
        project.write("in.csv", "Code,Size\nA,2\nB,3\nC,many\nD,500\n")
        project.job(ITEMS.replace("ACCEPT", str(accept)).replace("LAST", last))

    return prepare


@pytest.mark.slow
@pytest.mark.thorough_if("sqlite")
def test_oracle_hr_loads_and_later_runs_write_only_changes(inline, project, database):
    hr = OracleHr(project)
    assert inline.run(project, "oracle_hr").state == "success"
    assert hr.in_tables() == hr.in_files()
    assert database.value("SELECT COUNT(*) FROM employee") == 107
    assert database.value("SELECT PostalCode FROM location WHERE Code = 1000") == "00989"

    database.watch(*TABLES)
    assert inline.run(project, "oracle_hr").state == "success"
    assert database.writes() == []

    hr.edit("employees.csv", "Neena,Yang", "Neena,Kochhar")
    hr.edit("departments.csv", "Marketing,201", "Marketing,202")
    hr.edit("locations.csv", "Venice", "Venezia")
    assert inline.run(project, "oracle_hr").state == "success"
    assert database.writes() == [(t, "update") for t in ("department", "employee", "location")]
    assert hr.in_tables() == hr.in_files()


def test_employees_find_managers_who_come_later_in_the_file(inline, project):
    hr = OracleHr(project)
    hr.reverse("employees.csv")
    assert inline.run(project, "oracle_hr").state == "success"
    assert hr.in_tables() == hr.in_files()


def test_error_in_a_transactions_last_step_keeps_nothing(inline, items, project, database):
    items(last="UPDATE item SET Code = NULL")
    run = inline.run(project)
    assert run.state == run.tasks["transaction_Load"] == run.tasks["finalize"] == "failed"
    assert database.rows("SELECT Code, Size FROM item") == [("A", 1)]
    journal = project.dtu("report", "--json")
    assert journal.states["finalize"] == "failed"
    assert "null" in journal.error.lower()
    assert [reject[0] for reject in journal.rejects] == [4, 5]
    assert "Problems so far (2 in all)" in run.log


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize(("accept", "state"), [(2, "success"), (1, "failed")])
def test_rejects_beyond_those_accepted_make_the_run_red(
    inline, items, project, database, accept, state
):
    items(accept=accept)
    run = inline.run(project)
    assert (run.state, run.tasks["transaction_Load"]) == (state, "success")
    assert database.rows("SELECT Code, Size FROM item ORDER BY ID") == [("A", 2), ("B", 3)]
    assert "Inserted" in run.log
    assert 'in.csv:4: rejected: Size "many"' in run.log


@pytest.mark.only_on("sqlite")
def test_operators_can_be_wired_by_hand(inline, items, project, database):
    items()
    dag_file = """
from airflow.sdk import DAG, chain
from airflow_dtu import operators as dtu

with DAG("by_hand", default_args={"job": JOB}):
    chain(
        dtu.BuildOperator(task_id="open"),
        dtu.ImportOperator(task_id="read", step="In"),
        dtu.FillOperator(task_id="stage", step="Item"),
        dtu.TransactionOperator(task_id="write", step="Load"),
        dtu.FinalizeOperator(task_id="close"),
    )
"""
    assert inline.run(project, "by_hand", dag_file=dag_file).state == "success"
    assert database.rows("SELECT Code, Size FROM item ORDER BY ID") == [("A", 2), ("B", 3)]
