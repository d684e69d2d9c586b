"""Fixtures for tests of `type: pytest`, which run the real pytest under a real daemon."""

import pytest

from tests.support.project import Sandbox
from tests.support.suites import ENVIRONMENTS, Suite
from tests.support.watching import Gate


def pytest_itemcollected(item):
    item.add_marker("slow")
    if "new_project" in item.fixturenames:
        group = f"{item.path.stem}-{item.callspec.params['environment']}"
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="module", params=ENVIRONMENTS)
def environment(request):
    return request.param


@pytest.fixture(scope="module")
def new_project(environment, tmp_path_factory):
    """Makes a project for a module's tests to share, since a calibration takes seconds."""
    return lambda: Sandbox(tmp_path_factory.mktemp(environment) / "project")


@pytest.fixture
def suite(project):
    return Suite(project)


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)
