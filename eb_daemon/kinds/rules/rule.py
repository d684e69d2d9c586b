"""A compiled rule, which finds the violations in some runs."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from eb_daemon.kinds.rules.definition import WrongRule
from eb_daemon.kinds.rules.messages import Spec
from eb_daemon.kinds.rules.sources import Sources
from eb_daemon.kinds.rules.violation import Violation
from eb_daemon.runs.jsontext import BOM, Unreadable, as_text, parse_output
from eb_daemon.runs.record import Parsed, Run

if TYPE_CHECKING:
    from eb_daemon.kinds.rules.selection import Selection


class Subjects:
    """Finished runs, with each form of their outputs worked out once for all rules."""

    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs

    @cached_property
    def values(self) -> list[Any]:
        return [run.output for run in self.runs]

    @cached_property
    def texts(self) -> list[str]:
        return list(map(_text, self.values))

    @cached_property
    def parsed(self) -> list[Any]:
        """With a `Violation` in the place of text that is not JSON."""
        return [
            _parse(output)
            if type(output := run.output) is str and type(run) is not Parsed
            else output
            for run in self.runs
        ]


class Rule:
    """Rules that differ only in their name or their subjects' files share one of these."""

    def __init__(self, spec: Spec) -> None:
        definition = spec.definition
        self.agent = definition.agent
        self.sources = Sources(spec.path)
        self.fault: str | None = None
        self._takes = definition.takes
        self._selection: Selection | None = None
        try:
            if spec.barred:
                raise WrongRule("The rule is too slow to judge runs as they arrive.")
            self._test = definition.compile(self.sources)
            if definition.select is not None:
                from eb_daemon.kinds.rules import selection

                self._selection = selection.Selection(definition.select)
        except WrongRule as fault:
            self.fault = str(fault)

    def violations(self, subjects: Subjects) -> Sequence[Violation | None]:
        test = self._test if self._selection is None else self._test_matches
        if self._takes == "json" or self._selection is not None:
            return [value if type(value) is Violation else test(value) for value in subjects.parsed]
        if self._takes == "text":
            return list(map(test, subjects.texts))
        return list(map(test, subjects.runs if self._takes == "run" else subjects.values))

    def _test_matches(self, output: Any) -> Violation | None:
        assert self._selection is not None
        path, matched = self._selection.path, False
        for steps, value in self._selection.matches(output):
            matched = True
            if violation := self._test(_text(value) if self._takes == "text" else value):
                violation.steps = steps + violation.steps
                violation.place = path + violation.place.removeprefix("$")
                violation.line = None
                return violation
        if matched:
            return None
        return Violation("nothing selected", f"a value at {path}", output, place=path)


def _text(value: Any) -> str:
    """How an output was saved must not change its verdict, in a run any more than in a file."""
    return value.lstrip(BOM).replace("\r\n", "\n") if type(value) is str else as_text(value)


def _parse(text: str) -> Any:
    try:
        return parse_output(text)
    except Unreadable as fault:
        # Our own words and the parser's, in which a brace can only be a quoted character.
        says = f"the output {fault.message}".replace("{", "{{").replace("}", "}}")
        return Violation("not JSON", "JSON", text, says + "; got {got}", line=fault.line)
