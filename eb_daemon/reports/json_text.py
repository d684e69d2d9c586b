"""A report as indented JSON, in pieces: whole, a large dataset's takes tens of megabytes."""

from collections.abc import Iterator

import msgspec
from msgspec import UNSET
from msgspec.structs import asdict

from eb_daemon.reports.records import CheckRecord, RunRecord


def as_json(record: RunRecord | CheckRecord) -> Iterator[bytes]:
    yield from _pieces(record, b"\n")
    yield b"\n"


def _pieces(value: object, newline: bytes) -> Iterator[bytes]:
    if isinstance(value, RunRecord) or (
        isinstance(value, CheckRecord) and value.cases is not UNSET
    ):
        members = ((f'"{name}": '.encode(), each) for name, each in asdict(value).items())
        yield from _enclosed(b"{", members, b"}", newline)
    elif isinstance(value, list) and value:
        yield from _enclosed(b"[", ((b"", each) for each in value), b"]", newline)
    else:
        yield msgspec.json.format(msgspec.json.encode(value), indent=2).replace(b"\n", newline)


def _enclosed(
    before: bytes, members: Iterator[tuple[bytes, object]], closing: bytes, newline: bytes
) -> Iterator[bytes]:
    inner = newline + b"  "
    for label, value in members:
        if value is not UNSET:
            yield before + inner + label
            yield from _pieces(value, inner)
            before = b","
    yield newline + closing
