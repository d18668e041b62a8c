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
