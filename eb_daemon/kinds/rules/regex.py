"""The `regex` rule: a pattern is, or is not, found in the text."""

import re
import warnings
from typing import Annotated

from msgspec import Meta

from eb_daemon.kinds.rules.definition import RuleDefinition, Text, WrongRule
from eb_daemon.kinds.rules.kind import RuleKind
from eb_daemon.kinds.rules.sources import Sources
from eb_daemon.kinds.rules.violation import Test, Violation


class Regex(RuleDefinition, frozen=True, kw_only=True, tag="regex"):
    takes = "text"

    pattern: Annotated[Text, Meta(description="A regular expression in Python's syntax.")]
    must_match: Annotated[bool, Meta(description="False to forbid the pattern.")] = True
    ignore_case: Annotated[bool, Meta(description="Whether case is ignored.")] = False

    def compile(self, sources: Sources) -> Test:
        try:
            with warnings.catch_warnings(action="ignore"):
                search = re.compile(self.pattern, re.IGNORECASE if self.ignore_case else 0).search
        except (re.error, RecursionError, OverflowError, ValueError) as error:
            raise WrongRule(f"`pattern` is not a regular expression: {error}.", "pattern") from None
        expected = f"{'a' if self.must_match else 'no'} match for /{self.pattern}/"

        def required(text: str) -> Violation | None:
            return None if search(text) else Violation("no match", expected, text)

        def forbidden(text: str) -> Violation | None:
            if match := search(text):
                line = text.count("\n", 0, match.start()) + 1
                return Violation("forbidden match", expected, match[0], line=line)
            return None

        return required if self.must_match else forbidden


class RegexKind(RuleKind):
    definition = Regex


KIND = RegexKind()
