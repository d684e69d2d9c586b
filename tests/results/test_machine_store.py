"""A judge's verdict is paid for once on a machine, whichever checkout asks."""

import json
import shutil
import sqlite3

import pytest

from tests.support.checkouts import NO_STRACE, entries, judge, standing
from tests.support.daemon import eventually
from tests.support.reports import only_run
from tests.support.strace import needs_strace

FROM_MACHINE = ("current", "passed", "machine")


def judged(project, daemon, text):
    project.write("a.txt", text)
    return daemon.call("run", stale=True)["checks"][0]


def moody(project):
    """A judge that says what is in `mood`, which is no input, or else errors."""
    reading = '@call read_file {"path": "a.txt"}\n'
    judge(project, instructions=f"{reading}@shell cat mood\n@say .")
    return lambda score: project.write("mood", json.dumps({"score": score, "reason": "So."}))


def test_branches_and_the_stash_cost_nothing(project, agent):
    project.git("init", "-b", "main")
    project.git("add", "-A")
    project.git("commit", "-m", "First")
    daemon = project.start()
    judged(project, daemon, "fine\n")
    project.git("switch", "-c", "other")
    failure = judged(project, daemon, "\nbad\n")
    project.git("stash")
    assert standing(daemon.verdict("j")) == ("current", "passed", "run")
    project.git("stash", "pop")
    project.git("commit", "-am", "Second")
    project.git("switch", "main")
    assert daemon.verdict("j")["status"] == "passed"
    project.git("switch", "other")
    again = daemon.verdict("j")
    assert (again["locations"], again["details"]) == (failure["locations"], failure["details"])
    assert "is bad" in daemon.call("output", check="j")["stdout"] and len(agent.calls) == 2


@pytest.mark.parametrize(
    "sight", ["calls", "project", "inputs", pytest.param("strace", marks=needs_strace)]
)
def test_a_worktree_takes_the_verdict_however_the_judge_was_followed(
    project, agent, checkouts, sight
):
    if sight != "calls":
        project.config(agent.config("" if sight == "strace" else NO_STRACE))
        inputs = {"inputs": ["*.txt"]} if sight == "inputs" else {}
        judge(project, instructions="@read a.txt\n@list .\n@stat docs/b.md", **inputs)
    project.write("docs/b.md", "").chmod(0o600)
    project.git("init")
    project.git("add", "-A")
    project.git("commit", "-m", "First")
    (project.root / "docs/empty").mkdir()
    project.start().call("run", stale=True)
    (entry,) = entries(project)
    assert str(project.root) not in entry.read_text()
    other = checkouts.worktree()
    daemon = other.start()
    assert standing(daemon.verdict("j")) == FROM_MACHINE and len(agent.calls) == 1
    assert daemon.verdict("j")["details"]["raw_response_path"].startswith(str(other.root))
    other.write("a.txt", "bad\n")
    assert daemon.verdict("j")["state"] == "stale"
    different = checkouts.worktree()
    different.write("a.txt", "bad\n")
    assert standing(different.start().verdict("j")) == ("stale", None, None)


def test_a_judge_that_starts_by_itself_looks_in_the_store_first(project, agent, checkouts):
    judge(project, trigger="change")
    project.start().status()
    assert standing(checkouts.copy().start().verdict("j")) == FROM_MACHINE
    assert len(agent.calls) == 1


def test_a_new_version_of_ours_and_a_new_name_cost_nothing(project, agent):
    daemon = project.start()
    daemon.call("run", stale=True)
    daemon.stop()
    with sqlite3.connect(project.root / ".eval-banana/state/cache.sqlite") as db:
        db.execute("UPDATE owner SET format = 'of an older version'")
    db.close()
    (project.root / "eval_checks/j.yaml").unlink()
    judge(project, "renamed", description="The j check.")
    assert standing(project.start().verdict("renamed")) == FROM_MACHINE


@pytest.mark.parametrize(
    "setting", ['model = "other"', 'reasoning_effort = "low"', "votes = 3", 'access = "full"']
)
def test_another_setting_is_another_question(project, agent, setting):
    project.cli("eb", "run")
    project.config(agent.config(f"{setting}\n{NO_STRACE}", tools=True))
    daemon = project.start()
    assert daemon.verdict("j")["state"] == "stale"
    project.config(agent.config(NO_STRACE, tools=True))
    assert standing(daemon.verdict("j")) == FROM_MACHINE


