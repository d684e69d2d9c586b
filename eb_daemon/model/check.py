"""A check: what its file says, and where it says it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta

from eb_daemon.model.answers import Answers
from eb_daemon.model.case import Case, case_name
from eb_daemon.model.problem import Severity

Trigger = Literal["change", "manual"]
Volatile = Literal["servers", "clock"]
Seconds = Annotated[float, Meta(gt=0, le=1e9)]


class FieldError(msgspec.Struct, frozen=True):
    """A fault that a definition finds in itself. The loader turns it into a positioned problem."""

    field: tuple[str | int, ...]
    """Keys and indexes from the top of the file down to the fault."""
    message: str
    severity: Severity = "error"
    line_offset: int = 0
    """Lines into the field's text, for a fault inside a script."""


class Definition(
    msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="type"
):
    """The fields of every check file. Each kind subclasses it, with its `type` as the tag."""

    default_trigger: ClassVar[Trigger] = "change"
    gives_answers: ClassVar[bool] = False
    """Whether another check can name it under `of`."""

    schema_version: Annotated[Literal[1], Meta(description="Always 1.")]
    id: Annotated[
        str, Meta(pattern=r"^[a-zA-Z0-9_-]+$", description="The check's name, unique in a project.")
    ]
    description: Annotated[str, Meta(min_length=1, description="What must be true.")]
    tags: Annotated[tuple[str, ...], Meta(description="Names to select checks by.")] = ()
    timeout_seconds: Annotated[
        Seconds | None, Meta(description="Past it the check is ended and is an error.")
    ] = None
    inputs: Annotated[
        tuple[str, ...] | None,
        Meta(description="Globs from the project root that stand in for what tracing cannot see."),
    ] = None
    ignore: Annotated[
        tuple[str, ...],
        Meta(description="Globs from the project root that are never inputs, traced or not."),
    ] = ()
    trigger: Annotated[
        Trigger | None,
        Meta(description="A manual check turns stale and waits for `eb-client run`."),
    ] = None
    needs: Annotated[
        tuple[str, ...], Meta(description="The ids of checks that have to end before it starts.")
    ] = ()
    max_age_seconds: Annotated[
        Seconds | None, Meta(description="The verdict expires after this long.")
    ] = None
    assume_stable: Annotated[
        tuple[Volatile, ...],
        Meta(description="What the verdict is taken not to depend on, though the check uses it."),
    ] = ()

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def manual(self) -> bool:
        return (self.trigger or self.default_trigger) == "manual"

    @property
    def answers_of(self) -> str | None:
        """The id of the dataset whose answers it judges."""
        return None

    @property
    def prerequisites(self) -> tuple[str, ...]:
        """The ids of the checks that have to end before it starts."""
        return (*self.needs, self.answers_of) if self.answers_of else self.needs

    def review(self, source: Path) -> Iterator[FieldError]:
        """Faults that field types cannot express. `source` is the check file's absolute path."""
        return iter(())

    def referenced_files(self, source: Path) -> tuple[Path, ...]:
        """Other files that `review` reads: the definition is reviewed again when they change."""
        return ()


class Check(msgspec.Struct, frozen=True, gc=False):
    """A valid check file."""

    definition: Definition
    path: Path
    """Absolute."""
    source_path: str
    """As users see it: relative to the root when inside the project."""
    content: bytes
    lines: dict[str, int] = {}
    """For each top-level field, the line on which the first line of its value stands."""
    case: Case | None = None
    """Set where it stands for one of its cases."""
    answers: Answers | None = None
    """For a check with `of`, once they are known."""

    @property
    def id(self) -> str:
        return self.definition.id

    @property
    def name(self) -> str:
        """What its state, its inputs and its results are kept by: `ID`, or `ID::CASE`."""
        return self.id if self.case is None else case_name(self.id, self.case.id)

    def narrowed(self, case: Case) -> "Check":
        return msgspec.structs.replace(self, case=case)
