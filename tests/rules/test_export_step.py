"""The `export` step."""

from datetime import UTC, datetime

import openpyxl
import pytest

from airflow_dtu.definition.types import format_moment

QUERY = "query: 'SELECT K AS k, V AS v FROM item ORDER BY K DESC'"


def test_query_is_written_under_a_dated_name_and_leaves_no_table(importing, database):
    step = f'{{export: "out/items_{{{{RunStart:YYYYMMDD}}}}.csv", delimiter: ";", {QUERY}}}'
    project = importing("steps: [{apply: Item}]", "full_work_tables: true")
    project.load('K,V\n1,"a;b"\n2,\n')
    tables = database.tables()
    project.edit("{apply: Item}", f"{{apply: Item}}, {step}")
    result = project.run()
    day = datetime.fromisoformat(result.report["started"])
    (path,) = (project.folder / "out").iterdir()
    assert path.name == f"items_{day:%Y%m%d}.csv"
    assert path.read_bytes() == b'k;v\r\n2;\r\n1;"a;b"\r\n'
    assert (result.rows("export_items"), database.tables()) == (2, tables)


def test_approval_counts_the_rows_and_writes_no_file(importing):
    steps = f"steps: [{{apply: Item}}, {{export: a.csv, {QUERY}}}]"
    project = importing(steps, "milestones: {prod: {approval: true}}")
    assert "- a.csv: 2 rows" in project.run().error.splitlines()
    assert not (project.folder / "a.csv").exists()


def test_text_stays_text_in_a_workbook(importing):
    project = importing(f"steps: [{{apply: Item}}, {{export: out.xlsx, {QUERY}}}]")
    project.load("K,V\n1,=1+1\n2,007\n")
    sheet = openpyxl.load_workbook(project.folder / "out.xlsx").active
    assert list(sheet.values) == [("k", "v"), (2, "007"), (1, "=1+1")]
    assert sheet["B3"].data_type == "s"


def test_failed_export_and_preview_leave_the_old_file(importing):
    project = importing(f"steps: [{{apply: Item}}, {{export: out.csv, encoding: ascii, {QUERY}}}]")
    project.write("out.csv", "old")
    assert "stops before export_out" in project.dtu("preview").text
    assert 'the encoding ascii has no "ø"' in project.load("K,V\n1,ø\n").error
    assert (project.folder / "out.csv").read_text() == "old"


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (f"{{export: in.csv, {QUERY}}}", "which the job reads"),
        (f"{{export: 's3://b/x.csv', {QUERY}}}", "is a URL"),
        (f"{{export: '{{{{RunStart:QQ}}}}x.csv', {QUERY}}}", "is not a part of a date"),
        (f"{{export: a.csv, {QUERY}}}, {{export: A.csv, name: b, {QUERY}}}", "two exports write"),
        (f"{{transaction: T, steps: [{{export: a.csv, {QUERY}}}]}}", "behind the transaction"),
        ("{export: a.csv, query: DELETE FROM item}", "must only read"),
    ],
)
def test_mistake_is_refused(importing, steps, message):
    project = importing(f"steps: [{steps}]")
    for command in ("check", "run"):
        result = project.dtu(command)
        assert result.status
        assert message in " ".join(result.text.split())


@pytest.mark.parametrize(
    ("form", "text"),
    [("YYYYMMDD_HHMMSS", "20260307_150409"), ("D MMM YY h.mm AM/PM", "7 Mar 26 3.04 PM")],
)
def test_moment_is_written_as_a_date_format_reads_it(form, text):
    assert format_moment(datetime(2026, 3, 7, 15, 4, 9, tzinfo=UTC), form) == text
