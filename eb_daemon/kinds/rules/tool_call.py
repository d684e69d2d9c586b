"""The `tool_call` rule: the run did, or did not, call a tool."""

from typing import Annotated, Any

from msgspec import Meta

from eb_daemon.agent_runs.evaluation.definition import InvalidRule, RuleDefinition, Text
from eb_daemon.agent_runs.evaluation.rule_files import RuleFiles
from eb_daemon.agent_runs.evaluation.violation import Predicate, Violation, literal
from eb_daemon.agent_runs.jsontext import cut, not_finite, quoted
from eb_daemon.agent_runs.record import AgentRun, ToolCall
from eb_daemon.kinds.rules.kind import RuleKind
from eb_daemon.kinds.rules.tool_names import matcher

_PLACE = "tool_calls"
_FORBIDDEN = "forbidden call"


class ToolCallRule(RuleDefinition, frozen=True, kw_only=True, tag="tool_call"):
    takes = "run"
    final_violations = (_FORBIDDEN,)

    tool: Annotated[Text, Meta(description="The tool's whole name.")]
    called: Annotated[bool, Meta(description="False to forbid the call.")] = True
    arguments: Annotated[
        dict[str, Any] | None, Meta(description="Only calls with at least these arguments count.")
    ] = None

    def compile(self, rule_files: RuleFiles) -> Predicate:
        if self.files:
            raise InvalidRule("Bare outputs hold no tool calls. Use `runs` for `files`.", "files")
        for field in ("select", "extract"):
            if getattr(self, field) is not None:
                message = f"`{field}` looks into the output, which this rule does not."
                raise InvalidRule(message, field)
        for steps, _ in not_finite(self.arguments):
            raise InvalidRule("A number in `arguments` must be finite.", "arguments", *steps)
        tool, wanted, called = self.tool, self.arguments, self.called
        match = matcher(tool)
        expected = f"{'a' if called else 'no'} call to {tool}"
        if wanted:
            expected += f" with {quoted(wanted, 200)}"

        def violation(
            kind: str, got: Any, template: str = "expected {expected}, got {got}"
        ) -> Violation:
            return Violation(kind, expected, got, template, place=_PLACE)

        def test(run: AgentRun) -> Violation | None:
            near_miss = unreadable = ambiguous = None
            for call in run.tool_calls:
                if (named := match(call.name)) == "no":
                    continue
                if wanted and not _contains(given := call.parsed_arguments, wanted):
                    near_miss = call
                    if given is None or (type(given) is str and given.lstrip().startswith("{")):
                        unreadable = call
                elif named == "yes":
                    return None if called else violation(_FORBIDDEN, _shown(call))
                else:
                    ambiguous = call
            if ambiguous and not called:
                template = "expected {expected}, got {got}, which may be that tool"
                return violation(_FORBIDDEN, _shown(ambiguous), template)
            if run.not_understood and not run.tool_calls_recorded:
                template = "expected {expected}, but the calls are unknown: the run has "
                return violation("not recorded", None, template + literal(cut(run.not_understood)))
            if not run.tool_calls_recorded:
                template = "expected {expected}, but this transcript leaves tool calls out"
                return violation("not recorded", None, template)
            if unreadable and not called:
                template = "expected {expected}, but the arguments of a call are unknown: {got}"
                return violation("arguments not recorded", _shown(unreadable), template)
            if not called:
                return None
            if ambiguous:
                template = "expected {expected}, got {got}, which may be another tool. "
                template += "If it is this one, give the rule that whole name"
                return violation("ambiguous name", ambiguous.name, template)
            if near_miss:
                return violation("other arguments", _shown(near_miss))
            return violation("not called", [call.name for call in run.tool_calls])

        return test


def _shown(call: ToolCall) -> dict[str, Any]:
    return {"name": call.name, "arguments": call.parsed_arguments}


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
