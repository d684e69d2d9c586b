"""The values of `format` that a schema may use, and how those are checked that a draft lacks."""

import re
from collections.abc import Callable
from functools import cache

import jsonschema_rs

FORMATS = (
    *("date", "time", "date-time", "duration", "email", "idn-email", "hostname", "idn-hostname"),
    *("ipv4", "ipv6", "uri", "uri-reference", "iri", "iri-reference", "uri-template", "uuid"),
    *("json-pointer", "relative-json-pointer", "regex"),
    *("uuid1", "uuid3", "uuid4", "uuid5", "uuid7"),
)
NOTES = (
    *("int32", "int64", "float", "double"),
    *("password", "binary", "path", "file-path", "directory-path"),
)
"""OpenAPI's and pydantic's words for how a value is held or shown. They rule out no text."""

_IN_EVERY_DRAFT = ("date", "time", "date-time", "hostname", "ipv4", "ipv6", "uri", "regex")
# The validator also takes an address with a name before it, which RFC 5321's mailbox is not.
_MAILBOX = re.compile(r'(?:"(?:[^"\\]|\\.)*"|[^\s<>]+)@[^\s<>]+')


@cache
def format_checks() -> dict[str, Callable[[str], bool]]:
    """Generators write `uuid` under any draft, and mean it."""
    return {name: _check_of(name) for name in FORMATS if name not in _IN_EVERY_DRAFT}


def _check_of(name: str) -> Callable[[str], bool]:
    standard = "uuid" if name.startswith("uuid") else name
    validator = jsonschema_rs.Draft202012Validator({"format": standard}, validate_formats=True)
    if name.endswith("email"):
        return lambda text: validator.is_valid(text) and bool(_MAILBOX.fullmatch(text))
    if name != standard:
        return lambda text: validator.is_valid(text) and text[14] == name[-1]
    return validator.is_valid
