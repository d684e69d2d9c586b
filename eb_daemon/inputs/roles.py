"""Reads and makes records whose inputs are parts with roles: see `model/calibration.py`. Pure."""

from itertools import chain

from msgspec.structs import replace

from eb_daemon.inputs.uses import Uses
from eb_daemon.model.interned import InternedMap, Part
from eb_daemon.model.record import Input, Record

Parts = list[tuple[str, Part[Input]]]
"""Each with its role."""


def parts_of(record: Record | None, *roles: str) -> Parts:
    """Those with these roles, or all."""
    if record is None or not record.roles:
        return []
    parts = zip(record.roles, InternedMap.of(record.inputs).parts, strict=True)
    return [(role, part) for role, part in parts if role in roles or not roles]


def uses_of(record: Record | None, *roles: str) -> Uses:
    return Uses.of(chain.from_iterable(part for _, part in parts_of(record, *roles)))


def with_parts(record: Record, parts: Parts, **fields: object) -> Record:
    roles = {part: role for role, part in reversed(parts) if part.items}
    inputs = InternedMap(tuple(reversed(roles)), b"")
    return replace(record, inputs=inputs, roles=tuple(reversed(roles.values())), **fields)
