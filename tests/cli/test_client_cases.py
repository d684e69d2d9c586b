"""`eb-client cases`, `--case`, and how the other commands speak of cases."""

import json
import subprocess

import pytest

from eb_daemon import api
from eb_daemon.text import shell_word
from tests.support.fake_agent import FakeAgent
from tests.support.pages import ODD, pages_check
from tests.support.rules import jsonl


def client(project, *arguments):
    result = project.cli("eb-client", *arguments)
    return result.returncode, result.stdout + result.stderr


def test_cases_are_listed_counted_and_asked_about(project):
    pages_check(project, {"a": "ok", "b": "bad", "c": "ok"})
    project.script("plain", "pass")
    project.script("none", "pass", for_each="nothing/*", allow_empty=True)
    project.start().status()

    assert client(project, "cases", "pages") == (
        1,
        "✗ b.md failed\n    b.md:1: is bad\n"
        "✓ a.md passed: saw a.md\n✓ c.md passed: saw c.md\n"
        "To see a case's output: eb-client output pages --case=b.md\n"
        "pages failed  3 cases: 1 failed, 2 passed\n",
    )
    listed = json.loads(client(project, "cases", "pages", "--failed", "--json")[1])
    assert (listed["total"], [case["id"] for case in listed["cases"]]) == (1, ["b.md"])
    advice = "3 cases: 1 failed, 2 passed. To list them: eb-client cases pages --failed"
    assert advice in client(project, "status")[1]
    assert client(project, "output", "pages")[1].startswith("Case b.md\n")
    assert client(project, "explain", "pages")[1].startswith("Case b.md of pages is current\n")
    assert "saw a.md" in client(project, "output", "pages", "--case", "a.md")[1]
    assert "✓ a.md passed" in client(project, "run", "pages", "--case", "a.md")[1]
    assert "nothing to cancel" in client(project, "cancel", "pages", "--case", "a.md")[1]
    for arguments, code, words in [
        (("cases", "plain"), 2, "'plain' is not made of cases"),
        (("cases", "none"), 0, "It has no cases."),
        (("cases", "pagse"), 2, "Did you mean 'pages'?"),
        (("run", "--case", "a.md"), 2, "exactly one ID"),
        (("explain", "pages", "--case", "aa.md"), 2, "Did you mean 'a.md'?"),
    ]:
        status, said = client(project, *arguments)
        assert (status, words in said) == (code, True), said

    project.write("b.md", "ok")
    assert "pages (3 cases)" in client(project, "status", "--wait")[1]
    assert client(project, "cases", "pages", "--failed") == (0, "pages passed  3 cases: 3 passed\n")


def test_an_odd_id_stays_text_and_the_suggested_command_works(project):
    pages_check(project, {ODD: "bad"})
    project.start().status()
    _, said = client(project, "cases", "pages")
    assert ("\x1b" in said, "-a\\n\\x1b[31m" in said) == (False, True)
    command = said.splitlines()[-2].partition(": eb-client ")[2]
    words = bash(f"printf '%s\\0' {command}").split("\0")[:-1]
    assert words == ["output", "pages", f"--case={ODD}.md"]
    for arguments in (words, ["output", "pages", "--case", f"{ODD}.md"]):
        assert json.loads(client(project, *arguments, "--json")[1])["case"] == f"{ODD}.md"


def bash(script):
    return subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout.decode()


@pytest.mark.parametrize("text", ["", "a b", "it's $HOME", "é\u202e\\n'\n1", "`x`\t!"])
def test_a_shell_reads_a_quoted_word_back(text):
    assert shell_word(text).isprintable()
    assert bash(f"printf %s {shell_word(text)}") == text


def test_every_page_is_fetched(project, monkeypatch):
    runs = [{"id": f"r{n}", "output": "no" if n == 2400 else "yes"} for n in range(2500)]
    project.write("runs.jsonl", jsonl(*runs))
    project.check("rule", type="regex", runs="runs.jsonl", pattern="yes")
    project.start().status()
    ids = [
        case["id"] for case in json.loads(client(project, "cases", "rule", "--json")[1])["cases"]
    ]
    assert ids == ["r2400", *(f"r{n}" for n in range(2500) if n != 2400)]
    monkeypatch.setenv("EB_DAEMON_SOCKET_DIR", str(project.socket_folder))
    (failed,) = api.cases("rule", failed=True, project=project.root)
    assert (failed.id, failed.state, failed.status) == ("r2400", "current", "failed")


def test_limits_and_previews_count_cases(project, tmp_path):
    project.config(FakeAgent(tmp_path / "agent").config())
    for name in "abc":
        project.write(f"{name}.md", "fine")
    project.check("judge", type="harness_judge", for_each="*.md", instructions="@cost 0.1\n{file}")
    project.start().status()
    _, said = client(project, "run", "--stale", "--max-runs", "1")
    assert "2 cases of 1 check were left out, because the limit on runs is 1: judge" in said
    assert "3 cases: 2 stale, 1 passed" in said
    assert client(project, "cases", "judge")[0] == 1
    _, said = client(project, "run", "judge", "--dry-run")
    assert "judge  3 cases: " in said
    assert "Would run 3 cases of 1 check. Last time, 1 of them took " in said
