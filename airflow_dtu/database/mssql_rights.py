"""The rights that a login lacks on SQL Server, as the GRANTs to ask for."""

from collections.abc import Iterator, Sequence

from airflow_dtu.database.base import Database
from airflow_dtu.database.catalogue import Needs
from airflow_dtu.database.mssql_text import literal
from airflow_dtu.database.user_sql import Statement

_ON_OWN_TABLES = ("ALTER", "SELECT", "INSERT", "UPDATE", "DELETE")
"""A table that a login creates belongs to the schema's owner, so these are needed there."""

Right = tuple[str, str, str]
"""A permission, the class of what it is on, and that thing's quoted name."""


def _has(database: Database, permission: str, class_: str, *names: str) -> bool:
    """`names` may end in a column. A permission that the server does not know is not held."""
    column = [names[1], "COLUMN"] if names[1:] else []
    arguments = ", ".join(map(literal, [names[0], class_, permission, *column]))
    return bool(database.scalar(Statement(f"SELECT HAS_PERMS_BY_NAME({arguments})")))


def _grants(database: Database, rights: Sequence[Right]) -> list[str]:
    user = database.quote(database.scalar(Statement("SELECT USER_NAME()"))) if rights else ""
    by_place: dict[str, list[str]] = {}
    for permission, class_, name in dict.fromkeys(rights):
        place = {"DATABASE": "", "SCHEMA": f" ON SCHEMA::{name}"}.get(class_, f" ON {name}")
        by_place.setdefault(place, []).append(permission)
    return [f"GRANT {', '.join(each)}{place} TO {user}" for place, each in by_place.items()]


def _needed(database: Database, needs: Needs) -> Iterator[Right]:
    own, schema = database.rows(Statement("SELECT DB_NAME(), SCHEMA_NAME()"))[0]
    for kind, is_created in (("TABLE", needs.creates_tables), ("VIEW", needs.creates_views)):
        if is_created:
            yield f"CREATE {kind}", "DATABASE", database.quote(own)
            verbs = _ON_OWN_TABLES if kind == "TABLE" else _ON_OWN_TABLES[:2]
            yield from ((verb, "SCHEMA", database.quote(schema or "dbo")) for verb in verbs)
    for table, verbs_used in needs.tables.items():
        yield from ((verb, "OBJECT", database.quote(*table.path)) for verb in verbs_used)
    for procedure in needs.procedures:
        yield "EXECUTE", "OBJECT", database.quote(*procedure.path)


def missing_rights(database: Database, needs: Needs) -> list[str]:
    rights = [right for right in _needed(database, needs) if not _has(database, *right)]
    for table in needs.tables:
        rights += [("UNMASK", "DATABASE", "")] if table.masked else []
        rights += [("VIEW DEFINITION", "OBJECT", database.quote(*table.path))] * table.hides_rules
    return _grants(database, rights)


def to_see_definitions(database: Database, ids: Sequence[int]) -> list[str]:
    """For modules whose text is NULL. No right shows that of an encrypted one."""
    rights: list[Right] = []
    for id_ in ids:
        found = f"SELECT OBJECT_SCHEMA_NAME({id_:d}), OBJECT_NAME({id_:d})"
        rights.append(
            ("VIEW DEFINITION", "OBJECT", database.quote(*database.rows(Statement(found))[0]))
        )
    return _grants(database, [right for right in rights if not _has(database, *right)])


def still_masked(database: Database, path: Sequence[str], columns: Sequence[str]) -> list[str]:
    """Those of a table's masked columns for which the login has no UNMASK."""
    if not columns:
        return []
    own = database.quote(path[0] if len(path) == 3 else database.own_name())
    if _has(database, "UNMASK", "DATABASE", own):
        return []
    table = database.quote(*path)  # from 2022 on, the right may be for a table or a column
    return [c for c in columns if not _has(database, "UNMASK", "OBJECT", table, database.quote(c))]
