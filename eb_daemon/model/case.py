"""A case: the part of a check that runs, and is remembered, by itself."""

import msgspec

MAX_CASES = 100_000
_SEPARATOR = "::"


class Case(msgspec.Struct, frozen=True, array_like=True, gc=False):
    id: str
    """Valid Unicode, unique in its check, and the same from one collection to the next."""
    file: bytes = b""
    """A path from the root, whose content is always an input of the case."""
    digest: str = ""
    """Of whatever else its outcome depends on, and that no trace shows."""


def case_name(check_id: str, case_id: str) -> str:
    return f"{check_id}{_SEPARATOR}{case_id}"


def check_id_of(name: str) -> str:
    """A check's id holds no colon."""
    return name.partition(_SEPARATOR)[0]
