"""How a source reads less, or reads side by side: `changes` and `partitions`."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from airflow_dtu.definition.model import DurationOrNever, DurationOrZero, Model, Text, Texts, Value
from airflow_dtu.definition.sql import Sql

MOST_PARTITIONS = 1000
"""Airflow maps at most 1,024 tasks, unless it is told otherwise."""

_TAKES = {
    "file": set(),
    "query": {"queries"},
    "round_robin": {"count"},
    "range": {"key", "bounds"},
    "hash": {"key", "count"},
}


class Changes(Model):
    """How a source finds the rows that have changed since the last run."""

    shorthand = "by"

    by: Literal["hash", "log"] | None = None
    """With `hash`, skip the rows that have not changed since they were last loaded. With `log`, ask
    the database which rows of `table` were changed or deleted."""
    watermark: Text | None = None
    """In place of `by`: a query's field that grows with each change. Only newer rows are read."""
    overlap: DurationOrZero = timedelta(hours=1)
    """If the watermark is a time, each run starts this much earlier, to catch rows that were
    committed late."""
    full_every: DurationOrNever = timedelta(days=7)
    """How often a run compares all rows again, such as 1d, or `never`."""

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if bool(self.by) == bool(self.watermark):
            raise ValueError(
                "write `changes: hash`, `changes: log` or `changes: {watermark: FIELD}`."
            )
        if self.by and "overlap" in self.model_fields_set:
            raise ValueError("`overlap` goes with `watermark`.")
        return self


class Partitions(Model):
    """How a source is split among parallel tasks."""

    shorthand = "by"

    by: Literal["file", "query", "round_robin", "range", "hash"]
    """What decides a row's partition."""
    count: Annotated[int, Field(ge=1, le=MOST_PARTITIONS)] | None = None
    """The number of partitions. With `by: file` it is an upper limit, and by default each file is a
    partition."""
    key: Texts = Field(default_factory=list)
    """The field of `range`, or the fields of `hash`."""
    bounds: Annotated[list[Value], Field(max_length=MOST_PARTITIONS - 1)] = Field(
        default_factory=list
    )
    """For `range`: the values at which the second, third, ... partition starts."""
    queries: Annotated[list[Sql], Field(max_length=MOST_PARTITIONS)] = Field(default_factory=list)
    """For `query`: one for each partition, in place of the source's `query`."""

    @property
    def size(self) -> int:
        """The number of partitions, unless the files decide it."""
        return len(self.queries) or self.count or len(self.bounds) + 1

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        keys = {name for name in ("count", "key", "bounds", "queries") if getattr(self, name)}
        optional = {"count"} if self.by == "file" else set()
        if missing := _TAKES[self.by] - keys:
            raise ValueError(f"partitions by {self.by} need `{min(missing)}`.")
        if extra := keys - _TAKES[self.by] - optional:
            raise ValueError(f"partitions by {self.by} take no `{min(extra)}`.")
        if self.by == "range" and len(self.key) > 1:
            raise ValueError("partitions by range take one field as their `key`.")
        return self
