"""One row that would break a constraint is rejected, and its neighbours load."""

import pytest

JOB = """
    rejects: {accept: 100%, stop: 100%}
    sources:
      In: {file: in.csv, fields: {Code: text, A: text, B: text}}
    staging:
      Item: {table: item, key: [Code], from: In, fields: {A: {OPTIONS}, B: B}}
"""
ITEMS = "SELECT Code, A, B FROM item ORDER BY Code"


@pytest.fixture
def items(project, database):
    def prepare(a="VARCHAR(9)", b="VARCHAR(9)", more="", options=""):
        columns = f"ID GENERATED, Code VARCHAR(9) NOT NULL UNIQUE, A {a}, B {b}{more}"
        database.execute(f"CREATE TABLE item ({columns})")
        project.job(JOB.replace("OPTIONS", options))
        return lambda rows: project.load("Code,A,B\n" + rows)

    return prepare


def unique_a(database):
    # SQL Server counts NULLs as equal unless the index leaves them out.
    database.execute("CREATE UNIQUE INDEX one_a ON item (A) WHERE A IS NOT NULL")


def test_empty_value_over_a_stored_one_rejects_and_a_new_row_gets_the_default(items, database):
    load = items(a="VARCHAR(9) NOT NULL DEFAULT 'dflt'")
    load("k1,a,b\n")
    result = load("k1,,new\nk2,,\n")
    assert result.counts("Item") == {"read": 2, "inserted": 1, "rejected": 1}
    ((line, field, _, message),) = result.rejects
    assert (line, field) == (2, "A")
    assert message.startswith("is empty, but a value is stored. Set `null_overwrite`")
    assert database.rows(ITEMS) == [("k1", "a", "b"), ("k2", "dflt", None)]


def test_null_overwrite_false_keeps_and_a_new_row_gets_the_default(items, project, database):
    load = items(a="VARCHAR(9) NOT NULL DEFAULT 'dflt'")
    project.edit("from: In,", "from: In, null_overwrite: false,")
    load("k1,a,b\n")
    counts = load("k1,,\nk2,,\n").counts("Item")
    assert counts == {"read": 2, "inserted": 1, "unchanged": 1, "kept": 2}
    assert database.rows(ITEMS) == [("k1", "a", "b"), ("k2", "dflt", None)]


def test_null_overwrite_clears_and_a_second_run_writes_nothing(items, project, database):
    load = items(a="VARCHAR(9) DEFAULT 'dflt'", options="null_overwrite: true")
    project.edit("from: In,", "from: In, null_overwrite: false,")
    load("k1,a,b\n")
    counts = load("k1,,\nk2,,\n").counts("Item")
    assert counts == {"read": 2, "inserted": 1, "updated": 1, "kept": 1}
    assert database.rows(ITEMS) == [("k1", None, "b"), ("k2", None, None)]
    assert load("k1,,\nk2,,\n").counts("Item") == {"read": 2, "unchanged": 2, "kept": 1}


def test_null_overwrite_cannot_clear_a_not_null_column(items, database):
    load = items(a="VARCHAR(9) NOT NULL DEFAULT 'dflt'", options="null_overwrite: true")
    load("k1,a,\nk2,,\n")
    result = load("k1,,\nk2,,\n")
    assert result.rejects == [(2, "A", None, "is empty, but the column is NOT NULL")]
    assert database.column("SELECT A FROM item ORDER BY Code") == ["a", "dflt"]


def test_missing_optional_column_keeps_stored_values_despite_null_overwrite(
    items, project, database
):
    items(options="null_overwrite: true")("k1,a,b\n")
    assert 'the column "A" is missing' in project.load("Code,B\nk1,new\n").error
    assert database.rows(ITEMS) == [("k1", "a", "b")]
    project.edit("A: text", "A: {optional: true}")
    result = project.run()
    assert result.outcome == "clean"
    assert database.rows(ITEMS) == [("k1", "a", "new")]


def test_not_null_rejects_a_new_row(items, database):
    result = items(a="VARCHAR(9) NOT NULL")("k1,a,\nk2,,\n")
    assert result.rejects == [(3, "A", None, "is empty, but the column is NOT NULL")]
    assert database.column("SELECT Code FROM item") == ["k1"]


