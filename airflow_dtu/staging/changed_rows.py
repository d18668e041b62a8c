"""`changes: hash`: load only the rows that are not as last applied, and the keys of the others."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from numpy.typing import NDArray

from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.values import Expression
from airflow_dtu.definition import work_names
from airflow_dtu.sources.arrays import booleans, integers, numbers_of
from airflow_dtu.sources.batches import HeldBatch
from airflow_dtu.sources.digests import Hashes, KnownRows, hash_rows
from airflow_dtu.staging.capture import Capture
from airflow_dtu.staging.duplicates import source_key
from airflow_dtu.staging.intake import Intake, Loads
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.source_values import input_values
from airflow_dtu.staging.work_table import WorkTable

Key = list[tuple[Expression, ColumnInfo | None]]
"""Its parts as they compare, each with its column if NULL matches NULL there."""


class ChangedRows:
    def __init__(self, capture: Capture, intake: Intake) -> None:
        self._capture, self._intake, self._run = capture, intake, capture.run
        layout = layout_of(capture.run)
        self._typed, self._skipped = layout.typed[capture.source], layout.skipped[capture.source]
        self._current = capture.current()
        stored = capture.store.hashes(self._current.CaptureID) if self._current else ()
        self._known = KnownRows(stored)

    def load(self) -> dict[str, Any]:
        """The second pass. Gives what the source's audit is to hold."""
        intake = self._intake
        intake.send(map(self._sifted, intake.reader.held()))
        if intake.loaded and len(self._known.taken):
            self._recall_twins()
        skipped, id_ = self._known.taken, self._capture.propose(self._current)
        self._capture.store.add_hashes(id_, skipped.data, were_applied=False)
        self._run.skipped(len(skipped), "are as last applied")
        return {"Skipped": len(skipped), "CaptureID": id_}

    def _sifted(self, batch: HeldBatch) -> Loads:
        hashes = hash_rows(batch)
        is_known = self._known.take(hashes, numbers_of(batch.raw.faults.is_valid()) == 0)
        if not is_known.any():
            return self._changed(batch, hashes)
        columns = {name: batch.column(name) for name in self._skipped.types}
        keys = pa.RecordBatch.from_arrays(
            [batch.rows, *columns.values()], [work_names.ROW, *columns]
        )
        return [
            self._intake.loading(self._skipped, keys.filter(booleans(is_known))),
            *self._changed(batch.only(booleans(~is_known)), hashes[~is_known]),
        ]

    def _changed(self, batch: HeldBatch, hashes: Hashes) -> Loads:
        if not len(batch):
            return []
        marks = pa.RecordBatch.from_arrays(
            [batch.rows, integers(hashes)], [work_names.ROW, "DTUMark"]
        )
        return [*self._intake.loads_of(batch), self._intake.loading(self._capture.marks, marks)]

    def _keys(self, work: WorkTable) -> Iterator[Key]:
        """All by which two rows can be duplicates."""
        for mapping in self._capture.mappings:
            parts = mapping.key.comparable(
                input_values(self._run, mapping, mapping.key_fields, work)
            )
            leaves = [leaf.column if leaf.may_be_empty else None for leaf in mapping.key.leaves]
            yield list(zip(parts, leaves, strict=True))
        for group in self._run.job.sources[self._capture.source].unique_groups:
            columns = [ColumnInfo(name, work.types[name], "") for name in group]
            yield [
                (part, column if len(group) > 1 else None)
                for part, column in zip(source_key(work, group), columns, strict=True)
            ]

    def _twins(self, own: Key, other: Key) -> sa.Select[Any]:
        values = self._run.database.values

        def keyed(work: WorkTable, key: Key) -> sa.Select[Any]:
            named = (part.label(f"k{place}") for place, (part, _) in enumerate(key))
            return sa.select(*named).select_from(work.table)

        row = self._skipped.row.label(work_names.ROW)
        skipped = values.joinable(keyed(self._skipped, own).add_columns(row)).subquery()
        loaded = values.joinable(keyed(self._typed, other).distinct()).subquery()
        same = [
            values.same(left, right, column) if column else left == right
            for left, right, (_, column) in zip(skipped.c, loaded.c, own, strict=False)
        ]
        return sa.select(skipped.c[work_names.ROW]).select_from(
            skipped.join(loaded, sa.and_(*same))
        )

    def _recall_twins(self) -> None:
        """Load the unchanged rows that share a key with a changed one, for the duplicate checks.

        The database finds them, as only it knows how its collations compare.
        """
        database, skipped = self._run.database, self._skipped
        for work in (self._typed, skipped):
            database.tables.analyze(work.table, list(skipped.types))
        twins = database.tables.scratch({work_names.ROW: "bigint"})
        keys = zip(self._keys(skipped), self._keys(self._typed), strict=True)
        inserts = [
            sa.insert(twins).from_select([work_names.ROW], self._twins(*pair)) for pair in keys
        ]
        if not sum(map(database.write, inserts)):
            return
        database.tables.analyze(twins)
        database.write(sa.delete(skipped.table).where(skipped.row.in_(sa.select(twins))))
        with database.stream(sa.select(twins)) as (_, batches):
            rows = np.unique(np.concatenate([[row[0] for row in batch] for batch in batches]))
        self._intake.send(self._recalled(batch, rows) for batch in self._intake.reader.held())

    def _recalled(self, batch: HeldBatch, rows: NDArray[np.int64]) -> Loads:
        own = numbers_of(batch.rows)
        batch = batch.only(booleans(rows[rows.searchsorted(own).clip(max=len(rows) - 1)] == own))
        hashes = hash_rows(batch)
        self._known.give_back(hashes)
        return self._changed(batch, hashes)
