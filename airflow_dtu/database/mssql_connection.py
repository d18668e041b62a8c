"""Connect through pymssql, the driver of Airflow's mssql hook, and stay interruptible."""

import os
import select
import socket
import threading
from typing import Any

import sqlalchemy as sa

from airflow_dtu.errors import JobError, nearest

APP_NAME = "airflow-dtu"
_TEXT_OPTIONS = ("appname", "encryption", "tds_version", "conn_properties")
_NUMBER_OPTIONS = ("timeout", "login_timeout")
# We choose these ourselves, or they only steer another driver.
_IGNORED = ("autocommit", "as_dict", "charset", "use_datetime2", "arraysize", "driver")
_ODBC_OPTIONS = ("encrypt", "trustservercertificate", "trusted_connection")
_YES = ("yes", "true", "1", "mandatory", "strict")


def connect_arguments(url: sa.URL) -> dict[str, Any]:
    """With no login the driver uses integrated security: Kerberos. DOMAIN\\user uses NTLM."""
    options = {name.lower(): str(value) for name, value in url.query.items()}
    known = (*_TEXT_OPTIONS, *_NUMBER_OPTIONS, "read_only")
    for name in options.keys() - {*known, *_IGNORED, *_ODBC_OPTIONS}:
        raise JobError(
            f'the SQL Server connection has an unknown option "{name}".{nearest(name, known)}'
        )
    host, _, port = (url.host or "").partition(",")
    port = str(url.port or port).strip()
    # A port makes the instance's name needless, but the driver would drop the port instead.
    arguments: dict[str, Any] = {"server": host.partition("\\")[0] if port else host}
    arguments |= {"port": port} if port else {}
    if url.username and options.get("trusted_connection", "").lower() not in _YES:
        arguments |= {"user": url.username, "password": url.password or ""}
    arguments |= {"database": url.database or "", "appname": APP_NAME, **_encryption(options)}
    arguments |= {name: options[name] for name in _TEXT_OPTIONS if name in options}
    try:
        arguments |= {name: int(options[name]) for name in _NUMBER_OPTIONS if name in options}
    except ValueError:
        raise JobError("the SQL Server connection's timeouts are whole seconds.") from None
    if arguments.get("encryption", "off") not in ("off", "request", "require", "default"):
        raise JobError("the SQL Server connection's `encryption` is off, request or require.")
    read_only = options.get("read_only", "").lower() in _YES
    return arguments | {"read_only": read_only, "charset": "UTF-8", "autocommit": True}


def _encryption(options: dict[str, str]) -> dict[str, str]:
    """ODBC's words, where the driver can keep what they promise."""
    if options.get("encrypt", "").lower() not in _YES:
        return {}
    if options.get("trustservercertificate", "").lower() not in _YES:
        raise JobError(
            "Encrypt=yes also asks to verify the server's certificate, which a connection cannot "
            "ask of pymssql. Write encryption=require, and set `ca file` in freetds.conf to verify."
        )
    return {"encryption": "require"}


class Line:
    """The socket of the statement that is running, so that another thread can cut it.

    The driver's own cancel is not safe from another thread. The server stops a batch and rolls
    it back when its connection closes.
    """

    _current = threading.local()

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None

    def __enter__(self) -> None:
        import pymssql

        pymssql.set_wait_callback(self._wait)
        self._current.line = self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._current.line = None
        if error_type and not issubclass(error_type, Exception):
            self.cut()  # a signal arrived while the server was working
        with self._lock:
            if self._socket:
                self._socket.close()
                self._socket = None

    @classmethod
    def _wait(cls, descriptor: int) -> None:
        """Waiting here, and not inside the driver, lets Python handle signals."""
        line = getattr(cls._current, "line", None)
        if line is not None and descriptor >= 0:
            if line._socket is None:
                line._socket = socket.socket(fileno=os.dup(descriptor))
            waiting = select.poll()
            waiting.register(descriptor, select.POLLIN)
            waiting.poll()

    def cut(self) -> None:
        if self._lock.acquire(blocking=False):  # a signal handler may interrupt the holder
            try:
                if self._socket:
                    self._socket.shutdown(socket.SHUT_RDWR)
            finally:
                self._lock.release()
