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
JOB = """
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
        duplicates: {duplicates}
        fields:
          Name: Name
          Pay: Pay
          Note: {{null_overwrite: {overwrite}}}
          StatusID: {{lookup: Status, from: Status, auto_add: {auto_add}}}
          BossID: {{lookup: Person, from: Boss, null_overwrite: {overwrite}, missing: {missing}}}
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


def random_file(chance):
    """The text, and its rows by the line on which each starts."""
    text, rows = io.StringIO(), {}
    writer = csv.DictWriter(text, CHOICES, lineterminator="\n")
    writer.writeheader()
    for _ in range(chance.randint(8, 25)):
        row = {name: chance.choice(values) for name, values in CHOICES.items()}
        if any(row.values()):
            rows[text.getvalue().count("\n") + 1] = row
            writer.writerow(row)
    return text.getvalue(), rows
