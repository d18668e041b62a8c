"""The sample organisation's schema and job, on any database."""

import re
from collections import Counter

from tests.support.project import REPOSITORY

SAMPLE = REPOSITORY / "dags/jobs/organisation"
SCHEMA = (REPOSITORY / "dags/databases/organisation.sql").read_text(encoding="utf-8")
TABLES = re.findall(r"CREATE TABLE (\w+)", SCHEMA)

SLOTS = """
    SELECT s.SlotID, e.GlobalEmpCode, p.GlobalPosCode, s.IsPrimaryEmp, s.IsPrimaryPos FROM tSlot s
    JOIN tEmployee e ON e.PID = s.PID JOIN tPosition p ON p.PosID = s.PosID
"""
PARENTS = """
    SELECT p.GlobalPosCode, q.GlobalPosCode FROM tPosRelation r JOIN tPosition p
        ON p.PosID = r.PosID
    JOIN tPosition q ON q.PosID = r.ParentPosID WHERE r.PosHierID = -1
"""


def create_schema(database):
    for statement in SCHEMA.replace("INTEGER PRIMARY KEY", "GENERATED").strip().split(";\n"):
        given_id = re.match(r"\s*INSERT INTO (tEmployee|tPosition)", statement)
        if given_id and database.dialect == "mssql":
            setting = f"SET IDENTITY_INSERT {given_id[1]}"
            statement = f"{setting} ON; {statement.rstrip(';')}; {setting} OFF"
        database.execute(statement)


class Company:
    def __init__(self, project):
        self.project, self.database = project, project.database
        create_schema(self.database)
        job = (SAMPLE / "organisation.yaml").read_text(encoding="utf-8")
        project.job("rejects: {accept: 100%, stop: 100%}\n" + job[job.index("language:") :])

    def load(self, *arguments, **options):
        self.write(*arguments, **options)
        return self.run()

    def write(self, assignments, positions=None, people="e1 e2 e3 s1 s2 s3"):
        """`assignments` like "e1,p1,1,1 e2,p1,,"; `positions` like "p1,boss boss,"."""
        write = self.project.write
        write(
            "inbox/people.csv",
            "Code,Name,Status,City\n" + "".join(f"{c},,,\n" for c in people.split()),
        )
        if positions is not None:
            padded = (f"{row}{',' * (3 - row.count(','))}" for row in positions.split())
            rows = "".join(f"{row},,\n" for row in padded)
            write("inbox/positions.csv", f"Code,Parent,Division,Department,Title,Rank\n{rows}")
        rows = "".join(f"{row}{',' * (3 - row.count(','))}\n" for row in assignments.split())
        write("inbox/assignments.csv", f"Emp,Pos,MainHolder,MainPosition\n{rows}")

    def run(self):
        result = self.project.run()
        assert result.outcome != "failed", result.error
        return result

    def slots(self):
        """The real assignments, with their two flags."""
        found = {f"{emp}@{pos}": tuple(flags) for _, emp, pos, *flags in self.database.rows(SLOTS)}
        return {
            name: flags for name, flags in found.items() if not re.search("Vacant|Unassigned", name)
        }

    def supervisors(self):
        names = {id_: f"{emp}@{pos}" for id_, emp, pos, *_ in self.database.rows(SLOTS)}
        listing = "SELECT SlotID, ParentSlotID FROM tSlotPosRelation WHERE PosHierID = -1"
        return {names[own]: names[parent] for own, parent in self.database.rows(listing) if parent}

    def set_supervisor(self, own, parent):
        ids = {f"{emp}@{pos}": id_ for id_, emp, pos, *_ in self.database.rows(SLOTS)}
        self.database.execute(
            f"UPDATE tSlotPosRelation SET ParentSlotID = {ids[parent]} WHERE SlotID = {ids[own]}"
        )

    def everything(self):
        return {
            name: sorted(self.database.rows(f"SELECT * FROM {name}"), key=str) for name in TABLES
        }

    def assert_slots_in_order(self):
        slots = self.database.rows(SLOTS)
        assert (-1, "Vacant", "Unassigned") in [slot[:3] for slot in slots]
        for table, side, primary, nobody in (("Emp", 1, 4, "Unassigned"), ("Pos", 2, 3, "Vacant")):
            master = {"Emp": "tEmployee", "Pos": "tPosition"}[table]
            codes = set(self.database.column(f"SELECT Global{table}Code FROM {master}")) - {
                "Vacant",
                "Unassigned",
            }
            own = [slot for slot in slots if slot[side] in codes]
            assert Counter(slot[side] for slot in own if slot[primary]) == dict.fromkeys(codes, 1)
            counts = Counter(slot[side] for slot in own)
            assert [slot for slot in own if nobody in slot and counts[slot[side]] > 1] == []

    def assert_hierarchy_in_order(self):
        slots, parents = self.database.rows(SLOTS), dict(self.database.rows(PARENTS))
        holder = {pos: f"{emp}@{pos}" for _, emp, pos, is_primary, _ in slots if is_primary}
        assert self.supervisors() == {
            f"{e}@{p}": holder[parents[p]] for _, e, p, *_ in slots if p in parents
        }
        for position in parents:
            for _ in parents:
                position = parents.get(position)
            assert position not in parents
