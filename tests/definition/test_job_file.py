"""A mistake in a job file is told with its file and line."""

import pytest

from airflow_dtu.definition.loading import load_job
from airflow_dtu.errors import JobError
from airflow_dtu.plan.planner import plan_job

JOB = """\
job: hr
datasources: {hr: "sqlite:///hr.db"}
sources:
  People:
    file: people.csv
    fields:
      Code: {required: true}
      Hired: date
staging:
  Employee:
    table: tEmployee
    key: [Code]
    from: People
    fields:
      HireDate: Hired
steps:
  - transaction: People
    steps:
      - apply: Employee
"""


@pytest.fixture
def plan(tmp_path):
    def load(text):
        (tmp_path / "hr.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return plan_job(load_job(tmp_path / "hr.yaml"))

    return load


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("required", "requierd", 7, 'unknown key "requierd". Did you mean "required"?'),
        ("    file:", "    fiel:", 5, 'Did you mean "file"?'),
        ("Hired: date", "Hired: dat", 8, 'unknown type "dat". Did you mean "date"?'),
        ("Hired: date", "Hired: decimal", 8, "decimal(10,2)"),
        ("    table: tEmployee\n", "", 10, "`table` is missing"),
        ("from: People", "from: Peeple", 13, 'unknown source "Peeple". Did you mean "People"?'),
        ("HireDate: Hired", "HireDate: Hird", 15, 'has no field "Hird". Did you mean "Hired"?'),
        ("HireDate: Hired", "BossID: {lookup: Employe}", 15, 'Did you mean "Employee"?'),
        ("HireDate: Hired", "Code: {lookup: Employee}", 12, "a cycle of lookups"),
        ("HireDate: Hired", "B: {lookup: Employee, from: [Code, Code]}", 15, "takes 1 value(s)"),
        ("HireDate: Hired", "B: {value: '{{nope}}'}", 15, 'unknown variable "nope"'),
        ("- apply:", "- aply:", 19, 'unknown step "aply". Did you mean "apply"?'),
        ("- apply: Employee", "- sql: gone.sql", 19, "gone.sql: No such file"),
        ("- apply: Employee", "- {sql: SELECT 1, breakpoint: true}", 19, "pauses and retries"),
        ("- apply: Employee", "- apply: Employee\n      - apply: Employee", 20, "a second time"),
        (
            "- apply: Employee",
            "- apply: Employee\n      - {validate: Employee, where: x}",
            20,
            "after the apply",
        ),
        ("      Hired: date", "      Code: date", 8, '"Code" is already set in line 7'),
        ("      Hired: date", "\tHired: date", 8, "Indent with spaces"),
        ("file: people.csv", "file: {{inbox}}", 5, "in quotes"),
        ("sqlite:///hr.db", "postgresql://u:hunter2@db/hr", 2, "holds a password"),
        ("sqlite:///hr.db", "postgresql://db/hr?password=hunter2", 2, "holds a password"),
        ("job: hr", "job: hr\nrejects: {accept: some}", 2, "neither a number of rows nor"),
        ("job: hr", "job: hr\ntimezone: Mars/Olympus", 2, "unknown time zone"),
    ],
)
def test_mistake_is_told_with_its_line(plan, old, new, line, message):
    with pytest.raises(JobError) as error:
        plan(JOB.replace(old, new))
    assert f"hr.yaml:{line}: " in str(error.value)
    assert message in str(error.value)
    assert "hunter2" not in str(error.value)


def test_plan_puts_each_fill_just_before_its_transaction(plan):
    assert list(plan(JOB).tasks) == [
        "build",
        "import_People",
        "fill_Employee",
        "transaction_People",
    ]


def test_file_saved_on_windows_gives_the_same_job(plan):
    saved = b"\xef\xbb\xbf" + JOB.replace("\n", "\r\n").encode()
    assert plan(saved).job.model_dump_json() == plan(JOB).job.model_dump_json()


def test_file_in_another_encoding_is_refused(plan):
    with pytest.raises(JobError, match=r"hr\.yaml:20: the file is not UTF-8"):
        plan(f"{JOB}description: Größe".encode("cp1252"))


def test_values_stay_what_was_typed(plan):
    variables = plan(f"{JOB}variables: {{a: NO, b: 0012, c: 1.50, d: 7, e: 1e3}}").job.variables
    assert [repr(value) for value in variables.values()] == [
        "'NO'",
        "'0012'",
        "Decimal('1.50')",
        "7",
        "'1e3'",
    ]


def test_decimal_needs_no_quotes_inside_braces(plan):
    job = plan(JOB.replace("Hired: date", "Hired: {type: decimal(9, 2), required: true}")).job
    assert str(job.sources["People"].fields["Hired"].type) == "decimal(9,2)"


def test_anchors_share_settings(plan):
    text = JOB.replace("{required: true}", "&key {required: true}")
    job = plan(text.replace("Hired: date", "Hired: {<<: *key, type: date}")).job
    assert job.sources["People"].fields["Hired"].required


@pytest.mark.parametrize(
    "excess",
    [
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
        "a: &a [*a, *a]",
        "a: " + "[" * 200 + "]" * 200,
        "#" * 6_000_000,
    ],
    ids=["aliases", "recursion", "depth", "size"],
)
def test_excess_is_refused_with_its_limit(plan, excess):
    with pytest.raises(JobError, match="limit of"):
        plan(JOB + excess)


def test_step_ids_do_not_depend_on_positions(plan):
    steps = [
        "  - sql: UPDATE t SET a = 1\n",
        "  - sql: UPDATE t SET b = 1\n",
        "  - sql: DELETE FROM u\n",
    ]
    ids = list(plan(JOB + "".join(steps)).tasks)[-3:]
    assert list(plan(JOB + "".join(reversed(steps))).tasks)[-3:] == ids[::-1]
    assert ids[2] == "sql_DELETE_u"
