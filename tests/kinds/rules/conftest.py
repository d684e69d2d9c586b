import pytest

from tests.support.rules import open_workbench


@pytest.fixture(scope="module")
def _workbench(tmp_path_factory):
    with open_workbench(tmp_path_factory.mktemp("rules")) as workbench:
        yield workbench


@pytest.fixture
def bench(_workbench):
    """An empty folder. The worker is the module's, so each test also proves it forgets."""
    _workbench.clear()
    return _workbench
