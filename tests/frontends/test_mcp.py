import pytest
from mcp import Client, StdioServerParameters

from tests.support.fake_agent import FakeAgent
from tests.support.pages import pages_check
from tests.support.project import Sandbox
from tests.support.rules import jsonl
from tests.support.shown import EB_CLIENT, slow_check, todo_check

pytestmark = pytest.mark.anyio


def agent(project, **options):
    server = StdioServerParameters(
        command=EB_CLIENT, args=["mcp"], cwd=project.root, env=project.env
    )
    return Client(server, **options)


async def answer(client, tool, error=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == error, result
    [content] = result.content
    return content.text


async def test_an_agent_sees_a_failure_looks_into_it_and_sees_it_fixed(project):
    project.write("notes.txt", "TODO")
    todo_check(project)
    project.script("chatty", "print('first' + 'x' * 50_000 + 'last')", trigger="manual")
    project.start()
    async with agent(project) as client:
        tools = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
        assert tools.pop("run") is None
        assert sorted(tools) == ["cases", "explain", "output", "status"]
        assert all(each.read_only_hint for each in tools.values())

        assert "no_todo failed\n    notes.txt:1:1: unfinished" in await answer(client, "status")
        assert "notes.txt" in await answer(client, "explain", check="no_todo")
        assert "Did you mean" in await answer(client, "output", error=True, check="no_tood")
        project.write("notes.txt", "done")
        assert (await answer(client, "status")).startswith("STALE  1 stale, 1 passed")
        assert (await answer(client, "run", stale=True)).startswith("PASS")

        output = await answer(client, "output", check="chatty")
        assert ("first" in output, output.endswith("last"), len(output) < 4200) == (True,) * 3

        slow_check(project)
        assert (await answer(client, "status", timeout_seconds=0.1)).startswith("RUNNING")


async def test_the_server_outlives_daemons_and_serves_older_clients(project):
    project.script("fine", "pass")
    async with agent(project, mode="legacy") as client:
        for _ in range(2):
            assert "eb-daemon start" in await answer(client, "status", error=True)
            daemon = project.start()
            assert (await answer(client, "status")).startswith("PASS")
            daemon.stop()


async def test_a_mistyped_argument_or_tag_is_an_error_and_runs_nothing(project):
    project.script("fine", "pass", tags=["quick"])
    daemon = project.start()
    async with agent(project) as client:
        refusal = await answer(client, "run", error=True, check="fine")
        assert "no argument 'check'" in refusal
        assert "It takes: checks, tags" in refusal
        assert "no argument 'tag'" in await answer(client, "status", error=True, tag="quick")
        assert "Did you mean 'quick'?" in await answer(client, "run", error=True, tags=["quik"])
        assert "tag 'slow'" in await answer(client, "status", tags=["quick", "slow"])
    assert daemon.verdict("fine")["cause"]["kind"] == "new"


async def test_status_puts_new_failures_before_old_ones(project):
    project.script("a_old", "raise SystemExit('as ever')")
    daemon = project.start()
    daemon.status()
    daemon.call("baseline", name="session", turn=True)
    project.script("z_new", "raise SystemExit('just now')")
    async with agent(project) as client:
        summary, since, *lines = (await answer(client, "status")).splitlines()
        assert "No baseline 'x'" in await answer(client, "status", error=True, since="x")
    assert summary == "FAIL  2 failed"
    assert since.startswith("Since the turn that began at ")
    assert since.endswith(": 1 new failure, 1 failing as before")
    assert [line for line in lines if not line.startswith(" ")] == [
        "✗ z_new is new and fails: just now",
        "The rest:",
        "✗ a_old failed: as ever",
    ]


async def test_run_answers_in_time_with_what_is_still_going(project):
    slow_check(project)
    project.start()
    async with agent(project) as client:
        assert "Still going after 0.1 s: slow." in await answer(client, "run", timeout_seconds=0.1)
        project.write("go", "")
        assert (await answer(client, "status")).startswith("PASS")


async def test_run_keeps_to_the_limits_on_spending(project, tmp_path):
    fake = FakeAgent(tmp_path / "agent")
    project.config(fake.config())
    for name in "abc":
        project.check(name, type="harness_judge", instructions="Look.")
    project.start()
    async with agent(project) as client:
        plan = await answer(client, "run", stale=True, max_runs=2, dry_run=True)
        assert (plan.startswith("Would run 2 checks."), fake.calls) == (True, [])
        assert "3 checks were left out" in await answer(client, "run", stale=True, max_cost=0)
        assert "1 check was left out" in await answer(client, "run", stale=True, max_runs=2)
        await answer(client, "run", error=True, stale=True, max_cost=-1)
    assert len(fake.calls) == 2


async def test_cwd_chooses_a_worktrees_own_daemon(project):
    project.config("[core]\n")
    project.script("where", "import os; print(os.getcwd())")
    for command in ("init", "add .", "commit -m first", "worktree add --detach ../other"):
        project.git(*command.split())
    project.start()
    with Sandbox(project.root.parent / "other") as other:
        async with agent(project) as client:
            assert "Nothing was checked" in await answer(client, "run", error=True, cwd="../other")
            assert "must be a folder" in await answer(client, "status", error=True, cwd="nowhere")
            other.start().status()
            printed = await answer(client, "output", check="where", cwd=str(other.root))
            assert printed.endswith(str(other.root))


async def test_an_agent_pages_through_cases_and_asks_about_one(project):
    pages_check(project, {"a": "ok", "b": "bad"})
    project.write("runs.jsonl", jsonl(*({"id": f"r{n}", "output": "yes"} for n in range(50))))
    project.check("rule", type="regex", runs="runs.jsonl", pattern="yes")
    project.start()
    async with agent(project) as client:
        assert "2 cases: 1 failed, 1 passed" in await answer(client, "status")
        failed = await answer(client, "cases", check="pages", failed=True)
        assert failed.splitlines()[1:] == ["✗ b.md failed", "    b.md:1: is bad"]
        assert (await answer(client, "cases", check="rule")).endswith("12 more, from `offset` 38")
        assert (await answer(client, "cases", check="rule", offset=38)).endswith("r49 passed")
        assert "saw a.md" in await answer(client, "output", check="pages", case="a.md")
        assert "Case a.md of" in await answer(client, "explain", check="pages", case="a.md")
        plan = await answer(client, "run", checks=["pages"], case="a.md", dry_run=True)
        assert plan.startswith("Would run 1 case of 1 check.")
