"""`for_each`: a check whose cases are the files that some globs match."""

import os
from collections.abc import Iterator
from itertools import chain, filterfalse
from pathlib import Path
from typing import Annotated, Self

from msgspec import Meta
from msgspec.structs import replace

from eb_daemon.fs import globs
from eb_daemon.kinds.base import Job, Kind, PassMark, Traits
from eb_daemon.model.case import Case
from eb_daemon.model.check import Check, Definition, FieldError
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.patterns import glob_fault
from eb_daemon.model.trace import Trace

_MATCHING = Traits("globs", backs_off=False, cancellable=False, reuses_earlier=False)


class ForEach(Definition, frozen=True, kw_only=True):
    for_each: Annotated[
        tuple[str, ...],
        Meta(
            min_length=1,
            description="Globs from the root. Each matching file is a case. `!GLOB` leaves out.",
        ),
    ] = ()
    min_pass_rate: Annotated[
        float, Meta(ge=0, le=1, description="With `for_each`: the share of cases that must pass.")
    ] = 1.0
    allow_empty: Annotated[
        bool, Meta(description="With `for_each`: pass while no file matches.")
    ] = False

    @property
    def included(self) -> tuple[str, ...]:
        return tuple(pattern for pattern in self.for_each if not pattern.startswith("!"))

    @property
    def excluded(self) -> tuple[str, ...]:
        return tuple(pattern[1:] for pattern in self.for_each if pattern.startswith("!"))

    def of_one_case(self) -> Self:
        """Without what only says which cases there are, and how they add up."""
        return replace(self, for_each=(), min_pass_rate=1.0, allow_empty=False)

    def review(self, source: Path) -> Iterator[FieldError]:
        if not self.for_each:
            for name, is_set in (
                ("min_pass_rate", self.min_pass_rate != 1),
                ("allow_empty", self.allow_empty),
            ):
                if is_set:
                    yield FieldError((name,), f"`{name}` is for a check that has `for_each`.")
        elif not self.included:
            yield FieldError(("for_each",), "`for_each` needs a glob, such as `docs/**/*.md`.")
        for index, pattern in enumerate(self.for_each):
            if fault := glob_fault(pattern.removeprefix("!")):
                yield FieldError(("for_each", index), f"In `for_each`, {fault}.")


class ForEachKind(Kind):
    def collecting(self, check: Check) -> Traits | None:
        return _MATCHING if for_each_of(check).for_each else None

    def listed(self, check: Check) -> tuple[str, ...]:
        return for_each_of(check).included

    def pass_mark(self, check: Check) -> PassMark:
        definition = for_each_of(check)
        return PassMark(definition.min_pass_rate, definition.allow_empty)

    def behaviour(self, check: Check) -> Definition:
        return replace(for_each_of(check).of_one_case(), description="", tags=())

    async def collect(self, job: Job) -> tuple[Outcome, Trace]:
        definition, root = for_each_of(job.check), str(job.project.root)
        paths = filterfalse(globs.matcher(root, definition.excluded), chain(*job.matches.values()))
        if files := sorted(
            {os.fsencode(path.removeprefix(root.rstrip("/") + "/")) for path in paths}
        ):
            warnings = tuple(
                f"`{pattern}` in the `for_each` of '{job.check.id}' matches no file."
                for pattern, found in job.matches.items()
                if not (found or definition.allow_empty)
            )
            cases = tuple(Case(_id_of(file), file) for file in files)
            return Outcome(status="passed", collected=cases, warnings=warnings), Trace()
        wanted = " or ".join(definition.included) + "".join(
            f" but {p}" for p in definition.excluded
        )
        reason = f"No cases: no file matches {wanted}. Globs start at the project root."
        if definition.allow_empty:
            return Outcome(status="passed", reason=reason, collected=()), Trace()
        reason += " If that is expected, set `allow_empty: true`."
        return Outcome(status="failed", reason=reason, collected=()), Trace()


def for_each_of(check: Check) -> ForEach:
    assert isinstance(check.definition, ForEach)
    return check.definition


def _id_of(file: bytes) -> str:
    """A backslash is doubled only where two names could otherwise get one id."""
    return file.replace(b"\\x", b"\\\\x").decode("utf-8", "backslashreplace")
