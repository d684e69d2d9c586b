"""A judge's verdict is paid for once in a team, through a folder or through a real S3 server."""

import socket
import uuid

import pytest

from eb_daemon.results.entry import MAX_PER_KEY
from eb_daemon.results.stores.team import FIRST_FEW
from scripts import s3_server
from tests.support.checkouts import entries, judge, standing, warnings
from tests.support.daemon import eventually
from tests.support.needs import unavailable

ONE_SERVER = pytest.mark.xdist_group("s3")
FROM_TEAM = ("current", "passed", "team")
FAILS = "#!/bin/sh\necho '{\"score\": 0}'\n"


@pytest.fixture(scope="module")
def s3():
    if not s3_server.is_installed():
        unavailable(f"the team's store in S3 {s3_server.MISSING}")
    with s3_server.s3_server() as endpoint:
        yield endpoint


class InFolder:
    def __init__(self, folder):
        folder.mkdir()
        self.url, self._folder = folder.as_uri(), folder

    def join(self, project, write=False):
        project.env["EVAL_BANANA_CACHE_URL"] = self.url
        project.env["EVAL_BANANA_CACHE_WRITE"] = str(write).lower()
        return project

    def paths(self):
        return sorted(str(path.relative_to(self._folder)) for path in self._folder.rglob("*.json"))

    def put(self, path, content):
        (self._folder / path).write_bytes(content)


class InBucket(InFolder):
    def __init__(self, endpoint):
        self._endpoint, self._prefix = endpoint, uuid.uuid4().hex
        self.url = f"s3://{s3_server.BUCKET}/{self._prefix}"

    def join(self, project, write=False, user=None):
        project.env |= self._endpoint.environment(user or ("writer" if write else "reader"))
        return super().join(project, write)

    def paths(self):
        found = self._endpoint.bucket().list(self._prefix).collect()
        return sorted(each["path"].partition("/")[2] for each in found)

    def put(self, path, content):
        self._endpoint.bucket().put(f"{self._prefix}/{path}", content)


@pytest.fixture
def folder(tmp_path):
    return InFolder(tmp_path / "the team's store")


@pytest.fixture(params=["folder", pytest.param("s3", marks=ONE_SERVER)])
def team(request):
    found = request.getfixturevalue(request.param)
    return InBucket(found) if request.param == "s3" else found


def test_other_machines_pay_nothing_for_what_ci_has_judged(project, agent, checkouts, team):
    judge(project, "auto", trigger="change")
    ci = team.join(project, write=True).cli("eb", "run")
    assert ci.returncode == 0 and "warning" not in ci.stderr, ci.stderr
    laptop, pull_request = (team.join(checkouts.copy(same_machine=False)) for _ in range(2))
    status = laptop.start().call("run", stale=True)
    assert list(map(standing, status["checks"])) == [FROM_TEAM] * 2 and not status["problems"]
    assert pull_request.cli("eb", "run", "--cached").stderr.count("from the team's store") == 2
    assert len(agent.calls) == 2
    pull_request.write("a.txt", "bad\n")
    assert pull_request.cli("eb", "run", "--cached").returncode == 1
    assert len(team.paths()) == 2
    assert "only read; it answers" in pull_request.cli("eb", "cache", "info").stdout


def test_daemons_send_and_take_up_verdicts_while_they_run(project, agent, checkouts, team):
    events = team.join(checkouts.copy(same_machine=False)).start().subscribe()
    team.join(project, write=True).start().call("run", stale=True)
    assert standing(events.until_verdict("j")) == FROM_TEAM


def test_a_writer_sends_what_it_judged_before_it_had_a_store(project, agent, folder):
    project.cli("eb", "run")
    folder.join(project, write=True).cli("eb", "run", "--cached")
    assert len(folder.paths()) == len(agent.calls) == 1


def test_an_older_entry_is_fetched_only_if_the_newest_do_not_hold(
    project, agent, checkouts, folder
):
    folder.join(project, write=True)
    oldest = folder.join(checkouts.copy(same_machine=False))
    for number in range(FIRST_FEW + 1):
        project.cli("eb", "run")
        newest = folder.join(checkouts.copy(same_machine=False))
        project.write("a.txt", f"{number}\n")
    for other, fetched in ((newest, FIRST_FEW), (oldest, FIRST_FEW + 1)):
        assert standing(other.start().call("run", stale=True)["checks"][0]) == FROM_TEAM
        assert len(entries(other, "mirrors")) == fetched


