import os
import tempfile

import pytest

from tests.support import databases, mariadb, postgres
from tests.support.project import Project

# Importing Airflow writes its home, which must not be the user's.
_AIRFLOW_HOME = tempfile.TemporaryDirectory(prefix="dtu-airflow-")
os.environ["AIRFLOW_HOME"] = _AIRFLOW_HOME.name

DIALECTS = ["sqlite", "postgresql"]


def require(found, what):
    """Skip without a program that the tests need. CI installs them all, so there it fails."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def pytest_generate_tests(metafunc):
    if "dialect" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("only_on")
        metafunc.parametrize("dialect", [d for d in DIALECTS if not only or d in only.args])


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
