import hashlib
import json
import os
import subprocess
import sys
from contextlib import nullcontext
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from unittest.mock import ANY
from uuid import UUID

import pytest
from upath import UPath

from airflow_dtu.definition.source import Source
from airflow_dtu.definition.work_names import ROWS_PER_FILE
from airflow_dtu.errors import InputError
from airflow_dtu.sources.files import NoFileError, find_files
from airflow_dtu.sources.parsing.literals import NULL_IN_DOUBT
from airflow_dtu.sources.records import FileRecord
from airflow_dtu.sources.row_hashes import hash_rows, with_fingerprint
from tests.sources.loading import finish, load, reader_of


def source_of(file, type="text", **settings):
    return Source.model_validate({"file": file, "fields": {"a": type}, **settings})


def names(folder, file, **settings):
    found = find_files(source_of(file, **settings), folder, lambda p: p.replace("$", "in"), Path)
    return [each.path.name for each in found]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "jobs [old]"
    (folder / "in" / "dir.csv").mkdir(parents=True)
    for age, name in enumerate(["~$a.csv", "b.csv", "a.csv", "c [1].csv"]):
        (folder / "in" / name).write_text("a\n1\n")
        os.utime(folder / "in" / name, (0, 86_400 * (10 - age)))
    return folder


def test_files_come_once_each_in_name_order(folder):
    assert names(folder, "$\\*.csv") == ["a.csv", "b.csv", "c [1].csv"]
    assert names(folder, ["in/c [1].csv", "in/../in/*.csv"]) == ["c [1].csv", "a.csv", "b.csv"]


def test_newest_takes_the_file_modified_last(folder):
    assert names(folder, "in/*.csv", files="newest") == ["b.csv"]


def test_an_entry_that_matches_nothing_fails(folder):
    with pytest.raises(NoFileError, match=r"in/\*.xlsx: no file matches"):
        names(folder, ["in/a.csv", "in/*.xlsx"])


def test_remote_files_are_read_and_labelled_without_their_connection():
    # Airflow's ObjectStoragePath wraps a UPath.
    def open_remote(url):
        return UPath(url.replace("secret@", ""))

    for name in ("2.csv", "1.csv"):
        UPath(f"memory://inbox/{name}").write_bytes(f"a\n{name}\n".encode())
    source = source_of("memory://secret@inbox/*.csv")
    with reader_of(source) as reader:
        files = find_files(source, Path(), str, open_remote)
        loaded = finish(reader, (batch for file in files for batch in reader.read_file(file)))
    assert loaded.outcomes == ["1.csv", "2.csv"]
    assert loaded.files[0].path == "memory://inbox/1.csv"
    with pytest.raises(NoFileError, match=r"^memory://inbox/3.csv"):
        find_files(source_of("memory://secret@inbox/3.csv"), Path(), str, open_remote)


def test_storage_that_is_not_installed_fails_with_advice():
    with pytest.raises(InputError, match=r"^nowhere://inbox/a.csv: .*provider is installed"):
        find_files(source_of("nowhere://inbox/a.csv"), Path(), str, UPath)


def test_each_file_has_its_own_number_format_and_date_order(tmp_path):
    first = b"a\n02/03/2020\n13/03/2020\n"
    (tmp_path / "1.csv").write_bytes(first)
    (tmp_path / "2.csv").write_text("02/03/2020\n03/13/2020\n")
    os.utime(tmp_path / "1.csv", (0, 86_400))
    source = source_of(["1.csv", {"path": "2.csv", "header": False}], "date")
    progress = []
    with reader_of(
        source, first_row=500, batch_rows=1, progress=lambda rows, _: progress.append(rows)
    ) as reader:
        files = find_files(source, tmp_path, str, Path)
        loaded = finish(reader, (batch for file in files for batch in reader.read_file(file)))
    assert loaded.outcomes == ["2020-03-02", "2020-03-13", "2020-02-03", "2020-03-13"]
    assert loaded.lines == [502, 503, ROWS_PER_FILE + 501, ROWS_PER_FILE + 502]
    assert progress == [1, 2, 3, 4]
    checksum, modified = hashlib.sha256(first).hexdigest(), datetime(1970, 1, 2)
    record = FileRecord(0, files[0].label, len(first), modified, checksum, 2, (), ANY)
    assert loaded.files[0] == record


