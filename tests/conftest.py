"""Fixtures for all tests."""

import pytest
from hypothesis import HealthCheck, settings

from tests.support.project import Sandbox

pytest_plugins = [
    "tests.support.needs",
    "tests.support.schedule",
    "tests.support.signals",
    "tests.support.time_limit",
]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache_folder(tmp_path_factory):
    """For what is started without a `Sandbox`, which has one for itself."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("EVAL_BANANA_CACHE_URL", raising=False)
        yield


@pytest.fixture
def project(tmp_path):
    with Sandbox(tmp_path / "project") as sandbox:
        yield sandbox


@pytest.fixture
def anyio_backend():
    return "asyncio"
