import gzip
import io
import tarfile
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from airflow_dtu.errors import InputError
from tests.sources.loading import load
from tests.sources.workbooks import write_workbook

CSV = b"a,b\n1,2\n"


def zipped(**members):
    with ZipFile(packed := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tarred():
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return packed.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(name, content, **settings):
        (tmp_path / name).write_bytes(content)
        return load(tmp_path / name, "a b", **settings).good

    return read


def test_the_inner_name_tells_the_format(read, tmp_path):
    book = write_workbook(tmp_path / "b.xlsx", Data=[["a", "b"], [1, 2]]).read_bytes()
    assert (
        read("a.jsonl.gz", gzip.compress(b'{"a": 1, "b": 2}'))
        == read("a.csv.gz", gzip.compress(CSV[:5]) + gzip.compress(CSV[5:]))
        == read("a.zip", zipped(**{"in/a.xlsx": book, "__MACOSX/._a.xlsx": "x"}))
        == read("a.zip", zipped(**{"a.csv.gz": gzip.compress(CSV), "b.txt": "x"}), member="A.*")
        == [("1", "2")]
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.gz", gzip.compress(CSV)[:-5], "damaged or incomplete"),
        ("a.zip", zipped(a=CSV)[:-30], "damaged or incomplete"),
        ("a.zip", zipped(a=CSV, b=CSV), 'holds "a", "b". Name the one to read in `member`'),
        ("a.zip", zipped(), "the archive is empty"),
        ("a.gz", gzip.compress(b""), "the file is empty"),
        ("a.gz", gzip.compress(CSV * 3_000), "more than 20,000 bytes.*`max_unpacked`"),
        ("a.zip", zipped(a=CSV * 3_000), "more than 20,000 bytes.*`max_unpacked`"),
        ("a.tgz", tarred(), "tar archive"),
        ("a.csv.pgp", b"\x85\x01", "encrypted.*`decrypt`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_archive_in_doubt_fails_naming_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content, max_unpacked="20kB")
