"""Fixtures for tests of stored results."""

import pytest

from tests.support.checkouts import NO_STRACE, Checkouts, judge
from tests.support.fake_agent import FakeAgent


@pytest.fixture
def agent(project, tmp_path):
    """With a project that has the judge `j`, which passes."""
    agent = FakeAgent(tmp_path / "agent")
    project.config(agent.config(NO_STRACE, tools=True))
    project.write("a.txt", "fine\n")
    judge(project)
    return agent


@pytest.fixture
def checkouts(project, tmp_path):
    with Checkouts(project, tmp_path) as checkouts:
        yield checkouts
