"""The sample migration, on any database."""

import shutil

from tests.support.project import REPOSITORY

SAMPLE = REPOSITORY / "dags/jobs/migration"

# Written from the legacy rows and the mappings, not from a run.
EXPECTED = """\
KUNNR,NAME1,ORT01,LAND1,KTOKD,ERDAT,KLIMK,BRSCH,ADRNR
0007,Skruv AB,Umeå,SE,0002,2023-02-28,0.00,,
0008,=Lik Mutter,,NO,0002,2024-12-01,0.00,,
1001,NORDLYS VERKSTED,Tromsø,NO,0001,2009-04-01,50000.00,0030,
1002,"HAMMER, ZANGE & CO",Köln,DE,0001,2015-11-20,1250.50,TOOL,
"""


def load_legacy(database):
    database.execute((REPOSITORY / "dags/databases/migration.sql").read_text(encoding="utf-8"))


def install(project):
    load_legacy(project.database)
    for folder in ("views", "supplied"):
        shutil.copytree(SAMPLE / folder, project.folder / folder)
    job = (SAMPLE / "migration.yaml").read_text(encoding="utf-8")
    project.job(job[job.index("rejects:") :])


def exported(project, milestone="default"):
    return (project.folder / f"out/{milestone}/KNA1.csv").read_text(encoding="utf-8")


def source(table="a", more=None, **mappings):
    """One that copies the key K, and N from `name` unless it is given."""
    mappings = {"K": {"copy": "id"}, **(mappings or {"N": {"copy": "name"}})}
    return {"table": table, "key": "id", "mappings": mappings, **(more or {})}


def target(file="T.csv", fields=None, sources=None, **settings):
    fields = {"K": "integer", **(fields or {"N": "text(9)"})}
    return {
        "key": "K",
        "fields": fields,
        "export": file,
        "sources": sources or {"A": source()},
        **settings,
    }


def lines(project, file="T.csv"):
    """A load file's rows, or None if there is no such file."""
    path = project.folder / file
    return path.read_text(encoding="utf-8").splitlines()[1:] if path.exists() else None