def test_lines_that_are_elsewhere_in_this_checkout_move_the_locations(project, agent, checkouts):
    judge(project, instructions='@call search {"pattern": "bad", "path": "a.txt"}')
    project.write("a.txt", "bad\n")
    project.cli("eb", "run")
    other = checkouts.copy()
    other.write("a.txt", "\n\nbad\n")
    assert other.start().verdict("j")["reason"] == "a.txt:3 is bad"


def test_a_running_daemon_takes_up_what_eb_run_stores_elsewhere(project, agent, checkouts):
    events = project.start().subscribe()
    other = checkouts.copy()
    for _ in range(2):
        assert other.cli("eb", "run").returncode == 0
    assert len(agent.calls) == 2 and not (other.root / ".eval-banana/state").exists()
    assert standing(events.until_verdict("j")) == FROM_MACHINE
    assert len(entries(project)) == 1


def test_eb_run_cached_takes_a_verdict_and_reports_where_from(project, agent, checkouts):
    project.cli("eb", "run")
    other = checkouts.copy()
    assert "(cached, from this machine's store)" in other.cli("eb", "run", "--cached").stderr
    assert only_run(other).check("j")["origin"]["kind"] == "machine" and len(agent.calls) == 1
    assert only_run(project).check("j")["origin"]["kind"] == "run"
    assert "| this machine's store, " in next(other.root.rglob("report.md")).read_text()


def test_a_later_run_replaces_the_verdict_in_every_checkout(project, agent, checkouts):
    set_score = moody(project)
    set_score(1)
    other, daemon = checkouts.copy(), project.start()
    daemon.call("run", stale=True)
    assert other.cli("eb", "run", "--cached").returncode == 0
    set_score(0)
    project.cli("eb", "run")
    assert standing(daemon.verdict("j")) == ("current", "failed", "machine")
    assert other.cli("eb", "run", "--cached").returncode == 1 and len(agent.calls) == 2


def test_a_run_that_disagrees_replaces_a_verdict_that_saw_less(project, agent):
    moody(project)(1)
    project.cli("eb", "run")
    # The same agent, but what it sees is now the whole project: it has used none of our tools.
    agent.program.write_text("#!/bin/sh\necho '{\"score\": 0}'\n")
    project.cli("eb", "run")
    project.write("b.txt", "")
    assert project.start().verdict("j")["state"] == "stale"


def test_an_error_is_never_stored_and_displaces_nothing(project, agent, checkouts):
    moody(project)(1)
    daemon = project.start()
    daemon.call("run", stale=True)
    (project.root / "mood").unlink()
    daemon.call("run", checks=["j"])
    assert daemon.verdict("j")["status"] == "error" and len(entries(project)) == 1
    assert standing(checkouts.copy().start().verdict("j")) == FROM_MACHINE
    assert judged(project, daemon, "other\n")["status"] == "error"
    project.write("a.txt", "fine\n")
    assert standing(daemon.verdict("j")) == ("current", "passed", "run")


def test_a_run_that_a_save_overtook_is_not_stored(project, agent):
    project.config(agent.config(NO_STRACE))
    judge(project, instructions="@read a.txt\n@shell echo bad > a.txt")
    assert project.cli("eb", "run").returncode == 0
    assert not entries(project)


def test_a_stored_verdict_expires(project, agent, checkouts):
    judge(project, max_age_seconds=1)
    daemon = project.start()
    daemon.call("run", stale=True)
    eventually(lambda: daemon.verdict("j")["state"] == "stale")
    assert entries(project) and checkouts.copy().start().verdict("j")["state"] == "stale"


def test_a_scripts_result_never_leaves_its_checkout(project, checkouts):
    project.script("c", "pass")
    project.start().status()
    assert not checkouts.copy().start().verdict("c")["cached"]
    assert not list(project.cache_home.iterdir())


