import gc
import os
import re
import tempfile

import pytest

from tests.support import databases, mariadb, mssql, postgres, rabbitmq
from tests.support import project as project_support
from tests.support.project import Project
from tests.support.small_jobs import content, importing, people, staff  # noqa: F401

# Importing Airflow writes its home, which must not be the user's.
_AIRFLOW_HOME = tempfile.TemporaryDirectory(prefix="dtu-airflow-")
os.environ["AIRFLOW_HOME"] = _AIRFLOW_HOME.name

MSSQL_URL = os.environ.get("DTU_TEST_MSSQL_URL")
DIALECTS = ["sqlite", "postgresql", *(["mssql"] if MSSQL_URL else [])]
QUICK_ON_POSTGRES = ("database", "journal", "released")
"""Elsewhere, `make test` runs a test on SQLite, and `make test-slow` repeats it on PostgreSQL."""


def require(found, what):
    """Skip without a program that the tests need. CI installs them all, so there it fails."""
    return project_support.require(found, f"{what} is not installed")


def pytest_generate_tests(metafunc):
    if "dialect" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("only_on")
        absent = pytest.mark.skip(reason="DTU_TEST_MSSQL_URL names no SQL Server")
        dialects = [name for name in DIALECTS if not only or name in only.args]
        if "sqlite" in dialects and metafunc.definition.path.parent.name not in QUICK_ON_POSTGRES:
            slow = pytest.param("postgresql", marks=pytest.mark.slow)
            dialects = [slow if name == "postgresql" else name for name in dialects]
        metafunc.parametrize("dialect", dialects or [pytest.param("mssql", marks=absent)])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if any(re.search(mark.args[0], item.name) for mark in item.iter_markers("thorough_if")):
            item.add_marker(pytest.mark.thorough)


def pytest_collection_finish():
    """Airflow's modules are loaded by now. Searching them for garbage would slow every test."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def postgres_programs():
    return require(postgres.find_programs(), "PostgreSQL (Debian's package postgresql)")


@pytest.fixture(scope="session")
def postgres_server(postgres_programs):
    server = postgres.PostgresServer(postgres_programs)
    yield server
    server.remove()


@pytest.fixture(scope="session")
def mariadb_server():
    server = mariadb.MariaDbServer(require(mariadb.find_programs(), "MariaDB (mariadb-server)"))
    yield server
    server.remove()


@pytest.fixture
def new_database(request, tmp_path):
    """Makes empty databases of any dialect."""
    made = []

    def make(dialect):
        if dialect == "sqlite":
            made.append(databases.Sqlite(tmp_path / f"database{len(made)}.db"))
        elif dialect == "mssql":
            made.append(mssql.Mssql(MSSQL_URL))
        elif dialect == "mariadb":
            made.append(mariadb.MariaDb(request.getfixturevalue("mariadb_server")))
        else:
            made.append(databases.Postgres(request.getfixturevalue("postgres_server")))
        return made[-1]

    yield make
    for database in made:
        database.close()


@pytest.fixture
def database(new_database, dialect):
    """The test runs once on each database, or on those of `@pytest.mark.only_on(...)`."""
    return new_database(dialect)


@pytest.fixture
def project(tmp_path, database):
    return Project(tmp_path, database)


@pytest.fixture(autouse=True)
def _skip_what_babelfish_lacks(request):
    marker = request.node.get_closest_marker("not_on_babelfish")
    on_mssql = (
        "mssql"
        in getattr(request.node, "callspec", request.node).__dict__.get("params", {}).values()
    )
    if marker and on_mssql and mssql.is_babelfish(MSSQL_URL):
        pytest.skip(f"Babelfish {marker.args[0]}")


@pytest.fixture(scope="session")
def broker():
    server = rabbitmq.RabbitMq(require(rabbitmq.find_program(), "RabbitMQ (rabbitmq-server)"))
    yield server
    server.remove()


@pytest.fixture(scope="session")
def logging_server(postgres_programs):
    plugin = postgres_programs.parent / "lib" / "wal2json.so"
    require(plugin.exists(), "wal2json (Debian's package postgresql-NN-wal2json)")
    server = postgres.PostgresServer(postgres_programs, logical=True)
    yield server
    server.remove()
