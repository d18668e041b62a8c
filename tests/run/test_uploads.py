"""An upload's preview by record, its corrections, and applying exactly what it has shown."""

import re
import time

import openpyxl
import pytest

from airflow_dtu.errors import DtuError
from airflow_dtu.journal.stored_files import FileKind
from airflow_dtu.run.stored_preview import ChangedSincePreviewError
from tests.support.uploads import Uploads

SCHEMA = """
CREATE TABLE status (ID GENERATED, Code VARCHAR(9) NOT NULL UNIQUE);
CREATE TABLE person (ID GENERATED, code VARCHAR(9) NOT NULL UNIQUE, name VARCHAR(20), pay INT,
    statusid INT REFERENCES status, bossid INT REFERENCES person, hasleft INT, run INT);
INSERT INTO status (Code) VALUES ('active'), ('leave');
INSERT INTO person (Code, Name, Pay, StatusID) VALUES ('001', 'Ann', 10, 1), ('002', 'Bo', 20, 1),
    ('003', 'Cy', 30, 1)
"""
JOB = """
rejects: {accept: 5}
sources:
  People:
    file: inbox/people.csv
    archive: done
    fields: {Code: text, Name: {column: Full name}, Pay: integer, Status: text, Boss: text}
staging:
  Status: {table: status, key: Code}
  Person:
    table: person
    key: Code
    from: People
    absent: {set: {HasLeft: 1}, limit: 9}
    fields:
      Name: Name
      Pay: Pay
      StatusID: {lookup: Status, from: Status, missing: reject}
      BossID: {lookup: Person, from: Boss}
      Run: {value: "{{RunID}}", write: on_change}
"""
HEADER = "Code,Full name,Pay,Status,Boss\n"
FILE = HEADER + "001,Ann,11,leave,005\n004,Di,4o,active,\n005,Ed,50,active,002\n002,Bo,20,active,\n"


@pytest.fixture
def uploads(project):
    project.database.execute(SCHEMA)
    project.job(JOB)
    return Uploads(project)


def pay(project):
    return project.database.rows("SELECT Code, Pay FROM person ORDER BY Code")


def fates(uploads, preview):
    return [f"{fate} {name}" for fate, name, _ in uploads.records(preview)]


def new(**values):
    return {name: (None, value) for name, value in values.items()}


def test_whole_file_is_previewed_by_record_with_keys_and_then_applied(project, uploads):
    inbox, before = project.write("inbox/people.csv", HEADER + "009,Zed,1,active,\n"), pay(project)
    preview = uploads.preview(FILE, whole=True)
    sent = {"Code": "004", "Full name": "Di", "Pay": "4o", "Status": "active", "Boss": None}
    changed = {"pay": ("10", "11"), "statusid": ("active", "leave"), **new(run="0", bossid="005")}
    hired = new(code="005", name="Ed", pay="50", statusid="active", bossid="002", run="0")
    assert uploads.records(preview) == [
        ("rejected", "Code 004", new(**sent)),
        ("changed", "code 001", changed),
        ("gone", "code 003", new(run="0", hasleft="1")),
        ("new", "code 005", hired),
    ]
    assert pay(project) == before

    assert uploads.apply(preview).outcome == "warnings"
    bosses = "SELECT p.Code, p.Pay, b.Code, p.HasLeft FROM person p LEFT JOIN person b"
    assert project.database.rows(f"{bosses} ON b.ID = p.BossID ORDER BY p.Code") == [
        ("001", 11, "005", None),
        ("002", 20, None, None),
        ("003", 30, None, 1),
        ("005", 50, "002", None),
    ]
    assert inbox.exists()


def test_some_rows_make_nobody_gone_and_the_page_says_so(uploads):
    preview = uploads.preview(FILE)
    assert fates(uploads, preview) == ["rejected Code 004", "changed code 001", "new code 005"]
    assert "no record of Person is gone" in uploads.page(preview)


def test_whole_file_of_one_source_marks_nobody_of_another(project, uploads):
    project.edit("staging:", "  States: {file: states.csv, fields: {Code: text}}\nstaging:")
    project.edit("key: Code}", "key: Code, from: States, absent: {delete: true, limit: 9}}")
    project.database.execute("INSERT INTO status (Code) VALUES ('unused')")
    listed = "Code, Name, Pay, Status, Boss"
    passed_on = f"INSERT INTO tDTUAll_Typed ({listed}) SELECT {listed}"
    fields = "{Code: text, Name: text, Pay: integer, Status: text, Boss: text}"
    project.edit(
        "staging:",
        f"  All: {{fill: '{passed_on} FROM tDTUPeople_Typed', fields: {fields}}}\nstaging:",
    )
    project.edit("from: People", "from: All")
    preview = uploads.preview(FILE.replace("4o", "40"), whole=True)
    assert [each for each in fates(uploads, preview) if "gone" in each] == ["gone code 003"]
    assert "no record of Status is gone" in uploads.page(preview)


