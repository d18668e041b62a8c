import pytest


@pytest.fixture
def steps(project, database):
    """Runs a job of these steps on two customers."""
    database.execute("""
        CREATE TABLE customer (ID INTEGER PRIMARY KEY, Name VARCHAR(9), Country VARCHAR(3));
        CREATE TABLE given (ID INTEGER, Name VARCHAR(50), Country VARCHAR(50));
        INSERT INTO customer VALUES (1, 'Ann', 'NO'), (2, 'Bo', 'DE')
    """)

    def run(*entries, given="", view="SELECT * FROM given", more=""):
        if given:
            database.execute(f"DELETE FROM given;\nINSERT INTO given VALUES {given}")
        if view:
            database.execute(f"DROP VIEW IF EXISTS v;\nCREATE VIEW v AS {view}")
        project.job(f"{more}\nsteps:\n" + "".join(f"- {entry}\n" for entry in entries))
        return project.run()

    return run
