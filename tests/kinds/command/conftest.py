"""Fixtures for tests of `type: command`."""

import pytest

from tests.daemon.conftest import either_tracer  # noqa: F401
from tests.support import real_tools


@pytest.fixture
def tools(project):
    real_tools.lay_out(project)
