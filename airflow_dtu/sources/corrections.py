"""What the writer and the reader of a rejects workbook agree on. Light to import: no Arrow."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

NOTES_SHEET = "DTU notes"
"""Hidden. For each sheet of rows it holds these:"""
NOTES_HEADER = ("Sheet", "Source", "Spelling")

REASON, FILE, LINE, CHECK = OWN_COLUMNS = ("DTU reason", "DTU file", "DTU line", "DTU check")
UNCHANGED = f'could not be read before, and is unchanged: correct it, or clear its "{CHECK}"'

Typed = str | list[str]
"""What someone has typed into a cell. A number stands in a list of its own."""

PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[-+]?[0-9]{1,3})?")
_STORED_AS = {
    "fields": "fields",
    "entry": "entry",
    "signs": "signs",
    "native": "native",
    "lacked": "lacked",
    "upload": "upload",
}
"""The JSON keys that journals and workbooks hold, each with its attribute of DetectedFormat."""


@dataclass(frozen=True)
class DetectedFormat:
    """How a file was read. Its few rejected rows alone might be read in another way."""

    fields: list[str] = field(default_factory=list)
    entry: int | None = None
    """Which entry of the source's `file` it came by."""
    signs: dict[str, str] = field(default_factory=dict)
    """By field, what its values have shown: ".", ",", "day" or "month"."""
    native: dict[str, str] = field(default_factory=dict)
    """The number fields with values stored as numbers, each with its texts' decimal separator."""
    lacked: list[str] | None = None
    """The fields whose columns the file lacked. Only a workbook's notes say so, and not all do."""
    upload: str | None = None
    """In a workbook's notes: the uploaded file that its rows are from."""

    def to_json(self) -> str:
        stored = {key: getattr(self, name) for key, name in _STORED_AS.items()}
        for key in ("lacked", "upload"):
            if stored[key] is None:
                del stored[key]
        return json.dumps(stored, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str) -> "DetectedFormat":
        stored = json.loads(text).items()
        return cls(**{_STORED_AS[key]: value for key, value in stored if key in _STORED_AS})


def seal(values: Mapping[str, str | None], fields: Iterable[str] | None = None) -> str:
    """A digest of these fields' values, or of the whole row, for the check column.

    Without it, an error cell or a row with shifted values would pass as good text the second time.
    """
    if fields is not None:
        return " ".join(_digest({name: values[name]}) for name in fields)
    return _digest(values)


def is_unchanged(check: str, values: Mapping[str, str | None]) -> bool:
    filled = [name for name, value in values.items() if value]
    return bool(set(check.split()) & {seal(values), *seal(values, filled).split()})


def _digest(values: Mapping[str, str | None]) -> str:
    """Of what a spreadsheet keeps when it saves: not line ends, nor a number's last zeros."""
    kept = []
    for name, value in sorted(values.items()):
        text = "".join((value or "").split())
        if PLAIN_NUMBER.fullmatch(text):
            text = str(Decimal(text).normalize())
        if text:
            kept.append((name, text))
    return "x" + hashlib.sha256(json.dumps(kept).encode()).hexdigest()[:10]
