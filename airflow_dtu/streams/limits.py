"""The size limits that all file formats share."""

MB = 2**20
MAX_CELL = MB
MAX_ROW = 16 * MB
MAX_COLUMNS = 1_000
MAX_UNPACKED = 2048 * MB

CELL_TOO_LARGE = "a cell is larger than 1 MB, which is the limit. Shorten or remove it."
ROW_TOO_LARGE = "a row is larger than 16 MB; the limit is 16 MB for a row and 1 MB for a cell."
TOO_MANY_COLUMNS = "more than 1,000 columns, which is the limit. Remove those that are not needed."


def is_too_large(cell: str) -> bool:
    return len(cell) > MAX_CELL // 4 and len(cell.encode(errors="replace")) > MAX_CELL