def test_explain_says_what_differs_from_the_nearest_result(project, agent, checkouts):
    reads = "".join(f'@call read_file {{"path": "{name}.txt"}}\n' for name in "abc")
    judge(project, instructions=reads)
    for text in ("near\n", "far\n"):
        for name in "abc":
            project.write(f"{name}.txt", text)
        project.cli("eb", "run")
    other = checkouts.copy()
    for name, text in {"a": "near\n", "b": "bad\n", "c": "near\n"}.items():
        other.write(f"{name}.txt", text)
    daemon = other.start()
    said = other.cli("eb-client", "explain", "j").stdout
    assert "The nearest result passed (from this machine's store, run on " in said
    assert said.endswith("Since then:\n  b.txt: lines 1-1 were edited\n")
    daemon.call("run", stale=True)
    explanation = daemon.call("explain", check="j")
    assert (explanation["nearest"], explanation["last_pass"]["count"]) == (None, 3)
    assert "Origin: run here on " in other.cli("eb-client", "explain", "j").stdout


@pytest.mark.parametrize("with_daemon", [True, False])
@pytest.mark.parametrize("command", [["forget", "j", "c"], ["clear"]])
def test_what_is_forgotten_has_to_run_again(project, agent, command, with_daemon):
    judge(project, "other")
    project.script("c", "open('a.txt').read()", trigger="manual")
    daemon = project.start()
    for text in ("one\n", "two\n"):
        judged(project, daemon, text)
    if not with_daemon:
        daemon.stop()
    assert project.cli("eb", "cache", *command).returncode == 0
    daemon = daemon if with_daemon else project.start()
    for text in ("two\n", "one\n"):
        project.write("a.txt", text)
        current = [v["check_id"] for v in daemon.status()["checks"] if v["state"] == "current"]
        assert current == ([] if command == ["clear"] else ["other"])


def test_eb_cache_says_what_it_holds_and_refuses_an_unknown_id(project, agent):
    project.cli("eb", "run")
    judge(project, "other")
    said = project.cli("eb", "cache", "info").stdout
    assert f"{project.cache_home}/eb-daemon\n  1 verdict, 0.0 of 1,024 MB\n" in said
    assert "1 of this project's 2 judges" in said
    refused = project.cli("eb", "cache", "forget", "j", "othr")
    assert refused.returncode == 1 and "No check has the id `othr`" in refused.stderr
    assert len(entries(project)) == 1
    assert (project.cache_home / "eb-daemon").stat().st_mode & 0o777 == 0o700


def test_the_store_keeps_to_its_size_by_dropping_what_was_used_longest_ago(project, agent):
    project.config(agent.config(f"{NO_STRACE}[cache]\nmax_size_mb = 1", tools=True))
    answer = {"type": "result", "result": "A long message. " * 20_000 + '{"score": 1}'}
    says = f"@shell cat {project.write('../answer', json.dumps(answer))}\n@exit 0"
    judge(project, instructions=f'@call read_file {{"path": "a.txt"}}\n{says}')

    def is_cached(text):
        project.write("a.txt", text)
        shutil.rmtree(project.root / ".eval-banana/state", ignore_errors=True)
        return "from the cache" in project.cli("eb", "run", "--cached").stdout

    assert list(map(is_cached, "abcad")) == [False, False, False, True, False]
    assert sum(entry.stat().st_size for entry in entries(project)) <= 1 << 20
    assert list(map(is_cached, "ab")) == [True, False]


def test_explain_tells_this_checkouts_runs_from_those_of_another(project, agent, checkouts):
    daemon = project.start()
    daemon.call("run", stale=True)
    project.write("a.txt", "bad\n")
    daemon.call("run", stale=True)
    assert "The last pass was run here on " in project.cli("eb-client", "explain", "j").stdout
    daemon.stop()
    other = checkouts.copy()
    for checkout, origin in ((project, "run"), (other, "machine")):
        last_pass = checkout.start().call("explain", check="j")["last_pass"]
        assert (last_pass["origin"]["kind"], last_pass["count"]) == (origin, 1)


def test_the_advice_on_a_verdict_of_plain_eb_run_names_that_cause(project, agent):
    project.config(agent.config())
    project.check("j", type="harness_judge", instructions="@read a.txt")
    assert project.cli("eb", "run").returncode == 0
    assert standing(project.start().verdict("j")) == ("current", "passed", "machine")
    for command in (("eb-client", "explain", "j"), ("eb-daemon", "doctor")):
        said = project.cli(*command).stdout
        assert "a plain `eb run`, which does not trace" in said and "strace = true" not in said
