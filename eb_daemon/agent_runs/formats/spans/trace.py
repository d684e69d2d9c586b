"""Puts a run together from the spans of its trace, which come in any order."""

from collections import Counter
from itertools import pairwise

import msgspec

from eb_daemon.agent_runs.formats.base import identity
from eb_daemon.agent_runs.formats.spans.base import Step
from eb_daemon.agent_runs.formats.spans.export import Span
from eb_daemon.agent_runs.formats.usage import Replies
from eb_daemon.agent_runs.record import AgentRun, ToolCall, iso_time, note_unread, provisional_key

_AGENT_RANK = 1 << 64
"""An agent's span beats a model's, and a later one an earlier: subagents end first."""


class _Seen(msgspec.Struct, gc=False):
    call: ToolCall
    time: int
    """When the model's reply ended or the tool began. Zero if that is not known."""
    span: int


class _Usage(msgspec.Struct, gc=False):
    tokens: int | None
    reply_id: str | None
    parent: str | None


class TraceRun(msgspec.Struct, gc=False):
    """Small, since one is kept for every trace of the file."""

    draft: AgentRun
    key: int = msgspec.field(default_factory=provisional_key)
    asked: dict[str | int, _Seen] = {}
    """The calls in models' messages, by id. `made` has those that are spans."""
    made: dict[str | int, _Seen] = {}
    usages: dict[str | int, _Usage] = {}
    """Of the models' spans, by id, since an exporter that retries sends a span twice."""
    spans: int = 0
    output_rank: int = -1
    status_rank: int = -1
    start: int = 0
    end: int = 0
    hidden_calls: int = 0
    """How many replies stopped to call a tool, and do not show the call."""
    has_hidden_replies: bool = False
    has_open_replies: bool = False

    def add(self, step: Step, span: Span, failed: bool) -> None:
        run, is_root = self.draft, not span.parent_span_id
        start, end = span.start_time_unix_nano or 0, span.end_time_unix_nano or 0
        self.spans += 1
        if start and not 0 < self.start <= start:
            self.start = start
        if end > self.end:
            self.end = end
        calls = self.made if step.role == "tool" else self.asked
        time = start if step.role == "tool" else end if step.role == "model" else 0
        for name, made in step.calls:
            seen = _Seen(made, time, self.spans)
            if (known := calls.get(name)) is None or not _same_call(known.call, made):
                calls[len(calls) if known or not name else name] = seen
            else:
                calls[name] = _merged(known, seen)
        self._add_usage(step, span, failed)
        if step.not_understood:
            run.miss_calls(step.not_understood)
        if step.cost_usd is not None:
            run.cost_usd = (run.cost_usd or 0) + step.cost_usd
        for field in step.unread_fields:
            note_unread(run, field)
        if step.role in ("agent", "model"):
            self._add_reply(step, end, is_root, failed)
        elif is_root and step.not_understood and self.status_rank < 0:
            run.status = "error" if failed else "success"

    def run(self) -> AgentRun:
        """As it stands so far."""
        calls = sorted(self._calls(), key=lambda seen: seen.time)
        run = msgspec.structs.replace(self.draft, tool_calls=tuple(seen.call for seen in calls))
        run.tool_calls_ordered = all(
            one.span == other.span or 0 < one.time < other.time for one, other in pairwise(calls)
        )
        if self.usages:
            run.tokens = self._tokens()
        run.started_at = iso_time(self.start // 10**6) if self.start else None
        run.finished_at = iso_time(self.end // 10**6) if self.end else None
        # Content is not recorded by default. Tools that have spans of their own then account for
        # the calls, but without any, nothing says that the tools were traced at all.
        shows_nothing = self.has_hidden_replies or not self.has_open_replies
        if self.hidden_calls > len(self.made) or (shows_nothing and not self.made):
            run.miss_calls("a span that was recorded without the model's reply")
        return run

    def _add_usage(self, step: Step, span: Span, failed: bool) -> None:
        """A request that failed has no reply to count. A span that is not understood may have."""
        is_reply = step.role == "model" and (step.tokens or not failed)
        if is_reply or (step.role == "other" and step.not_understood):
            name = span.span_id if span.span_id and type(span.span_id) is str else self.spans
            self.usages[name] = _Usage(step.tokens, step.reply_id, span.parent_span_id)
        elif step.role == "agent" and not span.parent_span_id:
            self.draft.tokens = step.tokens  # It stands in where the models have no spans.

    def _tokens(self) -> int | None:
        """A framework and the client under it may each trace one request, in nested spans."""
        outer, replies = {usage.parent for usage in self.usages.values()}, Replies()
        for name, usage in self.usages.items():
            if name not in outer:
                replies.add(usage.reply_id, usage.tokens)
        return replies.tokens

    def _add_reply(self, step: Step, end: int, is_root: bool, failed: bool) -> None:
        run, by_agent = self.draft, step.role == "agent"
        rank = end + _AGENT_RANK if by_agent else end
        if step.ending == "calls" and not step.calls:
            self.hidden_calls += 1
        elif step.output is not None or step.ending != "unstated" or failed:
            self.has_open_replies = True
        elif not by_agent:
            self.has_hidden_replies = True
        if step.output is not None and rank >= self.output_rank:
            self.output_rank, run.output = rank, step.output
        if rank >= self.status_rank:
            self.status_rank, run.agent = rank, step.agent
            waits = step.calls and not by_agent and not is_root
            failed = failed or step.ending == "failed"
            run.status = "error" if failed else "running" if waits else "success"

    def _calls(self) -> tuple[_Seen, ...]:
        """A call shows in the model's message and as a span; either may lack its id or input."""
        if not (self.asked and self.made):
            return *self.asked.values(), *self.made.values()
        unmatched, calls, others = dict(self.asked), dict(self.asked), []
        for name, made in self.made.items():
            if type(name) is str and name in calls and _same_call(calls[name].call, made.call):
                calls[name] = _merged(unmatched.pop(name), made)
            else:
                others.append(made)
        if not (others and unmatched):
            return *calls.values(), *others
        shown, new = Counter(identity(seen.call) for seen in unmatched.values()), []
        for made in others:
            shown[key := identity(made.call)] -= 1
            if shown[key] < 0:
                new.append(made)
        return *calls.values(), *new


def _merged(known: _Seen, again: _Seen) -> _Seen:
    timed = again if again.time and not known.time else known
    return _Seen(again.call if known.call.arguments is None else known.call, timed.time, timed.span)


def _same_call(one: ToolCall, other: ToolCall) -> bool:
    """An equal id does not prove it: some models number the calls of every reply from 0."""
    if one.arguments is None or other.arguments is None:
        return one.name == other.name
    return identity(one) == identity(other)
