import contextlib
import json
import re
import signal

import pytest

from tests.support.shown import read_until, todo_check


@contextlib.contextmanager
def watching(project, *args):
    client = project.popen("eb-client", "watch", *args)
    yield client.stdout
    client.send_signal(signal.SIGINT)
    assert (client.stderr.read(), client.wait()) == ("", 130)


@pytest.fixture
def daemon(project):
    project.write("notes.txt", "done")
    todo_check(project)
    daemon = project.start()
    daemon.status()
    return daemon


def test_json_is_the_event_stream_across_a_restart(project, daemon):
    with watching(project, "--json") as stream:
        assert json.loads(stream.readline())["status"]["run_passed"]
        project.write("notes.txt", "TODO")
        events = [json.loads(line) for line in read_until(stream, '"settled"')]
        assert events[-2]["verdict"]["status"] == "failed"
        daemon.stop()
        read_until(stream, '"disconnected"')
        project.start()
        assert json.loads(stream.readline())["event"] == "connected"


def test_plain_lines_say_what_broke_and_what_was_fixed(project, daemon):
    with watching(project) as stream:
        read_until(stream, "PASS")
        project.write("notes.txt", "TODO")
        head, location, _ = read_until(stream, "FAIL")
        assert head.endswith("no_todo failed (broke: notes.txt changed)")
        assert location.endswith("notes.txt:1:1: unfinished")
        project.write("notes.txt", "done")
        assert "(fixed: notes.txt changed)" in read_until(stream, "PASS")[0]
        project.write("eval_checks/broken.yaml", "id: [")
        assert "error" in read_until(stream, "eval_checks/broken.yaml:")[-1]


def test_a_script_is_told_at_once_that_there_is_no_daemon(project):
    assert project.cli("eb-client", "watch", "--json").returncode == 4


def test_the_gcc_format_matches_the_patterns_in_editors_task_files(project, daemon):
    problem = r"^(/.*?):(\d+):(\d+): (error|warning): (.*)$"

    def problems_when(summary):
        lines = read_until(stream, summary)
        assert re.match("^eb-client: end: ", lines[-1])
        start = max(n for n, line in enumerate(lines) if re.match("^eb-client: begin$", line))
        return [re.match(problem, line).groups() for line in lines[start + 1 : -1]]

    with watching(project, "--format", "gcc", "--cwd", str(project.root)) as stream:
        assert problems_when("PASS") == []
        project.write("notes.txt", "\nso TODO")
        notes = str(project.root / "notes.txt")
        assert problems_when("FAIL") == [(notes, "2", "4", "error", "unfinished [no_todo]")]
        daemon.kill()
        assert problems_when("eb-daemon start") == []


def test_plain_lines_announce_an_incident(project, daemon):
    project.check("polite", type="regex", agent="triage", pattern="please", allow_empty=True)
    daemon.status()
    with watching(project) as stream:
        read_until(stream, "PASS")
        run = json.dumps({"agent": "triage", "output": "now"})
        project.cli("eb-client", "submit", input=run)
        assert "open, polite on triage" in read_until(stream, "incident:")[-1]
