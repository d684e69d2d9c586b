"""The `tool_call` rule: the run did or did not call a tool, how often, and when."""

from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta

from eb_daemon.agent_runs.evaluation.definition import (
    InvalidRule,
    RuleDefinition,
    Text,
    verify_takes_run,
)
from eb_daemon.agent_runs.evaluation.rule_files import RuleFiles
from eb_daemon.agent_runs.evaluation.violation import Predicate, Violation, literal
from eb_daemon.agent_runs.jsontext import not_finite, quoted
from eb_daemon.agent_runs.record import AgentRun, ToolCall
from eb_daemon.kinds.rules.kind import RuleKind
from eb_daemon.kinds.rules.tool_names import Match, matcher
from eb_daemon.kinds.rules.unknown_calls import unknown_calls

_PLACE = "tool_calls"
_FORBIDDEN = "forbidden call"
_TOO_MANY = "too many calls"

_Test = Callable[[AgentRun], Violation | None]


class ToolCallRule(RuleDefinition, frozen=True, kw_only=True, tag="tool_call"):
    takes = "run"
    final_violations = (_FORBIDDEN, _TOO_MANY)

    tool: Annotated[Text, Meta(description="The tool's whole name.")]
    called: Annotated[
        bool | None,
        Meta(
            description="False forbids the call. True by default, unless `after` or `max` is set."
        ),
    ] = None
    arguments: Annotated[
        dict[str, Any] | None, Meta(description="Only calls with at least these arguments count.")
    ] = None
    after: Annotated[
        Text | None, Meta(description="No call may come before the first call of this other tool.")
    ] = None
    max: Annotated[
        Annotated[int, Meta(ge=0, le=2**32)] | None, Meta(description="At most this many calls.")
    ] = None

    def compile(self, rule_files: RuleFiles) -> Predicate:
        self._verify_fields()
        tests = []
        if self.max is not None:
            tests.append(self._count_test(self.max))
        if self.after is not None:
            tests.append(self._order_test(self.after))
        if self.called or not tests:
            tests.append(self._presence_test(self.called is not False))
        if len(tests) == 1:
            return tests[0]
        return lambda run: next(filter(None, (test(run) for test in tests)), None)

    def _verify_fields(self) -> None:
        verify_takes_run(self, "tool calls")
        for steps, _ in not_finite(self.arguments):
            raise InvalidRule("A number in `arguments` must be finite.", "arguments", *steps)
        for field in ("after", "max"):
            if self.called is False and getattr(self, field) is not None:
                message = (
                    f"`called: false` forbids every call, and `{field}` allows some. Keep one."
                )
                raise InvalidRule(message, field)
        if self.max == 0 and self.called:
            message = (
                "`called: true` requires a call, and `max: 0` allows none, so nothing can pass."
            )
            raise InvalidRule(message, "max")
        if self.max == 0 and self.after:
            raise InvalidRule("`max: 0` allows no call that `after` could apply to.", "after")
        if self.after and not self.arguments and matcher(self.tool)(self.after) == "yes":
            message = "`after` names the rule's own tool, whose first call cannot follow itself."
            raise InvalidRule(message, "after")

    @property
    def _target(self) -> str:
        return f"{self.tool} with {quoted(self.arguments, 200)}" if self.arguments else self.tool

    def _call_matcher(self) -> Callable[[ToolCall], Match]:
        match, wanted = matcher(self.tool), self.arguments

        def match_call(call: ToolCall) -> Match:
            named = match(call.name)
            if named == "no" or not wanted or _contains(given := call.parsed_arguments, wanted):
                return named
            return "maybe" if _is_unreadable(given) else "no"

        return match_call

    def _count_test(self, most: int) -> _Test:
        match = self._call_matcher()
        expected = f"at most {most} call{'' if most == 1 else 's'} to {self._target}"

        def test(run: AgentRun) -> Violation | None:
            matches = list(map(match, run.tool_calls))
            sure, doubtful = matches.count("yes"), matches.count("maybe")
            if sure > most:
                return Violation(_TOO_MANY, expected, sure, place=_PLACE)
            if sure + doubtful > most:
                first = quoted(_shown(run.tool_calls[matches.index("maybe")]))
                template = "expected {expected}, got up to {got}, since "
                template += f"{literal(first)} may be such a call"
                return Violation(
                    "may be too many", expected, sure + doubtful, template, place=_PLACE
                )
            return None if run.tool_calls_recorded else unknown_calls(run, expected)

        return test

    def _order_test(self, after: str) -> _Test:
        match, match_after = self._call_matcher(), matcher(after)
        expected = f"no call to {self._target} before a call to {after}"

        def test(run: AgentRun) -> Violation | None:
            calls = run.tool_calls
            first = next((index for index, call in enumerate(calls) if match(call) != "no"), None)
            if first is not None:
                before = calls[:first] if run.tool_calls_ordered else calls
                earlier = {match_after(call.name): call.name for call in before}
                kind, template = "too early", "expected {expected}, got {got}"
                if "yes" not in earlier and run.tool_calls_recorded:
                    if match(calls[first]) == "maybe":
                        template += ", which may be such a call"
                    if "maybe" in earlier:
                        template += literal(
                            f". {quoted(earlier['maybe'])} may be another tool than {after}. "
                            "If it is that one, give `after` that whole name"
                        )
                    return Violation(kind, expected, _shown(calls[first]), template, place=_PLACE)
                if not run.tool_calls_ordered:
                    template = "expected {expected}, but the order of the run's calls is unknown"
                    return Violation("order not recorded", expected, None, template, place=_PLACE)
            return None if run.tool_calls_recorded else unknown_calls(run, expected)

        return test

    def _presence_test(self, called: bool) -> _Test:
        match, wanted = matcher(self.tool), self.arguments
        expected = f"{'a' if called else 'no'} call to {self._target}"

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
                    if _is_unreadable(given):
                        unreadable = call
                elif named == "yes":
                    return None if called else violation(_FORBIDDEN, _shown(call))
                else:
                    ambiguous = call
            if ambiguous and not called:
                template = "expected {expected}, got {got}, which may be that tool"
                return violation(_FORBIDDEN, _shown(ambiguous), template)
            if not run.tool_calls_recorded:
                return unknown_calls(run, expected)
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


def _is_unreadable(arguments: Any) -> bool:
    """They were not recorded, or were cut short."""
    return arguments is None or (type(arguments) is str and arguments.lstrip().startswith("{"))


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
