"""The `regex` rule: a pattern is, or is not, found in the text."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

from msgspec import Meta

from eb_daemon.agent_runs.evaluation.definition import InvalidRule, RuleDefinition, Text
from eb_daemon.agent_runs.evaluation.rule_files import RuleFiles
from eb_daemon.agent_runs.evaluation.violation import Predicate, Violation, no_output
from eb_daemon.agent_runs.extraction import extract_json
from eb_daemon.agent_runs.jsontext import ReadError, as_text, plain_text, strings_in
from eb_daemon.kinds.rules.kind import RuleKind


class Regex(RuleDefinition, frozen=True, kw_only=True, tag="regex"):
    takes = "value"
    needs_output = True

    pattern: Annotated[Text, Meta(description="A regular expression in Python's syntax.")]
    must_match: Annotated[bool, Meta(description="False to forbid the pattern.")] = True
    ignore_case: Annotated[bool, Meta(description="Whether case is ignored.")] = False

    def compile(self, rule_files: RuleFiles) -> Predicate:
        try:
            with warnings.catch_warnings(action="ignore"):
                pattern = re.compile(self.pattern, re.IGNORECASE if self.ignore_case else 0)
        except (re.error, RecursionError, OverflowError, ValueError) as error:
            raise InvalidRule(
                f"`pattern` is not a regular expression: {error}.", "pattern"
            ) from None
        search = pattern.search
        expected = f"{'a' if self.must_match else 'no'} match for /{self.pattern}/"

        def required(value: Any) -> Violation | None:
            if value is None:
                return no_output()
            text = _text(value)
            if search(text) or (
                type(value) is not str and any(map(search, _strings(value, False)))
            ):
                return None
            return Violation("no match", expected, text)

        def forbidden(value: Any) -> Violation | None:
            if match := search(text := _text(value)):
                line = text.count("\n", 0, match.start()) + 1
                return Violation("forbidden match", expected, match[0], line=line, pattern=pattern)
            inside = _json_in(value) if type(value) is str else value
            if match := next(filter(None, map(search, _strings(inside, True))), None):
                return Violation("forbidden match", expected, match[0], pattern=pattern)
            return None

        return required if self.must_match else forbidden


def _text(value: Any) -> str:
    return plain_text(value) if type(value) is str else as_text(value)


def _strings(value: Any, keys: bool) -> Iterator[str]:
    """JSON writes a line break as `\\n`, which would hide the start of a line or of a word."""
    return map(plain_text, strings_in(value, keys))


def _json_in(text: str) -> Any:
    """The value, if the text is JSON whose escapes may hide something."""
    with suppress(ReadError):
        return extract_json(text) if "\\" in text else None
    return None


class RegexKind(RuleKind):
    definition = Regex


KIND = RegexKind()
