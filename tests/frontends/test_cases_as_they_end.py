"""Each front end shows a case's failure, and how far its check has got, while others still run."""

import re

import pytest

from tests.frontends.test_hook_turns import Agent
from tests.frontends.test_live import live_view
from tests.frontends.test_lsp import HINT, editor_on, errors
from tests.frontends.test_mcp import agent, answer
from tests.support.daemon import eventually
from tests.support.pages import ODD, pages_check
from tests.support.shown import EB_CLIENT
from tests.support.terminal import Terminal
from tests.support.triage import Triage
from tests.support.watching import Gate

EB = EB_CLIENT.removesuffix("-client")
WARNING = 2
READ_CASE = "import json, sys\ntext = open(json.load(open(sys.argv[1]))['case']).read()"
HALF_WAY = re.compile(r"pages +█{10}░{6} 2/3, 1 failing")


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)


def held_pages(project, gate, pages, **fields):
    """A page that says `wait`, as `z.md` does, is held at the gate."""
    first = f"{READ_CASE}\nif text == 'wait':\n    {gate.line}\n    sys.exit()\n"
    project.config("[core]\nmax_parallel_checks = 2\n")
    pages_check(project, {**pages, "z": "wait"}, first, **fields)


@pytest.mark.parametrize("command", ["eb run", "eb-client run pages"])
def test_a_run_shows_a_bar_and_each_failure_as_text(project, gate, command):
    held_pages(project, gate, {"a": "ok", ODD: "\x1b[2Jbad"}, trigger="manual")
    program, *arguments = command.split()
    if program == "eb-client":
        project.start()
    argv = [EB if program == "eb" else EB_CLIENT, *arguments]
    with Terminal(argv, project.root, project.env, columns=200) as terminal:
        screen = terminal.until(HALF_WAY, "✗ pages -a\\n\\x1b[31m'`<b>&]]>.md")
        assert ("FAIL" in screen, b"\x1b[2J" in terminal.raw) == (False, False)
        gate.await_arrival()
        gate.release()
        assert (terminal.finish(), "█" in terminal.text) == (1, False)


def test_waiting_shows_what_failed_before_it_began_and_a_pipe_gets_none_of_it(project, gate):
    held_pages(project, gate, {"a": "ok", "b": "bad"})
    daemon = project.start()
    eventually(lambda: daemon.call("status")["checks"][0]["status"] == "failed")
    piped = project.cli("eb-client", "status", "--timeout", "0.1")
    assert (piped.returncode, piped.stderr) == (3, "")
    with Terminal([EB_CLIENT, "status", "--wait"], project.root, project.env) as terminal:
        terminal.until("✗ pages b.md (b.md:1): is bad", "Running pages", "1 failing")
        gate.await_arrival()
        gate.release()
        assert (terminal.finish(), terminal.text.count("✗ pages b.md")) == (1, 1)


def test_a_terminal_is_not_flooded_when_every_case_fails(project):
    triage = Triage(project, [f"row{number}" for number in range(150)], counts=False)
    triage.prompt(**{f"row{number}": "no" for number in range(150)})
    said = project.cli("eb", "run").stderr
    assert (said.count("✗ triage row"), said.count("More than 100 cases of triage")) == (100, 1)


def test_the_live_view_has_a_bar_the_failures_so_far_and_a_list_of_cases(project, gate):
    held_pages(project, gate, {"a": "ok", "b": "[bold]bad"}, trigger="manual")
    project.start().status()
    with live_view(project) as terminal:
        terminal.until("STALE")
        terminal.press("r")
        terminal.until(HALF_WAY, "│ b.md  ", "b.md:1  is [bold]bad", "1 │ [bold]bad")
        terminal.press("c")
        terminal.until("pages: cases", "✗ b.md failed", "✓ a.md passed", "● z.md running")


