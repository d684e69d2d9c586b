"""Puts a run together from the observations of its trace."""

from collections import defaultdict
from collections.abc import Collection
from itertools import pairwise
from typing import Any

from eb_daemon.agent_runs.formats.base import identity
from eb_daemon.agent_runs.formats.langfuse.observation import Observation
from eb_daemon.agent_runs.jsontext import quoted
from eb_daemon.agent_runs.record import AgentRun, ToolCall, note_unread, seconds

_MAY_BE_TOOLS = ("SPAN", "EVENT", "CHAIN")
_LOOK_AHEAD = 200
"""How many unanswered calls of a tool are compared with each of its observations."""


def trace_run(
    name: str | None, observations: Collection[Observation], output: Any, is_whole: bool
) -> AgentRun:
    """`output` is the trace's own, if any. `is_whole` if the export has all the observations."""
    ordered = sorted(observations, key=_start)
    known = {each.id for each in ordered}
    tops = [each for each in ordered if each.parent not in known]
    replies = [each for each in ordered if each.type == "GENERATION"]
    run = AgentRun(output, id=name)
    for each in ordered:
        if each.run.not_understood:
            run.miss_calls(each.run.not_understood)
        for field in each.run.unread_fields:
            note_unread(run, field)
    # What the run came to is in its last root, or else in the model's last reply.
    for each in (*sorted(tops, key=_end)[-1:], *sorted(replies, key=_end)[-1:]):
        if each.run.status == "error" and (each in tops or run.output is None):
            run.status = "error"
        if run.output is None:
            run.output = each.run.output
    if ordered:
        run.started_at = ordered[0].run.started_at
        run.finished_at = _end_time(max(ordered, key=_end))
    _add_calls(ordered, run)
    # Observations are sent when they end, so a trace that is under way has no root yet.
    has_ended = output is not None or any(each.parent is None for each in tops)
    if gap := None if is_whole and has_ended else _gap(tops, replies):
        run.miss_calls(gap)
        run.timed = False
    else:
        _add_figures(ordered, run)
    _check_coverage(ordered, replies, run)
    return run


def _start(observation: Observation) -> float:
    return seconds(observation.run.started_at)


def _end_time(observation: Observation) -> str | None:
    return observation.run.finished_at or observation.run.started_at


def _end(observation: Observation) -> float:
    return seconds(_end_time(observation))


def _gap(tops: list[Observation], replies: list[Observation]) -> str | None:
    """A sign that a filter or the end of a page has left observations out."""
    if orphan := next((each for each in tops if each.parent), None):
        return f"an observation whose parent, {quoted(orphan.parent)}, is not in the file"
    if replies and replies[-1].run.tool_calls:
        return "a last reply that calls a tool, so the file may lack what followed"
    return None


def _check_coverage(ordered: list[Observation], replies: list[Observation], run: AgentRun) -> None:
    """Either the tools have observations of their own, or the replies show every call."""
    called = {made.name for made in run.tool_calls}
    if span := next((each for each in ordered if each.tool and each.tool not in called), None):
        run.miss_calls(f"a span that names the tool {quoted(span.tool)}, and no call of it")
    if not ordered:
        run.miss_calls("no observations. Export the trace with them")
    elif any(each.type == "TOOL" for each in ordered):
        return
    elif not replies:
        run.miss_calls("no observation of a model or a tool")
    elif bare := [each for each in replies if not each.shows_calls]:
        parents = {each.parent for each in ordered}
        leaves = (each for each in ordered if each.id not in parents)
        if any(not each.run.output and each.run.status != "error" for each in bare):
            run.miss_calls("a generation that was recorded without the model's reply")
        elif span := next((each for each in leaves if each.type in _MAY_BE_TOOLS), None):
            run.miss_calls(
                f"only the text of a reply, and an observation that may be a tool's, "
                f"{quoted(span.id)}. Give tools' observations the type `tool`"
            )


def _add_calls(ordered: list[Observation], run: AgentRun) -> None:
    """A call may show in a reply, in a generation around that one, and as a tool's observation."""
    inner: dict[str | None, set[tuple[str, bytes]]] = defaultdict(set)
    for each in ordered:
        if each.type == "GENERATION":
            inner[each.parent].update(map(identity, each.run.tool_calls))
    calls: list[tuple[Observation, ToolCall]] = []
    waiting: dict[str, list[ToolCall]] = defaultdict(list)
    for each in ordered:
        for made in each.run.tool_calls if each.type == "GENERATION" else ():
            if identity(made) not in inner.get(each.id, ()):
                calls.append((each, asked := ToolCall(made.name, made.arguments)))
                waiting[made.name].append(asked)
    for each in ordered:
        for made in each.run.tool_calls if each.type == "TOOL" else ():
            if not _take(waiting[made.name], made):
                calls.append((each, made))
    calls.sort(key=lambda found: _start(found[0]))
    run.tool_calls = tuple(made for _, made in calls)
    run.tool_calls_ordered = all(
        one is other or 0 < _start(one) < _start(other) for (one, _), (other, _) in pairwise(calls)
    )


def _take(waiting: list[ToolCall], made: ToolCall) -> bool:
    """Remove the call that `made` carries out. A tool may get more than the model gave it."""
    given = made.parsed_arguments
    for index, asked in enumerate(waiting[:_LOOK_AHEAD]):
        wanted = asked.parsed_arguments
        if type(given) is dict and given != {"input": wanted}:
            if type(wanted) is dict and not wanted.items() <= given.items():
                continue
            asked.arguments = given
        del waiting[index]
        return True
    return False


def _add_figures(ordered: list[Observation], run: AgentRun) -> None:
    """A sum that lacks a model's share would pass a limit that the run broke."""
    used = [
        each.run
        for each in ordered
        if each.run.tokens
        or each.run.cost_usd
        or (each.type == "GENERATION" and each.run.status != "error")
    ]
    tokens: list[Any] = [each.tokens for each in used]
    costs: list[Any] = [each.cost_usd for each in used]
    run.tokens = sum(tokens) if used and None not in tokens else None
    run.cost_usd = sum(costs) if used and None not in costs else None
