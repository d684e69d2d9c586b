"""The structure of an OTLP export in JSON, down to its spans' attributes."""

from typing import Annotated, Any

import msgspec

from eb_daemon.agent_runs.formats.base import Fields
from eb_daemon.agent_runs.jsontext import ReadError

_Nanoseconds = Annotated[int, msgspec.Meta(ge=0, le=(1 << 63) - 1)]


class _Value(msgspec.Struct, gc=False, rename="camel"):
    string_value: str | None = None
    int_value: int | None = None
    double_value: float | None = None
    bool_value: bool | None = None
    array_value: "_List | None" = None
    kvlist_value: "_Object | None" = None


class _Pair(msgspec.Struct, gc=False):
    key: str = ""
    value: _Value | None = None


class _List(msgspec.Struct, gc=False):
    values: list[_Value] | None = None


class _Object(msgspec.Struct, gc=False):
    values: list[_Pair] | None = None


class Span(msgspec.Struct, gc=False, rename="camel"):
    trace_id: str | None = None
    span_id: Any = None
    parent_span_id: str | None = None
    name: str | None = None
    start_time_unix_nano: _Nanoseconds | None = None
    end_time_unix_nano: _Nanoseconds | None = None
    attributes: list[_Pair] | None = None
    status: Fields | None = None


class _Scope(msgspec.Struct, gc=False):
    spans: list[Span] | None = None


class _Resource(msgspec.Struct, gc=False, rename="camel"):
    scope_spans: list[_Scope] | None = None


class _Export(msgspec.Struct, gc=False, rename="camel"):
    resource_spans: list[_Resource] | None = None


def spans_in(value: Fields) -> list[Span]:
    if "resourceSpans" not in value:
        value = _in_camel_case(value)
    try:
        # Not strict, since OTLP writes 64-bit integers as text.
        resources = msgspec.convert(value, _Export, strict=False).resource_spans or ()
    except msgspec.ValidationError as error:
        raise ReadError(f"is not OTLP ({error})") from None
    scopes = [scope for resource in resources for scope in resource.scope_spans or ()]
    return [span for scope in scopes for span in scope.spans or ()]


def _in_camel_case(value: Any) -> Any:
    """Some exporters keep the names that the fields have in Protobuf."""
    if type(value) is dict:
        return {_camel(key): _in_camel_case(held) for key, held in value.items()}
    return list(map(_in_camel_case, value)) if type(value) is list else value


def _camel(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(map(str.capitalize, others))


def attributes_of(pairs: list[_Pair] | None) -> Fields:
    return {
        pair.key: (value.string_value or _plain(value)) if (value := pair.value) else None
        for pair in pairs or ()
    }


def _plain(value: _Value) -> Any:
    if value.array_value:
        return list(map(_plain, value.array_value.values or ()))
    if value.kvlist_value:
        return attributes_of(value.kvlist_value.values)
    return next((held for held in msgspec.structs.astuple(value) if held is not None), None)
