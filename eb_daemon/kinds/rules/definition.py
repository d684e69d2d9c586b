"""The fields that every rule has: which subjects it looks at, and how many must pass."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, ClassVar, Literal, NamedTuple

from msgspec import Meta

from eb_daemon.kinds.rules.sources import Sources
from eb_daemon.kinds.rules.violation import Test
from eb_daemon.model.check import Definition, Objection
from eb_daemon.model.patterns import glob_fault
from eb_daemon.runs import store

Text = Annotated[str, Meta(min_length=1)]


class Scope(NamedTuple):
    """Which files a rule reads, and how."""

    mode: Literal["files", "runs"]
    globs: tuple[str, ...]


class WrongRule(Exception):
    """A rule cannot be compiled."""

    def __init__(self, message: str, *field: str | int) -> None:
        super().__init__(message)
        self.objection = Objection(field, message)


class RuleDefinition(Definition, frozen=True, kw_only=True):
    takes: ClassVar[Literal["json", "text", "value", "run"]]
    """What the test is given: the output parsed, as text or as it is, or the whole run."""

    files: Annotated[
        tuple[str, ...],
        Meta(description="Globs from the project root. Each file, or JSON line, is an output."),
    ] = ()
    runs: Annotated[
        tuple[str, ...], Meta(description="Globs of files that hold run records or transcripts.")
    ] = ()
    agent: Annotated[
        Text | None, Meta(description="Only this agent's runs. Without `runs`, the submitted ones.")
    ] = None
    select: Annotated[
        Text | None, Meta(description="A JSONPath into the output. Every match must pass.")
    ] = None
    last: Annotated[
        Annotated[int, Meta(ge=1, le=2**32)] | None,
        Meta(description="Only this many of the newest subjects."),
    ] = None
    min_pass_rate: Annotated[
        float, Meta(ge=0, le=1, description="The share of subjects that must pass.")
    ] = 1.0

    @property
    def on_submitted_runs(self) -> bool:
        return not self.files and not self.runs

    @property
    def scope(self) -> Scope:
        if self.files:
            return Scope("files", self.files)
        return Scope("runs", self.runs or (store.file_of(self.agent),))

    def compile(self, sources: Sources) -> Test:
        """Raises `WrongRule`. Any other file is read through `sources`."""
        raise NotImplementedError

    def review(self, source: Path) -> Iterator[Objection]:
        yield from self._review_scope()
        try:
            if self.select is not None:
                from eb_daemon.kinds.rules.selection import Selection

                Selection(self.select)
        except WrongRule as fault:
            yield fault.objection
        try:
            self.verify(Sources(source))
        except WrongRule as fault:
            yield fault.objection

    def verify(self, sources: Sources) -> None:
        """Raises `WrongRule` if `compile` would. For a rule that is costly to compile."""
        self.compile(sources)

    def _review_scope(self) -> Iterator[Objection]:
        if not (self.files or self.runs or self.agent):
            yield Objection(
                (), "The rule has nothing to look at. Give it `files`, `runs` or `agent`."
            )
        for other in ("runs", "agent"):
            if self.files and getattr(self, other):
                yield Objection(
                    (other,),
                    f"`{other}` is for run records, and `files` for bare outputs. Keep one.",
                )
        for field, globs in (("files", self.files), ("runs", self.runs)):
            for index, glob in enumerate(globs):
                if fault := glob_fault(glob):
                    yield Objection((field, index), f"In `{field}`, {fault}.")


def verify_bounds(low: float | None, high: float | None) -> None:
    if low is None and high is None:
        raise WrongRule("The rule has no bound. Give it `min`, `max` or both.")
    for field, bound in (("min", low), ("max", high)):
        if isinstance(bound, float) and not math.isfinite(bound):
            raise WrongRule(f"`{field}` must be a finite number. Leave it out for no bound.", field)
    if low is not None and high is not None and low > high:
        raise WrongRule(f"`min` ({low}) is above `max` ({high}), so nothing can pass.", "min")
