"""Random series of cutover runs give the deltas, counts and totals of a model in plain Python."""

import random
from decimal import Decimal
from itertools import product

import pytest
import yaml

from tests.support.cutover_model import FIRST_NUMBER, SOURCES, TARGETS, Model
from tests.support.migration import lines

NAMES = [*["ann", "bo", "cy", "di"] * 3, "too long", None]
MAILS = ["a@x", "A@x", *(f"{letter}@x" for letter in "bcdefghij"), None, None]
WORDS = [*["nut", "cog", "bolt"] * 4, "too long", None]
AMOUNTS = ["0.10", "0.2", "7", "-3.33", "1000000.01", "19.99", None]
STATES = [*["on"] * 7, "off"]
CUSTOMERS, ORDERS = range(7, 13), range(97, 103)  # as text, they would sort in another order

CUSTOMER = {"id": CUSTOMERS}, {"name": NAMES, "mail": MAILS, "state": STATES}
COMPANY = {"customer": CUSTOMERS, "co": [1, 2]}, {"terms": WORDS}
ORDER = {"customer": [*CUSTOMERS, None], "cur": ["EUR", "EUR", "NOK", "NOK", None]}
ORDER |= {"total": [*AMOUNTS, *AMOUNTS, "n/a"], "state": STATES}
TABLES = {
    **{f"{source}_customer": CUSTOMER for source in SOURCES},
    **{f"{source}_company": COMPANY for source in SOURCES},
    "ERP_order": ({"id": ORDERS}, ORDER),
    "ERP_item": ({"ord": ORDERS, "nr": [1, 2]}, {"part": WORDS, "net": AMOUNTS, "state": STATES}),
}
"""For each table, the values that its key columns and its other columns may have."""
STAGES = ["read", "left_out", "with_parent", "held_back", "merged", "loaded"]
STAGES += ["unchanged", "exported", "deleted"]
SEEDS = (4, 6, 0, 2, 18, 56)
"""In 4, survivors take over loaded numbers, and in 56 give them back. 6 merges loaded rows."""


class Legacy:
    def __init__(self, chance):
        self.chance, self.tables = chance, {name: {} for name in TABLES}
        for name, (key, _) in TABLES.items():
            for id_ in product(*key.values()):
                if chance.random() < 0.85:
                    self._add(name, id_)

    def _add(self, name, id_):
        self.tables[name][id_] = [self.chance.choice(each) for each in TABLES[name][1].values()]

    def _match_two_customers(self):
        systems = [list(self.tables[f"{name}_customer"].values()) for name in SOURCES]
        if all(systems):
            one, other = self.chance.sample([self.chance.choice(rows) for rows in systems], 2)
            one[1] = other[1] and other[1].swapcase()

    def change(self):
        pick = self.chance.choice
        self._match_two_customers()
        for name, (key, others) in TABLES.items():
            for _ in range(self.chance.randint(0, 3)):
                rows, id_ = self.tables[name], tuple(pick(each) for each in key.values())
                if id_ not in rows:
                    self._add(name, id_)
                elif self.chance.random() < 0.2:
                    del rows[id_]
                else:
                    column = pick([*others, *["mail"] * ("mail" in others)])
                    rows[id_][list(others).index(column)] = pick(others[column])

    def write(self, database):
        for name, (key, others) in TABLES.items():
            columns = ", ".join(
                f"{column} {'INT' if isinstance(values[0], int) else 'VARCHAR(12)'}"
                for column, values in (key | others).items()
            )
            database.execute(f"DROP TABLE IF EXISTS {name};\nCREATE TABLE {name} ({columns})")
            rows = [str((*id_, *row)) for id_, row in self.tables[name].items()]
            self.chance.shuffle(rows)
            if rows:
                database.run(f"INSERT INTO {name} VALUES {', '.join(rows)}".replace("None", "NULL"))


def source(table, **mappings):
    """A mapping that is a text copies that column."""
    key, others = TABLES[table]
    where = {"where": "state = 'on'"} if "state" in others else {}
    mappings = {n: {"copy": how} if isinstance(how, str) else how for n, how in mappings.items()}
    return {"table": table, "key": list(key), "mappings": mappings, **where}


def number(target, name):
    return {"number": {"from": FIRST_NUMBER[target, name], "to": FIRST_NUMBER[target, name] + 399}}


def key_of(target, column):
    return {"key_of": target, "from": column}


