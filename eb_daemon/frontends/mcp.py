"""A Model Context Protocol server that gives coding agents the verdicts, briefly."""

import os
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import Tool, ToolAnnotations
from pydantic import Field

from eb_daemon import __version__
from eb_daemon.client import plain, wording
from eb_daemon.client.batches import batch_lines, plan_lines
from eb_daemon.client.cases import counts_line, listed_lines, request_for, why_none
from eb_daemon.client.connection import NoDaemon, Refused
from eb_daemon.client.explanation import explanation_lines
from eb_daemon.client.tags import describe_unmatched, unmatched_tags
from eb_daemon.client.worktrees import NotWatched, locate
from eb_daemon.frontends.async_client import ask
from eb_daemon.frontends.brief import MAX_LINES, brief, brief_status

if TYPE_CHECKING:
    from eb_daemon.client.messages import CasesRequest, CheckOutput, RunRequest, Status

Result = TypeVar("Result")

_INSTRUCTIONS = (
    "A daemon reruns this project's eval checks whenever their inputs change. After editing, call "
    "`status`: it covers every write made so far, so `run` is not needed to pick up an edit."
)
_TIMEOUT_SECONDS = 50
"""Under the 60 seconds after which Codex, by default, gives up on a call."""
_OUTPUT_CHARACTERS = 4000
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)

Check = Annotated[str, Field(description="A check's id.")]
Case = Annotated[str | None, Field(description="The id of one of the check's cases.")]
Checks = Annotated[tuple[str, ...], Field(description="Only the checks with these ids.")]
Tags = Annotated[tuple[str, ...], Field(description="Only the checks with one of these tags.")]
Cwd = Annotated[
    str | None, Field(description="Your working folder. Give it when you are in a git worktree.")
]
Since = Annotated[
    str | None, Field(description="A baseline's name. By default the newest, if any.")
]
Timeout = Annotated[float, Field(ge=0, le=3600, description="Then answer with what is known.")]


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


async def _answered(request: Awaitable[Result]) -> Result:
    try:
        return await request
    except (NoDaemon, Refused) as error:
        raise ToolError(str(error)) from None


def _root(start: str, cwd: str | None) -> str:
    folder = os.path.join(start, cwd or "")
    if cwd and not os.path.isdir(folder):
        raise ToolError(f"`cwd` must be a folder, and {cwd!r} is none.")
    try:
        return locate(folder)
    except NotWatched as error:
        raise ToolError(str(error)) from None


async def _verdicts(root: str, status: "Status", tags: tuple[str, ...], *notes: str) -> str:
    if unmatched := unmatched_tags(tags, status):
        warning = describe_unmatched(unmatched, await _answered(ask(root, "status", look=False)))
        if not status["checks"]:
            raise ToolError(brief([warning]))
        notes = (*notes, warning)
    lines = brief_status(status, MAX_LINES - len(notes)).split("\n")
    return brief([*lines, *notes])


async def _read_case(root: str, check: str, case: str, since: str | None) -> str:
    """`output` comes first, since it refuses a case that there is not, and suggests another."""
    printed = await _answered(ask(root, "output", check=check, case=case))
    request = ask(root, "cases", check=check, case=case, details=True, since=since or True)
    lines: list[str] = []
    for found in (await _answered(request))["cases"]:
        lines += listed_lines(found, plain.unpainted)
        lines += [f"    defined at {wording.place(found['source'])}"] if found["source"] else []
        if "output" not in found and (printed["stdout"] or printed["stderr"]):
            lines += _output_lines(printed, _OUTPUT_CHARACTERS)[1:]
    return "\n".join(lines)


def _output_lines(captured: "CheckOutput", limit: int) -> list[str]:
    stdout, stderr = _ends(captured["stdout"], limit), _ends(captured["stderr"], limit)
    cut: CheckOutput = {**captured, "stdout": stdout, "stderr": stderr, "prompt": None}
    return list(plain.output_lines(cut, plain.unpainted))


def _still_going(status: "Status", seconds: float) -> list[str]:
    names = [v["check_id"] for v in status["checks"] if v["state"] in ("queued", "running")]
    advice = "They carry on: call `status` for their verdicts, since `run` would start them over."
    return [f"Still going after {seconds:g} s: {wording.some(names, 5)}.", advice] if names else []


