import re

import pytest

from tests.support.fake_agent import FakeAgent
from tests.support.pages import pages_check
from tests.support.shown import EB_CLIENT, slow_check, todo_check
from tests.support.terminal import Terminal


def live_view(project, **size):
    return Terminal([EB_CLIENT, "watch", "--note", "Try [this]"], project.root, project.env, **size)


@pytest.fixture
def daemon(project):
    project.write("notes.txt", "done")
    project.script("a_fine", "pass")
    todo_check(project)
    daemon = project.start()
    daemon.status()
    return daemon


def test_a_failure_comes_to_the_top_with_its_line_and_is_seen_fixed(project, daemon):
    with live_view(project) as terminal:
        terminal.until("PASS", "2 passed", "Try [this]")
        project.write("notes.txt", "a [bold]TODO[/x]")
        screen = terminal.until("FAIL", "broke  no_todo", "1 │ a [bold]TODO[/x]", "▌✗ failed")
        assert screen.index("no_todo") < screen.index("a_fine")
        assert terminal.colour_of("✗ failed") == "red"
        project.write("notes.txt", "done")
        terminal.until("PASS", "fixed  no_todo  notes.txt")
        slow_check(project)
        terminal.until("RUNNING", "● running slow", "first run")
        terminal.press("r")
        terminal.press("q")
        assert terminal.finish() == 0


def test_after_a_baseline_new_failures_are_told_from_old_ones(project, daemon):
    project.script("a_old", "raise SystemExit('as ever')")
    daemon.status()
    with live_view(project) as terminal:
        terminal.until("FAIL", without=["Since"])
        daemon.call("baseline")
        terminal.until("Since the baseline 'default'", "no new failure, 1 failing as before")
        project.write("notes.txt", "TODO")
        both_rows = re.compile(r"✗ failed +no_todo .* new .*\n.*✗ failed +a_old .* old ")
        screen = terminal.until("1 new failure, 1 failing as before", both_rows)
        rows = re.findall(r"✗ failed +(\w+) .* (new|old) ", screen)
        assert rows == [("no_todo", "new"), ("a_old", "old")]


def test_the_view_ends_with_its_terminal_even_if_no_signal_says_so(project, daemon):
    with live_view(project) as terminal:
        terminal.until("PASS")
        terminal.hang_up()
        assert terminal.process.wait(30) == 129


def test_keys_filter_page_and_run(project, daemon):
    project.script("manual", r"print('[red]\x1b[2Jplain')", trigger="manual")
    with live_view(project) as terminal:
        terminal.until("STALE", "▌? stale")
        terminal.press("s")
        terminal.until("PASS")
        terminal.press("j")
        terminal.until("▌✓ passed  manual")
        terminal.press("o")
        terminal.until("manual: output", "[red]\\x1b[2Jplain")
        terminal.press("q")
        terminal.until("PASS", without=["manual: output"])
        terminal.press("/todo\r")
        terminal.until("1 of 3", without=["a_fine"])
        for key, page in (("e", "Inputs are exact"), ("h", "passed  first run"), ("?", "Keys")):
            terminal.press(key)
            terminal.until(page)
            terminal.press("q")
            terminal.until("1 of 3")
        terminal.press("r")
        terminal.until("manual run")
        terminal.press("\x1b")
        terminal.until("a_fine", without=["1 of 3"])
    assert daemon.verdict("no_todo")["cause"]["kind"] == "requested"


def test_verdicts_vanish_with_the_daemon_and_return_with_the_next(project, daemon):
    with live_view(project, columns=60, rows=16) as terminal:
        terminal.until("PASS")
        daemon.kill()
        terminal.until("NO DAEMON", without=["passed"])
        terminal.press("a")
        project.write("eval_checks/broken.yaml", "id: [")
        project.start()
        terminal.until("BROKEN", "eval_checks/broken.yaml", without=["NO DAEMON"])


def test_no_color_is_honoured(project, daemon):
    project.env["NO_COLOR"] = "1"
    project.write("notes.txt", "TODO")
    with live_view(project) as terminal:
        terminal.until("FAIL", "quit")
        cells = [cell for row in terminal.screen.buffer.values() for cell in row.values()]
    assert {colour for cell in cells for colour in (cell.fg, cell.bg)} == {"default"}


@pytest.mark.parametrize("rows", [10, 16])
def test_warnings_leave_room_for_checks_in_a_small_pane(project, daemon, rows):
    project.write("runs.jsonl", '{"output": "", "cost_usd": "n/a"}')
    for name in "xyz":
        project.check(name, type="length", runs="runs.jsonl", max=1)
    project.write("notes.txt", "TODO")
    with live_view(project, columns=40, rows=rows) as terminal:
        terminal.until("warning", "▌✗ failed")


def test_what_judges_cost_is_summed(project, tmp_path):
    project.config(FakeAgent(tmp_path / "agent").config())
    for name in "ab":
        project.check(name, type="harness_judge", instructions="@cost 0.25")
    project.start().call("run", stale=True)
    with live_view(project) as terminal:
        terminal.until("judges: 2,000 tokens, $0.50", "1,000 tokens, $0.25")


def test_a_check_with_cases_is_one_row_with_their_counts(project):
    pages_check(project, {"a": "ok", "b": "bad"})
    project.start().status()
    with live_view(project) as terminal:
        terminal.until("FAIL", "▌✗ failed", "2 cases: 1 failed, 1 passed", "1 │ bad")