def job(model, chance):
    customers = {
        "key": "NR",
        "fields": {"NR": "text(4)", "NAME": {"type": "text(5)", "required": True}, "MAIL": "text"},
        "duplicates": {"match": ["MAIL"], "prefer": model.prefer},
        "sources": {
            name: source(f"{name}_customer", NR=number("CUS", name), NAME="name", MAIL="mail")
            for name in SOURCES
        },
    }
    companies = {
        "key": ["NR", "CO"],
        "fields": {"NR": "text(4)", "CO": "integer", "TERMS": "text(5)"},
        "parent": {"target": "CUS", "on": ["NR"]},
        **({"duplicates": {"match": ["NR", "CO"]}} if model.merges_companies else {}),
        "sources": {
            n: source(f"{n}_company", NR=key_of(f"CUS.{n}", "customer"), CO="co", TERMS="terms")
            for n in SOURCES
        },
    }
    head = {"DOC": number("HEAD", "ERP"), "BUYER": key_of("CUS.ERP", "customer")}
    orders = {
        "key": "DOC",
        "fields": {"DOC": "integer", "BUYER": "text(4)", "CUR": "text(3)", "NET": "decimal(9,2)"},
        "totals": {"NET": {"by": "CUR"}},
        "sources": {"ERP": source("ERP_order", **head, CUR="cur", NET="total")},
    }
    item = {"DOC": key_of("HEAD", "ord"), "POS": "nr", "PART": "part", "NET": "net"}
    items = {
        "key": ["DOC", "POS"],
        "fields": {"DOC": "integer", "POS": "integer", "PART": "text(5)", "NET": "decimal(9,2)"},
        "parent": {"target": "HEAD", "on": ["DOC"], "together": True},
        "totals": ["NET"],
        "sources": {"ERP": source("ERP_item", **item)},
    }
    targets = [
        (name, {**target, "export": {"file": f"{name}.csv", "since": "last_load"}})
        for name, target in zip(TARGETS, (customers, companies, orders, items), strict=True)
    ]
    chance.shuffle(targets)
    document = {"rejects": {"accept": 99}, "datasets": {"D": {"targets": dict(targets)}}}
    return yaml.safe_dump(document, sort_keys=False)


def reports_of_a_turn(project, chance):
    """Runs the job whole, or target by target. Naming one target of a document runs both."""
    later = chance.sample(["COM", chance.choice(["HEAD", "ITEM"])], 2)
    steps = ["CUS", *later, *(f"{target}_export" for target in TARGETS)]
    reports = []
    for options in [("--only", step) for step in steps] if chance.random() < 0.3 else [()]:
        result = project.run(*options)
        assert result.status == 0, (options, result.error if result.stdout else result.stderr)
        reports.append(result.report)
    return reports


def without_zeros(figures):
    """A later run's figure replaces an earlier one's."""
    return {name: figure for name, figure in figures.items() if Decimal(figure)}


def reconciliation(reports):
    found = [each for report in reports for each in report["reconciliation"]]
    return without_zeros(
        {
            (each["target"], each["source"], stage): each[stage]
            for each, stage in product(found, STAGES)
            if each.get(stage) is not None
        }
    )


def totals(reports):
    found = [each for report in reports for each in report.get("totals", ())]
    return without_zeros(
        {
            (each["target"], each["group"], stage): amount
            for each in found
            for stage, amount in each["sums"].items()
        }
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
@pytest.mark.thorough_if(r"postgresql-(?!4\b)|-(0|2)\b|sqlite-18|postgresql-4")
def test_deltas_counts_and_totals_are_the_models(project, database, seed):
    chance = random.Random(seed)
    legacy = Legacy(chance)
    model = Model(legacy.tables, chance.sample(SOURCES, 2), merges_companies=seed % 3 != 1)
    project.job(job(model, chance))
    for turn in range(5):
        legacy.write(database)
        reports = reports_of_a_turn(project, chance)
        model.run()
        for target in TARGETS:
            assert lines(project, f"{target}.csv") == model.load_file(target), (turn, target)
        assert reconciliation(reports) == model.reconciliation(), (turn, len(reports))
        assert totals(reports) == model.totals(), (turn, len(reports))
        exports = {n.split(".")[0]: n for report in reports for n in report.get("exports", ())}
        loaded = chance.choice([TARGETS, TARGETS, TARGETS, chance.sample(TARGETS, 2), ()])
        if loaded:
            result = project.dtu("loaded", *(exports[target] for target in loaded), "--yes")
            assert result.status == 0, result.text
        for target in loaded:
            model.confirm(target)
        legacy.change()
