"""Fixtures for all tests."""

import pytest
from hypothesis import HealthCheck, settings

from tests.support.project import Sandbox

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    with Sandbox(tmp_path / "project") as sandbox:
        yield sandbox


@pytest.fixture
def anyio_backend():
    return "asyncio"