def test_a_writer_keeps_the_newest_entries_of_a_key(project, agent, team):
    team.join(project, write=True).cli("eb", "run")
    (first,) = team.paths()
    for number in range(MAX_PER_KEY):
        team.put(f"{first.rpartition('/')[0]}/9{number:012}-{number:016}-{'0' * 32}.json", b"{}")
    project.write("a.txt", "new\n")
    project.cli("eb", "run")
    assert len(team.paths()) == MAX_PER_KEY and team.paths()[1] == first


def test_a_run_by_name_overrules_the_teams_verdict(project, agent, checkouts, folder):
    folder.join(project, write=True).cli("eb", "run")
    agent.program.write_text(FAILS)
    laptop = folder.join(checkouts.copy(same_machine=False))
    daemon = laptop.start()
    assert standing(daemon.call("run", stale=True)["checks"][0]) == FROM_TEAM
    daemon.call("run", checks=["j"])
    laptop.write("b.txt", "An input of the new run alone, which used none of our tools.")
    assert standing(daemon.verdict("j")) == ("stale", "failed", "run")


def test_forget_reaches_the_teams_store_only_for_a_writer(project, agent, checkouts, team):
    team.join(project, write=True).cli("eb", "run")
    reader = team.join(checkouts.copy(same_machine=False))
    assert "may give one again" in reader.cli("eb", "cache", "forget", "j").stdout and team.paths()
    assert "1 verdict in the team's store" in project.cli("eb", "cache", "forget", "j").stdout
    assert not team.paths()


@pytest.fixture
def reader(project, agent, checkouts, folder):
    """On another machine, which has read the pass that `project` wrote."""
    folder.join(project, write=True).cli("eb", "run")
    reader = folder.join(checkouts.copy(same_machine=False))
    done = reader.cli("eb", "run", "--cached")
    assert done.returncode == 0 and "from the team's store" in done.stderr
    return reader


@pytest.mark.parametrize("where", ["same checkout", "new clone"])
@pytest.mark.parametrize("through", ["eb run", "daemon"])
@pytest.mark.parametrize("change", ["corrected", "withdrawn"])
def test_a_change_of_verdict_reaches_a_machine_that_read_the_old_one(
    project, agent, checkouts, folder, reader, change, through, where
):
    first = reader
    if where == "new clone":
        reader = folder.join(checkouts.copy())
        reader.env["XDG_CACHE_HOME"] = first.env["XDG_CACHE_HOME"]
    agent.program.write_text(FAILS)
    project.cli("eb", *(["run"] if change == "corrected" else ["cache", "forget", "j"]))
    if through == "eb run":
        done = reader.cli("eb", "run", "--cached")
        assert done.returncode == 1
        assert ("from the team's store" in done.stderr) == (change == "corrected")
    else:
        daemon = reader.start()
        expected = ("current", "failed", "team") if change == "corrected" else ("stale", None, None)
        eventually(lambda: standing(daemon.verdict("j")) == expected)
    assert len(entries(first, "mirrors")) == (change == "corrected")


def test_a_correction_is_found_behind_newer_entries_when_nothing_is_deleted(
    project, agent, folder, reader
):
    (path,), (old,) = folder.paths(), entries(reader, "mirrors")
    agent.program.write_text(FAILS)
    for number in range(FIRST_FEW + 1):
        project.cli("eb", "run")
        project.write("a.txt", f"{number}\n")
    folder.put(path, old.read_bytes())
    done = reader.cli("eb", "run", "--cached")
    assert done.returncode == 1 and "from the team's store" in done.stderr


def test_a_store_that_is_away_withdraws_nothing(agent, tmp_path, reader):
    (tmp_path / "the team's store").rename(tmp_path / "away")
    done = reader.cli("eb", "run", "--cached")
    assert done.returncode == 0 and "cannot be read" in done.stderr
    daemon = reader.start()
    eventually(lambda: warnings(daemon))
    assert standing(daemon.verdict("j")) == FROM_TEAM and len(agent.calls) == 1


