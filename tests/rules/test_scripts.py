"""SQL scripts, variables and stored procedures."""

import pytest

NAMES = "SELECT Name FROM customer ORDER BY ID"


def test_script_of_several_statements_is_all_or_nothing(steps, project, database):
    script = """
        -- a comment; with a semicolon and {{no_variable}}
        UPDATE customer SET Name = 'a;b' WHERE ID = 1;
        /* ; */ UPDATE customer SET Name = '100% :x' WHERE ID = 2;
    """
    project.write("fix.sql", script + "DELETE FROM nowhere")
    assert steps("sql: fix.sql").status == 1
    assert database.column(NAMES) == ["Ann", "Bo"]
    project.write("fix.sql", script)
    assert project.resume().states["sql_fix"] == "complete"
    assert database.column(NAMES) == ["a;b", "100% :x"]


@pytest.mark.only_on("sqlite", "postgresql")
def test_body_of_a_trigger_or_function_is_not_split(steps, project, database):
    project.write(
        "sqlite.sql",
        """CREATE TRIGGER t AFTER DELETE ON customer BEGIN
             UPDATE customer SET Name = CASE WHEN 1 THEN 'x' END; SELECT 1; END;
           DELETE FROM customer WHERE ID = 2;""",
    )
    project.write(
        "pg.sql",
        """CREATE FUNCTION f() RETURNS text BEGIN ATOMIC SELECT 1; SELECT 'x'; END;
           DO $a$ BEGIN UPDATE customer SET Name = f(); END; $a$;
           DELETE FROM customer WHERE ID = 2;""",
    )
    steps("sql: {sqlite: sqlite.sql, postgresql: pg.sql}")
    assert database.column(NAMES) == ["x"]


@pytest.mark.only_on("sqlite", "postgresql")
def test_script_that_would_commit_is_refused_before_it_starts(steps, database):
    assert "has a COMMIT" in steps("sql: DELETE FROM customer; COMMIT; SELECT 1").error
    assert database.column(NAMES) == ["Ann", "Bo"]


def test_variable_reaches_the_database_as_a_value(steps, project, database):
    sql = "sql: UPDATE given SET Name = {{who}}, Country = {{Milestone}} WHERE ID < {{below}}"
    steps(sql, given="(1, '', ''), (20, '', '')", more="variables: {who: a, below: 0}")
    project.run("--var", "who=x'; DROP TABLE given;--", "--var", "below=3")
    assert database.rows("SELECT Name, Country FROM given ORDER BY ID") == [
        ("x'; DROP TABLE given;--", "default"),
        ("", ""),
    ]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("UPDATE customer SET Name = '{{who}}'", "write it bare: Code = {{who}}"),
        ("CREATE VIEW w AS SELECT {{who}} AS a", "Give the rule a `query` instead"),
        ("UPDATE customer SET Name = {{woh}}", 'Did you mean "who"?'),
        ("{oracle: SELECT 1}", "has a text for oracle only"),
    ],
)
def test_misplaced_variable_shows_the_right_form(steps, project, sql, message):
    assert message in steps(f"sql: {sql}", more="variables: {who: a}").error
    assert message in project.dtu("check").stdout


def test_datasource_stands_for_its_database_name(steps, database):
    between = {"sqlite": ".", "postgresql": ".public.", "mssql": ".dbo."}[database.dialect]
    table = "{{datasource.db}}" + between + "customer"
    steps(
        f"sql: DELETE FROM {table} WHERE ID = 1",
        f"{{insert_rule: v, table: '{table}'}}",
        given="(5,'E','')",
    )
    assert database.column(NAMES) == ["Bo", "E"]


PROCEDURES = {
    "postgresql": "CREATE PROCEDURE set_name(who int, new_name text, land text DEFAULT 'XX') "
    "LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE 'renaming'; "
    "UPDATE customer SET Name = new_name, Country = land WHERE ID = who; END $$",
    "mssql": "CREATE PROCEDURE set_name @who int, @new_name nvarchar(9), "
    "@land nvarchar(3) = 'XX' AS "
    "PRINT 'renaming'; UPDATE customer SET Name = @new_name, Country = @land WHERE ID = @who",
}


@pytest.mark.only_on(*PROCEDURES)
def test_procedure_takes_named_parameters_and_its_messages_reach_the_log(steps, database):
    database.run(PROCEDURES[database.dialect])
    call = "{procedure: SET_NAME, parameters: {New_Name: '{{name}}', who: 2}}"
    result = steps(call, more="variables: {name: 1000}")
    assert database.rows("SELECT Name, Country FROM customer WHERE ID = 2") == [("1000", "XX")]
    assert "renaming" in result.stderr


@pytest.mark.only_on(*PROCEDURES)
@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("procedure: set_nam", 'no procedure "set_nam". Did you mean "set_name"?'),
        ("procedure: set_name, parameters: {who: 1}", 'needs the parameter "new_name"'),
        ("procedure: set_name, parameters: {woh: 1}", 'no parameter "woh". Did you mean "who"?'),
    ],
)
def test_wrong_call_of_a_procedure(steps, project, database, call, message):
    database.run(PROCEDURES[database.dialect])
    assert message in steps(f"{{{call}}}").error
    assert message in project.dtu("check").stdout


@pytest.mark.only_on("sqlite")
def test_sqlite_has_no_procedures(steps):
    assert "needs SQL Server or PostgreSQL, and this is sqlite" in steps("procedure: p").error
