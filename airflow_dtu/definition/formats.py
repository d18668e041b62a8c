"""The file formats that a source can have."""

FORMATS: dict[str, tuple[str, ...]] = {
    "csv": (".csv", ".tsv"),
    "excel": (".xlsx", ".xlsm", ".xls", ".html", ".htm", ".mhtml", ".mht"),
    "fixed": (),
    "json": (".json",),
    "jsonl": (".jsonl", ".ndjson"),
    "xml": (".xml",),
    "parquet": (".parquet",),
}
"""Each with the endings of its files' names. The module `sources.formats.<name>` reads it."""


def format_named_by(file_name: str) -> str | None:
    return next((name for name, ends in FORMATS.items() if file_name.lower().endswith(ends)), None)
