"""Finds the rows of a list by any text that the page shows of them."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

import sqlalchemy as sa

from airflow_dtu.database.expressions import Expression, any_of, number
from airflow_dtu.definition.types import TEXT
from airflow_dtu.definition.work_names import ROWS_PER_FILE
from airflow_dtu.journal.schema import FILE
from airflow_dtu.journal.store import Journal

_PLACE = re.compile(r"(?:line |(.+):)([0-9]{1,9})")


class Search:
    """A text to look for, in any case, or a place such as `people.csv:14` or `line 14`."""

    def __init__(self, journal: Journal, run_id: int, text: str) -> None:
        self._expressions = journal.database.expressions
        self.text = text.strip().lower()
        files = journal.select(FILE, RunID=run_id) if self.text else ()
        self._files = {file.FirstRow: PurePosixPath(file.Path).name.lower() for file in files}

    def is_in(self, *texts: str) -> bool:
        return any(self.text in text.lower() for text in texts)

    def matches(self, value: Expression, text: str | None = None) -> Expression:
        """Whether a value holds the text that is looked for, or else this one."""
        lower = self._expressions.lower
        return lower(value).like(lower(self._pattern(text or self.text)), "/")

    def matches_lowered(self, value: Expression) -> Expression:
        """The same for a text that is stored in lower case."""
        return value.like(self._pattern(self.text), "/")

    def _pattern(self, text: str) -> Expression:
        return self._expressions.constant("%" + re.sub(r"[%_\[/]", r"/\g<0>", text) + "%", TEXT)

    def has_words(self, value: Expression) -> Expression:
        """Whether a JSON text holds each word, as a name may stand in two of a row's cells."""
        words = [word.strip(",") or word for word in self.text.split()]
        spelt = (word.replace("\\", "\\\\").replace('"', '\\"') for word in words)
        return sa.and_(*(self.matches(value, word) for word in spelt))

    def is_at(self, row: Expression) -> Expression:
        """Whether a DTURow is the line, or in the file, that is looked for."""
        return any_of(list(self._places(row)))

    def _places(self, row: Expression) -> Iterator[Expression]:
        place = _PLACE.fullmatch(self.text)
        if place and not place[1]:
            yield row % number(ROWS_PER_FILE) == number(int(place[2]))
        for first, name in self._files.items():
            if place and place[1] == name:
                yield row == number(first + int(place[2]))
            elif self.text == name:
                yield row.between(number(first), number(first + ROWS_PER_FILE - 1))
