"""The sample `cutover`, from dev through the mock load and the cutover to its last delta.

The expectations are worked out from the manual and the legacy rows, not from a run.
"""

import csv
import json
import shutil

import openpyxl
import pytest

from tests.support.project import REPOSITORY

DAGS = REPOSITORY / "dags"
KEYS = {"KNA1": ["KUNNR"], "KNB1": ["KUNNR", "BUKRS"], "VBAK": ["VBELN"]}
KEYS["VBAP"] = ["VBELN", "POSNR"]
GENERAL = ("ACTION", "KUNNR*", "NAME1*", "SMTP_ADDR", "LAND1")
COMPANY = ("ACTION", "KUNNR*", "BUKRS*", "ZTERM")
VBAK = "VBELN;KUNNR;ERDAT;WAERK;NETWR;ACTION"
VBAP = "VBELN;POSNR;MATNR;NETWR;ACTION"

# Customer 14 has a country that the map lacks, and order 505 an article that is too long. Both
# use up a number, as does the order of customer 14. The CRM's C-1 and C-3 are merged.
FIRST_FILES = {
    "General": [
        GENERAL,
        ("I", "0000100000", "Nordlys Verft", "post@nordlys.example", "NO"),
        ("I", "0000100001", "Möwe Yachtbau", "info@moewe.example", "DE"),
        ("I", "0000100003", "Skjærgård Båt", None, "NO"),
        ("I", "0000500000", "Tidevann Marina", "kai@tidevann.example", "NO"),
        ("I", "0000500001", "Segel & Rigg", None, "SE"),
    ],
    "Company": [
        COMPANY,
        ("I", "0000100000", "1000", "N030"),
        ("I", "0000100000", "2000", "D030"),
        ("I", "0000100001", "1000", "N030"),
        ("I", "0000100001", "2000", "D014"),
        ("I", "0000100003", "1000", "N014"),
        ("I", "0000500000", "1000", "N014"),
        ("I", "0000500001", "2000", "D030"),
    ],
    "VBAK.csv": [
        VBAK,
        "7000001;0000100000;20260901;NOK;12500,50;I",
        "7000002;0000100001;20260914;EUR;980,10;I",
        "7000005;0000100003;20261102;NOK;199,90;I",
    ],
    "VBAP_001.csv": [
        VBAP,
        "7000001;10;WINCH-40;12000,00;I",
        "7000001;20;ROPE-12;500,50;I",
        "7000002;10;CLEAT-S;980,10;I",
    ],
    "VBAP_002.csv": [VBAP, "7000005;10;FENDER-M;199,90;I"],
}
FIRST_TOTALS = {
    "read": ("5390.30", "20100.40", "25490.70"),
    "left_out": ("4100.00", "0.00", "4100.00"),
    "held_back": ("310.20", "7400.00", "7710.20"),
    "in_target": ("980.10", "12700.40", "13680.50"),
    "exported": ("980.10", "12700.40", "13680.50"),
}
FIRST_HELD = {"KNA1": 1, "KNB1": 1, "VBAK": 2, "VBAP": 3}

# Customer 12 has lost its name, and nothing of it may be deleted. The new customer 16 takes the
# place of the CRM's C-2 under the loaded number.
DELTA_FILES = {
    "General": [
        GENERAL,
        ("I", "0000100002", "Chantier Goéland", "bonjour@goeland.example", "DE"),
        ("U", "0000500000", "Tidevann Marina AS", "Kai@Tidevann.example", "NO"),
    ],
    "Company": [COMPANY, ("I", "0000100002", "2000", "D030"), ("U", "0000500000", "1000", "N030")],
    "VBAK.csv": [
        VBAK,
        "7000005;;;;;D",
        "7000001;0000100000;20260901;NOK;12000,00;U",
        "7000003;0000100002;20261005;EUR;310,20;I",
        "7000004;0000100003;20261020;NOK;7400,00;I",
        "7000006;0000500000;20261218;NOK;2250,25;I",
    ],
    "VBAP_001.csv": [VBAP, "7000001;20;;;D", "7000005;10;;;D", "7000003;10;ROPE-12;310,20;I"],
    "VBAP_002.csv": [
        VBAP,
        "7000004;10;ANCHOR-16;7000,00;I",
        "7000004;20;SHACKLE-L;400,00;I",
        "7000006;10;BUOY-R;2250,25;I",
    ],
}
DELTA_TOTALS = {
    "read": ("5390.30", "21850.15", "27240.45"),
    "left_out": ("4100.00", "199.90", "4299.90"),
    "held_back": ("980.10", "0.00", "980.10"),
    "in_target": ("310.20", "21650.25", "21960.45"),
    "unchanged": ("0.00", "0.00", "12000.00"),
    "exported": ("310.20", "21650.25", "9960.45"),
}
DELTA_HELD = {"KNA1": 1, "KNB1": 2, "VBAK": 1, "VBAP": 1}

