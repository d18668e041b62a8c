"""`changes: {watermark: field}`: ask the source for the rows from the watermark on.

The source's own database orders the values, and spells them: a driver may round a moment, and
another database may sort texts in another way.
"""

from collections.abc import Callable, Iterator
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from airflow_dtu import names
from airflow_dtu.arrays import integers, strings
from airflow_dtu.database.base import Rows
from airflow_dtu.database.derived import DerivedQuery
from airflow_dtu.definition import work_names
from airflow_dtu.spool import Spool
from airflow_dtu.staging.capture import Capture
from airflow_dtu.staging.intake import Intake
from airflow_dtu.staging.layout import layout_of

_READERS: dict[type, Callable[[str], Any]] = {
    int: int,
    float: float,
    Decimal: Decimal,
    date: date.fromisoformat,
    datetime: datetime.fromisoformat,
    bytes: bytes.fromhex,
}


def _stored(mark: Any) -> str | None:
    text = mark.hex() if isinstance(mark, bytes) else str(mark)
    return None if mark is None else f"{type(mark).__name__} {text}"


def _restored(stored: str) -> Any:
    kind, _, text = stored.partition(" ")
    return next((read(text) for type_, read in _READERS.items() if type_.__name__ == kind), text)


def read_newer(capture: Capture, intake: Intake, query: DerivedQuery, label: str) -> dict[str, Any]:
    """Both passes. Gives what the source's audit is to hold."""
    run, source = capture.run, capture.run.job.sources[capture.source]
    assert source.changes
    if not query.is_select:
        message = f"source {capture.source}: a watermark needs a query that is a SELECT."
        raise source.error(message, "changes")
    values = run.open(source.datasource).values
    field = names.find(source.changes.watermark or "", source.fields) or ""
    column = query.column(intake.reader.column_of(field, label, query.column_names()))
    current, newer = capture.current(), None
    if current and current.Watermark:
        mark = _restored(current.Watermark)
        # Rows that tie are read again: more of them may have come since.
        newer = sa.or_(column >= values.parameter(mark), column.is_(None))
        intake.reader.expects_rows = False
        run.notes.append(f"read from {field} {mark} on")
    more = [
        sa.func.dense_rank().over(order_by=column),
        values.watermark(column, layout_of(run).types[capture.source][field]),
    ]
    with Spool() as marks:

        def without_marks(batches: Iterator[Rows]) -> Iterator[Any]:
            row = work_names.first_row(run.job, capture.source) + 1
            for rows in batches:
                own = [integers(range(row, row + len(rows))), integers([each[-2] for each in rows])]
                own.append(strings([_stored(each[-1]) for each in rows]))
                marks.add(pa.RecordBatch.from_arrays(own, [work_names.ROW, "DTUMark", "DTUText"]))
                row += len(rows)
                yield [each[:-2] for each in rows]

        statement = query.select(newer, more, column)
        intake.read_query(label, statement, tap=lambda own, rows: (own[:-2], without_marks(rows)))
        intake.send([intake.loading(capture.marks, batch)] for batch in marks.read())
    intake.convert()
    run.work_log.record(capture.marks.name, intake.loaded)
    return {"CaptureID": capture.propose(current), "FromWatermark": int(newer is not None)}
