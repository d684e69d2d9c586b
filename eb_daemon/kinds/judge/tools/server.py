"""The MCP server that a judge's agent starts."""

import inspect
import os
from typing import Any, get_args

import anyio
import anyio.to_thread
import msgspec
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from eb_daemon import __version__
from eb_daemon.calls.answer import BadArguments
from eb_daemon.calls.session import Session
from eb_daemon.calls.view import View
from eb_daemon.kinds.judge.tools.connection import append_to_log
from eb_daemon.model.calls import ToolCall

TOOLS: dict[str, type[ToolCall]] = {call.__struct_config__.tag: call for call in get_args(ToolCall)}
# Agents run a tool that is marked like this without asking for approval.
_READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)


def main(root: str, results: str, log: str, *named: str) -> None:
    session = Session(View(root, results), os.environ, named)
    one_at_a_time = anyio.CapacityLimiter(1)  # A read is joined with those before it.

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        append_to_log(log)
        return types.ListToolsResult(tools=[_describe(name) for name in TOOLS])

    async def call_tool(context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        text, is_error = await anyio.to_thread.run_sync(
            respond, session, log, call.name, call.arguments or {}, limiter=one_at_a_time
        )
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)

    async def serve() -> None:
        server = Server("eb", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(serve)


def respond(session: Session, log: str, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
    """The text for the model, and whether it is an error. No answer leaves before it is logged."""
    if name not in TOOLS:
        return f"There is no tool `{name}`. Use one of {', '.join(TOOLS)}.", True
    # Models write null for an argument that they do not need, and often quote numbers.
    given = {key: value for key, value in arguments.items() if value is not None}
    try:
        answer = session.ask(msgspec.convert(given, TOOLS[name], strict=False))
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        return f"{error}. `{name}` takes: {', '.join(TOOLS[name].__struct_fields__)}.", True
    except BadArguments as error:
        return str(error), True
    try:
        append_to_log(log, answer.record)
    except OSError as error:
        return f"The call could not be recorded, so it is not answered: {error.strerror}.", True
    return answer.text, answer.record.is_error


def _describe(name: str) -> types.Tool:
    call = TOOLS[name]
    schema = msgspec.json.schema(call)["$defs"][call.__name__]
    properties = {key: value for key, value in schema["properties"].items() if key != "tool"}
    return types.Tool(
        name=name,
        description=" ".join((inspect.getdoc(call) or "").split()),
        input_schema={
            "type": "object",
            "properties": properties,
            "required": [key for key in schema["required"] if key != "tool"],
            "additionalProperties": False,
        },
        annotations=_READS,
    )