@pytest.mark.parametrize(
    "meanwhile",
    [
        "UPDATE person SET Pay = 12 WHERE Code = '001'",  # the same counts, and another old value
        "UPDATE person SET Name = 'Bob' WHERE Code = '002'",
        "INSERT INTO person (Code) VALUES ('007')",
    ],
)
@pytest.mark.thorough_if("postgresql-(INSERT|UPDATE person SET Name)")
def test_apply_keeps_nothing_if_the_changes_differ(project, uploads, meanwhile):
    preview = uploads.preview(FILE, whole=True)
    project.database.execute(meanwhile)
    before = project.database.rows("SELECT * FROM person ORDER BY Code")
    with pytest.raises(ChangedSincePreviewError):
        uploads.apply(preview)
    assert project.database.rows("SELECT * FROM person ORDER BY Code") == before
    assert "only its task in Airflow" in project.dtu("continue").text

    fresh = uploads.previews()[0]
    assert uploads.records(fresh) != uploads.records(preview)
    assert uploads.apply(fresh).passed
    assert ("005", 50) in pay(project)


@pytest.mark.only_on("sqlite", "postgresql")
def test_stamps_that_sql_makes_are_no_difference_but_other_values_are(project, uploads):
    project.database.execute(
        "CREATE TABLE note (Code VARCHAR(9), Seen VARCHAR(40), Run INT, ends VARCHAR(40));\n"
        "CREATE TABLE term (Ends VARCHAR(40));\nINSERT INTO term VALUES ('2999-01-01 08:00:00')"
    )
    values = "Code, CAST(CURRENT_TIMESTAMP AS VARCHAR(40)), {{RunID}}, Ends"
    fill = (
        f"INSERT INTO tDTUNote (Code, Seen, Run, Ends) SELECT {values} FROM tDTUPeople_Typed, term"
    )
    fields = "{Seen: , Run: , Ends: }"
    project.edit(
        "staging:",
        f"staging:\n  Note: {{table: note, key: Code, fields: {fields}, fill: '{fill}'}}",
    )
    preview = uploads.preview(HEADER + "001,Ann,10,active,\n")
    project.database.execute("UPDATE term SET Ends = '2999-05-05 08:00:00'")
    with pytest.raises(ChangedSincePreviewError, match=r"differ in note\.ends\. Look"):
        uploads.apply(preview)
    time.sleep(1)
    assert uploads.apply(uploads.previews()[0]).passed
    assert project.database.rows("SELECT Code, Run FROM note") == [("001", 2)]


@pytest.mark.only_on("sqlite")
def test_rule_that_reads_the_clock_and_the_input_is_compared(project, uploads):
    project.edit("Pay: Pay", "Pay: {rule: \"CASE WHEN CURRENT_DATE > '2000' THEN Pay END\"}")
    preview = uploads.preview(FILE)
    project.database.execute("UPDATE person SET Pay = 77 WHERE Code = '001'")
    with pytest.raises(ChangedSincePreviewError, match=r"person\.pay"):
        uploads.apply(preview)


@pytest.mark.only_on("sqlite")
def test_applied_step_is_not_repeated_unseen(project, uploads):
    uploads.apply(uploads.preview(FILE, whole=True))
    project.database.execute("UPDATE person SET Pay = 99 WHERE Code = '001'")
    result = project.dtu("continue", "--from", "import_People")
    assert ("make a new preview" in result.text, pay(project)[0]) == (True, ("001", 99))


STEPS = """
steps:
  - apply: Person
  - {{name: later, on_partial: run, {}}}
"""


@pytest.mark.parametrize(
    ("step", "meanwhile", "said"),
    [
        ("sql: INSERT INTO other VALUES (1)", "INSERT INTO other VALUES (1)", "Nothing was kept"),
        ("sql: DELETE FROM other", "INSERT INTO other VALUES (1)", "no longer those"),
        ("sql: DELETE FROM other, breakpoint: true", "DELETE FROM other", "later would wait"),
    ],
    ids=["fails", "counts", "breakpoint"],
)
@pytest.mark.thorough_if("postgresql-(counts|breakpoint)")
def test_later_step_takes_the_earlier_ones_back_with_it(project, uploads, step, meanwhile, said):
    project.database.execute("CREATE TABLE other (N INT PRIMARY KEY)")
    project.job(JOB + STEPS.format(step))
    preview, before = uploads.preview(FILE), pay(project)
    project.database.execute(meanwhile)
    with pytest.raises(DtuError, match=said):
        uploads.apply(preview)
    assert pay(project) == before


