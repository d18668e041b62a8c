"""The benchmarks' input: employees of 12 columns, with a unique key and two foreign keys."""

import csv
import random
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

HEADER = "code,first_name,last_name,email,phone,born,hired,salary,hours,active,department,status"
COLUMNS = HEADER.split(",")
DEPARTMENTS = [f"D{number:03}" for number in range(200)]
STATUSES = ["active", "leave", "notice", "retired", "student"]

SCHEMA = """
CREATE TABLE department (id {id}, code VARCHAR(10) NOT NULL UNIQUE);
CREATE TABLE status (id {id}, code VARCHAR(10) NOT NULL UNIQUE);
CREATE TABLE employee (
    id {id}, code VARCHAR(12) NOT NULL UNIQUE, first_name VARCHAR(40), last_name VARCHAR(40),
    email VARCHAR(80), phone VARCHAR(20), born DATE, hired DATE, salary DECIMAL(10,2),
    hours INTEGER, active BOOLEAN,
    department_id INTEGER REFERENCES department (id), status_id INTEGER REFERENCES status (id))
"""

JOB = """
job: employees
sources:
  People:
    file: {file}
    {options}
    fields:
      code: {{required: true}}
      first_name: text
      last_name: text
      email: text
      phone: text
      born: date
      hired: date
      salary: "decimal(10,2)"
      hours: integer
      active: boolean
      department: text
      status: text
staging:
  Department: {{table: department, key: code}}
  Status: {{table: status, key: code}}
  Employee:
    table: employee
    key: code
    from: People
    fields:
      first_name:
      last_name:
      email:
      phone:
      born:
      hired:
      salary:
      hours:
      active:
      department_id: {{lookup: Department, from: department}}
      status_id: {{lookup: Status, from: status}}
"""


def job(file: Path | str, options: str = "") -> str:
    """Without its datasources. `options` is one more line of the source."""
    return JOB.format(file=file, options=options)


def schema(id_column: str = "GENERATED") -> list[str]:
    codes = {"department": DEPARTMENTS, "status": STATUSES}
    rows = [
        f"INSERT INTO {table} (code) VALUES " + ", ".join(f"('{code}')" for code in values)
        for table, values in codes.items()
    ]
    return [*SCHEMA.format(id=id_column).split(";"), *rows]


def employees(count: int, *, raise_every: int = 0) -> Iterator[list[str]]:
    """The same rows on every call; with `raise_every`, each such row earns one more."""
    chance = random.Random(1)
    names = ["".join(chance.choices("aeilmnorstuøü", k=8)).title() for _ in range(5000)]
    days = [str(date(1960, 1, 1) + timedelta(days=day)) for day in range(22000)]
    for number in range(count):
        draw = chance.getrandbits(96)
        cents = 2_000_000 + draw % 9_000_000 + 100 * (raise_every and number % raise_every == 0)
        yield [
            f"E{number:08}",
            names[draw % 5000],
            names[(draw >> 13) % 5000],
            f"person{number}@example.org",
            f"+47 {(draw >> 26) % 10**8:08}",
            days[(draw >> 40) % 14000],
            days[14000 + (draw >> 54) % 8000],
            f"{cents // 100}.{cents % 100:02}",
            str(10 + (draw >> 67) % 31),
            "true" if (draw >> 73) % 10 else "false",
            DEPARTMENTS[(draw >> 77) % 200],
            STATUSES[(draw >> 86) % 5],
        ]


def write_csv(path: Path, count: int, *, raise_every: int = 0) -> int:
    """Gives the sum of the salaries in cents, to check a load by."""
    total = 0
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(COLUMNS)
        for row in employees(count, raise_every=raise_every):
            writer.writerow(row)
            total += int(row[7].replace(".", ""))
    return total


def create(database, *, indexed: bool = True) -> None:
    statements = schema()
    if not indexed:
        statements = [each.replace("(12) NOT NULL UNIQUE", "(12) NOT NULL") for each in statements]
    database.execute(";\n".join(statements))


def check(database, count: int, cents: int, table: str = "employee") -> None:
    """Against what the generator has written."""
    looked_up = "status_id" if table == "employee" else "status"
    totals = f"SELECT COUNT(*), COUNT({looked_up}), SUM(ROUND(salary * 100)) FROM {table}"
    assert database.rows(totals) == [(count, count, cents)], database.rows(totals)
