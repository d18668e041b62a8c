"""Empty databases on the server that DTU_TEST_MSSQL_URL names. Its login creates them."""

import os
import uuid
from functools import cache

import sqlalchemy as sa

from airflow_dtu.database.mssql_connection import connect_arguments
from tests.support.databases import Database

SPELLINGS = (
    (r"\bGENERATED\b(?! ALWAYS)", "int IDENTITY PRIMARY KEY"),
    (r"\bVARCHAR\b", "nvarchar"),
    (r"\bTEXT\b", "nvarchar(max)"),
    (r"\bBOOLEAN\b", "bit"),
    (r"\bTIMESTAMP\b", "datetime2(6)"),
    (r"(?<![\w'])('(?:[^']|'')*')", r"N\1"),
)


@cache
def is_babelfish(server_url):
    import pymssql

    with pymssql.connect(**connect_arguments(sa.make_url(server_url))) as connection:
        cursor = connection.cursor()
        cursor.execute("SELECT @@VERSION")
        return "Babelfish" in cursor.fetchone()[0]


class Mssql(Database):
    dialect = "mssql"
    spellings = SPELLINGS

    def __init__(self, server_url):
        self.name = f"dtu_test_{uuid.uuid4().hex[:12]}"
        self._server = sa.make_url(server_url)
        self._administer(f"CREATE DATABASE {self.name}")
        self.url = self._server.set(drivername="mssql", database=self.name)
        self.connection = self.connect()
        self.target = self.name
        os.environ[f"AIRFLOW_CONN_{self.name.upper()}"] = self.url.render_as_string(False)

    def connect(self, url=None):
        import pymssql

        return pymssql.connect(**connect_arguments(url or self.url))

    def _administer(self, sql):
        with self.connect(self._server) as admin:
            admin.cursor().execute(sql)

    def _note_writes(self, table, verb, values):
        rows = "deleted" if verb == "DELETE" else "inserted"
        self.run(
            f"CREATE TRIGGER {table}_{verb} ON {table} AFTER {verb} "
            f"AS INSERT INTO written SELECT {values} FROM {rows}"
        )

    def tables(self):
        return [name.lower() for name in self.column("SELECT name FROM sys.tables")]

    def close(self):
        super().close()
        del os.environ[f"AIRFLOW_CONN_{self.name.upper()}"]
        self._administer(f"DROP DATABASE {self.name}")