@pytest.mark.only_on("sqlite")
def test_steps_that_no_preview_can_try_follow_the_apply(project, uploads):
    project.job(JOB + STEPS.format("export: out.csv, query: SELECT MAX(Pay) AS most FROM person"))
    preview = uploads.preview(FILE)
    assert "run too, unchecked" in uploads.page(preview)
    assert not (project.folder / "out.csv").exists()
    assert uploads.apply(preview).passed
    assert (project.folder / "out.csv").read_text().split() == ["most", "50"]


def test_cells_and_workbooks_correct_the_upload_in_turn(project, uploads):
    first = uploads.preview(FILE + "006,Flo,60,none,\n007,Gus,7,0,active,\n", whole=True)
    uploads.type_into(first, 3, Pay="41")
    uploads.type_into(first, 3, **{"Pay": "40", "Full name": "Dido"})
    uploads.type_into(first, 7, Pay="70", Status="active", Boss="")
    second = uploads.again(first)
    assert [each for each in fates(uploads, second) if "rejected" in each] == ["rejected Code 006"]

    book = openpyxl.load_workbook(path := uploads.workbook(second))
    sheet = book.worksheets[0]
    assert (sheet["F1"].value, sheet["F2"].value, sheet["F2"].number_format) == ("Boss", None, "@")
    sheet["E2"], sheet["F2"] = "leave", "001"
    book.save(path)
    uploads.type_into(second, 6, Pay="61")  # which the workbook has not seen
    uploads.store(FileKind.WORKBOOK, path.read_bytes(), "mended.xlsx", RunID=second.RunID)
    assert uploads.apply(uploads.again(second)).outcome == "clean"
    added = (
        "SELECT Code, Name, Pay, StatusID, BossID FROM person WHERE Code IN ('004', '006', '007')"
    )
    assert project.database.rows(f"{added} ORDER BY Code") == [
        ("004", "Dido", 40, 1, None),
        ("006", "Flo", 61, 2, 1),
        ("007", "Gus", 70, 1, None),
    ]


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ({"H2": None}, 'no "DTU line"'),
        ({"H2": 99}, "line 99, which has no row"),
        ({"B3": "008", "H3": 3}, "two rows correct line 3"),
        ({}, "not the rejects workbook of this upload"),
    ],
)
def test_workbook_that_does_not_fit_the_upload_corrects_nothing(uploads, edit, said):
    preview = uploads.preview(FILE)
    book = openpyxl.load_workbook(path := uploads.workbook(preview))
    for cell, value in edit.items():
        book.worksheets[0][cell] = value
    book.save(path)
    preview = preview if edit else uploads.preview(FILE)
    uploads.store(FileKind.WORKBOOK, path.read_bytes(), "mended.xlsx", RunID=preview.RunID)
    failed = uploads.again(preview)
    assert said in failed.Error
    with pytest.raises(DtuError, match="cannot be applied"):
        uploads.apply(failed)


@pytest.mark.only_on("sqlite")
def test_rejects_workbook_is_never_the_whole_input(uploads):
    content = uploads.workbook(uploads.preview(FILE)).read_bytes()
    assert "must not pass for the whole" in uploads.preview(content, "r.xlsx", whole=True).Error
    assert fates(uploads, uploads.preview(content, "r.xlsx")) == ["rejected Code 004"]


@pytest.mark.only_on("sqlite")
def test_footer_sums_the_rows_as_they_were_sent(project, uploads):
    project.edit("archive: done", "footer: {rows: 1, sums: {Pay: 3}}")
    preview = uploads.preview(HEADER + "001,Ann,5,active,\n004,Di,40,none,\nTotal,,45,,\n")
    uploads.type_into(preview, 3, Pay="41", Status="active")
    assert uploads.apply(uploads.again(preview)).outcome == "clean"
    assert pay(project)[-1] == ("004", 41)


def test_records_are_filtered_and_searched(uploads):
    preview = uploads.preview(FILE, whole=True)

    def found(**asked):
        listed = re.search(
            r'(?s)<section id="records">.*?</section>', uploads.page(preview, **asked)
        )
        return re.findall(r"(?i)>code (\d+)<", listed[0])

    assert found() == ["004", "001", "003", "005"]
    assert found(fate="gone") == ["003"]
    assert found(table="People") == ["004"]
    for search, expected in {
        "DI": ["004"],
        "up.csv:4": ["005"],
        "code 001": ["001"],
        "%": [],
    }.items():
        assert found(record_search=search) == expected, search


@pytest.mark.only_on("sqlite")
def test_correction_is_previewed_searched_and_applied(project, uploads):
    def work():
        first = uploads.preview(FILE)
        uploads.type_into(first, 3, Pay="40")
        second = uploads.again(first)
        assert "1 to 1 of 1" in uploads.page(second, record_search="di", search="di")
        assert uploads.apply(second).outcome == "clean"

    project.call(work)
    assert ("004", 40) in pay(project)


