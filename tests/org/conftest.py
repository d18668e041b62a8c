import pytest

from tests.support.organisation import Company


@pytest.fixture
def company(project):
    return Company(project)
