import json

import pytest
from mcp import Client, StdioServerParameters

from tests.support.shown import EB_CLIENT, REPOSITORY, slow_check, todo_check

pytestmark = pytest.mark.anyio


def agent(project, **options):
    settings = json.loads((REPOSITORY / "config/agents/mcp.json").read_text())
    args = settings["mcpServers"]["eb-daemon"]["args"]
    server = StdioServerParameters(command=EB_CLIENT, args=args, cwd=project.root, env=project.env)
    return Client(server, **options)


async def answer(client, tool, error=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == error, result
    [content] = result.content
    return content.text


async def test_an_agent_sees_a_failure_looks_into_it_and_sees_it_mended(project):
    project.write("notes.txt", "TODO")
    todo_check(project)
    project.script("chatty", "print('first' + 'x' * 50_000 + 'last')", trigger="manual")
    project.start()
    async with agent(project) as client:
        tools = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
        assert tools.pop("run") is None
        assert sorted(tools) == ["explain", "output", "status"]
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
