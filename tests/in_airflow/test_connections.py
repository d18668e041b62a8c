"""Airflow's connections and storage, outside Airflow."""

import json
import os
import subprocess

import pytest

from airflow_dtu.errors import JobError
from tests.support.project import DTU


@pytest.fixture
def url_of(monkeypatch):
    from airflow_dtu.hooks.connections import connection_url

    def resolve(connection):
        text = connection if isinstance(connection, str) else json.dumps(connection)
        monkeypatch.setenv("AIRFLOW_CONN_HR", text)
        return connection_url("hr")

    return resolve


def test_postgres_keeps_the_drivers_extras_and_an_awkward_password(url_of):
    login = {"conn_type": "postgres", "host": "db", "login": "me", "password": "p@/%ss"}
    url = url_of({**login, "schema": "hr", "extra": {"sslmode": "require", "cursor": "dictcursor"}})
    assert (url.host, url.port, url.database, url.password) == ("db", None, "hr", "p@/%ss")
    assert url.query == {"sslmode": "require"}


@pytest.mark.parametrize(
    "connection", ["sqlite:////data/hr.db", {"conn_type": "sqlite", "host": "/data/hr.db"}]
)
def test_sqlite_path_comes_from_a_uri_or_the_form(url_of, connection):
    assert url_of(connection).database == "/data/hr.db"


def test_mysql_keeps_its_tls_settings(url_of):
    url = url_of({"conn_type": "mysql", "host": "db", "extra": {"ssl": {"ca": "/ca.pem"}}})
    assert url.get_backend_name() == "mysql"
    assert url.query == {"charset": "utf8mb4", "ssl_ca": "/ca.pem"}


def test_type_without_a_provider_is_left_to_sqlalchemy(url_of):
    assert str(url_of("hana://me:secret@db:30015")) == "hana://me:***@db:30015"


def test_connection_of_another_kind_is_refused(url_of):
    with pytest.raises(JobError, match="not a SQL database"):
        url_of("fs://me:secret@host")


def test_missing_connection_says_where_to_set_it():
    from airflow_dtu.hooks.connections import connection_url

    with pytest.raises(JobError, match=r'no connection "erp".*AIRFLOW_CONN_ERP'):
        connection_url("erp")


def test_command_line_needs_no_airflow_database_and_prints_only_json(project, database, tmp_path):
    database.execute("CREATE TABLE item (ID GENERATED, Code VARCHAR(5))")
    file = project.write("in.csv", "Code\nA\n")
    job = f"""
        job: test
        datasources: {{db: hr}}
        sources: {{In: {{file: "{file.as_uri()}", fields: {{Code: text}}}}}}
        staging: {{Item: {{table: item, key: [Code], from: In, fields: {{Code: Code}}}}}}
    """
    project.write("job.yaml", job)
    url = os.environ.get(f"AIRFLOW_CONN_{database.target.upper()}", database.target)
    settings = {"AIRFLOW_CONN_HR": url, "AIRFLOW_HOME": str(tmp_path / "home")}
    done = subprocess.run(
        [*DTU, "run", project.path, "--json"], env=os.environ | settings, capture_output=True
    )
    assert json.loads(done.stdout)["outcome"] == "clean", done.stderr
    assert database.column("SELECT Code FROM item") == ["A"]
    assert not list(tmp_path.glob("home/*.db"))
