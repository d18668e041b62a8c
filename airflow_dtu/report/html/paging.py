"""Searches, filters and pages the report's long lists."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

import sqlalchemy as sa

from airflow_dtu.journal.findings import ERROR, WARNING
from airflow_dtu.journal.schema import PROBLEM, REJECTED_ROW
from airflow_dtu.journal.store import Condition, Journal
from airflow_dtu.report.model import Reason
from airflow_dtu.report.search import Search

T = TypeVar("T")
LONGEST_TEXT = 250
_LEVELS = {ERROR: "rejected", WARNING: "warning"}


@dataclass(frozen=True)
class Asked:
    """The query string of the page."""

    task: str = ""
    """Which of a DAG's jobs, by the task that opens its run."""
    search: str = ""
    reason: str = ""
    page: int = 1
    change_search: str = ""
    change_page: int = 1
    fate: str = ""
    table: str = ""
    record_search: str = ""
    record_page: int = 1

    def tidied(self) -> "Asked":
        texts = {name: value for name, value in vars(self).items() if isinstance(value, str)}
        tidy: dict[str, Any] = {
            n: t.replace("\0", "").strip()[:LONGEST_TEXT] for n, t in texts.items()
        }
        return replace(self, **tidy)

    def given(self, **changes: Any) -> dict[str, Any]:
        defaults = asdict(Asked())
        return {k: v for k, v in asdict(replace(self, **changes)).items() if v != defaults[k]}

    def link(self, section: str, **changes: Any) -> str:
        return f"?{urlencode(self.given(**changes))}#{section}"


@dataclass(frozen=True)
class Page(Generic[T]):
    """One page of a long list."""

    rows: list[T]
    total: int
    number: int
    pages: int
    offset: int


def page_of(total: int, number: int, size: int, read: Callable[[int], Iterable[T]]) -> Page[T]:
    """`read` takes the offset. A number beyond either end gives the page at that end."""
    pages = max(-(-total // size), 1)
    number = min(max(number, 1), pages)
    offset = (number - 1) * size
    return Page(list(read(offset)) if total else [], total, number, pages, offset)


def reason_key(reason: Reason) -> str:
    """Names a reason in a URL, whatever its length."""
    text = repr((reason.level, reason.field, reason.reason))
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def with_reason(journal: Journal, reason: Reason) -> Condition:
    c = journal.table(PROBLEM).c
    return sa.and_(c.Severity == reason.level, c.Field == reason.field, c.Reason == reason.reason)


def matching(journal: Journal, run_id: int, text: str) -> Condition:
    """The text in a problem's place, record, field, value or reason, or in its rejected row."""
    c, kept = journal.table(PROBLEM).c, journal.table(REJECTED_ROW)
    search, concat = Search(journal, run_id, text), journal.database.expressions.concat
    rows = sa.select(kept.c.DTURow).where(kept.c.RunID == run_id, search.has_words(kept.c.Cells))
    shown = concat(c.Record, " ", c.Field, " ", c.Value, " ", c.Reason, " ", c.Message)
    levels = [level for level, word in _LEVELS.items() if word == search.text]
    return sa.or_(
        search.is_at(c.DTURow),
        search.matches(shown),
        c.DTURow.in_(journal.database.dml.skip_locked(rows, kept)),
        *(c.Severity == level for level in levels),
    )
