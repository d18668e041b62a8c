"""`dtu report` and the files that are there already."""

from zipfile import ZipFile

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference

from tests.support.migration import lines, source, target

pytestmark = pytest.mark.only_on("sqlite")


@pytest.fixture
def maps(dataset, project):
    """The user's workbook, with one of the two maps that lack values."""
    book = openpyxl.Workbook()
    for row in (["Signed off"], ["By", "Old", "New"], ["Finance", "ann", "A"]):
        book.active.append(row)
    book.active["C3"].number_format = "@"
    chart = BarChart()
    chart.add_data(Reference(book.active, 1, 1))
    book.create_sheet("Chart").add_chart(chart)
    book.save(path := project.folder / "maps.xlsx")
    mappings = source(N={"xref": "Names", "from": "name"}, Q={"xref": "Sizes", "from": "qty"})
    own = {
        "Names": {"file": "maps.xlsx", "from": "Old", "to": "New"},
        "Sizes": {"values": {"2": "<S>"}},
    }
    dataset(
        {"T": target(fields={"N": "text", "Q": "text"}, sources={"A": mappings})},
        {"value_maps": own},
    )
    assert project.run().status == 3
    return path


def test_missing_values_are_added_once_and_all_else_stays(project, maps):
    with ZipFile(maps) as archive:
        before = {name: archive.read(name) for name in archive.namelist()}
    for _ in range(2):
        assert project.dtu("report", "--missing", maps).status == 0
    with ZipFile(maps) as archive:
        changed = {name for name, content in before.items() if archive.read(name) != content}
    assert changed == {
        "[Content_Types].xml",
        "xl/_rels/workbook.xml.rels",
        "xl/styles.xml",
        "xl/workbook.xml",
        "xl/worksheets/sheet1.xml",
    }
    book = openpyxl.load_workbook(maps)
    assert list(book["Sheet"].values)[2:] == [("Finance", "ann", "A"), (None, "bo", None)]
    assert (book["Sheet"]["C4"].number_format, book["Sizes"]["B2"].number_format) == ("@", "@")
    assert list(book["Sizes"].values)[1:] == [("3", None, 1), ("2", "<S>", None)]
    book["Sheet"]["C4"], book["Sizes"]["B2"] = "B", "L"
    book.save(maps)
    project.path.write_text(
        project.path.read_text().partition("  Sizes:")[0] + "  Sizes: maps.xlsx"
    )
    assert (project.run().outcome, lines(project)) == ("clean", ["1,A,<S>", "2,B,L"])


@pytest.mark.parametrize("name", ["notes.csv", "notes.xlsx"])
def test_a_file_that_is_no_workbook_stays(project, maps, name):
    path = project.write(name, "mine")
    assert (project.dtu("report", "--missing", path).status > 0, path.read_text()) == (True, "mine")


@pytest.mark.parametrize("option", ["--results", "--rejects", "--html"])
def test_a_report_keeps_the_users_file_and_replaces_its_own(project, maps, option):
    mine = maps.read_bytes()
    (path := project.folder / "mine.xlsx").write_bytes(mine)
    for _ in range(2):
        assert project.dtu("report", option, path).status == 0
    assert [path.read_bytes() for path in project.folder.glob("*.bak*")] == [mine]


@pytest.mark.parametrize("name", ["maps.xlsx", "T.csv", "job.yaml"])
def test_a_report_replaces_no_file_of_the_job(project, maps, name):
    project.write("T.csv", "K,N")
    before = (project.folder / name).read_bytes()
    assert (
        "one of the job's own files" in project.dtu("report", "--html", project.folder / name).text
    )
    assert (project.folder / name).read_bytes() == before


def test_values_are_not_added_outside_a_maps_range(project, maps):
    project.edit("from: Old", "from: Old\n    range: A2:C3")
    assert "the range A2:C3 of Names" in project.dtu("report", "--missing", maps).text
