import pytest

IMPORT = """
sources: {In: {file: in.csv, fields: {K: integer, V: text}}}
staging: {Item: {table: item, key: K, from: In, fields: {V: V}}}
"""


@pytest.fixture
def importing(project, database):
    """Writes a job that imports two rows into `item`, with further lines."""
    database.execute("""
        CREATE TABLE item (K INTEGER PRIMARY KEY, V VARCHAR(9));
        CREATE TABLE counter (x INTEGER);
        INSERT INTO counter VALUES (0)
    """)
    project.write("in.csv", "K,V\n1,a\n2,b\n")

    def write(*lines, name="test", **others):
        project.job(IMPORT + "\n".join(lines), name, **others)
        return project

    return write
