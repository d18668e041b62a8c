"""Write a target's load file."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from airflow_dtu.database.transfer import Conversion
from airflow_dtu.definition.types import FieldType
from airflow_dtu.errors import StepError
from airflow_dtu.journal.schema import FLOW
from airflow_dtu.mapping.generating import GeneratedSpec
from airflow_dtu.mapping.tables import SOURCE, TargetTable
from airflow_dtu.report.workbook import Workbook, replacing
from airflow_dtu.steps.base import Step
from airflow_dtu.steps.context import Run


def _at_scale(values: Sequence[Any], type_: FieldType) -> Sequence[Any]:
    if type_.scale is None:
        return values
    return [None if value is None else Decimal(f"{value:.{type_.scale}f}") for value in values]


def _as_text(values: Sequence[Any]) -> Sequence[Any]:
    kinds = set(map(type, values))
    if bool in kinds:
        return [None if value is None else int(value) for value in values]
    return (
        [None if value is None else f"{value:f}" for value in values]
        if Decimal in kinds
        else values
    )


class Export(Step):
    spec: GeneratedSpec
    can_roll_back = False

    def __init__(self, spec: GeneratedSpec) -> None:
        assert spec.target.export
        self.spec = spec
        self.id = spec.id
        self._export = spec.target.export
        self.label = f"EXPORT {spec.target_name} to {self._export.file}"

    def _batches(
        self, run: Run, target: TargetTable, counts: Counter[str]
    ) -> Iterator[list[Sequence[Any]]]:
        """Column by column, in the order of the key. Rows of sources that are gone stay out."""
        database = run.database
        info = database.catalogue.table([target.table.name])
        selected = database.tables.exactly(info, [info.column(name).name for name in target.shape])
        by_name = dict(zip(target.shape, selected.selected_columns, strict=True))
        known = by_name[SOURCE].in_(
            [database.values.parameter(name) for name in target.spec.sources]
        )
        order = [by_name[field] for field in target.key]
        conversions = [Conversion(database.values, column) for column in target.columns.values()]
        with database.stream(selected.where(known).order_by(*order), heard=True) as (_, batches):
            for batch in batches:
                *columns, sources = zip(*batch, strict=True)
                counts.update(sources)
                typed = zip(conversions, columns, target.columns.values(), strict=True)
                yield [_at_scale(convert(values), column.type) for convert, values, column in typed]

    def run(self, run: Run) -> int:
        target, counts = TargetTable(run, self.spec.target_name, self.spec.target), Counter[str]()
        target.require(list(target.spec.sources))
        path = run.job.folder / run.expand(self._export.file).replace("\\", "/")
        batches, fields = self._batches(run, target, counts), list(target.columns)
        with replacing(path) as draft:
            if path.suffix.lower() == ".xlsx":
                book = Workbook()
                book.add(
                    target.name,
                    fields,
                    (row for columns in batches for row in zip(*columns, strict=True)),
                )
                book.save(draft)
            else:
                self._write_text(
                    draft, "\t" if path.suffix.lower() == ".tsv" else ",", fields, batches
                )
        for source in target.spec.sources:
            own = {"Target": target.name, "Source": source, "Stage": "exported"}
            run.journal.insert(FLOW, RowsCounted=counts[source], **own, **run.findings.owner)
        run.notes.append(f"wrote {path}")
        return counts.total()

    def _write_text(
        self, path: Path, delimiter: str, fields: list[str], batches: Iterator[list[Sequence[Any]]]
    ) -> None:
        try:
            with path.open("w", encoding=self._export.encoding, newline="") as file:
                writer = csv.writer(file, delimiter=self._export.delimiter or delimiter)
                writer.writerow(fields)
                for columns in batches:
                    writer.writerows(zip(*map(_as_text, columns), strict=True))
        except UnicodeEncodeError as error:
            lacking = error.object[error.start : error.end]
            raise StepError(f'the encoding {self._export.encoding} has no "{lacking}".') from None
