"""The report's tab and routes, in a real Airflow."""

import re
import runpy
import shutil
from contextlib import closing, contextmanager
from urllib.parse import quote

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.support.browser import log_in
from tests.support.databases import Sqlite
from tests.support.project import REPOSITORY, Project

HOSTILE = "<img src=x onerror=\"document.title='owned'\"></td><script>alert(1)</script>"
JOB = """
job: reported
datasources: {db: reported_db}
rejects: {accept: 100}
sources:
  People: {file: in.csv, fields: {Code: text, Name: text, Age: integer}}
staging:
  Person: {table: person, key: Code, from: People, fields: {Name: Name, Age: Age}}
"""
OTHER_DAGS = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG
from airflow_dtu.operators import SqlStepOperator

with DAG("open_to_guests"):
    EmptyOperator(task_id="nothing")
with DAG("two_steps_alone"):
    for name in ("first", "second"):
        SqlStepOperator(task_id=name, datasource="reported_db", sql=f"SELECT 1 AS {name}_column")
"""


@pytest.fixture(scope="module")
def loaded(server, tmp_path_factory):
    """A project whose database is known only as a connection in Airflow's own database."""
    folder = tmp_path_factory.mktemp("reported")
    with closing(Sqlite(folder / "people.db")) as database:
        database.execute(
            "CREATE TABLE person (ID INTEGER PRIMARY KEY, Code TEXT, Name TEXT, Age INT)"
        )
        database.execute("INSERT INTO person VALUES (1, 'A', 'Anne', 30)")
        connection = {"conn_type": "sqlite", "host": str(folder / "people.db")}
        server.api.call("POST", "/connections", {"connection_id": "reported_db", **connection})
        project = Project(folder, database)
        project.write("job.yaml", JOB)
        hostile = '"{}"'.format(HOSTILE.replace('"', '""'))
        rows = [f"A,{hostile},30", f"B,Bo,{hostile}", *(f"C{n},Cy,old{n}" for n in range(40))]
        project.write("in.csv", "\n".join(["Code,Name,Age", *rows]))
        server.deploy("reported", folder=folder)
        server.deploy("open_to_guests", dag_file=OTHER_DAGS)
        yield project


@pytest.fixture(scope="module")
def run(server, loaded):
    started = server.trigger("reported")
    assert started.end() == "success"
    return started


def get(server, run, route="report", user="admin", **query):
    dag_id = run.path.split("/")[2]
    with server.client(user) as client:
        return client.get(f"/dtu/dags/{dag_id}/runs/{quote(run.id)}/{route}", params=query)


