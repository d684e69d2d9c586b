"""The `numeric_range` rule: the value is a finite number within bounds."""

import math
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

from msgspec import Meta

from eb_daemon.agent_runs.evaluation.definition import (
    InvalidRule,
    RuleDefinition,
    Takes,
    verify_bounds,
    verify_takes_run,
)
from eb_daemon.agent_runs.evaluation.rule_files import RuleFiles
from eb_daemon.agent_runs.evaluation.violation import Predicate, Violation, range_text
from eb_daemon.agent_runs.jsontext import BOM, ReadError, parse_output
from eb_daemon.agent_runs.record import AgentRun, duration_of
from eb_daemon.kinds.rules.kind import RuleKind
from eb_daemon.kinds.rules.unknown_calls import unknown_calls

# Narrower than `int` and `float`, which also take `1_000`, `nan` and digits of other scripts.
_INTEGER = re.compile(r"[-+]?[0-9]{1,4000}")
_DECIMAL = re.compile(r"[-+]?([0-9]++\.?[0-9]*+|\.[0-9]++)([eE][-+]?[0-9]++)?")

Figure = Literal["cost_usd", "seconds", "tokens", "tool_calls"]
_FIGURES: dict[Figure, Callable[[AgentRun], float | None]] = {
    "cost_usd": lambda run: run.cost_usd,
    "seconds": duration_of,
    "tokens": lambda run: run.tokens,
    "tool_calls": lambda run: len(run.tool_calls) if run.tool_calls_recorded else None,
}


class NumericRange(RuleDefinition, frozen=True, kw_only=True, tag="numeric_range"):
    field: Annotated[
        Figure | None, Meta(description="Judge this figure of the run, and not its output.")
    ] = None
    min: Annotated[int | float | None, Meta(description="The least value that passes.")] = None
    max: Annotated[int | float | None, Meta(description="The greatest value that passes.")] = None

    @property
    def takes(self) -> Takes:
        return "run" if self.field else "value"

    def compile(self, rule_files: RuleFiles) -> Predicate:
        verify_bounds(self.min, self.max)
        low = -math.inf if self.min is None else self.min
        high = math.inf if self.max is None else self.max
        expected = range_text(self.min, self.max)

        def test(value: Any) -> Violation | None:
            number = _number_in(value) if type(value) is str else value
            if not (type(number) is int or (type(number) is float and math.isfinite(number))):
                template = "expected a finite number ({expected}), got {got}"
                return Violation("not a number", expected, value, template)
            if low <= number <= high:
                return None
            return Violation("too low" if number < low else "too high", expected, number)

        if (field := self.field) is None:
            return test
        verify_takes_run(self, f"`{field}`")
        if high < 0 and field != "cost_usd":
            raise InvalidRule(f"`{field}` is never below 0, so nothing can pass.", "max")
        figure_of, expected = _FIGURES[field], f"{field} {expected}"

        def test_run(run: AgentRun) -> Violation | None:
            if (figure := figure_of(run)) is not None:
                if low <= figure <= high:
                    return None
                kind = "too low" if figure < low else "too high"
                return Violation(kind, expected, figure, place=field)
            if field == "tool_calls":
                return unknown_calls(run, expected)
            template = "expected {expected}, but the run does not record that"
            if field in run.unread_fields:
                template += " in a form that can be read"
            return Violation("not recorded", expected, None, template, place=field)

        return test_run


def _number_in(text: str) -> Any:
    bare = text.lstrip(BOM).strip()
    if _INTEGER.fullmatch(bare):
        return int(bare)
    if _DECIMAL.fullmatch(bare):
        return float(bare)
    try:
        return parse_output(bare)  # It may be in a code fence.
    except ReadError:
        return None


class NumericRangeKind(RuleKind):
    definition = NumericRange


KIND = NumericRangeKind()
