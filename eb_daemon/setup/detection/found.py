"""What the search for a project's tools comes to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Candidate:
    """A check that could be written."""

    tool: str
    """Such as `ruff-format`. The check is named after it."""
    cwd: str
    source: str
    """The file that shows the tool to be in use, from the root."""
    argv: tuple[str, ...]
    variables: tuple[str, ...] = ()
    """Each as `NAME=VALUE`."""
    shell_text: str = ""
    """In place of `argv`, for a tool whose exit status does not tell."""
    ignore: tuple[str, ...] = ()
    runs_packages: bool = False
    """It does the work of the same tool in the packages below."""
    references: tuple[str, ...] = ()
    """Or in these packages, each from the root."""
    is_hook: bool = False
    """It comes from pre-commit, and so gives way to a check of that tool in any package."""


@dataclass(frozen=True)
class PassedOver:
    what: str
    source: str
    why: str


Found = Candidate | PassedOver
