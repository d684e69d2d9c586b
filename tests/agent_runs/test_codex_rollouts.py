"""The rollout files that Codex saves."""

import pytest

from eb_daemon.agent_runs.logs.zstandard import ZstdFile
from eb_daemon.agent_runs.record import duration_of
from tests.support.damage import variants
from tests.support.logs import Followed
from tests.support.rules import jsonl


def line(kind, second=0, **payload):
    return {"timestamp": f"2026-01-05T10:00:{second:02}.000Z", "type": kind, "payload": payload}


def event(kind, second=0, **fields):
    return line("event_msg", second, type=kind, **fields)


def item(kind, second=0, **fields):
    return line("response_item", second, type=kind, **fields)


def completed(kind, **fields):
    return event("item_completed", item={"type": kind, **fields})


def says(text, second=0, role="assistant", **fields):
    content = [{"type": "output_text", "text": text}]
    return item("message", second, role=role, content=content, **fields)


def calls(name, id="c1", **fields):
    return item("function_call", name=name, arguments='{"cmd": "ls"}', call_id=id, **fields)


def used(total, last):
    usage = {"input_tokens": last - 1, "output_tokens": 1}
    return event("token_count", info={"total_token_usage": {"n": total}, "last_token_usage": usage})


META, PROMPT = line("session_meta", id="s1"), event("user_message", message="Go.")


def begun(id="t1"):
    return [event("task_started", turn_id=id), line("turn_context"), PROMPT]


def turn(*lines, id="t1"):
    end = event("task_complete", turn_id=id, last_agent_message="Done.", duration_ms=1500)
    return [*begun(id), *lines, says("Done."), end]


def names(run):
    return [made.name for made in run.tool_calls]


TWO_TURNS = [
    META,
    *turn(used(10, 10), calls("exec_command"), item("function_call_output"), used(25, 15)),
    *turn(used(25, 15), PROMPT, used(45, 20), id="t2"),
]


def test_each_turn_is_a_run_with_its_own_figures(read):
    first, second = read(jsonl(*TWO_TURNS))
    assert (first.id, first.status, first.output, first.seconds) == ("s1", "success", "Done.", 1.5)
    assert [made.parsed_arguments for made in first.tool_calls] == [{"cmd": "ls"}]
    assert (first.tokens, second.tokens, names(second)) == (25, 20, [])
    assert first.tool_calls_recorded and second.tool_calls_recorded


def test_a_compressed_rollout_is_read(read, tmp_path):
    with ZstdFile(tmp_path / "packed", "w") as file:
        file.write(jsonl(*TWO_TURNS).encode())
    data = (tmp_path / "packed").read_bytes()
    assert read(data, "a.jsonl.zst") == read(jsonl(*TWO_TURNS))
    assert "is not a whole Zstandard archive" in read(data[:-9], "a.jsonl.zst")[0].output


ON_SERVER = {"server": "my-bill", "tool": "refund", "arguments": {}}
SEARCHED = event("web_search_end", call_id="w1", query="a")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([item("custom_tool_call", name="apply_patch", input="x")], ["apply_patch"]),
        ([item("local_shell_call", action={"command": ["ls"]})], ["local_shell"]),
        ([item("web_search_call"), item("web_search_call")], ["web_search"] * 2),
        ([SEARCHED, item("web_search_call")] * 2, ["web_search"] * 2),
        ([calls("run", "w1", namespace="web"), SEARCHED], ["web_search"]),
        ([calls("mcp__bill__refund"), calls("bill__refund")], ["mcp__bill__refund"] * 2),
        ([calls("refund", namespace="mcp__bill__")], ["mcp__bill__refund"]),
        ([calls("refund", namespace="mcp__bill")], ["mcp__bill__refund"]),
        (
            [calls("short"), event("mcp_tool_call_end", call_id="c1", invocation=ON_SERVER)],
            ["mcp__my-bill__refund"],
        ),
        ([completed("McpToolCall", id="c9", **ON_SERVER)], ["mcp__my-bill__refund"]),
        ([calls("shell"), completed("CommandExecution", id="c1")], ["shell"]),
        ([calls("shell"), event("patch_apply_end", call_id="c1")], ["shell", "apply_patch"]),
        ([calls("apply_patch"), completed("FileChange", id="c1")], ["apply_patch"]),
        ([completed("CommandExecution", id="c1", source="user_shell")], []),
        ([line("compacted", replacement_history=[calls("old")["payload"]])], []),
    ],
)
def test_each_call_counts_once(read, lines, expected):
    (run,) = read(jsonl(META, *turn(*lines)))
    assert (names(run), run.tool_calls_recorded) == (expected, True)


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        (calls("spawn_agent"), "a subagent"),
        (completed("SubAgentActivity"), "a subagent"),
        (item("custom_tool_call", name="exec", input="tools.refund()"), "a script for `exec`"),
        (item("robot_use"), '"robot_use"'),
        (event("robot_end"), '"robot_end"'),
        (completed("Extension") | {"type": "robot"}, '"robot"'),
        ({"type": "robot", "arm": 1}, '"robot"'),
        (event("exec_command_end", call_id="c0", turn_id="t0"), "an earlier turn"),
    ],
)
def test_what_may_hide_a_call_makes_that_turns_calls_unknown(read, odd, cause):
    first, second = read(jsonl(META, *turn(odd), *turn(id="t2")))
    assert (first.output, first.tool_calls_recorded) == ("Done.", False)
    assert cause in first.not_understood and second.tool_calls_recorded


