"""What a step finds out. It is spooled, so that it reaches the journal after a rollback too."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from airflow_dtu.journal.schema import PROBLEM, TableSpec
from airflow_dtu.journal.store import Journal
from airflow_dtu.spool import Spool

if TYPE_CHECKING:
    import pyarrow as pa

ERROR = "error"
WARNING = "warning"


def _as_batch(problems: Sequence[Sequence[Any]]) -> "pa.RecordBatch":
    """It imports pandas, so a step that succeeds does without it."""
    import pyarrow as pa

    columns = [pa.array(column) for column in zip(*problems, strict=True)]
    return pa.record_batch(columns, list(PROBLEM.columns))


def count_rejected(
    journal: Journal, run_id: int, work_table: str, *where: sa.ColumnElement[bool]
) -> int:
    problems, database = journal.table(PROBLEM), journal.database
    own = [problems.c.RunID == run_id, problems.c.WorkTable == work_table, *where]
    rows = sa.select(sa.func.count(problems.c.WorkRow.distinct()))
    rows = rows.where(*own, problems.c.Severity == ERROR)
    return int(database.scalar(database.dml.skip_locked(rows, problems)))


class Findings:
    """Writes a step's problems and audit rows to the journal, and again after a rollback."""

    def __init__(self, journal: Journal, run_id: int, step_id: str) -> None:
        self._journal = journal
        self.owner: dict[str, Any] = {"RunID": run_id, "StepID": step_id}
        self.kept = Spool()
        self.batches = 0
        self._committed: int | None = None

    @property
    def problems(self) -> sa.Table:
        return self._journal.table(PROBLEM)

    def add(self, spec: TableSpec, **row: Any) -> None:
        self._journal.insert(spec, row | self.owner)
        self.kept.add((spec, row | self.owner))

    def warn(self, reason: str, *, path: str | None = None, field: str | None = None) -> None:
        """A warning about a file, a table or a step as a whole."""
        batch = self.next_batch()
        self.add(PROBLEM, Batch=batch, Severity=WARNING, Reason=reason, Path=path, Field=field)

    def next_batch(self) -> int:
        """A number for problems that are recorded together."""
        self.batches += 1
        return self.batches

    def in_batch(self, batch: int) -> sa.ColumnElement[bool]:
        equal = {**self.owner, "Batch": batch}
        return sa.and_(*(self.problems.c[name] == value for name, value in equal.items()))

    def load(self, rows: "pa.RecordBatch", *, into: TableSpec = PROBLEM, **constants: Any) -> None:
        import pyarrow as pa

        for name, value in (constants | self.owner).items():
            if name in rows.schema.names:
                rows = rows.drop_columns([name])
            rows = rows.append_column(name, pa.repeat(value, rows.num_rows))
        self._journal.database.dml.load(self._journal.table(into), rows)
        self.kept.add((into, rows))

    def insert(self, batch: int, columns: Mapping[str, Any], rows: sa.Select[Any]) -> int:
        """A problem for each of `rows`. Call `spool` when the batch is whole."""

        given = {**self.owner, "Batch": batch} | {n: v for n, v in columns.items() if v is not None}
        selected = [
            value if isinstance(value, sa.ColumnElement) else sa.literal(value)
            for value in given.values()
        ]
        for index, name in enumerate(given):
            if name in ("Value", "Record"):
                selected[index] = self._journal.database.expressions.cut(selected[index], 1000)
        query = rows.with_only_columns(*selected, maintain_column_froms=False)
        return self._journal.database.write(
            sa.insert(self.problems).from_select(list(given), query)
        )

    def spool(self, batch: int) -> None:
        with self._journal.database.stream(
            sa.select(self.problems).where(self.in_batch(batch))
        ) as (_, batches):
            for rows in batches:
                self.kept.add((PROBLEM, [tuple(row) for row in rows]))

    def read(self, condition: sa.ColumnElement[bool]) -> Iterator["pa.RecordBatch"]:
        with self._journal.database.stream(sa.select(self.problems).where(condition)) as (
            _,
            batches,
        ):
            yield from map(_as_batch, batches)

    def rejected_in(self, work_table: str) -> int:
        """The rows that the run's steps have rejected, with no scan of the table."""
        return count_rejected(self._journal, self.owner["RunID"], work_table)

    def go_back_to(self, batch: int) -> None:
        """A step resumes: the problems after its last commit will be found again."""
        self.batches = self._committed = batch
        self._journal.delete(PROBLEM, self.problems.c.Batch > batch, **self.owner)

    def were_committed(self) -> None:
        self._committed = self.batches
        self.kept.rewind(0)

    def write_again(self) -> None:
        """After a rollback."""
        if self._committed is not None:
            self.go_back_to(self._committed)
        for spec, rows in self.kept.read():
            if isinstance(rows, dict):
                self._journal.insert(spec, rows)
            else:
                batch = _as_batch(rows) if isinstance(rows, list) else rows
                self._journal.database.dml.load(self._journal.table(spec), batch)
