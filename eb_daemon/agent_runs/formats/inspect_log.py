"""The logs of Inspect: each sample in each epoch is a run.

Calls come from a sample's events, since its messages leave out subagents and what was compacted.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from eb_daemon.agent_runs.formats.base import (
    Fields,
    TranscriptFormat,
    call,
    identity,
    mapping,
    mappings,
    text,
)
from eb_daemon.agent_runs.formats.endings import ending_of
from eb_daemon.agent_runs.formats.signs import may_hold_calls
from eb_daemon.agent_runs.jsontext import LimitExceeded, ReadError, quoted
from eb_daemon.agent_runs.record import (
    AgentRun,
    LogEntry,
    ToolCall,
    broken,
    read_amount,
    read_cost,
    read_count,
    read_name,
    read_time,
)

MAX_ATTACHED = 128 * 1024 * 1024
begins_log = re.compile(r'\s*\{\s*"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval":').match
_REFERENCE = re.compile(r"(?:attachment|tc)://([0-9a-f]{32})").fullmatch
_OVERSEERS = ("scorers", "scorer", "approval", "review", "sentinel")
"""Types of span, and origins of a call, whose work is not the agent's."""
_INERT_EVENTS = {
    *("sample_init", "sample_limit", "sandbox", "state", "store", "anchor", "approval", "review"),
    *("sentinel", "communication", "swarm", "branch", "checkpoint", "compaction", "input"),
    *("interrupt", "score", "score_edit", "error", "logger", "info", "subtask"),
    *("span_begin", "span_end", "step"),
}
_INERT_PARTS = ("text", "reasoning", "image", "audio", "video", "document")


class InspectLog(TranscriptFormat):
    stateless = True

    def read(self, value: Fields, line: int) -> Sequence[LogEntry] | None:
        spec = value.get("eval")
        if type(spec) is not dict or "task" not in spec or "version" not in value:
            return None
        samples = enumerate(mappings(value, "samples"), 1)
        return list(log_entries(value, ((f"Sample {n}", each) for n, each in samples), line))


def log_entries(
    header: Fields, samples: Iterable[tuple[str, Any]], line: int
) -> Iterator[LogEntry]:
    """Each sample comes with the name of its place, and may be the `ReadError` in its stead."""
    if header.get("version") not in (1, 2):
        raise ReadError(f"is an Inspect log of the unknown version {quoted(header.get('version'))}")
    spec, status, found = mapping(header, "eval"), text(header, "status") or "started", 0
    task = text(spec, "task")
    for place, sample in samples:
        found += 1
        try:
            if type(sample) is not dict:
                raise sample if isinstance(sample, ReadError) else ReadError("is not an object")
            yield LogEntry(_run(sample, task), line)
        except ReadError as error:
            yield broken(f"{place} of the log {error.message}.", line)
    if status == "started":  # It stands for the samples to come.
        yield LogEntry(AgentRun(None, id=task or None, status="running"), line)
    elif status != "success" and not 0 < (planned := _planned(spec)) <= found:
        yield broken(
            f"The evaluation ended as {quoted(status)}, with {found} of {planned or 'its'} samples "
            "in the log. Finish it with `inspect eval-retry`, and delete this log.",
            line,
        )
    elif not found:
        yield broken("The log has no samples. Run Inspect without `--no-log-samples`.", line)


def _planned(spec: Fields) -> int:
    dataset, epochs = mapping(spec, "dataset"), read_count(mapping(spec, "config"), "epochs") or 1
    chosen = dataset.get("sample_ids")
    return epochs * (len(chosen) if type(chosen) is list else read_count(dataset, "samples") or 0)


class _Attachments:
    """The long texts of a sample, which it keeps apart and refers to."""

    def __init__(self, texts: Fields) -> None:
        self._texts, self._size = texts, 0

    def resolved(self, value: Any) -> Any:
        if type(value) is dict:
            return {key: self.resolved(item) for key, item in value.items()}
        if type(value) is list:
            return list(map(self.resolved, value))
        if type(value) is not str or not (reference := _REFERENCE(value)):
            return value
        if type(attached := self._texts.get(reference[1])) is not str:
            raise ReadError(f"refers to {quoted(value)}, and has no such attachment")
        self._size += len(attached)
        if self._size > MAX_ATTACHED:
            limit = MAX_ATTACHED >> 20
            raise LimitExceeded(f"refers to more than the limit of {limit} MiB of attachments")
        return attached


