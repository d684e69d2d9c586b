"""Reads an agent's output, which may be a stream of JSON events.

Tools' arguments and results are in the stream too, and a file that the agent read can say anything.
"""

from collections.abc import Iterable
from dataclasses import replace

from eb_daemon.kinds.judge.agents import BUILT_IN
from eb_daemon.kinds.judge.agents.base import Event, Reply, text_at
from eb_daemon.kinds.judge.answer import last_answer, parse_json

_EVENT_TYPES = frozenset().union(*(agent.event_types for agent in BUILT_IN.values()))
_CUT_OFF: Event = {"type": "cut off"}


def final_reply(output: str) -> Reply:
    """What a stream amounts to, or all of an output that is not one."""
    whole = parse_json(output)
    if isinstance(whole, dict) and "score" not in whole and text_at(whole, "response"):
        return Reply(whole["response"])  # gemini's `--output-format json`
    events = [item for item in (whole if isinstance(whole, list) else [whole]) if _is_event(item)]
    prose: list[str] = []
    if not events and '"type"' in output:
        for line in output.split("\n"):
            if not (line.lstrip().startswith("{") and '"type"' in line):
                prose.append(line)
            elif _is_event(item := parse_json(line)):
                events.append(item)
                prose.clear()
            elif item is None:
                events.append(_CUT_OFF)
            else:
                prose.append(line)
    reply = _fold(events)
    reply.is_stream = any(event["type"] in _EVENT_TYPES for event in events)
    if reply.is_stream and not last_answer("\n".join(prose)):
        return reply
    # A verdict after the last event is the agent's own. The events may still tell of its cost.
    return replace(reply, text=output, is_final=False, failure=None, is_stream=False)


def _is_event(item: object) -> bool:
    return isinstance(item, dict) and isinstance(item.get("type"), str) and "score" not in item


def _fold(events: Iterable[Event]) -> Reply:
    """Every reader is tried, since an agent of the user's own may wrap any of the built-in ones."""
    reply = Reply()
    for event in events:
        if event is _CUT_OFF:
            # It may have been the final message, so what came before is not.
            reply.text, reply.lost_events = "", True
        else:
            any(agent.read(event, reply) for agent in BUILT_IN.values())
    return reply
