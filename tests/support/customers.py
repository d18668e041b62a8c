"""The sample `customers` on any database: a rule list with three datasources and an approval."""

import shutil
from dataclasses import dataclass

from tests.support.databases import Database
from tests.support.project import REPOSITORY

SAMPLE = REPOSITORY / "dags/jobs/customers"
EXPORT = "insert_rule_CUSTOMER_Export_SEL"
COUNTRY_VIEW = "views/CUSTOMER_Upd_COUNTRY_SEL.sql"


@dataclass
class Systems:
    legacy: Database
    dev: Database
    mock1: Database


def install(project, new_database, name="test"):
    def script(name):
        return (REPOSITORY / f"dags/databases/{name}.sql").read_text(encoding="utf-8")

    dialect = project.database.dialect
    systems = Systems(new_database("sqlite"), new_database(dialect), new_database(dialect))
    project.database.execute(script("work"))
    systems.legacy.execute(script("legacy"))
    systems.dev.execute(script("erp_dev"))
    systems.mock1.execute(script("erp_dev"))
    shutil.copytree(SAMPLE / "views", project.folder / "views")
    job = (SAMPLE / "customers.yaml").read_text(encoding="utf-8")
    job = job[job.index("variables:") :].replace("work: same", "db: same")
    job = job.replace("sqlite:///../../databases/erp_mock1.db", f'"{systems.mock1.target}"')
    project.job(job, name, legacy=systems.legacy, erp=systems.dev)
    return systems


def edit_file(project, name, old, new):
    text = (project.folder / name).read_text(encoding="utf-8")
    assert old in text
    (project.folder / name).write_text(text.replace(old, new), encoding="utf-8")