def test_a_command_that_ends_in_a_later_turn_stays_with_its_own(read):
    late = event("exec_command_end", call_id="c1", turn_id="t1")
    runs = read(jsonl(META, *turn(calls("shell")), late, *turn(late, id="t2")))
    assert [(names(run), run.tool_calls_recorded) for run in runs] == [
        (["shell"], True),
        ([], True),
    ]


@pytest.mark.parametrize(
    "ending",
    [
        [event("turn_aborted", reason="interrupted")],
        [says("Done."), event("task_complete", error={"message": "x"})],
        [says("Wait.", phase="commentary"), event("task_complete", last_agent_message=None)],
        [],
    ],
)
def test_a_turn_that_ends_without_an_answer_is_an_error_with_its_calls(read, ending):
    runs = read(jsonl(META, *begun(), calls("shell"), *ending, *turn(id="t2")))
    assert [(run.status, names(run)) for run in runs] == [("error", ["shell"]), ("success", [])]


@pytest.mark.parametrize("chore", [line("compacted"), says("<user_shell_command>", role="user")])
def test_the_users_own_command_is_no_run_unless_it_has_a_prompt(read, chore):
    assert read(jsonl(META, event("task_started"), chore, event("task_complete"))) == []
    assert len(read(jsonl(META, *begun(), chore, event("task_complete")))) == 1


def test_a_fork_keeps_its_own_id(read):
    fork = line("session_meta", id="s2", forked_from_id="s1")
    assert [run.id for run in read(jsonl(fork, META, *turn(), *turn(id="t2")))] == ["s2", "s2"]


def test_a_turn_without_marks_is_judged_whenever_it_looks_finished(tmp_path):
    path, lines = tmp_path / "a.jsonl", [META, PROMPT]
    followed = Followed(path)
    for added, expected in [
        (says("Looking."), [("Looking.", [], 0)]),
        (calls("shell"), []),
        (says("Done.", 9), [("Done.", ["shell"], 9)]),
        (PROMPT, [("Done.", ["shell"], 9)]),
    ]:
        path.write_text(jsonl(*(lines := [*lines, added])))
        assert [(run.output, names(run), duration_of(run)) for run in followed.runs()] == expected


@pytest.mark.parametrize("start", [begun(), [PROMPT, says("Looking."), calls("lookup", "c0")]])
def test_a_forbidden_call_fails_while_the_turn_is_being_written(bench, start):
    bench.write("a.jsonl", jsonl(META, *turn(id="t0"), *start))
    outcome = bench.judge("tool_call", runs="a.jsonl", tool="refund", called=False)
    assert (outcome.status, outcome.details["left_out"]) == ("passed", {"unfinished": 1})
    bench.append("a.jsonl", jsonl(calls("mcp__bill__refund")))
    assert bench.outcome().details["failed"] == 1


@pytest.mark.parametrize(
    ("kind", "tool"), [("command_execution", "exec_command"), ("file_change", "apply_patch")]
)
def test_a_rule_that_forbids_a_tool_by_the_streams_name_fails_here_too(bench, kind, tool):
    bench.write("a.jsonl", jsonl(META, *turn(calls(tool))))
    assert bench.judge("tool_call", runs="a.jsonl", tool=kind, called=False).status == "failed"


def test_no_field_of_the_wrong_type_stops_the_reader(read):
    lines = turn(calls("a"), SEARCHED, completed("McpToolCall", **ON_SERVER), used(2, 2))
    for variant in variants([META, says("Go.", role="user"), *lines]):
        read(jsonl(*variant))
