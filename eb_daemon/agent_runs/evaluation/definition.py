"""The fields of every rule, rubric and predicate: which subjects it has, and how many must pass."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, NamedTuple

from msgspec import Meta

from eb_daemon.agent_runs import store
from eb_daemon.agent_runs.evaluation.rule_files import RuleFiles
from eb_daemon.agent_runs.evaluation.violation import Predicate
from eb_daemon.agent_runs.logs.source import Mode
from eb_daemon.agent_runs.selection import Extract, Select, json_path
from eb_daemon.model.check import Check, Definition, FieldError
from eb_daemon.model.patterns import glob_fault

if TYPE_CHECKING:
    from eb_daemon.agent_runs.jsonpath import JsonPath

Text = Annotated[str, Meta(min_length=1)]
Takes = Literal["json", "text", "value", "run"]


class FileSet(NamedTuple):
    """The files of one glob, and how they are read."""

    glob: str
    mode: Mode = "runs"
    run_at: str | None = None
    keep_duplicates: bool = False


RuleScope = tuple[FileSet, ...]


class InvalidRule(Exception):
    """A rule cannot be compiled."""

    def __init__(self, message: str, *field: str | int) -> None:
        super().__init__(message)
        self.field_error = FieldError(field, message)


class SubjectsDefinition(Definition, frozen=True, kw_only=True):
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
    of: Annotated[Text | None, Meta(description="The id of a dataset, for its answers.")] = None
    run_at: Annotated[
        Text | None, Meta(description="A JSONPath into each record of `runs`. Each match is a run.")
    ] = None
    keep_duplicates: Annotated[
        bool | None,
        Meta(description="With `runs`, false lets a later record replace a finished run."),
    ] = None
    extract: Extract = None
    select: Select = None
    last: Annotated[
        Annotated[int, Meta(ge=1, le=2**32)] | None,
        Meta(description="Only this many of the newest subjects."),
    ] = None
    min_pass_rate: Annotated[
        float, Meta(ge=0, le=1, description="The share of subjects that must pass.")
    ] = 1.0
    allow_empty: Annotated[bool, Meta(description="Pass while there are no subjects.")] = False

    @property
    def answers_of(self) -> str | None:
        return self.of

    @property
    def on_submitted_runs(self) -> bool:
        return not (self.files or self.runs or self.of)

    @property
    def scope(self) -> RuleScope:
        if self.files:
            return tuple(FileSet(glob, "files") for glob in self.files)
        if self.runs:
            options = self.run_at, self.keep_duplicates is not False
            return tuple(FileSet(glob, "runs", *options) for glob in self.runs)
        return () if self.of else (FileSet(store.files_like(self.agent)),)

    @property
    def globs(self) -> tuple[str, ...]:
        return tuple(files.glob for files in self.scope)

    def json_path(self, field: Literal["select", "run_at"]) -> "JsonPath | None":
        """Raises `InvalidRule`."""
        if (path := getattr(self, field)) is None:
            return None
        try:
            return json_path(path)
        except ValueError as error:
            raise InvalidRule(f"`{field}` {error}", field) from None

    def review(self, source: Path) -> Iterator[FieldError]:
        yield from self._review_scope()
        for field in ("select", "run_at"):
            try:
                self.json_path(field)
            except InvalidRule as fault:
                yield fault.field_error

    def _review_scope(self) -> Iterator[FieldError]:
        if not (self.files or self.runs or self.agent or self.of):
            yield FieldError(
                (), "The rule has nothing to look at. Give it `files`, `runs`, `agent` or `of`."
            )
        for other in ("files", "runs", "agent", "last"):
            if self.of and getattr(self, other):
                yield FieldError(
                    (other,), f"`of` takes all of a dataset's answers. Remove `{other}`."
                )
        for other in ("runs", "agent"):
            if self.files and getattr(self, other):
                yield FieldError(
                    (other,),
                    f"`{other}` is for run records, and `files` for bare outputs. Keep one.",
                )
        for option in ("run_at", "keep_duplicates"):
            if getattr(self, option) and not self.runs:
                yield FieldError((option,), f"`{option}` is for the files that `runs` names.")
        for field, globs in (("files", self.files), ("runs", self.runs)):
            for index, glob in enumerate(globs):
                if fault := glob_fault(glob):
                    yield FieldError((field, index), f"In `{field}`, {fault}.")


class RuleDefinition(SubjectsDefinition, frozen=True, kw_only=True):
    needs_output: ClassVar[bool] = False
    """A run whose output is `null` fails, whatever the predicate would make of that."""
    final_violations: ClassVar[tuple[str, ...]] = ()
    """The kinds of violation that fail a run before it ends, since nothing can undo them."""

    @property
    def takes(self) -> Takes:
        """What the predicate is given: the output parsed, as text or as it is, or the whole run."""
        raise NotImplementedError

    def compile(self, rule_files: RuleFiles) -> Predicate:
        """Raises `InvalidRule`. Any other file is read through `sources`."""
        raise NotImplementedError

    def review(self, source: Path) -> Iterator[FieldError]:
        yield from super().review(source)
        try:
            self.verify(RuleFiles(source))
        except InvalidRule as fault:
            yield fault.field_error

    def verify(self, rule_files: RuleFiles) -> None:
        """Raises `InvalidRule` if `compile` would. For a rule that is costly to compile."""
        self.compile(rule_files)


def is_on_runs(definition: Definition) -> bool:
    """Whether it is a rule that judges logged or submitted runs."""
    return isinstance(definition, RuleDefinition) and not (definition.files or definition.of)


def definition_of(check: Check) -> RuleDefinition:
    assert isinstance(check.definition, RuleDefinition)
    return check.definition


def verify_takes_run(rule: RuleDefinition, what: str) -> None:
    """For a rule that judges `what` of a run, and not its output."""
    if rule.files:
        raise InvalidRule(f"Bare outputs hold no {what}. Use `runs` for `files`.", "files")
    for field in ("select", "extract"):
        if getattr(rule, field) is not None:
            message = f"`{field}` looks into the output, but this rule judges the run's {what}."
            raise InvalidRule(message, field)


def verify_bounds(low: float | None, high: float | None) -> None:
    if low is None and high is None:
        raise InvalidRule("The rule has no bound. Give it `min`, `max` or both.")
    for field, bound in (("min", low), ("max", high)):
        if isinstance(bound, float) and not math.isfinite(bound):
            raise InvalidRule(
                f"`{field}` must be a finite number. Leave it out for no bound.", field
            )
    if low is not None and high is not None and low > high:
        raise InvalidRule(f"`min` ({low}) is above `max` ({high}), so nothing can pass.", "min")
