"""The sample `customers` under a real scheduler: what is asked, and what an answer holds for."""

import pytest
from playwright.sync_api import expect

from tests.support import customers
from tests.support.browser import log_in
from tests.support.customers import COUNTRY_VIEW, EXPORT, edit_file

pytestmark = [pytest.mark.only_on("sqlite"), pytest.mark.slow]

COUNTRY, COMPANY = "update_rule_CUSTOMER_Upd_COUNTRY_SEL", "update_rule_CUSTOMER_Upd_COMPANY"
SENT = "SELECT COUNTRY FROM STG_CUSTOMER WHERE ID = 1"


@pytest.fixture
def systems(server, project, new_database, request):
    name = request.node.originalname.removeprefix("test_")[:40]
    installed = customers.install(project, new_database, name)
    server.deploy(name, folder=project.folder)
    installed.trigger = lambda **conf: server.trigger(name, **conf)
    return installed


def asks(server, run, task, words):
    """Waits for a question with these words."""

    def look():
        question = run.question(task)
        return words in question["subject"] and not question["response_received"] and question

    return server.until(f"{task} to ask anew", look)


@pytest.mark.thorough
def test_parallel_group_waits_whole_and_is_aborted_or_skipped_whole(server, systems, database):
    run = systems.trigger(breakpoints=["group_Fields"])
    assert run.question(COUNTRY)["subject"] == "Breakpoint before group_Fields."
    server.until("its neighbour to wait", lambda: run.tasks[COMPANY] == "up_for_reschedule")
    assert database.value("SELECT COUNT(COMPANY) FROM CUSTOMER") == 0
    run.answer(COUNTRY, "Abort")
    assert (run.end(), run.tasks[COMPANY]) == ("failed", "failed")

    run.clear(only_failed=True)
    run.answer(COUNTRY, "Skip")
    run.answer(EXPORT, "Skip")
    assert (run.end(), run.tasks[COUNTRY], run.tasks[COMPANY]) == ("success", "skipped", "skipped")
    assert database.value("SELECT COUNT(COMPANY) FROM CUSTOMER") == 0


def test_mended_view_is_repeated_and_a_failed_export_asks_again(server, systems, project):
    run = systems.trigger()
    run.question(EXPORT)
    edit_file(project, COUNTRY_VIEW, "x.CODE", "LOWER(x.CODE)")
    run.answer(EXPORT, "Continue")
    question = asks(server, run, EXPORT, "Repeat from truncate_CUSTOMER")
    assert (question["options"], systems.dev.column(SENT)) == (["Go on anyway", "Abort"], [])

    systems.dev.execute("ALTER TABLE STG_CUSTOMER RENAME TO away")
    run.answer(EXPORT, "Go on anyway")

    def has_ended():
        """If Airflow has lost the quick first answer with its try, the breakpoint asks again."""
        if run.task(EXPORT)["state"] == "awaiting_input":
            question = server.api.call("GET", f"{run.path}/taskInstances/{EXPORT}/-1/hitlDetails")
            if "Breakpoint" in question["subject"] and not question["response_received"]:
                run.answer(EXPORT, "Continue")
        return server.api.final_state(run.path)

    assert server.until("the run to end", has_ended) == "failed"
    assert "admin has let the run go on" in project.dtu("report", "--json").warnings[0][3]

    systems.dev.execute("ALTER TABLE away RENAME TO STG_CUSTOMER")
    run.clear("truncate_CUSTOMER", downstream=True)
    asks(server, run, EXPORT, "Breakpoint before")
    assert systems.dev.column(SENT) == []
    run.answer(EXPORT, "Continue")
    assert (run.end(), systems.dev.column(SENT)) == ("success", ["no"])


def test_approval_shows_current_counts_and_a_marked_run_frees_the_job(server, systems, page):
    def open_approval():
        page.goto(f"{server.url}{run.path.replace('dagRuns', 'runs')}/tasks/build/required_actions")

    run = systems.trigger(milestone="mock1")
    page.set_viewport_size({"width": 1280, "height": 800})
    log_in(page, server)
    run.question("build")
    open_approval()
    sent = page.get_by_role("listitem").filter(has_text="STG_CUSTOMER")
    expect(sent).to_have_text("STG_CUSTOMER: 6 inserted")
    expect(sent).to_be_in_viewport()

    systems.legacy.execute("INSERT INTO customers (id, name, country) VALUES (98, 'N', 'Norway')")
    run.clear("build", downstream=True)
    server.until("new counts", lambda: "7 inserted" in run.question("build")["body"])
    open_approval()
    expect(sent).to_have_text("STG_CUSTOMER: 7 inserted")

    systems.legacy.execute("DELETE FROM customers WHERE id = 98")
    page.get_by_role("button", name="Continue").click()
    assert "6 inserted" in asks(server, run, "build", "The counts or the job have changed")["body"]

    for state in ("failed", "success"):
        server.api.call("PATCH", run.path, {"state": state})
        run = systems.trigger(milestone="mock1")
        assert "needs approval" in run.question("build")["subject"]
    run.answer("build", "Abort")
    assert run.end() == "failed"
