"""The sample organisation job at two sizes: python -m benchmarks.organisation"""

import csv
import random
import sys

from benchmarks import measuring
from tests.support import organisation

EMPLOYEES = 100_000
LIMIT = 12
LIMIT_MEGABYTES = 500
SPAN = 7

HOLDERS = """
    SELECT p.GlobalPosCode, e.GlobalEmpCode, s.IsPrimaryEmp, s.IsPrimaryPos FROM tSlot s
    JOIN tEmployee e ON e.PID = s.PID JOIN tPosition p ON p.PosID = s.PosID WHERE s.SlotID <> -1
"""
SUPERVISORS = """
    SELECT p.GlobalPosCode, e.GlobalEmpCode, q.GlobalPosCode, f.GlobalEmpCode
    FROM tSlotPosRelation r
    JOIN tSlot s ON s.SlotID = r.SlotID JOIN tSlot t ON t.SlotID = r.ParentSlotID
    JOIN tPosition p ON p.PosID = s.PosID JOIN tEmployee e ON e.PID = s.PID
    JOIN tPosition q ON q.PosID = t.PosID JOIN tEmployee f ON f.PID = t.PID
"""
UNITS = """
    SELECT p.GlobalPosCode, above.Name, own.Name FROM txPosUnit x
    JOIN tPosition p ON p.PosID = x.PosID JOIN tUnit u ON u.UnitID = x.UnitID
    JOIN tUnitText own ON own.UnitID = u.UnitID
    LEFT JOIN tUnitText above ON above.UnitID = u.ParentUnitID
"""
PEOPLE = """
    SELECT e.GlobalEmpCode, e.LastName, s.Code, a.City FROM tEmployee e
    JOIN tEmployeeAddress a ON a.PID = e.PID
    JOIN tStatusEmp s ON s.StatusEmpID = e.StatusEmpID AND s.SysLID = 2
"""


class Company:
    """As many positions as employees. Of each 50, one is vacant and one has two incumbents."""

    def __init__(self, size):
        self.people = [
            (f"E{n}", f"Name {n % 5003}", ("aktiv", "beurlaubt")[n % 9 == 0], f"Ort {n % 300}")
            for n in range(size)
        ]
        self.positions = [
            (
                f"P{n}",
                f"Titel {n % 400}",
                f"P{(n - 1) // SPAN}" if n else "",
                n % SPAN,
                f"Bereich {n // 1000}",
                f"Abteilung {n % 1000 // 25}",
            )
            for n in range(size)
        ]
        self.assignments = [
            (f"E{n}", f"P{n - (n % 50 == 49)}", n % 50 != 49, True) for n in range(size)
        ]

    def reorganise(self):
        """One employee in 100 swaps with a colleague, and one position in 100 gets a new parent."""
        for n in range(110, len(self.people), 200):
            (one, *its), (other, *others) = self.assignments[n : n + 2]
            self.assignments[n : n + 2] = [(one, *others), (other, *its)]
        for n in range(120, len(self.positions), 100):
            code, title, _, *rest = self.positions[n]
            self.positions[n] = (code, title, f"P{n // 11}", *rest)

    def write(self, inbox):
        inbox.mkdir(exist_ok=True)
        for name, header, rows in (
            ("people", "Code,Name,Status,City", self.people),
            ("positions", "Code,Title,Parent,Rank,Division,Department", self.positions),
            ("assignments", "Emp,Pos,MainHolder,MainPosition", self.assignments),
        ):
            with (inbox / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                shuffled = random.Random(1).sample(rows, len(rows))
                csv.writer(file).writerows([header.split(","), *shuffled])

    def check(self, database):
        slots = [(position, employee, *flags) for employee, position, *flags in self.assignments]
        held = {position for position, *_ in slots}
        slots += [(code, "Vacant", True, True) for code, *_ in self.positions if code not in held]
        primary = {position: employee for position, employee, is_main, _ in slots if is_main}
        parents = {code: parent for code, _, parent, *_ in self.positions if parent}
        units = [(code, None, division) for code, *_, division, _ in self.positions]
        units += [(code, *names[-2:]) for code, *names in self.positions]
        bosses = [(p, e, parents[p], primary[parents[p]]) for p, e, *_ in slots if p in parents]
        for query, expected in (
            (PEOPLE, self.people),
            (HOLDERS, slots),
            (organisation.PARENTS, parents.items()),
            (SUPERVISORS, bosses),
            (UNITS, units),
        ):
            found = database.rows(query)
            assert len(found) == len(expected), query
            assert set(found) == set(expected), query


def load(options, size):
    """The costs of the first import, and of a second one after a reorganisation."""
    job = (organisation.SAMPLE / "organisation.yaml").read_text(encoding="utf-8")
    job = "job: organisation\n" + job[job.index("language:") :]
    company, costs = Company(size), {}
    with measuring.bench(options.database) as bench:
        organisation.create_schema(bench.database)
        for name in ("first import", "reorganisation"):
            company.write(bench.folder / "inbox")
            costs[name] = bench.run_job(job)
            print(f"{size:7,} employees, {name:14} {costs[name]}", flush=True)
            if options.profile:
                bench.print_profile()
            company.check(bench.database)
            company.reorganise()
    return costs


def main():
    options = measuring.arguments(__doc__, EMPLOYEES)
    measuring.print_conditions(options.database)
    small, large = load(options, options.rows // 10), load(options, options.rows)
    met = []
    for name, cost in large.items():
        print(f"CPU time of the {name}, large to small: {cost.cpu / small[name].cpu:.2f}")
        ratio = cost.wall / small[name].wall
        met.append(measuring.verdict(f"Wall time of the {name}, large to small", ratio, LIMIT))
    peak = max(cost.megabytes for cost in large.values())
    met.append(measuring.verdict("Peak memory in MB", peak, LIMIT_MEGABYTES))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
