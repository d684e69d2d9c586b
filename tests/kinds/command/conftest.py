"""Fixtures for tests of `type: command`."""

import pytest

from tests.daemon.conftest import either_tracer  # noqa: F401
from tests.support.real_tools import lay_out


@pytest.fixture
def real_tools(project):
    lay_out(project)
