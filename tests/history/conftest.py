import pytest

SCHEMA = """
    CREATE TABLE team (ID GENERATED, Code VARCHAR(9) NOT NULL UNIQUE);
    CREATE TABLE person (ID GENERATED, Code VARCHAR(9) NOT NULL UNIQUE, Name VARCHAR(40),
        Pay INT, Memo VARCHAR(40), TeamID INT REFERENCES team (ID));
    CREATE TABLE badge (Owner INT REFERENCES person (ID) ON DELETE CASCADE);
    INSERT INTO person (Code, Name, Pay) VALUES ('a', 'Ann', 1)
"""
JOB = """
    rejects: {accept: 100%, stop: 100%}
    sources:
      In: {file: in.csv, fields: {Code: text, Name: text, Pay: integer, Team: text}}
    staging:
      Team: {table: team, key: Code}
      Person:
        table: person
        key: Code
        from: In
        fields: {Name: Name, Pay: Pay, TeamID: {lookup: Team, from: Team, auto_add: true}}
"""


@pytest.fixture
def people(project, database):
    """The file updates Ann's name, inserts Bo with a new team, and has a bad row."""
    database.execute(SCHEMA)
    project.job(JOB)
    project.write("in.csv", "Code,Name,Pay,Team\na,Anna,1,\nb,Bo,2,red\nc,Cy,many,\n")
    return project


@pytest.fixture
def content(database):
    def read(*tables):
        names = tables or ("person", "team", "badge")
        return {name: sorted(database.rows(f"SELECT * FROM {name}"), key=repr) for name in names}

    return read
