"""Trajectories in the Agent Trajectory Interchange Format."""

from collections.abc import Iterable, Iterator

from eb_daemon.runs.record import Entry, Run, ToolCall, read_cost, read_name, read_time
from eb_daemon.runs.transcripts.messages import message_text
from eb_daemon.runs.transcripts.parts import Fields, Format, call, mapping, mappings


class Atif(Format):
    def read(self, value: Fields, line: int) -> Iterable[Entry] | None:
        version = value.get("schema_version")
        if not isinstance(version, str) or not version.startswith("ATIF-v1"):
            return None
        steps = mappings(value, "steps")
        said = [step.get("message") for step in steps if step.get("source") == "agent"]
        times = [time for step in steps if (time := read_time(step, "timestamp"))]
        run = Run(
            message_text({"content": said[-1]}) if said else "",
            id=read_name(value, "session_id") or read_name(value, "trajectory_id"),
            agent=read_name(mapping(value, "agent"), "name"),
            tool_calls=tuple(_calls(value)),
            cost_usd=_cost(value, steps),
            started_at=times[0] if times else None,
            finished_at=times[-1] if times else None,
        )
        return [Entry(run, line)]


def _calls(trajectory: Fields) -> Iterator[ToolCall]:
    for step in mappings(trajectory, "steps"):
        for made in mappings(step, "tool_calls"):
            yield call(made, "function_name", "arguments")
    for subagent in mappings(trajectory, "subagent_trajectories"):
        yield from _calls(subagent)


def _cost(trajectory: Fields, steps: list[Fields]) -> float | None:
    total = read_cost(mapping(trajectory, "final_metrics"), "total_cost_usd")
    costs = (read_cost(mapping(step, "metrics"), "cost_usd") for step in steps)
    known = [cost for cost in costs if cost is not None]
    return sum(known) if total is None and known else total