REPAIR = "UPDATE customer SET name = 'Möwe Yachtbau GmbH' WHERE id = 12"
LAST_FILES = {
    "General": [GENERAL, ("U", "0000100001", "Möwe Yachtbau GmbH", "info@moewe.example", "DE")],
    "Company": [COMPANY],
    "VBAK.csv": [VBAK],
    "VBAP_001.csv": [VBAP],
}
LAST_TOTALS = {
    "read": ("5390.30", "21850.15", "27240.45"),
    "left_out": ("4100.00", "199.90", "4299.90"),
    "in_target": ("1290.30", "21650.25", "22940.55"),
    "unchanged": ("1290.30", "21650.25", "22940.55"),
}


def totals(result):
    """Each sum that is not zero throughout: of the orders in EUR, in NOK, and of all items."""
    groups = {total["group"]: total["sums"] for total in result.report["totals"]}
    assert set(groups) == {"EUR", "NOK", ""}
    names = {name for sums in groups.values() for name in sums if sums[name] != "0.00"}
    return {n: tuple(groups[each].get(n, "0.00") for each in ("EUR", "NOK", "")) for n in names}


def counted(result, stage):
    counts = dict.fromkeys(KEYS, 0)
    for source in result.report["reconciliation"]:
        counts[source["target"]] += source[stage] or 0
    return {target: rows for target, rows in counts.items() if rows}


class Cutover:
    """A copy of the sample, with a target system for each milestone."""

    def __init__(self, project, erp, new_database):
        self.project, self.erp = project, erp
        shutil.copytree(
            DAGS / "jobs/cutover",
            project.folder,
            ignore=shutil.ignore_patterns("out", "cutover.mock1", "cutover.prod"),
            dirs_exist_ok=True,
        )
        erp.execute((DAGS / "databases/cutover_erp.sql").read_text(encoding="utf-8"))
        self.systems = {name: new_database("sqlite") for name in ("dev", "mock1", "prod")}
        for system in self.systems.values():
            system.execute((DAGS / "databases/cutover_target.sql").read_text(encoding="utf-8"))
        project.path, dev = project.folder / "cutover.yaml", self.systems["dev"]
        for name, database in {"": project.database, "_erp": erp, "_target": dev}.items():
            project.edit(f"sqlite:///../../databases/cutover{name}.db", json.dumps(database.target))
        for name in ("mock1", "prod"):
            start = f"{name}: {{datasources: {{work: same, erp: same, new: "
            project.edit(f"{start}same", start + json.dumps(self.systems[name].target))

    def dtu(self, *arguments):
        result = self.project.dtu(*arguments)
        assert result.status == 0, result.text

    def run_to_the_pause(self, milestone):
        result = self.project.run("--milestone", milestone)
        assert result.outcome == "paused", result.error
        return result

    def confirm(self, result):
        run, milestone = result.report["run"], result.report["milestone"]
        self.dtu("loaded", run, "--milestone", milestone, "--yes")

    def files(self, milestone):
        folder = self.project.folder / "out" / milestone
        found = {
            path.name: path.read_text(encoding="utf-8").splitlines()
            for path in sorted(folder.iterdir())
            if path.name != "customers.xlsx"
        }
        book = openpyxl.load_workbook(folder / "customers.xlsx")
        assert book.sheetnames == ["Introduction", "General", "Company"]
        for name in ("General", "Company"):
            title, *found[name] = book[name].values
            assert title[0] == f"{name} data"
        return found

    def load(self, milestone):
        """Does what the target system would."""
        for name, content in self.files(milestone).items():
            table = {"General": "KNA1", "Company": "KNB1"}.get(name, name[:4])
            header, *rows = csv.reader(content, delimiter=";") if ".csv" in name else content
            for values in rows:
                row = {n.rstrip("*"): value for n, value in zip(header, values, strict=True)}
                obey(self.systems[milestone], table, row)

    def compare(self, milestone):
        """Continues the paused run. Gives its result and the lines of each comparison."""
        result = self.project.resume("--milestone", milestone)
        path = self.project.folder / f"results{result.report['run']}.xlsx"
        self.dtu("report", "--milestone", milestone, "--results", path)
        book = openpyxl.load_workbook(path)
        sizes = {report["name"]: report["rows"] for report in result.report["reports"]}
        return result, {
            target: sorted(
                tuple(cell for cell in line if cell is not None)
                for line in list(book[f"{target} compared"].values)[1:]
            )
            for target in KEYS
            if sizes[f"{target} compared"]
        }


