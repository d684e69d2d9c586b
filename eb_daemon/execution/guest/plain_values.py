"""Turns what a function returns into JSON: also an SDK's response, a dataclass or an enum."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_CHARACTERS = 16 * 1024 * 1024
_AS_TEXT = {"Decimal", "UUID", "PosixPath", "PurePosixPath"}


class NotPlain(Exception):
    """Its text is a whole sentence."""


def as_json(value: Any) -> str:
    try:
        text: str = __import__("json").dumps(value, default=_plain, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise NotPlain(f"What it returned cannot be JSON: {error}") from None
    if len(text) > MAX_CHARACTERS:
        raise NotPlain(f"What it returned is larger than the limit of {MAX_CHARACTERS >> 20} MiB")
    return text


def _plain(value: Any) -> Any:
    kind = type(value)
    if hasattr(kind, "model_dump"):  # pydantic, and so most SDKs.
        return value.model_dump(mode="json")
    if hasattr(kind, "__dataclass_fields__"):
        return {
            each.name: getattr(value, each.name) for each in _module("dataclasses").fields(kind)
        }
    if hasattr(kind, "__struct_fields__"):
        return _module("msgspec").to_builtins(value)
    if hasattr(kind, "__members__"):
        return value.value
    if isinstance(value, (set, frozenset)):
        return sorted(value)
    if kind.__name__ in _AS_TEXT:
        return str(value)
    for method in ("to_dict", "tolist", "isoformat"):
        if hasattr(kind, method):
            return getattr(value, method)()
    if hasattr(kind, "keys") and hasattr(kind, "__getitem__"):
        return dict(value)
    raise TypeError(f"it holds a {kind.__name__}. Return text, numbers, lists and dicts")


def _module(name: str) -> Any:
    """One that is loaded, since a value is of its making."""
    return sys.modules[name]