def _run(sample: Fields, task: str) -> AgentRun:
    name, epoch = read_name(sample, "id"), read_name(sample, "epoch")
    if not (name and epoch):
        raise ReadError("has no `id` or no `epoch`")
    early = mapping(sample, "transcript")  # Where the first releases kept these two.
    attachments = _Attachments(mapping(sample, "attachments") or mapping(early, "content"))
    output = mapping(sample, "output")
    choice = next(iter(mappings(output, "choices")), {})
    parts = (part for part in _parts(mapping(choice, "message")) if part.get("type") == "text")
    said = "\n".join(attachments.resolved(text(part, "text")) for part in parts)
    run = AgentRun(attachments.resolved(text(output, "completion")) or said)
    run.id = f"{task}/{name}/{epoch}"
    failed = sample.get("error") or sample.get("limit") or output.get("error")
    if failed or ending_of(choice.get("stop_reason")) == "failed":
        run.status = "error"
    _read_calls(sample, mappings(sample, "events") or mappings(early, "events"), attachments, run)
    _read_figures(sample, run)
    return run


def _read_calls(
    sample: Fields, events: list[Fields], attachments: _Attachments, run: AgentRun
) -> None:
    calls: list[ToolCall] = []
    ids: set[str] = set()
    asked: Counter[tuple[str, bytes]] = Counter()
    """The calls in replies that no event of a tool has repeated yet."""
    has_replies = False
    for event in _agents_events(events):
        kind = text(event, "event")
        if kind == "model":
            has_replies = True
            for choice in mappings(mapping(event, "output"), "choices"):
                for name, made in _calls_in(mapping(choice, "message"), attachments, run):
                    ids.add(name)
                    calls.append(made)
                    asked[identity(made)] += 1
        elif kind == "tool":
            made = call(event, "function", "arguments")
            made.arguments = attachments.resolved(made.arguments)
            ids.add(text(event, "id"))
            if asked[key := identity(made)]:
                asked[key] -= 1
            else:
                calls.append(made)
        elif kind not in _INERT_EVENTS:
            run.miss_calls(f"an event of the unknown type {quoted(kind)}")
    known = set(map(identity, calls))
    for message in mappings(sample, "messages"):
        if message.get("role") == "assistant" and message.get("source") != "input":
            for name, made in _calls_in(message, attachments, run):
                if not (name and name in ids) and identity(made) not in known:
                    run.tool_calls_ordered = not known
                    calls.append(made)
    run.tool_calls = tuple(calls)
    if sample.get("error_retries"):
        run.miss_calls("an earlier attempt, of which the log keeps only the end")
    if not has_replies:
        run.miss_calls("no event with a model's reply")


def _agents_events(events: list[Fields]) -> Iterator[Fields]:
    """Older releases nest events, and mark a scorer's with steps. Later ones have spans."""
    others: set[str] = set()
    scoring = False
    for event in events:
        kind, is_overseer = event.get("event"), event.get("type") in _OVERSEERS
        if kind == "step" and is_overseer:
            scoring = event.get("action") == "begin"
        elif kind == "span_begin" and (is_overseer or text(event, "parent_id") in others):
            others |= {text(event, "id")} - {""}
        elif not (scoring or text(event, "span_id") in others or event.get("origin") in _OVERSEERS):
            yield event
            yield from _agents_events(mappings(event, "events"))


def _calls_in(
    message: Fields, attachments: _Attachments, run: AgentRun
) -> Iterator[tuple[str, ToolCall]]:
    """Each with its id. Tools that the model's provider ran are parts of the content."""
    for part in _parts(message):
        kind = text(part, "type")
        if kind == "tool_use":
            made = call(part, "name", "arguments")
            if (tool := text(part, "tool_type")) == "mcp_call":
                made = call(part, "name", "arguments", text(part, "context"))
            elif tool and made.name != "web_fetch":  # Providers name the action, such as `search`.
                made.name = tool
            yield text(part, "id"), ToolCall(made.name, attachments.resolved(made.arguments))
        elif kind not in _INERT_PARTS and (kind != "data" or may_hold_calls(part)):
            run.miss_calls(f"a part of the unknown type {quoted(kind)}")
    for fields in mappings(message, "tool_calls"):
        made = call(fields, "function", "arguments")
        made.arguments = None if fields.get("parse_error") else attachments.resolved(made.arguments)
        yield text(fields, "id"), made


def _parts(message: Fields) -> list[Fields]:
    if type(content := message.get("content")) is str:
        return [{"type": "text", "text": content}]
    return mappings(message, "content")


def _read_figures(sample: Fields, run: AgentRun) -> None:
    by_model = mapping(sample, "model_usage")
    usages = [mapping(by_model, model) for model in by_model]
    tokens: list[Any] = [read_count(usage, "total_tokens") for usage in usages]
    costs: list[Any] = [read_cost(usage, "total_cost", run) for usage in usages]
    run.tokens = sum(tokens) if tokens and None not in tokens else None
    run.cost_usd = sum(costs) if costs and None not in costs else None
    run.seconds = read_amount(sample, "total_time")
    run.started_at = read_time(sample, "started_at", run)
    run.finished_at = read_time(sample, "completed_at", run)