def test_user_opens_the_tab_searches_and_downloads_the_workbook(server, run, page):
    log_in(page, server)
    requested = []
    page.on("request", lambda request: requested.append(request))
    page.goto(f"{server.url}/dags/reported/runs/{run.id}")
    page.get_by_role("link", name="DTU report").click()
    report = page.frame_locator("iframe")
    problems = report.locator("#problems .list tbody tr")
    expect(report.locator("h1")).to_have_text("Succeeded with 41 rejected rows")
    expect(report.locator(".concerns")).to_have_text("Person: 41 of 42 rows rejected.")
    expect(report.locator(".flow li")).to_have_text(["1 updated in person", "41 rejected"])
    expect(problems.first.locator(".value")).to_have_text(HOSTILE)
    expect(report.locator("#changes .value")).to_have_text(["Anne", HOSTILE])
    expect(report.locator("body img, body script")).to_have_count(0)

    report.locator("#problems").get_by_role("link", name="Next").click()
    expect(report.locator("#problems .pager")).to_contain_text("26 to 41 of 41")
    report.get_by_label("Search rejects and warnings").fill("OLD17")
    page.keyboard.press("Enter")
    expect(problems).to_have_text([re.compile(r"in\.csv:21Code C17C17 Cy old17rejectedAgeold17")])

    with page.expect_download() as download:
        report.get_by_role("link", name="Download the rejects workbook").click()
    assert download.value.suggested_filename == "reported-1-rejects.xlsx"
    with download.value.path().open("rb") as file:
        rows = list(openpyxl.load_workbook(file).worksheets[0].values)
    assert (len(rows), rows[1][1:4]) == (42, ("B", "Bo", HOSTILE))
    framed = [r.url for r in requested if r.frame != page.main_frame]
    assert {url.startswith(f"{server.url}/dtu/") for url in framed} == {True}

    expect(report.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    # What Airflow hears when its theme is changed in another window.
    page.evaluate("dispatchEvent(new StorageEvent('storage', {key: 'theme', newValue: 'dark'}))")
    expect(report.locator("body")).to_have_css("background-color", "rgb(15, 22, 35)")


def test_every_task_links_to_the_tab(server, run):
    tab = f"{server.url}/dags/reported/runs/{quote(run.id)}/plugin/dtu-report"
    for task in run.tasks:
        links = server.api.call("GET", f"{run.path}/taskInstances/{task}/links")
        assert links["extra_links"] == {"DTU report": tab}


def test_every_route_refuses_those_who_may_not_use_it(server, run):
    """guest may do anything to other DAGs, and reader may only look at this one."""
    from airflow_dtu.web.routes import app

    paths = app.openapi()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    assert [method for method, _ in routes].count("post") == 4
    for user, refusals in {None: (401, 401), "guest": (403, 403), "reader": (None, 403)}.items():
        with server.client(user) as client:
            for method, path in routes:
                answer = client.request(
                    method, "/dtu" + path.format(dag_id="reported", run_id=quote(run.id))
                )
                refusal = answer.status_code if answer.status_code in (401, 403) else None
                assert refusal == refusals[method == "post"], (user, path)
                assert not refusal or list(answer.json()) == ["detail"]
    assert get(server, run, user="guest", dag_id="open_to_guests").status_code == 403
    assert [
        "<form" in get(server, run, user=user).text.split("<section")[0]
        for user in ("admin", "reader")
    ] == [True, False]


def test_dag_that_is_not_ours_says_so(server, loaded):
    other = server.trigger("open_to_guests")
    answer = get(server, other, user="guest")
    assert (answer.status_code, "This DAG runs no DTU job" in answer.text) == (200, True)
    assert get(server, other, "rejects.xlsx", "guest").status_code == 404
    other.id = "unknown"
    assert "does not know this DAG" in get(server, other).text


def test_each_step_that_runs_alone_has_its_own_report(server, loaded):
    alone = server.trigger("two_steps_alone")
    assert alone.end() == "success"
    assert 'href="?task=second"' in get(server, alone).text
    for task in ("first", "second"):
        assert re.findall(r"(\w+)_column", get(server, alone, task=task).text) == [task]


def test_api_server_of_these_tests_cannot_open_the_workers_folders(server, loaded, run):
    copy = shutil.copy(loaded.folder / "people.db", loaded.folder / "only-on-workers.db")
    with connected_to(server, loaded, copy):
        assert get(server, run).status_code >= 500


@contextmanager
def connected_to(server, loaded, path):
    def connect(host):
        connection = {"connection_id": "reported_db", "conn_type": "sqlite", "host": str(host)}
        server.api.call("PATCH", "/connections/reported_db", connection)

    connect(path)
    try:
        yield
    finally:
        connect(loaded.folder / "people.db")


def test_unreachable_journal_is_explained(server, loaded, run):
    with connected_to(server, loaded, loaded.folder / "gone.db"):
        answer = get(server, run)
    assert (answer.status_code, "gone.db" in answer.text) == (503, True)


def test_edited_xcom_does_not_lead_to_another_run(server, run):
    entry = f"{run.path}/taskInstances/build/xcomEntries/dtu_run"
    try:
        server.api.call("PATCH", entry, {"value": {"run": 2, "milestone": "default"}})
        assert "The journal no longer has this run" in get(server, run).text
    finally:
        server.api.call("PATCH", entry, {"value": {"run": 1, "milestone": "default"}})


def test_preview_from_the_trigger_form_is_in_the_tab(server, run):
    preview = server.trigger("reported", preview=True)
    preview.end()
    text = get(server, preview).text
    assert "<h1>Preview</h1>" in text
    assert re.search(r">41</b> rejected", text)


def test_plugin_folder_adds_no_second_plugin_to_an_installed_package(server):
    assert server.api.call("GET", "/plugins/importErrors")["import_errors"] == []
    assert "dtu" in [plugin["name"] for plugin in server.api.call("GET", "/plugins")["plugins"]]


def test_plugin_folder_brings_the_plugin_to_a_mounted_package(monkeypatch):
    from airflow.plugins_manager import is_valid_plugin

    monkeypatch.setattr("importlib.metadata.entry_points", lambda **_: [])
    defined = runpy.run_path(REPOSITORY / "plugins/dtu_report.py").values()
    assert [plugin.name for plugin in defined if is_valid_plugin(plugin)] == ["dtu"]
