import pytest

from tests.support.project import Project


@pytest.fixture
def project(tmp_path, database):
    """Without the replay for SQL Server, which has no second session."""
    return Project(tmp_path, database)
