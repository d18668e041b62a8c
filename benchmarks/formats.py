"""A million rows in each format that is read as a stream: the time, and the peak of memory."""

import csv
import gzip
import json
import shutil
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.processes import peak_megabytes

ROWS = 1_000_000
LIMIT = 500
NAMES = ("Code", "Name", "Hired", "Pay")
WIDTHS = (10, 40, 10, 14)
SCHEMA = (
    "CREATE TABLE item (Code VARCHAR(10) UNIQUE, Name VARCHAR(40), Hired DATE, Pay DECIMAL(12,2))"
)

Rows = Iterable[tuple[str, str, str, str]]
"""An empty text stands for no value."""


def _lines(path: Path, *parts: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        for part in parts:
            file.writelines(f"{line}\n" for line in part)


def _csv(path: Path, rows: Rows, delimiter: str = ",", encoding: str = "utf-8") -> None:
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(
            each for part in ([NAMES], rows) for each in part
        )


def _gzip(path: Path, rows: Rows) -> None:
    _csv(plain := path.with_name("plain"), rows)
    with plain.open("rb") as file, gzip.open(path, "wb", compresslevel=1) as packed:
        shutil.copyfileobj(file, packed)


def _zip(path: Path, rows: Rows) -> None:
    _csv(plain := path.with_name("plain"), rows)
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(plain, "in.csv")


def _fixed(path: Path, rows: Rows) -> None:
    _lines(
        path, *(("".join(map(str.ljust, row, WIDTHS)) for row in part) for part in ([NAMES], rows))
    )


def _objects(rows: Rows) -> Iterator[str]:
    for *texts, pay in rows:
        pairs = json.dumps({name: text or None for name, text in zip(NAMES, texts, strict=False)})
        yield f'{pairs[:-1]}, "Pay": {pay or "null"}}}'


def _json(path: Path, rows: Rows) -> None:
    items = ("," * bool(place) + each for place, each in enumerate(_objects(rows)))
    _lines(path, ['{"staff": ['], items, ["]}"])


def _xml(path: Path, rows: Rows) -> None:
    cells = (
        "".join(f"<{n}>{escape(v)}</{n}>" for n, v in zip(NAMES, row, strict=True)) for row in rows
    )
    _lines(path, ["<Staff>"], (f"<Person>{each}</Person>" for each in cells), ["</Staff>"])


def _marked_up(rows: Rows, row: str, cell: str) -> Iterator[str]:
    for values in (each for part in ([NAMES], rows) for each in part):
        yield row.format("".join(cell.format(escape(value)) for value in values))


def _html(path: Path, rows: Rows) -> None:
    _lines(path, ["<table>"], _marked_up(rows, "<tr>{}</tr>", "<td>{}</td>"), ["</table>"])


def _spreadsheetml(path: Path, rows: Rows) -> None:
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    top = f'<Workbook xmlns="{space}" xmlns:ss="{space}"><Worksheet ss:Name="A"><Table>'
    body = _marked_up(rows, "<Row>{}</Row>", '<Cell><Data ss:Type="String">{}</Data></Cell>')
    _lines(path, [top], body, ["</Table></Worksheet></Workbook>"])


def _xlsx(path: Path, rows: Rows) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(NAMES)
    for *texts, pay in rows:
        sheet.append([*texts, float(pay) if pay else None])
    book.save(path)


def _parquet(path: Path, rows: Rows) -> None:
    types = (pa.string(), pa.string(), pa.date32(), pa.decimal128(12, 2))
    schema, coming = pa.schema(zip(NAMES, types, strict=True)), iter(rows)
    with pq.ParquetWriter(path, schema) as writer:
        while part := list(islice(coming, ROWS)):
            columns = [
                pa.array([v or None for v in each], pa.string()) for each in zip(*part, strict=True)
            ]
            writer.write_table(pa.table(columns, names=NAMES).cast(schema))


def _python(path: Path, rows: Rows) -> None:
    _csv(plain := path.with_name("plain"), rows)
    options = "dtype={'Code': str, 'Name': str}, keep_default_na=False, na_values=['']"
    call = f"pandas.read_csv({str(plain)!r}, {options}, parse_dates=['Hired'], chunksize=50_000)"
    _lines(path, ["import pandas", "def rows():", f"    yield from {call}"])


WRITERS: dict[str, Callable[[Path, Rows], None]] = {
    "in.csv": _csv,
    "in.csv.gz": _gzip,
    "in.zip": _zip,
    "fixed.txt": _fixed,
    "in.json": _json,
    "in.jsonl": lambda path, rows: _lines(path, _objects(rows)),
    "in.xml": _xml,
    "in.parquet": _parquet,
    "in.py": _python,
    "tabs.xls": lambda path, rows: _csv(path, rows, "\t", "utf-16"),
    "html.xls": _html,
    "spreadsheetml.xls": _spreadsheetml,
    "in.xlsx": _xlsx,
}


def source(name: str) -> dict[str, object]:
    """The source that reads what `WRITERS[name]` writes."""
    fields: dict[str, dict[str, str]] = {field: {} for field in NAMES}
    for place, field in enumerate(NAMES if name == "fixed.txt" else ()):
        fields[field]["at"] = f"{sum(WIDTHS[:place]) + 1}-{sum(WIDTHS[: place + 1])}"
    origin = {"python": f"{name}:rows"} if name.endswith(".py") else {"file": name}
    return {**origin, "fields": fields}


def job(source: dict[str, object]) -> str:
    """Without the job's name and datasources."""
    staging = {"table": "item", "key": "Code", "from": "In", "fields": {n: n for n in NAMES[1:]}}
    return f"sources: {json.dumps({'In': source})}\nstaging: {json.dumps({'Item': staging})}\n"


def measure(name: str, folder: Path) -> tuple[float, int]:
    """Loads into SQLite, checks the rows, and gives the seconds and the megabytes."""
    rows = ((f"{n:07}", f"Zoë Brännström {n}", "2019-03-21", f"{n}.25") for n in range(ROWS))
    WRITERS[name](folder / name, rows)
    (folder / "job.yaml").write_text(
        f"job: j\ndatasources: {{db: 'sqlite:///t.db'}}\n{job(source(name))}"
    )
    database = sqlite3.connect(folder / "t.db")
    database.execute(SCHEMA)
    started = time.monotonic()
    command = [sys.executable, "-m", "airflow_dtu.cli", "run", folder / "job.yaml"]
    status, megabytes, output = peak_megabytes(command)
    seconds = time.monotonic() - started
    loaded = database.execute("SELECT COUNT(Hired), SUM(Pay * 4) FROM item").fetchone()
    database.close()
    if (status, loaded) != (0, (ROWS, 2 * ROWS * (ROWS - 1) + ROWS)):
        raise RuntimeError(f"{name} has loaded {loaded}:\n{output}")
    return seconds, megabytes


def main() -> int:
    peaks = []
    for name in sys.argv[1:] or WRITERS:
        with tempfile.TemporaryDirectory() as folder:
            seconds, megabytes = measure(name, Path(folder))
        print(f"{name:20} {seconds:5.0f} s {megabytes:5} MB (limit {LIMIT})", flush=True)
        peaks.append(megabytes)
    return int(max(peaks) >= LIMIT)


if __name__ == "__main__":
    sys.exit(main())
