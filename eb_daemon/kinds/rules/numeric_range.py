"""The `numeric_range` rule: the value is a finite number within bounds."""

import math
import re
from typing import Annotated, Any

from msgspec import Meta

from eb_daemon.kinds.rules.definition import RuleDefinition, verify_bounds
from eb_daemon.kinds.rules.kind import RuleKind
from eb_daemon.kinds.rules.sources import Sources
from eb_daemon.kinds.rules.violation import Test, Violation, range_text
from eb_daemon.runs.jsontext import BOM, Unreadable, parse_output

# Narrower than `int` and `float`, which also take `1_000`, `nan` and digits of other scripts.
_INTEGER = re.compile(r"[-+]?[0-9]{1,4000}")
_DECIMAL = re.compile(r"[-+]?([0-9]++\.?[0-9]*+|\.[0-9]++)([eE][-+]?[0-9]++)?")


class NumericRange(RuleDefinition, frozen=True, kw_only=True, tag="numeric_range"):
    takes = "value"

    min: Annotated[int | float | None, Meta(description="The least value that passes.")] = None
    max: Annotated[int | float | None, Meta(description="The greatest value that passes.")] = None

    def compile(self, sources: Sources) -> Test:
        verify_bounds(self.min, self.max)
        low = -math.inf if self.min is None else self.min
        high = math.inf if self.max is None else self.max
        expected = range_text(self.min, self.max)

        def test(value: Any) -> Violation | None:
            number = _number_in(value) if type(value) is str else value
            if not (type(number) is int or (type(number) is float and math.isfinite(number))):
                says = "expected a finite number ({expected}), got {got}"
                return Violation("not a number", expected, value, says)
            if low <= number <= high:
                return None
            return Violation("too low" if number < low else "too high", expected, number)

        return test


def _number_in(text: str) -> Any:
    bare = text.lstrip(BOM).strip()
    if _INTEGER.fullmatch(bare):
        return int(bare)
    if _DECIMAL.fullmatch(bare):
        return float(bare)
    try:
        return parse_output(bare)  # It may be in a code fence.
    except Unreadable:
        return None


class NumericRangeKind(RuleKind):
    definition = NumericRange


KIND = NumericRangeKind()