def test_not_null_column_outside_the_job_rejects_new_rows_only(items, database):
    load = items(more=", c INTEGER NOT NULL")
    database.execute("INSERT INTO item (Code, c) VALUES ('k1', 1)")
    result = load("k1,a,\nk2,a,\n")
    assert result.counts("Item") == {"read": 2, "updated": 1, "rejected": 1}
    assert result.rejects[0][:2] == (3, "c")


def test_check_sees_stored_values_and_defaults(items, database):
    load = items("INTEGER", more=", Cap INTEGER DEFAULT 10, CONSTRAINT in_range CHECK (A <= Cap)")
    database.execute("INSERT INTO item (Code, Cap) VALUES ('k1', 100), ('k2', 1)")
    result = load("k1,50,\nk2,5,\nk3,11,\nk4,10,\nk5,,\n")
    message = "breaks the check constraint in_range"
    assert result.rejects == [(3, "A", "5", message), (4, "A", "11", message)]
    assert database.column("SELECT A FROM item ORDER BY Code") == [50, None, 10, None]


@pytest.mark.not_on_babelfish("hides the filter of an index")
def test_unique_value_goes_to_its_holder_or_else_the_first_row(items, database):
    load = items()
    unique_a(database)
    load("k1,x,\n")
    result = load("k2,x,\nk1,x,b\nk3,y,\nk4,y,\nk5,,\nk6,,\n")
    assert result.rejects == [
        (2, "A", "x", "is taken by another row of item (unique index one_a)"),
        (5, "A", "y", "occurs more than once (unique index one_a): also in line 4"),
    ]
    assert database.column("SELECT Code FROM item ORDER BY Code") == ["k1", "k3", "k5", "k6"]


def test_unique_values_are_passed_on_within_one_run(items, database):
    load = items()
    unique_a(database)
    load("k1,1,\nk2,2,\nk3,3,\n")
    result = load("k0,1,\nk1,2,\nk2,3,\nk3,4,\n")
    assert result.counts("Item") == {"read": 4, "inserted": 1, "updated": 3}
    assert database.column("SELECT A FROM item ORDER BY Code") == ["1", "2", "3", "4"]


def test_shifted_unique_values_are_undone_in_the_reverse_order(items, database, project):
    load = items()
    unique_a(database)
    load("".join(f"k{n},{n},\n" for n in (3, 1, 4, 2, 5)))
    before = database.rows(ITEMS)
    result = load("k0,1,\n" + "".join(f"k{n},{n + 1},\n" for n in (2, 5, 1, 3, 4)))
    assert result.counts("Item") == {"read": 6, "inserted": 1, "updated": 5}
    assert database.column("SELECT A FROM item ORDER BY Code") == [*"123456"]
    assert project.dtu("undo", "--yes").status == 0
    assert database.rows(ITEMS) == before


@pytest.mark.only_on("postgresql", "mssql")
@pytest.mark.not_on_babelfish("checks a unique index row by row")
def test_rows_swap_their_values_where_the_index_is_checked_late(items, database, project):
    load = items(more=", UNIQUE (A)" + " DEFERRABLE" * (database.dialect == "postgresql"))
    load("k1,1,\nk2,2,\nk3,3,\nk4,4,\nk5,5,\n")
    result = load("k1,2,\nk2,3,\nk3,1,\nk4,5,\n")
    assert result.counts("Item") == {"read": 4, "updated": 3, "rejected": 1}
    assert database.column("SELECT A FROM item ORDER BY Code") == [*"23145"]
    assert project.dtu("undo", "--yes").status == 0
    assert database.column("SELECT A FROM item ORDER BY Code") == [*"12345"]


@pytest.mark.only_on("postgresql")
def test_new_row_takes_a_value_that_a_swapping_row_gives_up(items, database):
    load = items(more=", UNIQUE (A) DEFERRABLE, UNIQUE (B) DEFERRABLE")
    load("k1,1,x\nk2,2,y\n")
    assert load("k1,2,z\nk2,1,y\nn,3,x\n").outcome == "clean"
    assert database.rows(ITEMS) == [("k1", "2", "z"), ("k2", "1", "y"), ("n", "3", "x")]


