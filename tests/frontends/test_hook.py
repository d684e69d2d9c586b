"""The hook with no baseline, as when the daemon was started during the turn."""

import json

import pytest

from tests.support.shown import slow_check, todo_check


def stop(project, *args, **event):
    event = {"hook_event_name": "Stop", "session_id": "1", "stop_hook_active": False, **event}
    result = project.cli("eb-client", "hook", *args, input=json.dumps(event))
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout or "{}")


def test_an_edit_made_just_before_stopping_blocks_once(project):
    args = ["--timeout", "120"]
    project.write("notes.txt", "done")
    todo_check(project)
    project.start()
    assert stop(project, *args) == {}
    project.write("notes.txt", "TODO")
    answer = stop(project, *args)
    assert answer["decision"] == "block"
    assert "no_todo failed\n    notes.txt:1:1: unfinished" in answer["reason"]
    assert stop(project, *args, stop_hook_active=True) == {}


def test_an_event_that_neither_begins_nor_ends_a_turn_blocks_nothing(project):
    project.script("bad", "raise SystemExit(1)")
    project.start()
    for name in ("PreToolUse", "PostToolUse", "SubagentStop", ["Stop"]):
        result = project.cli("eb-client", "hook", input=json.dumps({"hook_event_name": name}))
        assert (result.returncode, result.stdout) == (1, "")
        assert f"does not answer the event {name!r}" in result.stderr


def test_without_a_daemon_the_user_hears_that_nothing_was_checked(project):
    project.script("bad", "raise SystemExit(1)")
    project.env["EVAL_BANANA_HARNESS_AGENT"] = "codex"  # As a user may, who is no judge.
    [(field, message)] = stop(project).items()
    assert (field, "Nothing was checked. No daemon" in message) == ("systemMessage", True)


def test_no_daemon_is_started_outside_a_project(project, tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    assert "Nothing was checked" in stop(project, "--start", cwd=str(folder))["systemMessage"]
    assert not any(folder.iterdir())


def test_stale_checks_and_tolerated_failures_do_not_block(project):
    project.config("[core]\npass_threshold = 0.5\n")
    project.script("manual", "pass", trigger="manual")
    project.start()
    assert stop(project) == {}
    project.script("bad", "raise SystemExit(1)")
    assert stop(project) == {}
    project.script("worse", "raise SystemExit(1)")
    assert stop(project)["decision"] == "block"


def test_a_broken_definition_blocks(project):
    project.write("eval_checks/broken.yaml", "id: [")
    project.start()
    assert "eval_checks/broken.yaml" in stop(project)["reason"]


def test_a_check_that_outlasts_the_wait_is_reported_to_the_user(project):
    slow_check(project)
    project.start()
    answer = stop(project, "--timeout", "0.1")
    assert answer == {"systemMessage": "1 check had not finished after 0.1 s."}


def test_an_agent_that_wandered_off_still_answers_to_its_project(project):
    project.script("bad", "raise SystemExit(1)")
    project.start()
    assert stop(project, cwd="/").keys() == {"systemMessage"}
    project.env["CLAUDE_PROJECT_DIR"] = str(project.root)
    assert stop(project, cwd="/")["decision"] == "block"


def test_the_reason_stays_short(project):
    for number in range(25):
        project.script(f"bad_{number}", "raise SystemExit('x' * 5000)")
    project.start()
    reason = stop(project)["reason"]
    assert "25 failed" in reason
    assert len(reason) < 10_000


@pytest.mark.parametrize(
    ("args", "event"), [(["--tiemout"], "{}"), ([], "{"), ([], "[]"), ([], "{}")]
)
def test_a_mistake_never_exits_with_the_status_that_blocks(project, args, event):
    result = project.cli("eb-client", "hook", *args, input=event)
    assert (result.returncode, result.stdout) == (1, "")
    assert "eb-client" in result.stderr


def test_the_user_is_told_of_a_tag_that_no_check_has(project):
    project.script("bad", "raise SystemExit(1)", tags=["quick"])
    project.start()
    message = "eb-client hook: No check has the tag 'quik'. Did you mean 'quick'?"
    assert stop(project, "--tag", "quik") == {"systemMessage": message}
    answer = stop(project, "--tag", "quik", "--tag", "quick")
    assert (answer["decision"], answer["systemMessage"]) == ("block", message)
