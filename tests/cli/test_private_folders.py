"""Our folders quote the project and its judges, so only their owner may enter them."""

import os
import stat

import pytest

from tests.support.checkouts import NO_STRACE, judge
from tests.support.fake_agent import FakeAgent


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def ours(project):
    inside = [project.root / ".eval-banana" / name for name in ("state", "results", "runs")]
    return [*inside, project.cache_home / "eb-daemon"]


def modes(*paths):
    return [f"{stat.S_IMODE(path.stat().st_mode):o}" for path in paths]


def test_the_daemon_makes_them_private(project, tmp_path):
    project.config(FakeAgent(tmp_path / "agent").config(NO_STRACE))
    judge(project, instructions="Look.")
    daemon = project.start()
    daemon.call("run", stale=True)
    daemon.call("submit", run={"agent": "a", "output": "Hello."})
    project.cli("eb-daemon", "stop")
    assert modes(*ours(project)) == ["700"] * 4


@pytest.mark.parametrize("command", ["eb run --cached", "eb cache info", "eb-daemon start"])
def test_those_of_an_earlier_release_are_closed(project, command):
    project.script("a", "pass")
    for folder in ours(project):
        folder.mkdir()
    assert project.cli(*command.split()).returncode == 0
    assert modes(*ours(project)) == ["700"] * 4


@pytest.mark.parametrize(
    "flags", ["", "--output-dir .eval-banana/results/ci/a", "--flat-output --output-dir RESULTS"]
)
def test_results_is_private_however_it_comes_about(project, flags):
    project.script("a", "pass")
    project.cli("eb", "run", *flags.replace("RESULTS", ".eval-banana/results").split())
    assert modes(project.root / ".eval-banana/results") == ["700"]


def test_the_users_own_places_follow_the_umask(project):
    project.script("a", "pass")
    (shared := project.root / "shared").mkdir()
    (project.root / ".eval-banana/results").symlink_to(shared)
    assert project.cli("eb", "run", "--output-dir", "out", "--junit", "ci/a.xml").returncode == 0
    made = (project.root / name for name in ("out", "ci", "ci/a.xml", ".eval-banana"))
    assert modes(*made, shared) == ["755", "755", "644", "755", "755"]
