import pytest

from tests.support import migration


@pytest.fixture
def sample(project):
    migration.install(project)
    return project
