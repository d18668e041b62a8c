"""The sample migration, answered in Airflow's own pages."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import sync_playwright

from airflow_dtu.cli.demo_airflow import USER
from airflow_dtu.cli.demo_samples import install_samples
from tests.conftest import require

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def page():
    chromium = require(shutil.which("chromium"), "Chromium (Debian's package chromium)")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        opened = browser.new_page(locale="en-US")
        opened.set_default_timeout(90_000)
        yield opened
        browser.close()


def test_continue_is_pressed_at_the_samples_breakpoint(server, page, tmp_path):
    def exported():
        with closing(sqlite3.connect(tmp_path / "databases/erp_dev.db")) as erp:
            return erp.execute("SELECT ID, COUNTRY, COMPANY FROM STG_CUSTOMER").fetchall()

    step = "insert_rule_CUSTOMER_Export_SEL"
    install_samples(tmp_path)
    server.deploy("customers", folder=tmp_path / "jobs/customers")
    run = server.trigger("customers")
    page.goto(server.url)
    page.fill("input[name=username]", USER)
    page.fill("input[name=password]", server.password)
    page.click("button[type=submit]")
    page.get_by_role("link", name="Dags").first.wait_for()

    run.question(step)
    assert run.task(step)["operator"] == "CrossServerRuleOperator"
    assert exported() == []
    page.goto(f"{server.url}/dags/customers/runs/{run.id}/tasks/{step}/required_actions")
    page.get_by_role("button", name="Continue").click()
    assert run.end() == "success"
    countries = {1: "NO", 2: "DE", 3: "GB", 5: "DK", 6: "NO", 7: "NL"}
    assert exported() == [(number, country, "1000") for number, country in countries.items()]
