"""A Model Context Protocol server that gives coding agents the verdicts, briefly."""

from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import Tool, ToolAnnotations
from pydantic import Field

from eb_daemon import __version__
from eb_daemon.client import plain
from eb_daemon.client.connection import NoDaemon, Refused
from eb_daemon.client.tags import about_tags, idle_tags
from eb_daemon.frontends.brief import brief, brief_status
from eb_daemon.frontends.feed import ask

_INSTRUCTIONS = (
    "A daemon reruns this project's eval checks whenever their inputs change. After editing, call "
    "`status`: it covers every write made so far, so `run` is not needed to pick up an edit."
)
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)

Check = Annotated[str, Field(description="A check's id.")]
Checks = Annotated[tuple[str, ...], Field(description="Only the checks with these ids.")]
Tags = Annotated[tuple[str, ...], Field(description="Only the checks with one of these tags.")]


class _StrictServer(MCPServer[None]):
    """The SDK drops arguments that it does not know, and `run` without any runs everything."""

    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            tool.input_schema = {**tool.input_schema, "additionalProperties": False}
        return tools

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        for tool in await self.list_tools():
            known = tool.input_schema["properties"]
            if tool.name == name and (unknown := sorted(arguments.keys() - known.keys())):
                raise ToolError(
                    f"`{name}` has no argument {', '.join(map(repr, unknown))}, so nothing was "
                    f"done. It takes: {', '.join(known)}."
                )
        return await super().call_tool(name, arguments, context)


def serve(root: str) -> None:
    server = _StrictServer(
        "eb-daemon", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING"
    )

    async def call(op: str, **arguments: object) -> dict[str, Any]:
        try:
            return await ask(root, op, **arguments)
        except (NoDaemon, Refused) as error:
            raise ToolError(str(error)) from None

    async def verdicts(op: str, tags: tuple[str, ...], **arguments: object) -> str:
        answer = await call(op, tags=tags, **arguments)
        if not (idle := idle_tags(tags, answer)):
            return brief_status(answer)
        warning = brief([about_tags(idle, await call("status", look=False))])
        if not answer["checks"]:
            raise ToolError(warning)
        return f"{brief_status(answer)}\n{warning}"

    @server.tool(annotations=_READS, structured_output=False)
    async def status(
        checks: Checks = (),
        tags: Tags = (),
        wait: Annotated[bool, Field(description="Wait for checks that are running.")] = True,
        timeout_seconds: Annotated[float, Field(ge=0, le=3600)] = 50,
    ) -> str:
        """The verdicts after every edit so far: failures first, with reasons and locations."""
        waiting = {"wait": True, "timeout_seconds": timeout_seconds} if wait else {}
        return await verdicts("status", tags, checks=checks, **waiting)

    @server.tool(annotations=_READS, structured_output=False)
    async def explain(check: Check) -> str:
        """Why a check last ran, and which files it depends on."""
        explanation = await call("explain", check=check)
        return brief(plain.explanation_lines(explanation, plain.unpainted))

    @server.tool(annotations=_READS, structured_output=False)
    async def output(
        check: Check,
        max_characters: Annotated[int, Field(ge=100, le=100_000, description="A stream.")] = 4000,
    ) -> str:
        """What a check printed when it last ran. Long output loses its middle."""
        captured = await call("output", check=check)
        streams = {name: _ends(captured[name], max_characters) for name in ("stdout", "stderr")}
        return "\n".join(
            plain.output_lines({**captured, **streams, "prompt": None}, plain.unpainted)
        )

    @server.tool(structured_output=False)
    async def run(
        checks: Checks = (),
        tags: Tags = (),
        stale: Annotated[bool, Field(description="The stale checks.")] = False,
        failed: Annotated[bool, Field(description="The checks that failed or erred.")] = False,
    ) -> str:
        """Run checks again and wait; with no choice, all but the manual ones.

        Stale checks are often LLM judges, which take time and cost money.
        """
        return await verdicts("run", tags, checks=checks, stale=stale, failed=failed)

    server.run("stdio")


def _ends(text: str, limit: int) -> str:
    """Mostly the end, where a failure's cause tends to be."""
    if len(text) <= limit:
        return text
    head = limit // 4
    return f"{text[:head]}\n… {len(text) - limit} characters left out …\n{text[head - limit :]}"
