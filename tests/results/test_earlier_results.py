"""Going back to a state that a script has judged gives its verdict, and runs nothing."""

import json

import pytest

from eb_daemon.results.stores.checkout import MAX_PER_CASE
from tests.support.daemon import eventually

READS = """
    import sys
    text = open("a.txt").read()
    print("saw", text)
    sys.exit("a.txt:1: it is bad" if "bad" in text else 0)
"""


def saved(project, daemon, text):
    project.write("a.txt", text)
    return daemon.verdict("c")


def test_an_undo_brings_back_the_verdict_with_its_output_and_locations(project):
    project.write("a.txt", "bad")
    project.script("c", READS)
    daemon = project.start()
    first = daemon.verdict("c")
    assert saved(project, daemon, "good")["status"] == "passed"
    events = daemon.subscribe()
    project.write("a.new", "bad").replace(project.root / "a.txt")
    again = events.until_verdict("c", status="failed")
    assert {e["verdict"]["state"] for e in events.events if "verdict" in e} == {"current"}
    assert again["locations"] == first["locations"] != []
    assert (again["started_at"], again["cached"]) == (first["started_at"], True)
    assert again["origin"] == {"kind": "run", "at": first["started_at"]}
    assert again["cause"] == {"kind": "changed", "paths": ["a.txt"]}
    assert daemon.call("output", check="c")["stdout"] == "saw bad\n"
    daemon.status()
    assert (
        project.root / ".eval-banana/results/live/checks/c.stdout.txt"
    ).read_text() == "saw bad\n"
    history = daemon.call("history", check="c")["entries"]
    assert [entry["status"] for entry in history] == ["failed", "passed", "failed"]
    assert history[0]["at"] > history[1]["at"]


def test_earlier_results_outlast_a_restart_and_serve_eb_run(project):
    project.script("c", READS)
    project.write("a.txt", "one")
    daemon = project.start()
    one, two = daemon.verdict("c"), saved(project, daemon, "two")
    saved(project, daemon, "three")
    daemon.stop()
    project.write("a.txt", "two")
    assert "1 from the cache" in project.cli("eb", "run", "--cached").stdout
    daemon = project.start()
    assert daemon.verdict("c")["started_at"] == two["started_at"]
    assert saved(project, daemon, "one")["started_at"] == one["started_at"]


def test_an_undone_edit_of_the_check_itself_runs_nothing(project):
    project.script("c", "pass")
    daemon = project.start()
    first = daemon.verdict("c")
    project.script("c", "raise SystemExit(1)")
    assert daemon.verdict("c")["status"] == "failed"
    project.script("c", "pass")
    assert daemon.verdict("c")["started_at"] == first["started_at"]


def test_a_manual_check_follows_a_file_that_only_an_earlier_result_read(project):
    project.script("c", "print(open(open('a.txt').read()).read())", trigger="manual")
    for name, text in {"a.txt": "b.txt", "b.txt": "old", "c.txt": ""}.items():
        project.write(name, text)
    daemon = project.start()
    (first,) = daemon.call("run", checks=["c"])["checks"]
    project.write("a.txt", "c.txt")
    daemon.call("run", checks=["c"])
    project.write("b.txt", "new")
    assert saved(project, daemon, "b.txt")["state"] == "stale"
    events = daemon.subscribe()
    project.write("b.txt", "old")
    assert events.until_verdict("c")["started_at"] == first["started_at"]


@pytest.mark.parametrize("folder", ["'.'", "json.load(open(sys.argv[1]))['output_dir']"])
def test_a_script_that_leaves_files_is_run_again(project, folder):
    source = f"import json, sys; open({folder} + '/copy.txt', 'w').write(open('a.txt').read())"
    project.script("c", source)
    project.write("a.txt", "one")
    daemon = project.start()
    daemon.status()
    saved(project, daemon, "two")
    assert not saved(project, daemon, "one")["cached"]
    assert [path.read_text() for path in project.root.rglob("copy.txt")] == ["one"]


def test_a_cached_verdict_has_none_of_another_runs_artifacts(project):
    source = """
        import json, sys
        if open("a.txt").read() == "two":
            open(json.load(open(sys.argv[1]))["output_dir"] + "/copy.txt", "w").close()
    """
    project.script("c", source)
    project.write("a.txt", "one")
    daemon = project.start()
    daemon.status()
    saved(project, daemon, "two")
    assert list(project.root.rglob("copy.txt"))
    assert saved(project, daemon, "one")["cached"] and not list(project.root.rglob("copy.txt"))


