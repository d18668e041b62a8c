from datetime import date, datetime, time

import pytest

from airflow_dtu.errors import InputError
from airflow_dtu.workbooks.xlsx import SharedStrings
from tests.sources.loading import load
from tests.sources.workbooks import rewrite, with_shared_strings, write_workbook


@pytest.fixture(params=["xlsx", "xls"])
def path(request, tmp_path):
    return tmp_path / f"book.{request.param}"


def outcomes(path, type, cells, **settings):
    write_workbook(path, Data=[["v"], *([cell] for cell in cells)])
    return load(path, {"v": type}, **settings).outcomes


def test_a_workbook_gives_the_same_typed_rows_as_its_csv(path, tmp_path):
    fields = {"code": "text", "n": "integer", "pay": "decimal(10,2)", "share": "float"}
    fields |= {"ok": "boolean", "day": "date", "at": "time", "stamp": "datetime"}
    (tmp_path / "a.csv").write_text(
        "Staff\n\ncode,n,pay,share,ok,day,at,stamp\n"
        "4711,-3,1234.5,0.125,TRUE,29.01.1945,09:30,2020-02-29 23:59:58\n\n"
        " Jörg ,1.5,,,no,1945-03-02,,2020-03-01\n",
        encoding="utf-8",
    )
    stamp = datetime(2020, 2, 29, 23, 59, 58)
    first = [4711, -3, 1234.5, 0.125, True, date(1945, 1, 29), time(9, 30), stamp]
    second = [" Jörg ", 1.5, None, None, "no", "1945-03-02", None, date(2020, 3, 1)]
    write_workbook(path, Data=[["Staff"], [], list(fields), first, [" "], second])
    expected = load(tmp_path / "a.csv", fields).typed
    assert [row[:2] for row in expected] == [(4, 0), (6, 1)]
    assert load(path, fields).typed == expected


def test_numbers_in_a_text_field_read_as_shown_but_unrounded(path):
    cells = [4711, (4711, "00000"), (12345678, "000\\-00\\-0000"), (1.5, "0.00"), (1.555, "0.00")]
    cells += [0.1 + 0.2, 1e-7, (0.15, "0%"), (5, '0"d"'), True, date(2020, 1, 31)]
    expected = "4711 04711 012-34-5678 1.50 1.555 0.3 0.0000001 0.15 5d TRUE 2020-01-31"
    assert outcomes(path, "text", cells) == expected.split()


def test_number_and_date_cells_ignore_the_conventions_of_text(path):
    assert outcomes(path, "float", [1.213, "1.213", "2,5"]) == ["1.213", "1213.0", "2.5"]
    cells = [date(1945, 3, 2), 19450302]
    assert outcomes(path, "date", cells, date_format="YYYYMMDD") == ["1945-03-02"] * 2


@pytest.mark.parametrize("number", [1.23456789012345e17, 99999999999999.99])
def test_a_number_that_has_lost_digits_is_rejected(path, number):
    [outcome] = outcomes(path, "decimal(30,2)", [number])
    assert "more digits than Excel keeps" in outcome


def test_serials_that_are_no_date_are_rejected(path):
    cells = [(serial, "yyyy-mm-dd") for serial in (59, 61, 2958465, 60, -1, 2958466)]
    good = ["1900-02-28", "1900-03-01", "9999-12-31"]
    assert outcomes(path, "date", cells) == good + ["!is a date cell that holds no real date"] * 3


def test_error_cells_and_formulas_without_a_result_are_rejected(tmp_path):
    path = tmp_path / "a.xlsx"
    error, formula = outcomes(path, "text", ["#N/A", "=1+1"])
    assert error == "!is an error cell"
    assert "no stored result" in formula
    assert outcomes(path, "text", ["#N/A"], null_text="#N/A") == [None]


def test_the_text_null_is_rejected_until_null_text_decides(path):
    assert "`null_text`" in outcomes(path, "text", ["NULL"])[0]
    assert outcomes(path, "text", ["NULL"], null_text=[]) == ["NULL"]


