"""A compiled rule, which finds the violations in some runs."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from eb_daemon.agent_runs.agent_names import agent_key
from eb_daemon.agent_runs.evaluation.definition import InvalidRule
from eb_daemon.agent_runs.evaluation.messages import RuleSpec
from eb_daemon.agent_runs.evaluation.rule_files import RuleFiles
from eb_daemon.agent_runs.evaluation.violation import Violation, literal, no_output
from eb_daemon.agent_runs.extraction import extract_json
from eb_daemon.agent_runs.jsontext import ReadError, as_text, parse_output, plain_text
from eb_daemon.agent_runs.record import AgentRun, ParsedOutput

if TYPE_CHECKING:
    from eb_daemon.agent_runs.jsonpath import JsonPath


class Subjects:
    """Finished runs, with each form of their outputs worked out once for all rules."""

    def __init__(self, runs: list[AgentRun]) -> None:
        self.runs = runs

    @cached_property
    def values(self) -> list[Any]:
        return [run.output for run in self.runs]

    @cached_property
    def texts(self) -> list[str | None]:
        return list(map(_text, self.values))

    @cached_property
    def parsed(self) -> list[Any]:
        """With a `Violation` in the place of text that is not JSON."""
        return [
            _parse(output, parse_output)
            if type(output := run.output) is str and type(run) is not ParsedOutput
            else output
            for run in self.runs
        ]

    @cached_property
    def extracted(self) -> list[Any]:
        """Like `parsed`, for `extract: json`."""
        return [_parse(v, extract_json) if type(v) is str else v for v in self.values]


class CompiledRule:
    """Rules that differ only in their name or their subjects' files share one of these."""

    def __init__(self, spec: RuleSpec) -> None:
        definition = spec.definition
        self.agent = agent_key(definition.agent)
        self.rule_files = RuleFiles(spec.path)
        self.error: str | None = None
        self._takes = definition.takes
        self._needs_output, self._extracts = definition.needs_output, bool(definition.extract)
        self._select: JsonPath | None = None
        try:
            if spec.quarantined:
                raise InvalidRule("The rule is too slow to judge runs as they arrive.")
            self._test = definition.compile(self.rule_files)
            self._select = definition.json_path("select")
        except InvalidRule as error:
            self.error = str(error)

    def violations(self, subjects: Subjects) -> Sequence[Violation | None]:
        found = self._violations(subjects)
        if self._needs_output and None in subjects.values:
            for index, run in enumerate(subjects.runs):
                if run.output is None and type(run) is not ParsedOutput:
                    found[index] = found[index] or no_output()
        return found

    def _violations(self, subjects: Subjects) -> list[Violation | None]:
        if self._takes == "json" or self._select is not None or self._extracts:
            whole = self._test if self._takes == "json" else self._test_value
            test = whole if self._select is None else self._test_matches
            values = subjects.extracted if self._extracts else subjects.parsed
            return [value if type(value) is Violation else test(value) for value in values]
        if self._takes == "text":
            return list(map(self._test, subjects.texts))
        return list(map(self._test, subjects.runs if self._takes == "run" else subjects.values))

    def _test_value(self, value: Any) -> Violation | None:
        if self._takes == "text":
            return self._test(_text(value))
        if self._takes != "json" or type(value) is not str:
            return self._test(value)
        if self._extracts:
            with suppress(ReadError):  # Else it is an ordinary string, and is judged as one.
                if type(inner := extract_json(value)) in (dict, list):
                    return self._test(inner)
        if (violation := self._test(value)) and not self._extracts:
            violation.unparsed = value
        return violation

    def _test_matches(self, output: Any) -> Violation | None:
        assert self._select is not None
        path, matched = self._select.path, False
        for steps, value in self._select.matches(output):
            matched = True
            if violation := self._test_value(value):
                violation.steps = steps + violation.steps
                violation.place = path + violation.place.removeprefix("$")
                violation.line = None
                return violation
        if matched:
            return None
        return Violation("nothing selected", f"a value at {path}", output, place=path)


def _text(value: Any) -> str | None:
    return plain_text(value) if type(value) is str else None if value is None else as_text(value)


def _parse(text: str, parse: Callable[[str], Any]) -> Any:
    try:
        return parse(text)
    except ReadError as error:
        template = literal(f"the output {error.message}") + "; got {got}"
        unparsed = None if parse is extract_json else text
        return Violation("not JSON", "JSON", text, template, line=error.line, unparsed=unparsed)