def test_shifted_row_may_refer_to_a_new_row_that_waits_too(items, database):
    load = items(b="VARCHAR(9) REFERENCES item (Code)")
    unique_a(database)
    load("k1,1,\nk2,2,\nk3,3,\nm,7,\n")
    assert load("k1,2,n\nk2,3,\nk3,4,\nm,8,\nn,7,\n").outcome == "clean"
    assert database.column("SELECT A FROM item ORDER BY Code") == [*"23487"]


@pytest.mark.only_on("sqlite", "postgresql")
def test_rows_that_swap_a_unique_value_are_rejected(items, database):
    load = items()
    unique_a(database)
    load("k1,1,\nk2,2,\n")
    assert load("k1,2,\nk2,1,\nk3,3,\n").counts("Item") == {"read": 3, "inserted": 1, "rejected": 2}
    assert database.column("SELECT A FROM item ORDER BY Code") == ["1", "2", "3"]


def test_value_stays_taken_when_the_row_that_would_free_it_is_rejected(items, database):
    load = items()
    unique_a(database)
    load("k1,1,\n")
    assert load("k3,2,\nk1,2,\nk2,1,\n").counts("Item") == {"read": 3, "inserted": 1, "rejected": 2}


@pytest.mark.not_on_babelfish("hides the filter of an index")
def test_filtered_unique_index_binds_only_its_rows(items, database):
    load = items()
    database.execute("CREATE UNIQUE INDEX one_main ON item (A) WHERE B = 'main'")
    result = load("k1,x,main\nk2,x,side\nk3,x,side\nk4,x,main\n")
    assert [line for line, *_ in result.rejects] == [5]


def test_foreign_key_without_a_lookup_rejects(items, database):
    database.execute(
        "CREATE TABLE land (Code VARCHAR(9) PRIMARY KEY);\nINSERT INTO land VALUES ('NO')"
    )
    result = items(a="VARCHAR(9) REFERENCES land (Code)")("k1,NO,\nk2,XX,\nk3,,\n")
    ((line, field, value, message),) = result.rejects
    assert (line, field, value) == (3, "A", "XX")
    assert message.startswith("is not in land, as the foreign key")


def test_foreign_key_to_the_same_table_accepts_rows_of_the_same_file(items, database):
    result = items(a="VARCHAR(9) REFERENCES item (Code)")("k1,k2,\nk2,,\nk3,k4,\nk4,k9,\n")
    assert [line for line, *_ in result.rejects] == [4, 5]
    assert database.rows(ITEMS) == [("k1", "k2", None), ("k2", None, None)]


@pytest.mark.only_on("sqlite", "postgresql")
def test_constraint_that_cannot_be_checked_beforehand_rejects_the_row_that_breaks_it(
    items, database
):
    load = items()
    database.execute("CREATE UNIQUE INDEX caseless_a ON item (lower(A))")
    result = load("k1,x,\nk2,X,\n")
    ((line, field, value, message),) = result.rejects
    assert (line, field.lower(), value) == (3, "code", "k2")
    assert message.startswith("is refused by item: ")
    assert "caseless_a" in message
    assert database.rows(ITEMS) == [("k1", "x", None)]


@pytest.mark.only_on("sqlite")
def test_rows_that_a_trigger_swallows_are_not_counted_as_loaded(items, database):
    load = items()
    database.run(
        "CREATE TRIGGER quiet BEFORE INSERT ON item WHEN new.A = 'x' "
        "BEGIN SELECT RAISE(IGNORE); END"
    )
    assert "item took 1 of 2 rows" in load("k1,x,\nk2,y,\n").error


def test_default_of_another_type_leaves_text_as_it_is(items, database):
    items(a="VARCHAR(9) DEFAULT 0")("k1,0012,\nk2,AB,\nk3,,\n")
    assert database.column("SELECT A FROM item ORDER BY Code") == ["0012", "AB", "0"]
