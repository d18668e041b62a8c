"""From a file to the database and back, in Chromium, with the job's folder only on the workers."""

import re
import uuid
from urllib.parse import quote

import openpyxl
import pytest
from playwright.sync_api import expect

from airflow_dtu.journal.stored_files import LARGEST_UPLOAD
from tests.run.test_uploads import FILE, HEADER, JOB, SCHEMA, pay
from tests.support.airflow_server import DagRun
from tests.support.browser import log_in
from tests.support.project import Project

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def deployed(server, tmp_path, database):
    """Gives the project and the id of its DAG."""

    def deploy(job=JOB):
        project, dag_id = (
            Project(tmp_path / "only-on-workers", database),
            f"up_{uuid.uuid4().hex[:8]}",
        )
        database.execute(SCHEMA)
        project.job(job, dag_id)
        server.deploy(dag_id, folder=project.folder)
        server.api.call("PATCH", f"/dags/{dag_id}", {"is_paused": False})
        return project, dag_id

    return deploy


def dag_runs(server, dag_id):
    return server.api.call("GET", f"/dags/{dag_id}/dagRuns?order_by=id")["dag_runs"]


def last_run(server, dag_id, verb):
    def look():
        return [run for run in dag_runs(server, dag_id) if run["dag_run_id"].startswith(verb)]

    run_id = server.until(f"a DAG run to {verb}", look)[-1]["dag_run_id"]
    return DagRun(server, f"/dags/{dag_id}/dagRuns/{run_id}")


def upload(page, server, dag_id, text, *, whole=False):
    """Gives the tab."""
    log_in(page, server)
    page.goto(f"{server.url}/dags/{dag_id}")
    page.get_by_role("link", name="DTU", exact=True).click()
    tab = page.frame_locator("iframe")
    file = {"name": "people.csv", "mimeType": "text/csv", "buffer": text.encode()}
    tab.get_by_label("File, up to 50 MB").set_input_files(file)
    tab.get_by_label("The whole input" if whole else "Only some rows").check()
    tab.get_by_role("button", name="Upload and preview").dblclick()
    return tab


def expect_fates(tab, rejected, changed, gone, new):
    counts = (rejected + changed + gone + new, rejected, changed, gone, new)
    expect(tab.locator(".fates b")).to_have_text(list(map(str, counts)))


@pytest.mark.thorough_if("sqlite")
def test_file_is_uploaded_corrected_applied_traced_and_undone(server, deployed, page, tmp_path):
    project, dag_id = deployed()
    before, requested = pay(project), []
    page.on("request", lambda request: requested.append(request.url))
    tab = upload(page, server, dag_id, FILE + f"006,{HOSTILE},60,leave,\n", whole=True)
    expect_fates(tab, 2, 1, 1, 1)
    tab.get_by_role("link", name="1 changed").click()
    expect(tab.locator(".records tbody tr")).to_have_text(
        [re.compile(r"statusid\s+active → leave")]
    )

    tab.get_by_role("link", name="2 rejected").click()
    expect(tab.get_by_label("Full name").last).to_have_value(HOSTILE)
    tab.get_by_label("Pay").first.fill("40")
    expect(tab.get_by_role("button", name="Apply")).to_be_disabled()
    tab.get_by_role("link", name="1 gone").click()  # which saves the cell
    expect(tab.get_by_role("status")).to_contain_text("Saved corrections wait")
    tab.get_by_role("button", name="Preview again", exact=True).press("Enter")
    expect_fates(tab, 1, 1, 1, 2)

    tab.get_by_text("Correct the rejected rows in Excel").click()
    with page.expect_download() as download:
        tab.locator("#workbook").get_by_role("link").click()
    download.value.save_as(path := tmp_path / "mended.xlsx")
    book = openpyxl.load_workbook(path)
    book.worksheets[0]["C2"] = "Flo"
    book.save(path)
    tab.get_by_label("Corrected workbook").set_input_files(path)
    tab.get_by_role("button", name="Upload and preview again").click()
    expect_fates(tab, 0, 1, 1, 3)
    assert pay(project) == before

    project.database.execute("UPDATE person SET Pay = 21 WHERE Code = '002'")
    before = pay(project)
    tab.get_by_role("button", name="Apply").dblclick()
    expect(tab.locator(".note")).to_contain_text("no longer those of the preview")
    expect_fates(tab, 0, 2, 1, 3)
    assert (last_run(server, dag_id, "apply").end(), pay(project)) == ("failed", before)
    tab.get_by_role("button", name="Apply").click()
    expect(tab.locator("h1")).to_have_text("Succeeded")
    assert last_run(server, dag_id, "apply").end() == "success"
    assert [salary for _, salary in pay(project)] == [11, 20, 30, 40, 50, 60]

    expect(tab.locator("body[data-progress]")).to_have_count(0)
    tab.get_by_role("link", name="code 001").first.click()
    expect(tab.locator("h1")).to_have_text("History of Person 001")
    expect(tab.locator("tbody")).to_contain_text(
        re.compile(r"admin.*statusid\s*active\s*leave", re.S)
    )
    tab.get_by_role("link", name=f"2 of {dag_id}").click()
    tab.get_by_role("link", name="Undo this run").click()
    expect(tab.locator(".concerns")).to_contain_text("person: delete 3 inserted rows")
    project.database.execute("UPDATE person SET Pay = 12 WHERE Code = '001'")
    tab.get_by_role("button", name="Undo the run").dblclick()
    expect(tab.get_by_role("status")).to_contain_text("code 001: pay was changed since")
    project.database.execute("UPDATE person SET Pay = 11 WHERE Code = '001'")
    tab.get_by_role("link", name="recent runs").click()
    tab.get_by_role("link", name="Applying a preview").first.click()
    tab.get_by_role("link", name="Undo this run").click()
    tab.get_by_role("button", name="Undo the run").click()
    expect(tab.locator("h1")).to_have_text("Run 2 is undone")
    assert (last_run(server, dag_id, "undo").end(), pay(project)) == ("success", before)
    assert project.database.value("SELECT Undone FROM tzDTULog WHERE RunID = 2").endswith("admin")

    runs = [
        (r["dag_run_id"].split("__")[0], r["triggering_user_name"])
        for r in dag_runs(server, dag_id)
    ]
    assert runs == [(verb, "admin") for verb in ["preview"] * 3 + ["apply"] * 2 + ["undo"] * 2]
    assert all(url.startswith((server.url, "data:", "blob:")) for url in requested)


