"""A case: the part of a check that runs, and is remembered, by itself."""

import sys
from collections.abc import Collection
from typing import Literal

import msgspec

from eb_daemon.text import did_you_mean

CaseStatus = Literal["passed", "failed", "error", "skipped"]
CaseKind = Literal["test", "file", "example"]
"""A test's id is its node id, and a file's its path. An example is a row or a subject."""

MAX_CASES = 100_000
_SEPARATOR = "::"
_MOST_COMPARED = 2000


class Example(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What else is known of a case that is a dataset's row, or a subject. None of it outdates."""

    path: str
    """As users see it."""
    line: int
    key: str = ""
    """A digest of what is paid for. Cases with one key have one answer, or one grade."""
    expected: str | None = None
    """As JSON: a row's expectation, or a subject's label."""
    output: str | None = None
    """The start of a subject's."""


class Case(msgspec.Struct, frozen=True, array_like=True, gc=False):
    id: str
    """Valid Unicode, unique in its check, and the same from one collection to the next."""
    file: bytes = b""
    """A path from the root, whose content is always an input of the case."""
    digest: str = ""
    """Of whatever else its outcome depends on, and that no trace shows."""
    group: bytes = b""
    """Where cases share a process: the absolute path of the file that it was collected from."""
    example: Example | None = None

    @property
    def kind(self) -> CaseKind:
        return "example" if self.example else "file" if self.file else "test"


class CaseCounts(msgspec.Struct, frozen=True):
    """Each case is in one count: by its status if it is current, and otherwise by its state."""

    total: int = 0
    passed: int = 0
    failed: int = 0
    error: int = 0
    skipped: int = 0
    pending: int = 0
    stale: int = 0


def case_name(check_id: str, case_id: str) -> str:
    return sys.intern(f"{check_id}{_SEPARATOR}{case_id}")  # It is a key in many tables.


def check_id_of(name: str) -> str:
    """A check's id holds no colon."""
    return name.partition(_SEPARATOR)[0]


def case_id_of(name: str) -> str | None:
    _, separator, case_id = name.partition(_SEPARATOR)
    return case_id if separator else None


def unknown_case(check_id: str, case_id: str, known: Collection[str] | None) -> str:
    """`known` is `None` for a check that is not made of cases."""
    if known is None:
        return f"'{check_id}' is not made of cases, so it has no case {case_id[:200]!r}."
    name = case_id.rpartition("/")[2]
    alike = known if len(known) <= _MOST_COMPARED else [i for i in known if i.endswith(name)][:100]
    advice = did_you_mean(case_id, alike) or f"`eb-client cases {check_id}` lists them."
    return f"'{check_id}' has no case {case_id[:200]!r}. {advice}"
