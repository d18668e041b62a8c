"""Mappings as consultants keep them: one row of a workbook for each target field."""

from pathlib import Path
from typing import Any

from airflow_dtu.errors import nearest

HEADER = ("Field", "Action", "From", "Value", "Value map", "Rule", "Status", "Description")
MOST_BYTES = 5 * 1024 * 1024
MOST_ROWS = 10_000

# For each action, the keys of a mapping and the columns that give them.
ACTIONS: dict[str, dict[str, str]] = {
    "copy": {"copy": "From", "default": "Value"},
    "default": {"default": "Value"},
    "xref": {"xref": "Value map", "from": "From"},
    "rule": {"rule": "Rule"},
    "rule_xref": {"rule": "Rule", "xref": "Value map"},
    "view": {"view": "Rule", "xref": "Value map"},
    "procedure": {"procedure": "Rule", "xref": "Value map"},
    "construct": {"construct": "From"},
    "internal": {},
    "not_used": {},
}


def _text(cell: Any) -> str:
    """What the cell shows, for the kinds of cell that a mapping has."""
    value = cell.value
    if cell.data_type == "e":
        raise ValueError(f"has the error {value}")
    if isinstance(value, int) and set(cell.number_format or "") == {"0"}:
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).strip().removesuffix(" 00:00:00")


def _mapping(row: dict[str, str]) -> dict[str, Any]:
    action = row["action"].lower().replace(" ", "_").replace("construction", "construct")
    if action not in ACTIONS:
        raise ValueError(f'unknown action "{row["action"]}".{nearest(action, ACTIONS)}')
    columns = {**ACTIONS[action], "status": "Status", "description": "Description"}
    mapping: dict[str, Any] = {
        key: row[c.lower()] for key, c in columns.items() if row.get(c.lower())
    }
    if not ACTIONS[action] or (action == "view" and "view" not in mapping):
        mapping[action] = True
    return mapping


def read_mappings(path: Path) -> dict[str, Any]:
    """From the first sheet. A row without an action leaves its field unmapped."""
    import openpyxl

    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError("it is larger than the limit of 5 MB")
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except Exception as error:  # openpyxl has no error class of its own for a broken file
        raise ValueError(f"{path} cannot be read as an .xlsx workbook: {error}.") from None
    header: list[str] = []
    mappings: dict[str, Any] = {}
    sheet = book.worksheets[0]
    sheet.reset_dimensions()
    for number, cells in enumerate(sheet.iter_rows(max_col=100), start=1):
        try:
            if number > MOST_ROWS:
                raise ValueError(f"past the limit of {MOST_ROWS:,} rows.")
            texts = [_text(cell) for cell in cells]
            row = dict(zip(header, texts, strict=False))
            if not header and {"field", "action"} <= {text.lower() for text in texts}:
                header = [text.lower() for text in texts]
            elif row.get("field") in mappings:
                raise ValueError(f"{row['field']} is mapped twice.")
            elif row.get("field") and row.get("action"):
                mappings[row["field"]] = _mapping(row)
        except ValueError as error:
            raise ValueError(f"{path}:{number}: {error}") from None
    book.close()
    if not header:
        raise ValueError(f"{path}: the first sheet has no header with Field and Action.")
    return mappings
