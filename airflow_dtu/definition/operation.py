"""`operation`: how the rows of a change feed say what is to happen."""

from enum import IntEnum
from typing import Self

from pydantic import Field, model_validator

from airflow_dtu import names
from airflow_dtu.definition.model import Model, Text, Texts
from airflow_dtu.definition.rejects import CountOrPercent

LOG_ACTION = "DTUAction"
"""The field that a source with `changes: log` gets besides its own."""


class Action(IntEnum):
    """What a row of a feed does. Of all but WRITE, only the key is used."""

    WRITE = 1
    DELETE = 2
    BEFORE = 3
    RENAMED = 4
    """In a log: the new key, of a row whose values come later."""


LOG_WORDS = {Action.WRITE: "U", Action.DELETE: "D", Action.BEFORE: "B", Action.RENAMED: "R"}
_LISTS = {
    "insert": Action.WRITE,
    "update": Action.WRITE,
    "delete": Action.DELETE,
    "before": Action.BEFORE,
}


class Operation(Model):
    """The field that says what each row does, and its words."""

    shorthand = "from"

    from_: Text | None = Field(default=None, alias="from")
    """The source's field with the action. A source with `changes: log` needs none."""
    insert: Texts = Field(default=["I", "insert"])
    """The words for an insert, in any letter case. If the key is stored, its row is updated."""
    update: Texts = Field(default=["U", "update"])
    """The words for an update. If the key is new, its row is inserted."""
    delete: Texts = Field(default=["D", "delete"])
    """The words for a delete."""
    before: Texts = Field(default_factory=list)
    """The words for a row as it was before the update in the next row. If their keys differ, the
    stored row gets the new key."""
    sequence: Text | None = None
    """The source's field with a whole number that grows with each change of a key. It orders the
    rows, and a row that is not newer than one applied in an earlier run has no effect."""
    limit: CountOrPercent | None = None
    """The step fails if it would delete more rows than this. Give a number, or a percentage of the
    stored rows."""

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        given = {name: getattr(self, name) for name in _LISTS if name in self.model_fields_set}
        if twice := names.repeated(word for words in given.values() for word in words):
            raise ValueError(f'"{twice}" is listed twice.')
        if self.before and self.sequence:
            raise ValueError("`before` goes by the order of the rows, so it takes no `sequence`.")
        return self

    @property
    def actions(self) -> dict[str, Action]:
        """By word, in lower case. A word that the job lists wins over a default."""
        if self.from_ == LOG_ACTION:
            return {word.lower(): action for action, word in LOG_WORDS.items()}
        lists = sorted(_LISTS, key=lambda name: name in self.model_fields_set)
        return {word.lower(): _LISTS[name] for name in lists for word in getattr(self, name)}

    def words(self, *actions: Action) -> list[str]:
        return [word for word, action in self.actions.items() if action in actions]

    @property
    def key_only_words(self) -> list[str]:
        return self.words(Action.DELETE, Action.BEFORE, Action.RENAMED)