def test_a_project_does_not_trust_a_store_that_another_has_read(project, agent, checkouts, folder):
    reader = folder.join(checkouts.copy())
    folder.join(checkouts.copy(same_machine=False), write=True).cli("eb", "run")
    assert "from the team's store" in reader.cli("eb", "run", "--cached").stderr
    assert project.start().verdict("j")["state"] == "stale"


def test_a_damaged_or_oversized_entry_is_a_miss_and_a_warning(project, agent, checkouts, team):
    team.join(project, write=True).cli("eb", "run")
    for content, why in ((b"{", "does not match the digest"), (bytes(9 << 20), "is larger than 8")):
        team.put(team.paths()[0], content)
        done = team.join(checkouts.copy(same_machine=False)).cli("eb", "run", "--cached")
        assert done.returncode == 0 and "an entry is passed over" in done.stderr
        assert why in done.stderr
    assert len(agent.calls) == 3


@ONE_SERVER
def test_a_profile_alone_is_enough_to_write_to_s3(project, agent, s3, tmp_path):
    team = InBucket(s3)
    given = {n: team.join(project, write=True).env[n] for n in s3.environment() if "AWS" in n}
    project.env = {name: value for name, value in project.env.items() if name not in given}
    url = given["AWS_ENDPOINT_URL"]
    keys = "aws_access_key_id = writer\naws_secret_access_key = dummy"
    project.write(tmp_path / ".aws/config", f"[profile team]\nendpoint_url = {url}\n{keys}\n")
    project.env |= {"HOME": str(tmp_path), "AWS_PROFILE": "team", "AWS_METADATA_ENDPOINT": url}
    done = project.cli("eb", "run", env={**project.env, "AWS_EC2_METADATA_DISABLED": "true"})
    assert "warning" not in done.stderr and len(team.paths()) == 1


@ONE_SERVER
def test_a_refused_write_is_a_warning(project, agent, s3):
    done = InBucket(s3).join(project, write=True, user="reader").cli("eb", "run")
    assert done.returncode == 0 and "cannot be written" in done.stderr and "403" in done.stderr


@pytest.mark.parametrize("fault", ["is down", "never answers"])
def test_a_store_that_is_out_of_order_is_a_miss_and_a_warning(project, agent, checkouts, fault):
    judge(project, "auto", trigger="change")
    project.script("c", "pass")
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if fault == "never answers":
            server.listen(64)
        team = InBucket(s3_server.Endpoint(server.getsockname()[1]))
        ci = team.join(checkouts.copy(same_machine=False), write=True).popen(
            "eb", "run", "--cached"
        )
        daemon = team.join(project, write=True).start()
        status = daemon.status(checks=["c", "j"])
        assert [verdict["state"] for verdict in status["checks"]] == ["current", "stale"]
        if fault == "never answers":  # So the answer above came before the time-out.
            assert not status["problems"]
        assert standing(daemon.verdict("auto")) == ("current", "passed", "run")
        (warning,) = eventually(lambda: warnings(daemon))
        assert warning.startswith(f"The team's store {team.url} cannot be read: ")
        daemon.stop()
        _, said = ci.communicate(timeout=120)
    assert ci.returncode == 0 and "cannot be read" in said and "Traceback" not in said


def test_a_folder_that_is_missing_is_no_empty_store(project, agent, tmp_path):
    project.env["EVAL_BANANA_CACHE_URL"] = f"file://{tmp_path}/not-mounted"
    done = project.cli("eb", "cache", "info")
    assert done.returncode == 1 and "cannot be read: No such file or directory." in done.stderr


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("URL", "https://127.0.0.1/store", "must be file:///an/absolute/path, or s3://"),
        ("URL", "file://store", "must be file:///an/absolute/path"),
        ("URL", "s3://key:secret@bucket", "Credentials and endpoints go in the environment"),
        ("WRITE", "perhaps", "must be `true` or `false`"),
    ],
)
def test_a_bad_setting_names_its_cause(project, name, value, advice):
    project.env[f"EVAL_BANANA_CACHE_{name}"] = value
    done = project.cli("eb", "validate")
    assert done.returncode == 1 and f"EVAL_BANANA_CACHE_{name} " in done.stderr
    assert advice in done.stderr and "secret" not in done.stderr