def test_previews_and_their_files_go_with_keep_runs(project, uploads):
    project.edit("rejects:", "keep_runs: 2\nrejects:")
    uploads.apply(uploads.preview(FILE, "applied.csv"))
    uploads.store(FileKind.UPLOAD, FILE, "waiting.csv", Source="People")
    for name in ("a.csv", "b.csv", "c.csv"):
        uploads.preview(FILE, name)
    assert uploads.files() == ["applied.csv", "waiting.csv", "b.csv", "c.csv"]
    for salary in (1, 2):
        project.load(HEADER + f"001,Ann,{salary},active,005\n", "inbox/people.csv")
    assert (uploads.files(), uploads.previews()) == (["waiting.csv"], [])
    for table in ("tzDTUPreviewRecord", "tzDTUProblem", "tzDTUStep"):
        assert project.database.value(f"SELECT COUNT(*) FROM {table} WHERE RunID < 0") == 0
    assert project.database.value("SELECT COUNT(*) FROM tzDTUStoredChunk") == 1


@pytest.mark.not_on_babelfish("loses tables from sys.columns within a transaction")
def test_forget_deletes_the_files_and_previews_that_hold_the_record(project, uploads):
    uploads.apply(uploads.preview(HEADER + "001,Ann,15,active,\n", "other.csv"))
    uploads.type_into(uploads.preview(FILE, "holds.csv"), 3, Pay="40")
    uploads.preview(HEADER + "001,Ann,16,active,\n", "marks.csv", whole=True)
    for name, text in {"load.csv": "Key;Name\nP002;Bo", "rest.csv": "Key;Name\n1002;Bob"}.items():
        uploads.store(FileKind.LOAD_FILE, text.encode("utf-16"), name, RunID=1)
    result = project.dtu("forget", "Person", "002", "--yes")
    assert "the stored upload holds.csv" in result.text
    assert uploads.files() == ["other.csv", "marks.csv", "rest.csv"]
    assert [fates(uploads, each) for each in uploads.previews()] == [["changed code 001"]]


@pytest.mark.only_on("sqlite")
def test_forget_follows_a_corrected_key_even_before_any_run(project, uploads):
    preview = uploads.preview(HEADER + "oo2,Secret,x,active,\n")
    uploads.type_into(preview, 2, Code="002", Pay="1")
    uploads.again(preview)
    assert project.dtu("forget", "Person", "002", "--yes").status == 0
    assert (uploads.files(), uploads.previews()) == ([], [])


@pytest.mark.only_on("sqlite")
def test_corrected_file_is_read_in_the_notation_that_the_page_shows(project, uploads):
    from airflow_dtu.web.actions import _as_stored

    project.database.execute("CREATE TABLE rate (Code TEXT, Rate DECIMAL(9, 3), Day DATE)")
    project.job(
        """
        rejects: {accept: 5}
        sources: {People: {file: a.xlsx, decimal: ",", fields: {Code: text, Rate: text, Day: date}}}
        staging: {Rate: {table: rate, key: Code, from: People, fields: {Rate: Rate, Day: Day}}}
        """
    )
    book = openpyxl.Workbook()
    for row in [
        ("Code", "Rate", "Day"),
        ("A", 1.234, "30.03.2020 25:00"),
        ("B", 2.5, "02.03.2020"),
    ]:
        book.active.append(row)
    book.save(path := project.folder / "up.xlsx")
    preview = uploads.preview(path.read_bytes(), path.name)
    assert 'value="1,234"' in uploads.page(preview)
    uploads.type_into(preview, 2, Rate=_as_stored("1,235", ","), Day="01.03.2020")
    assert uploads.apply(uploads.again(preview)).outcome == "clean"
    assert project.database.rows("SELECT CAST(Rate AS TEXT), Day FROM rate") == [
        ("1.235", "2020-03-01"),
        ("2.5", "2020-03-02"),
    ]


@pytest.mark.only_on("postgresql")
@pytest.mark.slow
def test_numbers_from_a_sequence_or_a_trigger_are_no_difference(project, uploads):
    project.database.run(
        "CREATE SEQUENCE tick; CREATE FUNCTION card() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN NEW.name = coalesce(NEW.name, 'C' || NEW.id); RETURN NEW; END $$; "
        "CREATE TRIGGER card BEFORE INSERT ON person FOR EACH ROW EXECUTE FUNCTION card()"
    )
    project.edit("Pay: Pay", "Pay: {rule: \"nextval('tick')\", write: on_insert}")
    assert uploads.apply(uploads.preview(HEADER + "009,,1,active,\n")).passed
    assert project.database.rows("SELECT Name, Pay FROM person WHERE Code = '009'") == [("C5", 2)]
