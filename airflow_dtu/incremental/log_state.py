"""What is remembered of a source with `changes: log`."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

from airflow_dtu.database.change_log import Position


@dataclass
class LogState:
    """Stands as JSON where another capture has its watermark."""

    position: Position | None = None
    """Up to where the log has been applied."""
    run: int | None = None
    rejected: int = 0
    """The run that has applied it, and the rows that it rejected. The next run tries them again."""
    shared: list[str] = field(default_factory=list)
    """The staging tables whose base tables may have rows that the source has not given."""
    reached: Position | None = None
    """Up to where the present run has read."""
    is_first: bool = False
    gap: str | None = None
    """Why the present run may have missed deletes."""

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str | None) -> Self:
        return cls(**json.loads(text)) if text and text.startswith("{") else cls()
