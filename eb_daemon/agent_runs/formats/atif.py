"""Trajectories in the Agent Trajectory Interchange Format."""

from collections.abc import Sequence

from eb_daemon.agent_runs.formats.base import Fields, TranscriptFormat, call, mapping, mappings
from eb_daemon.agent_runs.formats.messages import read_reply
from eb_daemon.agent_runs.formats.signs import check_other_fields
from eb_daemon.agent_runs.formats.usage import nested, sum_of, total
from eb_daemon.agent_runs.record import AgentRun, LogEntry, read_cost, read_name, read_time

# Agents keep copies of their raw calls under `extra`.
_STEP_FIELDS = ("message", "tool_calls", "observation", "metrics", "extra")


class Atif(TranscriptFormat):
    stateless = True

    def read(self, value: Fields, line: int) -> Sequence[LogEntry] | None:
        version = value.get("schema_version")
        if not isinstance(version, str) or not version.startswith("ATIF-v1"):
            return None
        run = AgentRun(
            "",
            id=read_name(value, "session_id") or read_name(value, "trajectory_id"),
            agent=read_name(mapping(value, "agent"), "name"),
            timed=False,
        )
        run.output = _read_steps(value, run)
        steps = mappings(value, "steps")
        if times := [time for step in steps if (time := read_time(step, "timestamp", run))]:
            run.started_at, run.finished_at = times[0], times[-1]
        run.cost_usd = _cost(value, steps, run)
        run.tokens = _tokens(value)
        return [LogEntry(run, line)]


def _read_steps(trajectory: Fields, run: AgentRun) -> str:
    """The agent's last message. Its calls and its subagents' are added to `run`."""
    said, subagents = "", mappings(trajectory, "subagent_trajectories")
    for step in mappings(trajectory, "steps"):
        if step.get("source") == "agent":
            said = read_reply({"content": step.get("message")}, run)
        for made in mappings(step, "tool_calls"):
            run.tool_calls += (call(made, "function_name", "arguments"),)
        check_other_fields(step, _STEP_FIELDS, run)
    for subagent in subagents:
        known = len(run.tool_calls)
        _read_steps(subagent, run)
        if 0 < known < len(run.tool_calls):
            run.tool_calls_ordered = False
    if missing := _missing_part(trajectory):
        run.miss_calls(missing)
    return said


def _missing_part(trajectory: Fields) -> str | None:
    subagents = mappings(trajectory, "subagent_trajectories")
    embedded = {read_name(subagent, "trajectory_id") for subagent in subagents} - {None}
    for step in mappings(trajectory, "steps"):
        for result in mappings(mapping(step, "observation"), "results"):
            for reference in mappings(result, "subagent_trajectory_ref"):
                if read_name(reference, "trajectory_id") not in embedded:
                    return "a subagent whose calls are in another file"
    return "a continuation in another file" if trajectory.get("continued_trajectory_ref") else None


def _tokens(trajectory: Fields) -> int | None:
    """The format leaves open whether a trajectory's totals include its subagents' tokens."""
    if _missing_part(trajectory):
        return None
    subagents = mappings(trajectory, "subagent_trajectories")
    totals = nested(trajectory, "final_metrics")
    stated = sum_of(totals, "total_prompt_tokens", "total_completion_tokens")
    if stated and not subagents:
        return stated
    own = (
        sum_of(nested(step, "metrics"), "prompt_tokens", "completion_tokens")
        for step in mappings(trajectory, "steps")
        if step.get("source") == "agent"
        and step.get("llm_call_count") != 0
        and not step.get("is_copied_context")
    )
    return total((*own, *map(_tokens, subagents)))


def _cost(trajectory: Fields, steps: list[Fields], run: AgentRun) -> float | None:
    stated = read_cost(nested(trajectory, "final_metrics"), "total_cost_usd", run)
    costs = (read_cost(nested(step, "metrics"), "cost_usd", run) for step in steps)
    known = [cost for cost in costs if cost is not None]
    return sum(known) if stated is None and known else stated
