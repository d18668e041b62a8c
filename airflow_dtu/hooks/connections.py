"""An Airflow connection as a SQLAlchemy URL, or as a private PGP key."""

import json
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import Any

import sqlalchemy as sa
from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowException, AirflowNotFoundException

from airflow_dtu.errors import JobError
from airflow_dtu.sources.queues import SCHEMES
from airflow_dtu.sources.records import PrivateKey

# Extras that steer Airflow's own hooks, and that a driver would refuse.
_FOR_HOOKS = {
    "aws_conn_id",
    "azure_conn_id",
    "client",
    "cursor",
    "dialect",
    "escape_column_names",
    "escape_word_format",
    "iam",
    "insert_statement_format",
    "placeholder",
    "replace_statement_format",
    "sqlalchemy_query",
    "sqlalchemy_scheme",
}


def connection_named(connection_id: str) -> Connection:
    try:
        connection: Connection = Connection.get(connection_id)
    except AirflowNotFoundException:
        raise JobError(
            f'there is no connection "{connection_id}". Add it in Airflow, under Admin > '
            f"Connections. Outside Airflow it comes from AIRFLOW_CONN_{connection_id.upper()} "
            "or a secrets backend."
        ) from None
    return connection


def connection_url(connection_id: str) -> sa.URL:
    connection = connection_named(connection_id)
    try:
        return _BY_TYPE.get(connection.conn_type or "", _through_hook)(connection)
    except (ValueError, TypeError, sa.exc.ArgumentError):
        # Their messages may quote the password.
        raise JobError(
            f'connection "{connection_id}" does not make a database URL. '
            "Check its type, host, port and extras."
        ) from None


def _extras(connection: Connection) -> dict[str, Any]:
    # Unlike `extra_dejson`, this does not take broken JSON for no extras, and so drop sslmode.
    return dict(json.loads(connection.extra or "{}"))


def _options(extras: Mapping[str, Any]) -> dict[str, str]:
    options = {name: value for name, value in extras.items() if name not in _FOR_HOOKS}
    options |= extras.get("sqlalchemy_query", {})
    return {
        name: str(int(value) if isinstance(value, bool) else value)
        for name, value in options.items()
        if value not in (None, "")
    }


def _from_fields(connection: Connection, scheme: str, extras: Mapping[str, Any]) -> sa.URL:
    return sa.URL.create(
        extras.get("sqlalchemy_scheme") or scheme,
        username=connection.login or None,
        password=connection.password or None,
        host=connection.host or None,
        port=connection.port or None,
        database=connection.schema or None,
        query=_options(extras),
    )


def _postgres(connection: Connection) -> sa.URL:
    extras = _extras(connection)
    if extras.get("iam"):  # only the hook can fetch the token
        return _through_hook(connection).update_query_dict(_options(extras))
    return _from_fields(connection, "postgresql", extras)


def _mssql(connection: Connection) -> sa.URL:
    """The fields that MsSqlHook gives to pymssql. The hook itself would pass a blank port on."""
    extras = _extras(connection)
    if isinstance(extras.get("conn_properties"), list):
        extras["conn_properties"] = "\n".join(extras["conn_properties"])
    return _from_fields(connection, "mssql", extras).set(drivername="mssql")


def _sqlite(connection: Connection) -> sa.URL:
    """The form keeps the path in the host; a URI leaves it in the schema, or splits it."""
    path = PurePath(connection.host or "", connection.schema or "")
    return sa.URL.create("sqlite", database=str(path) if path.name else None)


def _mysql(connection: Connection) -> sa.URL:
    extras = {"charset": "utf8mb4", **_extras(connection)}
    ssl = extras.pop("ssl", {})
    for name, value in dict(json.loads(ssl) if isinstance(ssl, str) else ssl).items():
        extras[f"ssl_{name}"] = value
    driver = "mysqldb" if find_spec("MySQLdb") else "pymysql"
    return _from_fields(connection, f"mysql+{driver}", extras)


def _broker(connection: Connection) -> sa.URL:
    """The schema is the virtual host."""
    return _from_fields(connection, connection.conn_type or "", _extras(connection))


def _through_hook(connection: Connection) -> sa.URL:
    try:
        hook = connection.get_hook()
    except (AirflowException, ImportError):
        # No provider knows the type, but SQLAlchemy may: hana://, for one.
        scheme = (connection.conn_type or "").replace("_", "-")
        return _from_fields(connection, scheme, _extras(connection))
    if not hasattr(hook, "get_sqlalchemy_engine"):
        raise JobError(
            f'connection "{connection.conn_id}" has the type {connection.conn_type}, '
            "which is not a SQL database."
        )
    try:
        return sa.make_url(hook.sqlalchemy_url)
    except NotImplementedError:
        return sa.make_url(hook.get_uri())


_BY_TYPE: dict[str, Callable[[Connection], sa.URL]] = {
    "postgres": _postgres,
    "postgresql": _postgres,
    "mssql": _mssql,
    "sqlite": _sqlite,
    "mysql": _mysql,
    "mariadb": _mysql,
    **dict.fromkeys(SCHEMES, _broker),
}


def private_key(connection_id: str) -> PrivateKey:
    """The PGP key in the extra `private_key` or `key_file`. The password is its passphrase."""
    connection = connection_named(connection_id)
    try:
        extras = dict(json.loads(connection.extra or "{}", strict=False))
        text = extras.get("private_key") or Path(extras["key_file"]).expanduser().read_text("utf-8")
    except OSError as error:
        raise JobError(
            f'connection "{connection_id}": its key_file cannot be read: {error.strerror}.'
        ) from None
    except (KeyError, TypeError, ValueError):
        raise JobError(
            f'connection "{connection_id}" has no PGP key. Its extra must be JSON, with the '
            "ASCII-armoured key in private_key, or the path of such a file in key_file."
        ) from None
    return PrivateKey(connection_id, str(text), connection.password or None)
