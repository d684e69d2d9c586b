"""`for_each`: a check whose cases are the files that some globs match."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Self

from msgspec import Meta
from msgspec.structs import replace

from eb_daemon.kinds.base import Job, Kind, PassMark, Traits
from eb_daemon.model.case import Case
from eb_daemon.model.check import Check, Definition, FieldError
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.patterns import glob_fault
from eb_daemon.model.trace import Trace

_MATCHING = Traits("globs", backs_off=False, cancellable=False, reuses_earlier=False)


class ForEach(Definition, frozen=True, kw_only=True):
    for_each: Annotated[
        tuple[str, ...] | None,
        Meta(description="Globs from the project root. Each file that matches is a case."),
    ] = None
    min_pass_rate: Annotated[
        float, Meta(ge=0, le=1, description="With `for_each`: the share of cases that must pass.")
    ] = 1.0
    allow_empty: Annotated[
        bool, Meta(description="With `for_each`: pass while no file matches.")
    ] = False

    def of_one_case(self) -> Self:
        """Without what only says which cases there are, and how they add up."""
        return replace(self, for_each=self.for_each and (), min_pass_rate=1.0, allow_empty=False)

    def review(self, source: Path) -> Iterator[FieldError]:
        if self.for_each is None:
            for name, is_set in (
                ("min_pass_rate", self.min_pass_rate != 1),
                ("allow_empty", self.allow_empty),
            ):
                if is_set:
                    yield FieldError((name,), f"`{name}` is for a check that has `for_each`.")
        elif not self.for_each:
            yield FieldError(("for_each",), "`for_each` needs a glob, such as `docs/**/*.md`.")
        for index, pattern in enumerate(self.for_each or ()):
            if fault := glob_fault(pattern):
                yield FieldError(("for_each", index), f"In `for_each`, {fault}.")


class ForEachKind(Kind):
    def collecting(self, check: Check) -> Traits | None:
        return _MATCHING if for_each_of(check).for_each else None

    def listed(self, check: Check) -> tuple[str, ...]:
        return for_each_of(check).for_each or ()

    def pass_mark(self, check: Check) -> PassMark:
        definition = for_each_of(check)
        return PassMark(definition.min_pass_rate, definition.allow_empty)

    def behaviour(self, check: Check) -> Definition:
        return replace(for_each_of(check).of_one_case(), description="", tags=())

    async def collect(self, job: Job) -> tuple[Outcome, Trace]:
        inside = os.fsencode(job.project.root).rstrip(b"/") + b"/"
        files = sorted({os.fsencode(path).removeprefix(inside) for path in job.matches})
        if files:
            cases = tuple(Case(_id_of(file), file) for file in files)
            return Outcome(status="passed", collected=cases), Trace()
        globs = " or ".join(self.listed(job.check))
        reason = f"No cases: no file matches {globs}. Globs start at the project root."
        if for_each_of(job.check).allow_empty:
            return Outcome(status="passed", reason=reason, collected=()), Trace()
        reason += " If that is expected, set `allow_empty: true`."
        return Outcome(status="failed", reason=reason, collected=()), Trace()


def for_each_of(check: Check) -> ForEach:
    assert isinstance(check.definition, ForEach)
    return check.definition


def _id_of(file: bytes) -> str:
    """A backslash is doubled only where two names could otherwise get one id."""
    return file.replace(b"\\x", b"\\\\x").decode("utf-8", "backslashreplace")
