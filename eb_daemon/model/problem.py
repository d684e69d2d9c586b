"""Something wrong with the project's checks or set-up, as opposed to a check that fails."""

from typing import Literal

import msgspec

Severity = Literal["error", "warning"]


class Problem(msgspec.Struct, frozen=True):
    """An `error` keeps the project from being green; a `warning` changes no exit status."""

    severity: Severity
    message: str
    path: str | None = None
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line, self.column) if part)
        return f"{place}: {self.severity}: {self.message}".removeprefix(": ")