def test_a_wrong_size_and_styled_empty_rows_change_nothing(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", Data=[["a", "b"], [1, 2], [(None, "0.00")]])
    rewrite(path, 'ref="A1:B3"', 'ref="A1"')
    assert load(path, "a b").typed == [(2, 0, None, "1", "2")]


def test_rich_text_is_joined_without_its_phonetic_reading(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", Data=[["a"], ["here"]])
    rich = "<r><t>東</t></r><r><t>京_x005F_x000D_</t></r><rPh><t>とう</t></rPh>"
    assert load(rewrite(path, "<t>here</t>", rich), "a").good == [("東京_x000D_",)]
    assert load(with_shared_strings(path), "a").good == [("東京_x000D_",)]


def test_shared_strings_beyond_the_memory_budget_read_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(SharedStrings, "memory", 100)
    cells = ["ä", "bb", "ç", "bb", "dddd"]
    path = write_workbook(tmp_path / "a.xlsx", Data=[["v"], *([cell] for cell in cells)])
    assert load(with_shared_strings(path), "v").outcomes == cells


def test_the_sheet_with_the_columns_is_read(path):
    write_workbook(path, Notes=[["Read me"]], Data=[["a", "b"], [1, 2]])
    assert load(path, "a b").good == [("1", "2")]


def test_several_sheets_with_the_columns_need_the_setting(path):
    write_workbook(path, Jan=[["a"], [1]], Feb=[["a"], [2]])
    with pytest.raises(InputError, match=r'"Jan", "Feb".*`sheet`'):
        load(path, "a")
    assert load(path, "a", sheet="feb").good == [("2",)]
    with pytest.raises(InputError, match=r'no sheet "Febr".*mean "Feb"'):
        load(path, "a", sheet="Febr")


def test_a_sheet_with_a_renamed_column_is_not_passed_over_for_an_older_one(path):
    write_workbook(path, Jan=[["a", "b", "pay"], [1, 2, 3]], Feb=[["a", "b", "pays"], [4, 5, 6]])
    with pytest.raises(InputError, match=r'"Jan", "Feb".*`sheet`'):
        load(path, "a b pay")
    with pytest.raises(InputError, match=r':1: .*"pay" is missing from sheet "Feb".*mean "pays"'):
        load(path, "a b pay", sheet="Feb")


def test_a_sheet_that_lacks_only_optional_columns_fits_too(path):
    write_workbook(path, Jan=[["a", "b", "c"], [1, 2, 3]], Feb=[["a"], [4]])
    assert load(path, "a b c").good == [("1", "2", "3")]
    with pytest.raises(InputError, match=r'"Jan", "Feb".*`sheet`'):
        load(path, {"a": "text", "b": {"optional": True}, "c": {"optional": True}})


def test_a_hidden_sheet_gives_way_to_a_visible_one(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", Old=[["a"], [1]], New=[["a"], [2]])
    rewrite(path, 'name="Old" sheetId="1" state="visible"', 'name="Old" sheetId="1" state="hidden"')
    loaded = load(path, "a")
    assert loaded.good == [("2",)]
    assert 'not the hidden "Old"' in loaded.notices[0]


def test_a_merged_cell_gives_its_value_to_each_row_that_it_covers(path):
    rows = [["id", "unit", "day"], [1, "HQ", date(2020, 1, 31)], [2], [], [3], [4], [5, "Lab"], [6]]
    write_workbook(path, "B7:B9 B2:B5 C2:C3", Data=rows)
    loaded = load(path, {"id": "text", "unit": "text", "day": "date"})
    assert loaded.good == [
        ("1", "HQ", "2020-01-31"),
        ("2", "HQ", "2020-01-31"),
        ("3", "HQ", None),
        ("4", None, None),
        ("5", "Lab", None),
        ("6", "Lab", None),
    ]
    assert loaded.notices == []


def test_a_merged_cell_fills_its_first_column_also_from_above_the_range(path):
    write_workbook(path, "C1:D3", Data=[["x", 1, "HQ"], ["x", 2], ["x", 3]])
    loaded = load(path, "id unit other", range="B2:D", header=False)
    assert loaded.good == [("2", "HQ", None), ("3", "HQ", None)]


def test_a_merged_heading_and_an_empty_merged_cell_give_no_value(path):
    write_workbook(path, "B1:B2 B3:B4", Data=[["id", "unit"], [1], [], [2, None]])
    assert load(path, "id unit").good == [("1", None), ("2", None)]


def test_another_value_under_a_merged_cell_rejects_its_row(path):
    write_workbook(path, "B2:B4", Data=[["id", "unit"], [1, "HQ"], [2, "HQ"], [3, "Lab"]])
    loaded = load(path, "id unit")
    assert loaded.good == [("1", "HQ"), ("2", "HQ")]
    [(line, field, value, reason)] = loaded.problems
    assert (line, field, value) == (4, "unit", "Lab")
    assert "under a merged cell" in reason
    assert list(load(path, "id unit", null_text="Lab").rejects) == [4]


@pytest.mark.parametrize("chunk", [1, 7, 64, 1000])
def test_merged_cells_are_found_wherever_a_chunk_ends(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr("airflow_dtu.workbooks.xlsx.CHUNK_BYTES", chunk)
    path = write_workbook(tmp_path / "a.xlsx", "B2:B3", Data=[["id", "unit"], [1, "HQ"], [2]])
    assert load(path, "id unit").good == [("1", "HQ"), ("2", "HQ")]


def test_range_and_header_select_the_cells(path):
    write_workbook(path, Data=[["x", "a", "b"], ["x", "b", "a", "x"], ["x", 1, 2, "x"], [0, 3, 4]])
    loaded = load(path, "a b", range="B2:C3")
    assert (loaded.typed, loaded.notices) == ([(3, 0, None, "2", "1")], [])
    assert load(path, "a b", header=2).good == [("2", "1"), ("4", "3")]
    assert load(path, "a b", range="B3:C", header=False).good == [("1", "2"), ("3", "4")]
    assert list(load(path, "a b c", header=False).rejects) == [2, 3]


def test_a_damaged_or_misnamed_workbook_fails_naming_the_cause(path):
    content = write_workbook(path, Data=[["a"], [1]]).read_bytes()
    path.write_bytes(content[:1000])
    with pytest.raises(InputError, match="damaged or incomplete"):
        load(path, "a")
    path.write_text("<html>Please log in</html>")
    with pytest.raises(InputError, match="not even a header"):
        load(path, "a")


MASKS = [
    (17, '"EMP-"0000', "EMP-0017"),
    (123456, '"EMP-"0000', "EMP-123456"),
    (612345678, '0#" "##" "##" "##" "##', "06 12 34 56 78"),
    (1067, r"\D\-00000", "D-01067"),
    (1234567890, r"000\.000\.000\-00", "012.345.678-90"),
    (301234567, "(000) 000-0000", "(030) 123-4567"),
    (2134, "[<=99999]00000;00000-0000", "02134"),
    (21341234, "[<=99999]00000;00000-0000", "02134-1234"),
    (77, '"00"General', "0077"),
    (78, "00000_ ", "00078"),
    (17.25, '0000"-A"', "0017.25-A"),
    (1234567.891, "#,##0.00", "1234567.891"),
    (1234, "#,##0", "1234"),
    (5, "0.##", "5"),
    (0.5, ".00", "0.50"),
    (0, '#;-#;"-"', "0"),
    (-12, "000;[Red]000", "-012"),
    (1500, '0,"K"', "1500"),
    (1234567, "0.00E+00", "1234567"),
    (1.5, "# ?/?", "1.5"),
    (1, '"Yes";;"No"', "1"),
]


def test_a_text_field_gets_any_digit_mask_without_rounding_or_grouping(path):
    cells = [(value, mask) for value, mask, _ in MASKS]
    assert outcomes(path, "text", cells) == [shown for _, _, shown in MASKS]
    assert outcomes(path, "integer", cells[:1]) == ["17"]


def test_formats_say_what_signs_would(path):
    shares = [(0.8, "0%"), (0.125, "0.0%"), "7%"]
    assert outcomes(path, {"type": "float", "percent": "number"}, shares) == ["80.0", "12.5", "7.0"]
    assert outcomes(path, {"type": "float", "percent": "fraction"}, shares) == [
        "0.8",
        "0.125",
        "0.07",
    ]
    with pytest.raises(InputError, match=r"amounts in EUR, and at .* in \$"):
        outcomes(path, "integer", [(1, '"$"#,##0'), (2, "#,##0 [$€-407]")])


@pytest.mark.parametrize(
    ("value", "format", "strict"),
    [
        (time(8, 30), "hh:mm", "08:30:00.00000000000159872115546"),
        (time(8, 30), "hh:mm", "1899-12-31T08:30:00"),
        (datetime(2019, 3, 21, 13, 5), "yyyy-mm-dd hh:mm", "2019-03-21T13:04:59.99999979045242400"),
        (date(2019, 3, 22), "yyyy-mm-dd", "2019-03-21T23:59:59.9999997"),
        (date(2019, 3, 21), "yyyy-mm-dd", "2019-03-21"),
        (11 / 1440, "[h]:mm:ss", "PT0H11M0.000S"),
        (1.0625, "[h]:mm:ss", "P1DT1H30M"),
        (1.0625, "[h]:mm:ss", "1900-01-01T01:30:00.000"),
    ],
)
def test_a_strict_cell_reads_as_its_ordinary_twin(tmp_path, value, format, strict):
    twin = outcomes(tmp_path / "twin.xlsx", "text", [(value, format)])
    path = write_workbook(tmp_path / "strict.xlsx", Data=[["a"], [(424242, format)]])
    assert load(rewrite(path, 't="n"><v>424242', f't="d"><v>{strict}'), "a").outcomes == twin


def test_an_inline_text_wins_over_a_value_beside_it(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", Data=[["a"], ["0017"]])
    rewrite(path, "<is><t>0017", "<v>17</v><is><t>0017")
    assert load(path, "a").good == [("0017",)]


def test_dates_that_excel_has_half_converted_fail(path):
    with pytest.raises(InputError, match=r'"21/08/2022" is a text.*swapped'):
        outcomes(path, "date", [date(2022, 3, 8), "21/08/2022"])


@pytest.mark.parametrize("sound", [date(2022, 3, 13), "04/05/2022"])
def test_typed_dates_load_beside_cells_that_excel_cannot_have_swapped(path, sound):
    found = outcomes(path, "date", [date(2022, 3, 8), "21/08/2022", sound])
    assert found[:2] == ["2022-03-08", "2022-08-21"]
