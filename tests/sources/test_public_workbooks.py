"""Workbooks from the test suites of calamine and readxl, most of them saved by Excel."""

import pytest

from airflow_dtu.errors import InputError
from tests.sources.loading import load
from tests.support.project import public_data

both_formats = pytest.mark.parametrize("suffix", ["xlsx", "xls"])


def cells(name, width, **settings):
    fields = " ".join(f"c{place}" for place in range(width))
    return load(public_data(f"excel_{name}"), fields, header=False, **settings)


@both_formats
@pytest.mark.parametrize("name", ["date", "date_1904"])
def test_both_date_systems_give_the_same_dates(name, suffix):
    expected = [("2021-01-01", "15"), ("2021-01-02", "16"), ("255:10:10", "17")]
    assert cells(f"calamine/{name}.{suffix}", 2).good == expected


@both_formats
def test_only_29_february_1900_is_rejected(suffix):
    path = public_data(f"excel_readxl/dates-leap-year-1900-{suffix}.{suffix}")
    loaded = load(path, {"dttm": "datetime", "dttm_string": "text"}, sheet="for_testing")
    assert list(loaded.rejects) == [5]
    assert [cell == text for cell, text in loaded.good] == [True] * 6


@both_formats
def test_times_are_not_a_moment_short(suffix):
    path = public_data(f"excel_readxl/datetime-rounding.{suffix}")
    loaded = load(path, {"dttm": "datetime", "dttm_string": "text"})
    assert [cell == text for cell, text in loaded.good] == [True] * 4


@both_formats
def test_hidden_sheets_and_charts_are_passed_over(suffix):
    assert cells(f"calamine/any_sheets.{suffix}", 2).lines == [1, 2, 3, 5]


@both_formats
def test_merged_cells_give_their_value_to_their_first_column(suffix):
    loaded = cells(f"calamine/merge_cells.{suffix}", 3)
    assert loaded.good == [
        ("Row Merge", None, "Not Merged"),
        ("Column Merge", "Chunk Merged", None),
    ]
    assert loaded.notices == []
    merged = cells(f"calamine/merged_range.{suffix}", 8, sheet="Sheet1")
    assert merged.good[0] == ("A1", "B1", "C1", None, "E1", "F1", "G1", "H1")


@both_formats
def test_cells_of_another_type_are_rejected(suffix):
    path = public_data(f"excel_readxl/type-me.{suffix}")
    loaded = load(path, {"v": {"column": "maybe numeric?", "type": "integer"}})
    no = "!not a number"
    assert loaded.outcomes == [None, no, no, no, "123456", "123456", no]
    loaded = load(path, {"v": {"column": "maybe a datetime?", "type": "datetime"}})
    assert loaded.outcomes[1:3] == ["2016-05-23 00:00:00", "2016-04-28 11:30:00"]
    assert len(loaded.rejects) == 4


@both_formats
def test_a_column_twice_fails(suffix):
    with pytest.raises(InputError, match='"var2" appears twice'):
        load(public_data(f"excel_readxl/unnamed-duplicated-columns.{suffix}"), "var2")


def test_single_cases():
    iso = cells("calamine/date_iso.xlsx", 1).outcomes
    assert iso[:3] == ["2021-01-01", "2021-01-01 10:10:10", "10:10:10"]
    assert cells("calamine/errors.xlsx", 1).outcomes == ["!is an error cell"] * 7
    assert cells("calamine/has_x000D_.xlsx", 1).outcomes == ["ABC\r\nDEF"]
    assert cells("calamine/xls_wrong_decimals.xls", 1).outcomes == ["0.525625"]
    assert cells("readxl/missing-first-column.xlsx", 2).good[0] == (None, "1")
    spaces = cells("readxl/whitespace-xlsx.xlsx", 1, sheet="whitespace")
    assert spaces.outcomes[:3] == ["<-space, space->", "<-space", "space->"]


def test_the_header_is_found_below_notes_and_styled_rows_are_not_rows():
    loaded = load(public_data("excel_calamine/header-row.xlsx"), "column_a column_c")
    assert loaded.typed == [(10, 0, None, "1", "3")]
    assert load(public_data("excel_readxl/style-only-cells.xlsx"), "var1").lines == [2, 3, 4]


@pytest.mark.parametrize(
    ("name", "cause"), [("pass_protected", "password-protected"), ("empty_sheet", "empty")]
)
def test_an_unreadable_workbook_names_the_cause(name, cause):
    with pytest.raises(InputError, match=f"xlsx: the workbook is {cause}"):
        load(public_data(f"excel_calamine/{name}.xlsx"), "a")
