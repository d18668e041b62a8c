"""People with a status and a boss, and random files of them, good and bad."""

import csv
import io

SCHEMA = """
    CREATE TABLE status (ID GENERATED, Code VARCHAR(3) NOT NULL UNIQUE);
    CREATE TABLE person (
        ID GENERATED, Code VARCHAR(4) NOT NULL UNIQUE, Name VARCHAR(8) NOT NULL,
        Pay DECIMAL(6,2) CHECK (Pay >= 0), Note VARCHAR(30),
        StatusID INTEGER REFERENCES status (ID), BossID INTEGER REFERENCES person (ID));
    INSERT INTO status (Code) VALUES ('s0')
"""
_JOB = """
    rejects: {{accept: 100%, stop: 100%}}
    sources:
      In:
        file: in.csv
        decimal: "."
        fields: {{Code: text, Name: text,
                  Pay: "decimal(9,3)", Note: text, Status: text, Boss: text}}
    staging:
      Status: {{table: status, key: Code}}
      Person:
        table: person
        key: Code
        from: In
        {duplicates}
        {blanks}
        fields:
          Name: Name
          Pay: Pay
          Note: {{from: Note, {overwrite}}}
          StatusID: {{lookup: Status, from: Status, {auto_add} {missing_status}}}
          BossID: {{lookup: Person, from: Boss, {overwrite} {missing_boss}}}
"""
CODES = [f"{n:03}" for n in range(14)]
CHOICES = {
    "Code": [*CODES, "", "toolong"],
    "Name": ["Ann", "ann", " Bo ", "Åse", "李", "O'Neil", "", "far too long"],
    "Pay": ["", "0", "1.5", "1.50", "20.25", "9999.99", "10000", "1.999", "-1", "n/a"],
    "Note": ["", "", "007", 'a,"b"', "two\nlines", "%s :x {{y}}", "=1+1"],
    "Status": ["", "s0", "s0", "s1", "s2", "long"],
    "Boss": ["", "", "", "", "zzz", *CODES[:6]],
}
GOOD = {
    "Name": CHOICES["Name"][:6],
    "Pay": CHOICES["Pay"][:6],
    "Note": CHOICES["Note"],
    "Status": ["s0"],
    "Boss": ["", "", *CODES[:3]],
}


def job(
    *,
    duplicates=None,
    blanks=None,
    overwrite=None,
    auto_add=None,
    missing_status=None,
    missing_boss=None,
):
    """`blanks` is the table's `null_overwrite`, and `overwrite` that of Note and Boss."""

    def setting(name, value, end=","):
        return "" if value is None else f"{name}: {str(value).lower()}{end}"

    return _JOB.format(
        duplicates=setting("duplicates", duplicates, ""),
        blanks=setting("null_overwrite", blanks, ""),
        overwrite=setting("null_overwrite", overwrite),
        auto_add=setting("auto_add", auto_add),
        missing_status=setting("missing", missing_status),
        missing_boss=setting("missing", missing_boss),
    )


def _wild_rows(chance):
    for _ in range(chance.randint(8, 25)):
        yield {name: chance.choice(values) for name, values in CHOICES.items()}


def _tidy_rows(chance):
    """Few faults, and a few keys that come again, alike or with one value drawn anew."""

    def value(name):
        return chance.choice((GOOD if chance.random() < 0.85 else CHOICES)[name])

    rows = [{"Code": code} | {n: value(n) for n in GOOD} for code in chance.sample(CODES, 12)]
    for row in chance.choices(rows, k=5):
        redrawn = chance.sample(list(GOOD), chance.randint(0, 1))
        rows.append(row | {name: chance.choice(CHOICES[name]) for name in redrawn})
    return chance.sample(rows, len(rows))


def random_file(chance, *, tidy=False):
    """The text, and its rows by the line on which each starts.

    A strict job needs a `tidy` one, or it would reject nearly every row.
    """
    text, rows = io.StringIO(), {}
    writer = csv.DictWriter(text, CHOICES, lineterminator="\n")
    writer.writeheader()
    for row in (_tidy_rows if tidy else _wild_rows)(chance):
        if any(row.values()):
            rows[text.getvalue().count("\n") + 1] = row
            writer.writerow(row)
    return text.getvalue(), rows