@pytest.mark.only_on("sqlite")
def test_approval_links_to_the_records_and_comes_before_an_apply_and_an_undo(
    server, deployed, page
):
    project, dag_id = deployed(JOB + "milestones: {prod: {approval: true}}")
    before, tab = pay(project), upload(page, server, dag_id, HEADER + "001,Ann,11,active,\n")
    tab.get_by_role("button", name="Apply").click()
    expect(tab.locator(".note")).to_contain_text("Milestone prod needs approval")
    run = last_run(server, dag_id, "apply")
    link = re.search(r"\[See each change]\((.*?)\)", run.question("build")["body"])[1]
    page.goto(link)
    expect(tab.locator(".records tbody tr")).to_have_text([re.compile(r"pay\s+10 → 11")])
    expect(tab.get_by_role("button", name="Apply")).to_have_count(0)
    assert pay(project) == before
    run.answer("build", "Continue")
    assert (run.end(), pay(project)[0]) == ("success", ("001", 11))

    expect(tab.locator("body[data-progress]")).to_have_count(0)
    tab.get_by_role("link", name="Undo this run").click()
    tab.get_by_role("button", name="Undo the run").click()
    expect(tab.locator("h1")).to_have_text("Waiting for approval")
    assert pay(project)[0] == ("001", 11)
    last_run(server, dag_id, "undo").answer("build", "Continue")
    expect(tab.locator("h1")).to_have_text("Run 1 is undone")
    assert pay(project) == before


@pytest.mark.only_on("sqlite")
def test_forms_refuse_other_sites_large_files_and_paths(server, deployed):
    project, dag_id = deployed()
    server.api.call("PATCH", f"/dags/{dag_id}", {"is_paused": True})
    with server.client("admin") as client:
        token = client.headers.pop("Authorization").removeprefix("Bearer ")
        client.cookies["_token"] = token

        def send(headers, name="people.csv", content=FILE, **fields):
            fields = {"milestone": "default", "source": "People", "token": "1"} | fields
            url, file = f"/dtu/dags/{dag_id}/upload", {"file": (name, content)}
            return client.post(url, data=fields, files=file, headers=headers)

        ours = {"Origin": server.url}
        foreign = [{}, {"Origin": "http://other.test"}, {**ours, "Sec-Fetch-Site": "same-site"}]
        assert [send(headers).status_code for headers in foreign] == [403] * 3
        assert send(ours, content=b"x" * (LARGEST_UPLOAD + 1)).status_code == 413
        assert send(ours, source="Nobody").status_code == 400
        assert dag_runs(server, dag_id) == []

        answers = [send(ours, "../../inbox/people.csv") for _ in range(2)]
        assert [answer.status_code for answer in answers] == [303, 303]
        assert "unless the DAG is paused" in client.get(answers[0].headers["location"]).text
    assert project.database.rows("SELECT Name, StoredBy FROM tzDTUStoredFile") == [
        ("people.csv", "admin")
    ]
    assert len(dag_runs(server, dag_id)) == 1


@pytest.mark.only_on("sqlite")
def test_errors_are_shown_and_each_run_keeps_its_load_file(server, deployed):
    export = "{export: out.csv, query: SELECT MAX(Pay) AS most FROM person}"
    project, dag_id = deployed(JOB + f"steps: [{{apply: Person}}, {export}]")
    wrong_path = server.trigger(dag_id, files=["People=/etc/passwd"])
    no_file = server.trigger(dag_id, preview=True)
    assert (wrong_path.end(), no_file.end()) == ("failed", "failed")
    project.write("inbox/people.csv", FILE)
    run = server.trigger(dag_id)
    assert run.end() == "success"
    project.write("out.csv", "a later run's")
    with server.client("admin") as client:

        def get(dag_run, route="report"):
            return client.get(f"/dtu/dags/{dag_id}/runs/{quote(dag_run.id)}/{route}").text

        assert "is not in a folder that the job reads" in get(wrong_path)
        assert re.search(r"(?s)The preview has failed.*no file matches", get(no_file))
        assert get(run, re.search(r'href="(file\?id=\d+)', get(run))[1]).split() == ["most", "50"]
