"""Spans as OTLP JSON: each trace is a run.

Nothing marks the end of a trace, and its spans come in any order. So each line gives the runs of
the traces that it touches as they now stand, under keys that replace what earlier lines gave.
"""

import re
from collections.abc import Sequence

from eb_daemon.agent_runs.formats.base import Fields, TranscriptFormat
from eb_daemon.agent_runs.formats.spans import genai, openinference
from eb_daemon.agent_runs.formats.spans.base import Step
from eb_daemon.agent_runs.formats.spans.export import attributes_of, spans_in
from eb_daemon.agent_runs.formats.spans.trace import TraceRun
from eb_daemon.agent_runs.jsontext import quoted
from eb_daemon.agent_runs.record import AgentRun, LogEntry

# Attributes by which other conventions record a tool's call, or a reply that may hold one.
_FOREIGN = re.compile(
    r"(?:^|[._])tool(?:[._C]|$)|function_call|^(?:ai\.response|gen_ai\.(?:completion|response))\."
).search
_ERROR = (2, "STATUS_CODE_ERROR")


class Otlp(TranscriptFormat):
    def __init__(self) -> None:
        self._traces: dict[str, TraceRun] = {}

    def read(self, value: Fields, line: int) -> Sequence[LogEntry] | None:
        if "resourceSpans" not in value and "resource_spans" not in value:
            return None
        touched = {}
        for span in spans_in(value):
            attributes, is_root = attributes_of(span.attributes), not span.parent_span_id
            if step := _step(span.name or "", attributes, is_root):
                name = span.trace_id or ""
                if (trace := self._traces.get(name)) is None:
                    trace = self._traces[name] = TraceRun(
                        AgentRun(None, id=name or None, status="running")
                    )
                failed = "error.type" in attributes or bool(
                    span.status and span.status.get("code") in _ERROR
                )
                trace.add(step, span, failed)
                touched[name] = trace
        return [LogEntry(trace.run(), line, trace.key) for trace in touched.values()]


def _step(name: str, attributes: Fields, is_root: bool) -> Step | None:
    """`None` for a span that has nothing to do with models, such as that of an HTTP request."""
    if attributes.get(openinference.KIND) and genai.MESSAGES not in attributes:
        return openinference.read(name, attributes, is_root)
    if attributes.get(genai.OPERATION):
        return genai.read(name, attributes)
    for key, value in attributes.items():
        if _FOREIGN(key) or (key.endswith(("kind", "type")) and value in ("tool", "TOOL")):
            what = f"a span of an unknown convention, with {quoted(key)}"
            return Step("other", not_understood=what)
    return None