def test_an_editor_gets_every_failing_case_while_another_still_runs(project, gate):
    names = [f"p{number:02}" for number in range(25)]
    held_pages(project, gate, dict.fromkeys(names, "bad"))
    project.start()
    with editor_on(project, window={"workDoneProgress": True}) as editor:
        files = [project.root / f"{name}.md" for name in names]
        editor.until(lambda: all(errors(editor, file) for file in files))
        editor.until(lambda: "25 failing" in str(editor.params_of("$/progress")))
        project.write("p00.md", "ok")
        editor.until(lambda: not editor.on(files[0]))
        project.write("p01.md", "wait")
        editor.until(lambda: [each["severity"] for each in editor.on(files[1])] == [HINT])
        assert [each["message"] for each in errors(editor, files[24])] == ["is bad"]


def test_a_failing_case_that_the_pass_rate_allows_is_a_warning(project):
    pages_check(project, {"a": "ok", "b": "bad"}, min_pass_rate=0.5)
    project.start().status()
    with editor_on(project) as editor:
        [diagnostic] = editor.until(lambda: editor.on(project.root / "b.md"))
        assert (diagnostic["severity"], diagnostic["message"]) == (WARNING, "is bad")


def test_the_hook_names_each_case_that_the_turn_broke_however_long_the_names(project):
    names = [f"{'long_' * 20}{number}" for number in range(8)]
    project.script("quiet", f"{READ_CASE}\nassert not text", for_each="*.txt")
    for name in names:
        project.write(f"{name}.txt", "")
    project.write("old.txt", "failing")
    project.start().status()
    (turn := Agent(project)).begin()
    for name in names:
        project.write(f"{name}.txt", "broken")
    feedback, _ = turn.end()
    assert re.findall(r"(?m)^    ✗ (\S+)\.txt", feedback) == names


@pytest.mark.anyio
async def test_an_agent_lists_the_cases_that_got_worse_and_reads_one(project):
    triage = Triage(project)
    triage.add_judges()
    triage.prompt(a="no")
    pages_check(project, {"a": "bad"})
    daemon = project.start()
    async with agent(project) as client:
        refusal = await answer(client, "cases", error=True, check="triage", change="worse")
        assert "no baseline" in refusal
        await answer(client, "run", stale=True)
        daemon.status()
        daemon.call("baseline")
        triage.prompt(a="no", c="\x1b[2Jnever")
        await answer(client, "run", stale=True)
        daemon.status()
        listed = await answer(client, "cases", check="triage", change="worse")
        assert re.findall(r"(?m)^✗ (\w) .*\(worse\)$|^[✗✓]", listed) == ["c"]
        read = (await answer(client, "cases", check="triage", case="c")).splitlines()
        assert read[2:6] == [
            *("    input: c", "    expected: yes"),
            *("    output: \\x1b[2Jnever", "    was: yes"),
        ]
        assert [line.split(":")[0] for line in read[6:]] == [
            *("    holds failed", "    rule failed", "    defined at rows.csv")
        ]
        assert "saw a.md" in await answer(client, "cases", check="pages", case="a.md")
        assert "Did you mean" in await answer(client, "cases", True, check="pages", case="a.m")
    result = project.cli("eb-client", "cases", "triage", "--worse", "--details")
    assert result.stdout.splitlines()[:8] == read[:8]
    assert project.cli("eb-client", "cases", "triage", "--search", "NEVER").stdout.count("✗") == 1


def test_the_hook_says_that_more_may_break_in_a_check_that_has_not_finished(project, gate):
    held_pages(project, gate, {"a": "ok"})
    project.write("z.md", "ok")
    (daemon := project.start()).status()
    (turn := Agent(project)).begin()
    project.write("z.md", "wait")
    project.write("a.md", "bad")
    eventually(lambda: daemon.call("status")["checks"][0]["cases"]["failed"])
    feedback, notice = turn.end("--timeout", "0.1")
    assert "✗ pages got worse, and has not finished\n    1 case got worse:" in feedback
    assert notice == "1 check had not finished after 0.1 s."
