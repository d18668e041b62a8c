"""A table that holds a run's rows on their way."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from airflow_dtu.database.base import Database
from airflow_dtu.database.tables import Shape
from airflow_dtu.database.values import Expression, number
from airflow_dtu.definition import work_names
from airflow_dtu.definition.types import INTEGER, TEXT, FieldType


@dataclass(frozen=True)
class WorkTable:
    database: Database
    name: str
    shape: Shape
    filler: str
    """The id of the step that fills it."""
    types: dict[str, FieldType] = field(default_factory=dict)
    id_column: str = work_names.ROW

    @cached_property
    def table(self) -> sa.Table:
        return self.database.tables.describe(self.name, self.shape)

    @property
    def id(self) -> Expression:
        return self.table.c[self.id_column]

    @property
    def row(self) -> Expression:
        return self.table.c[work_names.ROW]

    @property
    def is_good(self) -> Expression:
        return self.table.c[work_names.IS_GARBAGE] == number(0)

    @property
    def order(self) -> list[Expression]:
        """The order of the input."""
        if self.id_column == work_names.ROW:
            return [self.row]
        return [sa.func.coalesce(self.row, number(0)), self.id]

    def is_among(self, ids: sa.Select[Any]) -> Expression:
        return self.database.values.is_among(self.id, ids)

    def shown(self, columns: Sequence[str]) -> Expression:
        values = self.database.values
        texts = [values.as_text(self.table.c[name], self.types[name]) for name in columns]
        if len(texts) == 1:
            return texts[0]
        return values.concat(*[part for text in texts for part in (", ", text)][1:])


def flag_columns(database: Database) -> Shape:
    values = database.values
    return {
        work_names.IS_GARBAGE: f"{values.flag_type} DEFAULT 0",
        work_names.GARBAGE_TEXT: values.spell(TEXT),
        # These two tell the flags that the journal knows from those that the user's SQL has set.
        work_names.NOTED_TEXT: values.spell(TEXT),
        work_names.REJECTED_BY: values.spell(TEXT),
    }


def numbering_columns(database: Database) -> Shape:
    """For a table that the user's SQL may fill, with or without DTURow."""
    return {work_names.ID: database.tables.identity, work_names.ROW: database.values.spell(INTEGER)}