def test_a_file_that_changes_while_it_is_read_fails(tmp_path, monkeypatch):
    monkeypatch.setattr("airflow_dtu.sources.reader.prefetch", nullcontext)  # or it is read at once
    (tmp_path / "a.csv").write_text("a\n1\n")
    source = source_of("a.csv")
    with reader_of(source) as reader:
        batches = reader.read_file(*find_files(source, tmp_path, str, Path))
        next(batches)
        (tmp_path / "a.csv").write_text("a\n1\n2\n")
        with pytest.raises(InputError, match="changed while it was read"):
            list(batches)


@pytest.mark.parametrize(
    ("type", "value", "expected"),
    [
        ("decimal(10,3)", Decimal("1.213"), "1.213"),
        ("decimal(10,3)", "1.213", "1213.000"),
        ("integer", Decimal("1E+3"), "1000"),
        ("integer", True, "1"),
        ("float", 0.1 + 0.2, "0.30000000000000004"),
        ("float", float("nan"), "!not a number"),
        ("date", date(1, 2, 3), "0001-02-03"),
        ("date", "02.03.1945", "1945-03-02"),
        ("datetime", datetime(2020, 1, 2, 3, 4, 5, 6), "2020-01-02 03:04:05.000006"),
        ("time", time(1, 2), "01:02:00"),
        ("time", timedelta(hours=25), "!not a time"),
        ("time", time(1, tzinfo=UTC), "!has a UTC offset, which the field cannot hold"),
        ("text", UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        ("text", b"\x01", "!is binary data: convert it in the query"),
        ("text", b"", "!is binary data: convert it in the query"),
        ("text", None, None),
        ("text", "NULL", f"!{NULL_IN_DOUBT}"),
    ],
)
def test_a_drivers_values_are_exact_and_only_its_text_follows_the_format(type, value, expected):
    source = Source.model_validate(
        {"query": "SELECT 1", "fields": {"a": type}, "decimal": ",", "date_format": "DD.MM.YYYY"}
    )
    with reader_of(source) as reader:
        loaded = finish(reader, reader.read_rows("legacy", ["other", "A"], [[], [(0, value)]]))
    assert (loaded.lines, loaded.outcomes) == ([1], [expected])
    assert loaded.files == [FileRecord(0, "legacy", None, None, None, 1, (), ANY)]


def test_a_csv_is_read_without_the_slow_imports(tmp_path):
    (tmp_path / "a.csv").write_text('a,b,c\n"x\ny",1.5,31.01.2020\n,,\nx,y,z\n')
    script = (
        "import sys, pathlib; from tests.sources.loading import load;"
        "load(pathlib.Path(sys.argv[1]), {'a': 'text(1)', 'b': 'float', 'c': 'date'});"
        "assert not {'pandas', 'openpyxl', 'xlrd', 'airflow', 'sqlalchemy'} & set(sys.modules)"
    )
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.csv"], check=True, cwd=root)


def test_a_query_may_lack_only_an_optional_column():
    fields = {"code": "text", "pay": {"optional": True}}
    with reader_of(Source.model_validate({"query": "SELECT 1", "fields": fields})) as reader:
        with pytest.raises(InputError, match=r'^legacy: the column "code" is .*"cod".*`optional'):
            list(reader.read_rows("legacy", ["cod", "pay"], []))
        loaded = finish(reader, reader.read_rows("legacy", ["code"], [[("a",)]]))
    assert (loaded.good, loaded.notices) == ([("a", None)], [])
    assert loaded.files[0].missing_fields == ("pay",)


def test_hashes_and_meaning_stay_as_journals_hold_them(tmp_path):
    (tmp_path / "a.csv").write_text("a;b;c\nx;1,5;31.01.2020\nNULL;;\n")
    fields = {"a": {"required": True}, "b": "float", "c": "date"}
    source = source_of("a.csv", fields=fields, changes="hash", wait="1h")
    with reader_of(source) as reader:
        list(reader.read_file(*find_files(source, tmp_path, str, Path), holds_back=True))
        [batch] = reader.held()
    assert with_fingerprint(hash_rows(batch.raw), batch.fingerprint).tolist() == [
        -687438079606353723,
        3683338718690914284,
    ]
    assert json.dumps(source.meaning) == (
        '{"file": [{"path": "a.csv"}], "fields": {"a": {"required": true}, "b": {"type": '
        '"float"}, "c": {"type": "date"}}, "changes": {"by": "hash"}}'
    )
    assert reader.files[0].detected_format.to_json() == (
        '{"fields": ["a", "b", "c"], "entry": 0, "signs": {"b": ",", "c": "day"}, "native": {}}'
    )


@pytest.mark.parametrize(
    ("type", "given", "expected", "waiting"),
    [
        ("date", "2020-02-29 13.2.2020 1.2.2020", "2020-02-29 2020-02-13 2020-02-01", 0),
        ("date", "1/1/2020 1/2/2020 1/13/2020", "2020-01-01 2020-01-02 2020-01-13", 3),
        ("decimal(9,3)", "7 2,5 1.234", "7.000 2.500 1234.000", 0),
        ("decimal(9,3)", "7 1.234 2,5", "7.000 1234.000 2.500", 2),
        ("decimal(9,2)", "1.999 2,5", "1999.00 2.50", 2),
    ],
)
def test_rows_wait_only_from_the_first_value_that_later_ones_may_explain(
    tmp_path, type, given, expected, waiting
):
    (tmp_path / "a.csv").write_text("a;b\n" + "".join(f"{value};\n" for value in given.split()))
    source = Source.model_validate({"file": "a.csv", "fields": {"a": type}})
    with reader_of(source, batch_rows=1) as reader:
        read = list(reader.read_file(*find_files(source, tmp_path, str, Path)))
        assert finish(reader, read).outcomes == expected.split()
    assert read.count(None) == waiting


@pytest.mark.parametrize(
    "value", ["0000-01-01", "2021-02-29", "2020-13-01", "+2020-01-01", "2020-01-01Z", "-020-01-01"]
)
def test_one_bad_date_among_iso_dates_is_rejected(tmp_path, value):
    (tmp_path / "a.csv").write_text("a\n" + "2020-02-29\n" * 200 + f"{value}\n")
    assert list(load(tmp_path / "a.csv", {"a": "date"}).rejects) == [202]


@pytest.mark.parametrize("value", ["02/31/2020", "04/31/2020", "02/29/2021", "02/29/1900"])
def test_a_date_that_does_not_exist_shows_no_order(tmp_path, value):
    (tmp_path / "a.csv").write_text(f"a\n01/02/2024\n{value}\n")
    with pytest.raises(InputError, match="can be read two ways"):
        load(tmp_path / "a.csv", {"a": "date"})
    (tmp_path / "a.csv").write_text(f"a\n02/01/2024\n{value}\n29/02/2000\n")
    assert load(tmp_path / "a.csv", {"a": "date"}).good == [("2024-01-02",), ("2000-02-29",)]


@pytest.mark.parametrize("size", [1, 9])
def test_a_reason_does_not_depend_on_the_batches(tmp_path, size):
    (tmp_path / "a.csv").write_text("a\nsoon\n31/31/2020\n02/13/2020\n")
    assert load(tmp_path / "a.csv", {"a": "date"}, batch_size=size).outcomes == [
        *("!not a date", "!not a date with the month first", "2020-02-13")
    ]
