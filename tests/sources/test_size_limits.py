import struct
from pathlib import Path

import pytest

from airflow_dtu.definition.source import Source
from airflow_dtu.errors import InputError
from airflow_dtu.sources.files import find_files
from tests.sources.loading import load, reader_of
from tests.sources.workbooks import rewrite, with_shared_strings, write_workbook

MB = 2**20
CSV_CASES = {
    "cell": (lambda: "a,b\n1," + "x" * (MB + 1) + "\n", "csv:2: a cell is larger than 1 MB"),
    "quoted cell": (lambda: 'a,b\n1,"' + "é" * MB + '"\n', "csv:2: a cell is larger than 1 MB"),
    "open quote": (lambda: 'a,b\n1,"' + "2,3\n" * MB, "csv:2: a quote .* never closed"),
    "endless line": (lambda: "x" * 20 * MB, "csv:1: .*16 MB"),
    "wide header": (lambda: "a,b" + ",c" * 999 + "\n", "csv:1: more than 1,000 columns"),
    "wide row": (lambda: "a,b\n" + "1," * 1000 + "\n", "csv:2: more than 1,000 columns"),
}


@pytest.mark.parametrize("case", CSV_CASES)
def test_a_csv_beyond_a_limit_is_refused(tmp_path, case):
    content, message = CSV_CASES[case]
    (tmp_path / "a.csv").write_text(content(), encoding="utf-8")
    with pytest.raises(InputError, match=message):
        load(tmp_path / "a.csv", "a b")


def test_a_cell_at_the_limit_is_read(tmp_path):
    (tmp_path / "a.csv").write_text('a,b\n1\n2,"' + "x" * MB + '"\n')
    assert load(tmp_path / "a.csv", "a b").good == [("2", "x" * MB)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("here", "x" * (MB + 1), "larger than 1 MB"),
        ("<v>7</v>", f"<v>{'7' * (MB + 1)}</v>", "xlsx:2: a cell is larger than 1 MB"),
        ('r="B2"', 'r="ALM2"', "xlsx:2: more than 1,000 columns"),
        ("<worksheet ", '<!DOCTYPE a [<!ENTITY b "c">]><worksheet ', "entities of its own"),
    ],
    ids=["text", "value", "columns", "entities"],
)
def test_a_workbook_beyond_a_limit_is_refused(tmp_path, old, new, message):
    path = write_workbook(tmp_path / "a.xlsx", Data=[["a", "b"], ["here", 7]])
    with pytest.raises(InputError, match=message):
        load(rewrite(path, old, new), "a b")


def test_a_shared_string_beyond_the_limit_is_refused(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", Data=[["a"], ["here"]])
    with pytest.raises(InputError, match="larger than 1 MB"):
        load(with_shared_strings(rewrite(path, "here", "x" * 2 * MB)), "a")


def test_a_workbook_that_unpacks_to_over_2_gb_is_refused_unread(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", Data=[["a"]])
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, 3000 * MB)
    path.write_bytes(content)
    with pytest.raises(InputError, match="more than 2 GB"):
        load(path, "a")


@pytest.mark.parametrize("last", ["", "too,many\n"])
def test_batches_of_long_rows_are_bounded_in_bytes(tmp_path, last):
    (tmp_path / "a.csv").write_text("a\n" + ("x" * 200_000 + "\n" + last) * 100)
    source = Source.model_validate({"file": "a.csv", "fields": {"a": "text"}})
    with reader_of(source) as reader:
        sizes = [
            b.untyped().nbytes for b in reader.read_file(*find_files(source, tmp_path, str, Path))
        ]
    assert max(sizes) < 6 * MB < sum(sizes)