def obey(system, table, row):
    action = row.pop("ACTION")
    if row.get("NETWR"):
        row["NETWR"] = row["NETWR"].replace(",", ".")
    if day := row.get("ERDAT"):
        row["ERDAT"] = f"{day[:4]}-{day[4:6]}-{day[6:]}"
    key = " AND ".join(f"{name} = :{name}" for name in KEYS[table])
    statements = {
        "I": f"INSERT INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})",
        "U": f"UPDATE {table} SET {', '.join(f'{name} = :{name}' for name in row)} WHERE {key}",
        "D": f"DELETE FROM {table} WHERE {key}",
    }
    assert system.connection.execute(statements[action], row).rowcount == 1, (action, row)


def try_in_dev(cutover):
    result = cutover.project.run()
    assert (result.status, result.outcome) == (0, "warnings"), result.error
    assert cutover.files("dev") == FIRST_FILES
    assert totals(result) == FIRST_TOTALS
    assert counted(result, "held_back") == FIRST_HELD
    assert counted(result, "merged") == {"KNA1": 2, "KNB1": 1}


def mock_load_with_two_mistakes(cutover):
    cutover.dtu("promote", "dev", "mock1")
    assert totals(cutover.run_to_the_pause("mock1")) == FIRST_TOTALS
    assert cutover.files("mock1") == FIRST_FILES
    cutover.load("mock1")
    cutover.systems["mock1"].execute("""
        UPDATE KNA1 SET NAME1 = 'Mowe Yachtbau' WHERE KUNNR = '0000100001';
        DELETE FROM VBAP WHERE VBELN = '7000001' AND POSNR = 20
    """)
    result, lines = cutover.compare("mock1")
    assert result.status == 3
    assert lines == {
        "KNA1": [("0000100001", "differs", "NAME1", "Möwe Yachtbau", "Mowe Yachtbau")],
        "VBAP": [("7000001", "20", "is missing")],
    }
    assert totals(result) == {**FIRST_TOTALS, "loaded": ("980.10", "12700.40", "13180.00")}


def first_load(cutover):
    cutover.dtu("promote", "mock1", "prod")
    paused = cutover.run_to_the_pause("prod")
    assert cutover.files("prod") == FIRST_FILES
    cutover.load("prod")
    cutover.confirm(paused)
    result, lines = cutover.compare("prod")
    assert (result.status, result.outcome, lines) == (0, "warnings", {})
    assert totals(result) == {**FIRST_TOTALS, "loaded": FIRST_TOTALS["in_target"]}


def delta_of_the_last_week(cutover):
    cutover.erp.execute((cutover.project.folder / "last_week.sql").read_text(encoding="utf-8"))
    paused = cutover.run_to_the_pause("prod")
    assert cutover.files("prod") == DELTA_FILES
    assert totals(paused) == DELTA_TOTALS
    assert counted(paused, "held_back") == DELTA_HELD
    assert counted(paused, "merged") == {"KNA1": 3, "KNB1": 2}
    cutover.load("prod")
    cutover.confirm(paused)
    result, lines = cutover.compare("prod")
    assert result.status == 3
    assert lines == {
        "KNA1": [("0000100001", "is in excess")],
        "KNB1": [("0000100001", "1000", "is in excess"), ("0000100001", "2000", "is in excess")],
        "VBAK": [("7000002", "is in excess")],
        "VBAP": [("7000002", "10", "is in excess")],
    }
    assert totals(result) == {**DELTA_TOTALS, "loaded": ("1290.30", "21650.25", "22940.55")}


def delta_after_the_repair(cutover):
    cutover.erp.execute(REPAIR)
    paused = cutover.run_to_the_pause("prod")
    assert cutover.files("prod") == LAST_FILES
    assert counted(paused, "held_back") == {}
    cutover.load("prod")
    cutover.confirm(paused)
    result, lines = cutover.compare("prod")
    assert (result.status, lines) == (0, {})
    assert totals(result) == {**LAST_TOTALS, "loaded": LAST_TOTALS["in_target"]}
    return result


@pytest.mark.parametrize("erp", ["sqlite", "mariadb"])
@pytest.mark.slow
@pytest.mark.thorough_if("postgresql-sqlite|sqlite-mariadb|sqlite-sqlite")
def test_sample_goes_through_mock_load_cutover_and_deltas(project, new_database, erp):
    cutover = Cutover(project, new_database(erp), new_database)
    try_in_dev(cutover)
    mock_load_with_two_mistakes(cutover)
    first_load(cutover)
    delta_of_the_last_week(cutover)
    last = delta_after_the_repair(cutover)
    assert cutover.files("dev") == cutover.files("mock1") == FIRST_FILES
    assert last.outcome == "clean", last.warnings
