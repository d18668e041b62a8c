"""The HTML, web archives and XML that systems name .xls."""

from email.message import EmailMessage

import pytest

from airflow_dtu.errors import InputError
from tests.sources.loading import load

PAGE = """<html><head><title>x</title><style>td {mso-number-format: "\\@"}</style></head><body>
<table><tr><td><table><tr><td>Staff list</td></tr></table>
<TABLE border=1>
<TR><TH rowspan=2>Code<TH colspan=2>Place
<TR><TH>Name<TH>City
<tr><td>="0017"</td><td><b>Zo&euml;</b>
    Vey&nbsp;</td><td rowspan="2">Turku<br>Åbo</td></tr>
<tr><td>0042</td><td><table><tr><td>A &amp; B</td></tr></table><script>x()</script></td></tr>
</TABLE></td></tr></table></body></html>"""
ROWS = [("0017", "Zoë Vey", "Turku\nÅbo"), ("0042", "A & B", "Turku\nÅbo")]

SPREADSHEETML = """<?xml version="1.0"?>
<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"
 xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet">
<Styles><Style ss:ID="code"><NumberFormat ss:Format="0000"/></Style>
<Style ss:ID="bold" ss:Parent="code"/>
<Style ss:ID="time"><NumberFormat ss:Format="Short Time"/></Style></Styles>
<Worksheet ss:Name="Old"><Table>{header}<Row><Cell><Data ss:Type="Number">1</Data></Cell></Row>
</Table><WorksheetOptions><Visible>SheetHidden</Visible></WorksheetOptions></Worksheet>
<Worksheet ss:Name="Staff"><Table><Column ss:StyleID="bold"/>{header}
<Row ss:Index="4"><Cell><Data ss:Type="Number">17</Data>
<Comment><ss:Data>a note</ss:Data></Comment></Cell>
<Cell ss:Index="3" ss:MergeDown="1"><ss:Data ss:Type="String"><B>Tur</B>ku</ss:Data></Cell></Row>
<Row><Cell ss:StyleID="code"><Data ss:Type="Number">42</Data></Cell>
<Cell ss:StyleID="time"><Data ss:Type="DateTime">1899-12-31T08:30:00.000</Data></Cell></Row>
<Row><Cell ss:Formula="=1+1"/></Row>
<Row><Cell><Data ss:Type="Error">#N/A</Data></Cell></Row>
</Table></Worksheet></Workbook>""".format(
    header="<Row>"
    + "".join(f'<Cell><Data ss:Type="String">{n}</Data></Cell>' for n in ("Code", "Name", "City"))
    + "</Row>"
)


def archive(page):
    message = EmailMessage()
    message["MIME-Version"] = "1.0"
    message.add_related(page, "html", cte="quoted-printable", charset="cp1252")
    return message.as_bytes()


@pytest.fixture
def read(tmp_path):
    def read(content, fields="Code Name City", name="a.xls"):
        (tmp_path / name).write_bytes(content)
        return load(tmp_path / name, fields)

    return read


@pytest.mark.parametrize("content", [PAGE.encode(), PAGE.encode("utf-16"), archive(PAGE)], ids=len)
def test_a_page_reads_as_the_browser_shows_it(read, content):
    loaded = read(content)
    assert (loaded.good, loaded.rejects) == (ROWS, {})


@pytest.mark.parametrize(
    "content", [PAGE.encode()[:-70], archive(PAGE)[:-150], SPREADSHEETML.encode()[:-80]], ids=len
)
def test_one_that_is_cut_short_fails(read, content):
    with pytest.raises(InputError, match="incomplete"):
        read(content)


def test_excels_own_page_has_the_digits_that_it_does_not_show(read):
    page = b'<table><tr><td>a<tr><td x:num="1234.567">1,234.57<tr><td x:num>2.5</table>'
    assert read(page, {"a": "decimal(9,3)"}).good == [("1234.567",), ("2.500",)]


@pytest.mark.parametrize("name", ["a.xls", "a.xml"])
def test_spreadsheetml_reads_as_a_workbook(read, name):
    loaded = read(SPREADSHEETML.encode(), name=name)
    assert loaded.good == [("0017", None, "Turku"), ("0042", "08:30:00", "Turku")]
    assert (loaded.lines, list(loaded.rejects)) == ([4, 5, 6, 7], [6, 7])


def test_tab_text_with_one_column_is_not_split_at_commas(read):
    assert read("Name\nVey, Zoë\n".encode("utf-16"), "Name").good == [("Vey, Zoë",)]


def page(tmp_path, rows, fields):
    (tmp_path / "a.xls").write_text(f"<table><tr><th>a<th>b{rows}</table>", encoding="utf-8")
    return load(tmp_path / "a.xls", fields)


def test_a_page_gives_the_exact_number_behind_a_rounded_one(tmp_path):
    rows = '<tr><td x:num="0.155">16%<td x:num="123456789">1.23E+08'
    assert page(tmp_path, rows, {"a": "decimal(4,3)", "b": "integer"}).good == [
        ("0.155", "123456789")
    ]
    with pytest.raises(InputError, match="mixed_currencies"):
        page(tmp_path, '<tr><td x:num="1.5">$2<tr><td x:num="1.5">2 €', {"a": "float", "b": "text"})


def test_hidden_text_and_a_tables_foot_do_not_load(tmp_path):
    hidden = '<span style="display: none"><span>9</span>9</span>'
    loaded = page(tmp_path, f"<tr><td>1<td>{hidden}x<tfoot><tr><td>All staff<td>1", "a b")
    assert (loaded.good, len(loaded.rejects)) == ([("1", "x")], 1)
