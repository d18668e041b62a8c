"""Chooses the columns that recognise a row."""

from collections.abc import Mapping
from dataclasses import dataclass

from airflow_dtu.database.catalogue import TableInfo, UniqueKey
from airflow_dtu.drafting.contents import FileColumn
from airflow_dtu.drafting.lookups import DraftedLookup
from airflow_dtu.drafting.matching import is_own_id


@dataclass(frozen=True)
class DraftedKey:
    columns: tuple[str, ...]
    doubt: str | None = None


def choose_key(
    table: TableInfo,
    origins: Mapping[str, tuple[FileColumn, ...]],
    lookups: Mapping[str, DraftedLookup],
) -> DraftedKey:
    """`origins` has the file's columns for each base column that is filled."""
    inward = {name: each for name, each in lookups.items() if each.parent.path == table.path}
    referred = {tuple(column.name for column in each.key) for each in inward.values()}
    usable = [name for name in origins if name not in inward]

    def is_id(key: UniqueKey) -> bool:
        return any(is_own_id(table, table.column(name)) for name in key.columns)

    def rank(key: UniqueKey) -> tuple[bool, bool, bool, bool, int, int]:
        has_gaps = any(origin.empty for name in key.columns for origin in origins[name])
        place = usable.index(key.columns[0])
        is_referred = key.columns in referred
        return bool(key.where), has_gaps, not is_referred, is_id(key), len(key.columns), place

    filled = [key for key in table.unique_keys if key.columns and set(key.columns) <= set(usable)]
    if not filled:
        distinct = [name for name in usable if origins[name][0].identifies_rows]
        return DraftedKey(
            ((distinct or usable or list(origins))[0],),
            f"the file fills no unique index of {table.name}, so the key is a guess. Name the "
            "columns that recognise a row.",
        )
    best = min(filled, key=rank)
    others = dict.fromkeys(
        " + ".join(key.columns) for key in filled if key.columns != best.columns and not is_id(key)
    )
    doubt = None
    if best.where:
        doubt = f"this key is unique only where {best.where}. Set `scope` to match."
    elif is_id(best):
        doubt = "the database numbers this column. Check that the file has the same numbers."
    elif others:
        doubt = f"{' or '.join(others)} could be the key too. Take the one that never changes."
    return DraftedKey(best.columns, doubt)
