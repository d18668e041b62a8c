"""A temporary folder without room gives one message, which does not blame the input."""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from upath import UPath

from airflow_dtu.definition.source import Source
from airflow_dtu.errors import StepError
from airflow_dtu.sources.files import find_files
from airflow_dtu.workbooks.xlsx import SharedStrings
from tests.sources.loading import load, reader_of
from tests.sources.workbooks import with_shared_strings, write_workbook

FULL = r"^the temporary folder \S+ cannot take the rows: No space left on device. .* TMPDIR"


class FullDisk(io.BytesIO):
    def write(self, _):
        raise OSError(28, "No space left on device")


@pytest.fixture
def full(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: io.BufferedRandom(FullDisk()))


@pytest.mark.parametrize("rows", [1, 50_000])
def test_no_room_for_the_rows(tmp_path, full, rows):
    (tmp_path / "a.csv").write_text("a\n" + "1.2.2020\n" * rows)
    with pytest.raises(StepError, match=FULL):
        load(tmp_path / "a.csv", {"a": "date"})


@pytest.mark.parametrize("length", [1, 20_000])
def test_no_room_for_the_texts_of_a_workbook(tmp_path, monkeypatch, full, length):
    monkeypatch.setattr(SharedStrings, "memory", 0)
    path = write_workbook(tmp_path / "a.xlsx", Data=[["a"], ["x" * length]])
    with pytest.raises(StepError, match=FULL):
        load(with_shared_strings(path), "a")


def test_no_room_for_the_copy_of_a_remote_file(full):
    UPath("memory://full/a.csv").write_bytes(b"a\n1\n")
    source = Source.model_validate({"file": "memory://full/a.csv", "fields": {"a": "text"}})
    with reader_of(source) as reader, pytest.raises(StepError, match=FULL):
        list(reader.read_file(*find_files(source, Path(), str, UPath)))


def test_a_folder_that_is_gone_is_named(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("a\n1.2.2020\n")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(StepError, match=r"folder \S+/gone cannot take the rows.*TMPDIR"):
        load(tmp_path / "a.csv", {"a": "date"})


@pytest.mark.parametrize("rows", [20, 5_000])
def test_no_room_for_a_sheet_that_is_written(rows):
    script = f"""
import resource
from airflow_dtu.errors import StepError
from airflow_dtu.report.workbook_writer import Workbook
book = Workbook()
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    book.add("Rows", ["a"], [["x"]] * {rows})
except StepError as error:
    print(error)
"""
    command, root = [sys.executable, "-B", "-c", script], Path(__file__).parents[2]
    result = subprocess.run(command, capture_output=True, text=True, check=True, cwd=root)
    assert ("TMPDIR" in result.stdout, result.stderr) == (True, "")