def test_a_run_by_name_replaces_the_result_even_if_it_read_more(project):
    source = """
        import os, sys
        open("a.txt").read()
        if os.path.exists("mood"):
            sys.exit(open("b.txt").read())
    """
    project.script("c", source, ignore=["mood"])
    project.write("a.txt", "one")
    project.write("b.txt", "first reason")
    daemon = project.start()
    assert daemon.verdict("c")["status"] == "passed"
    project.write("mood", "")
    assert daemon.call("run", checks=["c"])["checks"][0]["status"] == "failed"
    project.write("b.txt", "second reason")
    assert daemon.verdict("c")["reason"] == "second reason"


def test_an_error_is_shown_but_displaces_no_result(project):
    source = "import os, time; open('a.txt').read(); os.path.exists('mood') and time.sleep(60)"
    project.script("c", source, ignore=["mood"], timeout_seconds=2)
    project.write("a.txt", "one")
    daemon = project.start()
    first = daemon.verdict("c")
    project.write("mood", "")
    daemon.call("run", checks=["c"])
    assert daemon.verdict("c")["status"] == "error"
    assert saved(project, daemon, "two")["status"] == "error"
    assert saved(project, daemon, "one")["started_at"] == first["started_at"]


def test_an_earlier_result_expires(project):
    project.script("c", READS, max_age_seconds=1)
    project.write("a.txt", "one")
    daemon = project.start()
    daemon.status()
    two = saved(project, daemon, "two")
    eventually(lambda: daemon.verdict("c")["started_at"] != two["started_at"])
    assert saved(project, daemon, "one")["started_at"] > two["started_at"]


def test_what_was_used_longest_ago_goes_first_but_the_last_pass_stays(project):
    project.script("c", READS)
    project.write("a.txt", "good")
    daemon = project.start()
    daemon.status()
    for number in range(MAX_PER_CASE):
        saved(project, daemon, f"bad {number}")
    assert saved(project, daemon, "bad 0")["cached"]
    saved(project, daemon, "bad, and new")
    assert [saved(project, daemon, f"bad {n}")["cached"] for n in (0, 1)] == [True, False]
    assert saved(project, daemon, "good")["cached"]


def test_explain_names_what_differs_from_the_last_pass(project):
    source = (
        "import os, sys; open('b.txt').read(); os.path.exists('c.txt')\n"
        + "sys.exit('bad' in open('a.txt').read())"
    )
    project.script("c", source)
    project.write("a.txt", "good")
    project.write("b.txt", "")
    daemon = project.start()
    passed = daemon.verdict("c")
    assert daemon.call("explain", check="c")["last_pass"] is None
    saved(project, daemon, "bad")
    project.write("c.txt", "")
    daemon.status()
    last_pass = json.loads(project.cli("eb-client", "explain", "c", "--json").stdout)["last_pass"]
    assert last_pass["origin"]["at"] == passed["started_at"]
    said = project.cli("eb-client", "explain", "c").stdout
    assert "The last pass was run here on " in said
    assert said.endswith("Since then:\n  a.txt: differs\n  c.txt: is new\n")


@pytest.mark.parametrize(("command", "reused"), [("cat a.txt", True), ("git status", False)])
def test_an_inexact_script_is_reused_unless_git_may_have_seen_times(project, command, reused):
    project.config("[daemon]\nstrace = false")
    project.script("c", f"import subprocess; subprocess.run({command.split()})")
    project.git("init")
    # With no daemon up: a save in the middle of a sweep can start a run before the look-up hits.
    for text in ("one", "two", "one"):
        project.write("a.txt", text)
        daemon = project.start()
        verdict = daemon.verdict("c")
        daemon.stop()
    assert verdict["cached"] == reused


def test_each_case_has_its_own_earlier_results_until_the_check_is_forgotten(project):
    source = "import json, sys; print(open(json.load(open(sys.argv[1]))['case']).read())"
    project.script("c", source, for_each="*.txt", trigger="manual")
    project.write("b.txt", "")
    daemon = project.start()
    for text in ("one", "two"):
        saved(project, daemon, text)
        daemon.call("run", stale=True)
    daemon.stop()
    daemon = project.start()
    assert saved(project, daemon, "one")["state"] == "current"
    assert daemon.call("output", check="c", case="a.txt")["stdout"] == "one\n"
    assert project.cli("eb", "cache", "forget", "c").returncode == 0
    assert saved(project, daemon, "two")["cases"]["stale"] == 2
