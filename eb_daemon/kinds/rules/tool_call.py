"""The `tool_call` rule: the run did, or did not, call a tool."""

from typing import Annotated, Any

from msgspec import Meta

from eb_daemon.kinds.rules.definition import RuleDefinition, Text, WrongRule
from eb_daemon.kinds.rules.kind import RuleKind
from eb_daemon.kinds.rules.sources import Sources
from eb_daemon.kinds.rules.violation import Test, Violation
from eb_daemon.runs.jsontext import Unreadable, parse, quoted
from eb_daemon.runs.record import Run, ToolCall

_PLACE = "tool_calls"


class ToolCallRule(RuleDefinition, frozen=True, kw_only=True, tag="tool_call"):
    takes = "run"

    tool: Annotated[Text, Meta(description="The tool's whole name.")]
    called: Annotated[bool, Meta(description="False to forbid the call.")] = True
    arguments: Annotated[
        dict[str, Any] | None, Meta(description="Only calls with at least these arguments count.")
    ] = None

    def compile(self, sources: Sources) -> Test:
        if self.files:
            raise WrongRule("Bare outputs hold no tool calls. Use `runs` for `files`.", "files")
        if self.select is not None:
            raise WrongRule("`select` looks into the output, which this rule does not.", "select")
        tool, wanted, called = self.tool, self.arguments, self.called
        expected = f"{'a' if called else 'no'} call to {tool}"
        if wanted:
            expected += f" with {quoted(wanted, 200)}"

        def violation(
            kind: str, got: Any, says: str = "expected {expected}, got {got}"
        ) -> Violation:
            return Violation(kind, expected, got, says, place=_PLACE)

        def test(run: Run) -> Violation | None:
            near_miss = None
            for call in run.tool_calls:
                if call.name == tool or _name_on_its_server(call.name) == tool:
                    if not wanted or _contains(_arguments(call), wanted):
                        return None if called else violation("forbidden call", _shown(call))
                    near_miss = call
            if not run.tool_calls_recorded:
                says = "expected {expected}, but this transcript leaves tool calls out"
                return violation("not recorded", None, says)
            if not called:
                return None
            if near_miss:
                return violation("other arguments", _shown(near_miss))
            return violation("not called", [call.name for call in run.tool_calls])

        return test


def _name_on_its_server(name: str) -> str | None:
    return name[5:].partition("__")[2] if name.startswith("mcp__") else None


def _arguments(call: ToolCall) -> Any:
    if type(call.arguments) is str:
        try:
            return parse(call.arguments)
        except Unreadable:
            pass
    return call.arguments


def _shown(call: ToolCall) -> dict[str, Any]:
    return {"name": call.name, "arguments": _arguments(call)}


def _contains(value: Any, part: Any) -> bool:
    """Objects may have more keys, at any depth. All else is equal as JSON: `true` is not 1."""
    if type(part) is dict:
        return type(value) is dict and all(
            key in value and _contains(value[key], part[key]) for key in part
        )
    if type(part) is list:
        return type(value) is list and len(value) == len(part) and all(map(_contains, value, part))
    return bool(value == part) and (type(value) is bool) == (type(part) is bool)


class ToolCallKind(RuleKind):
    definition = ToolCallRule


KIND = ToolCallKind()