def serve(start: str) -> None:
    """`start` is the folder whose project is meant when a call has no `cwd`."""
    server = _StrictServer(
        "eb-daemon", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING"
    )

    @server.tool(annotations=_READS, structured_output=False)
    async def status(
        checks: Checks = (),
        tags: Tags = (),
        wait: Annotated[bool, Field(description="Wait for checks that are running.")] = True,
        timeout_seconds: Timeout = _TIMEOUT_SECONDS,
        since: Since = None,
        cwd: Cwd = None,
    ) -> str:
        """The verdicts after every edit so far: new failures first, with reasons and locations."""
        root = _root(start, cwd)
        request = ask(
            root,
            "status",
            checks=checks,
            tags=tags,
            wait=wait,
            timeout_seconds=timeout_seconds,
            since=since or True,
        )
        return await _verdicts(root, await _answered(request), tags)

    @server.tool(annotations=_READS, structured_output=False)
    async def cases(
        check: Check,
        failed: Annotated[bool, Field(description="Only those that failed or errored.")] = False,
        search: Annotated[
            str | None,
            Field(max_length=1000, description="Text in an id, reason, input or output."),
        ] = None,
        change: Annotated[
            Literal["worse", "better"] | None,
            Field(description="Only those that got so since the baseline, as in this turn."),
        ] = None,
        since: Since = None,
        case: Annotated[
            str | None, Field(description="Read this one: its place, input, output and grades.")
        ] = None,
        offset: Annotated[int, Field(ge=0, le=2**32, description="Skip this many.")] = 0,
        cwd: Cwd = None,
    ) -> str:
        """List a check's cases, such as its tests or rows, with failures first, or read one."""
        root = _root(start, cwd)
        if case is not None:
            return await _read_case(root, check, case, since)
        request: CasesRequest = {**request_for(check, failed=failed), "search": search}
        request["offset"], request["limit"] = offset, MAX_LINES
        request["change"], request["since"] = change, since or True
        page = await _answered(ask(root, "cases", **request))
        if change and "since" not in page:
            raise ToolError("There is no baseline to compare with. `eb-client baseline` takes one.")
        (verdict,) = (await _answered(ask(root, "status", checks=[check])))["checks"]
        if why := why_none(verdict):
            raise ToolError(why)
        lines = [counts_line(verdict, plain.unpainted)]
        for each in page["cases"]:
            if len(lines) + len(more := list(listed_lines(each, plain.unpainted))) >= MAX_LINES:
                break
            lines, offset = lines + more, offset + 1
        if offset < page["total"]:
            lines.append(f"… and {page['total'] - offset} more, from `offset` {offset}")
        return brief(lines)

    @server.tool(annotations=_READS, structured_output=False)
    async def explain(check: Check, case: Case = None, cwd: Cwd = None) -> str:
        """Why a check last ran, and which files it depends on."""
        explanation = await _answered(ask(_root(start, cwd), "explain", check=check, case=case))
        return brief(explanation_lines(explanation, plain.unpainted))

    @server.tool(annotations=_READS, structured_output=False)
    async def output(
        check: Check,
        case: Case = None,
        max_characters: Annotated[
            int, Field(ge=100, le=100_000, description="A stream.")
        ] = _OUTPUT_CHARACTERS,
        cwd: Cwd = None,
    ) -> str:
        """What a check printed when it last ran. Long output loses its middle."""
        captured = await _answered(ask(_root(start, cwd), "output", check=check, case=case))
        return "\n".join(_output_lines(captured, max_characters))

    @server.tool(structured_output=False)
    async def run(
        checks: Checks = (),
        tags: Tags = (),
        case: Case = None,
        stale: Annotated[bool, Field(description="The stale checks.")] = False,
        failed: Annotated[bool, Field(description="The checks that failed or errored.")] = False,
        max_runs: Annotated[
            int | None, Field(ge=0, le=10**9, description="This many runs at most. A case is one.")
        ] = None,
        max_cost: Annotated[
            float | None,
            Field(ge=0, le=10**9, description="Start no judge that would exceed these dollars."),
        ] = None,
        dry_run: Annotated[
            bool, Field(description="Only say what would run, and what it last cost.")
        ] = False,
        timeout_seconds: Timeout = _TIMEOUT_SECONDS,
        cwd: Cwd = None,
    ) -> str:
        """Run checks again and wait; with no choice, all but the manual ones.

        Stale checks are often LLM judges, which take time and cost money.
        """
        root = _root(start, cwd)
        request: RunRequest = {
            "checks": checks,
            "tags": tags,
            "case": case,
            "stale": stale,
            "failed": failed,
            "max_runs": max_runs,
            "max_cost_usd": max_cost,
            "timeout_seconds": timeout_seconds,
            "batch": os.urandom(8).hex(),
        }
        if dry_run:
            plan = await _answered(ask(root, "plan", **request))
            lines, count = list(plan_lines(plan, plain.unpainted)), len(plan["checks"])
            return brief([*lines[count:], *lines[:count]])  # The total first: no cut may lose it.
        answer = await _answered(ask(root, "run", **request))
        spent = batch_lines(answer["batch"])
        return await _verdicts(root, answer, tags, *spent, *_still_going(answer, timeout_seconds))

    server.run("stdio")


def _ends(text: str, limit: int) -> str:
    """Mostly the end, where a failure's cause tends to be."""
    if len(text) <= limit:
        return text
    head = limit // 4
    return f"{text[:head]}\n… {len(text) - limit} characters left out …\n{text[head - limit :]}"
