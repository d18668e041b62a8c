import pytest

from tests.support.airflow_inline import InlineAirflow
from tests.support.airflow_server import Server


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests of one Airflow stay on one worker, which starts it once."""
    for item in items:
        for fixture in {"server", "inline"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(fixture))


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as started:
        yield started


@pytest.fixture(scope="package")
def inline(tmp_path_factory):
    airflow = InlineAirflow(tmp_path_factory.mktemp("inline"))
    yield airflow
    airflow.close()
