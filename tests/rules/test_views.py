"""Views that the job keeps in files."""

RULE = "{update_rule: upper_names, table: customer}"
NAMES = "SELECT Name FROM customer ORDER BY ID"
UPPER = "SELECT ID, UPPER(Name) AS Name_New FROM customer"


def test_build_creates_views_in_the_order_that_they_need(steps, project, database):
    project.write("views/upper_names.sql", "SELECT ID, UPPER(Name) AS Name_New FROM z_first;")
    project.write("views/z.sql", "CREATE OR REPLACE VIEW z_first AS SELECT * FROM customer -- all")
    project.job(f"views: views/*.sql\nsteps: [{RULE}]")
    assert "no mistakes found" in project.dtu("check").stdout
    assert project.run().outcome == "clean"
    project.write(
        "views/z.sql", "CREATE VIEW z_first AS SELECT LOWER(Country) AS Name, ID FROM customer"
    )
    assert project.run().outcome == "clean"
    assert database.column(NAMES) == ["NO", "DE"]


def test_broken_view_fails_its_rule_and_the_mended_file_is_used_on_continue(
    steps, project, database
):
    project.write("upper_names.sql", UPPER)
    entries = ("sql: INSERT INTO given (ID) VALUES (1)", RULE)
    steps(*entries, more="views: [upper_names.sql]")
    project.write("upper_names.sql", "SELECT ID, LOWER(Nme) AS Name_New FROM customer")
    result = project.run()
    assert result.error.startswith("update_rule_upper_names: view upper_names (")
    project.write("upper_names.sql", "SELECT ID, LOWER(Name) AS Name_New FROM customer")
    assert project.resume().outcome == "clean"
    assert database.column(NAMES) == ["ann", "bo"]
    assert database.value("SELECT COUNT(*) FROM given") == 2


def test_view_on_a_snapshot_that_the_first_run_creates(project, database, new_database):
    legacy = new_database("sqlite")
    legacy.execute("CREATE TABLE old (id INTEGER PRIMARY KEY);\nINSERT INTO old VALUES (7)")
    database.execute("CREATE TABLE target (id INTEGER PRIMARY KEY)")
    project.job(
        """
        views: {picked: SELECT id FROM src}
        steps:
          - {refresh_snapshot: src, from: {datasource: legacy, table: old}}
          - {insert_rule: picked, table: target, breakpoint: true}
        """,
        legacy=legacy,
    )
    assert "no mistakes found" in project.dtu("check").stdout
    assert project.run().status == 4
    assert database.column("SELECT id FROM picked") == [7]
    assert project.resume().rows("insert_rule_picked") == 1


def test_broken_view_that_no_step_reads_is_a_warning(steps):
    result = steps("truncate: given", more="views: {spare: SELECT * FROM nowhere}")
    assert "view spare" in result.warnings[0][3]


def test_variable_in_a_view_file_is_an_error(steps, project):
    project.write("w.sql", "SELECT {{RunID}} AS a")
    assert (
        "w.sql: a view cannot hold a {{variable}}"
        in steps("truncate: given", more="views: w.sql").error
    )
