"""What a struct's fields expect, and every way in which some data falls short, in users' words."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from eb_daemon.model.check import FieldError
from eb_daemon.text import did_you_mean

Place = tuple[str | int, ...]

SEQUENCES = (inspect.VarTupleType, inspect.ListType, inspect.SetType, inspect.FrozenSetType)


class Field(NamedTuple):
    annotation: Any
    options: tuple[inspect.Type, ...]
    required: bool


def options_of(shape: inspect.Type) -> tuple[inspect.Type, ...]:
    """The members of a union, or the one type, without their descriptions."""
    if isinstance(shape, inspect.Metadata):
        return options_of(shape.type)
    if isinstance(shape, inspect.UnionType):
        return tuple(option for member in shape.types for option in options_of(member))
    return (shape,)


@cache
def fields_of(struct: type[msgspec.Struct]) -> Mapping[str, Field]:
    """By the names that users write."""
    return {
        field.encode_name: Field(
            field.type, options_of(inspect.type_info(field.type)), field.required
        )
        for field in msgspec.structs.fields(struct)
    }


def field_errors(data: Mapping[str, Any], struct: type[msgspec.Struct]) -> Iterator[FieldError]:
    """Missing and ill-typed fields: all of them, where msgspec stops at the first."""
    for name, field in fields_of(struct).items():
        if name not in data:
            if field.required:
                yield FieldError((), f"`{name}` is missing. It must be {expected(field.options)}.")
            continue
        try:
            msgspec.convert(data[name], field.annotation)
        except msgspec.ValidationError as error:
            yield _field_error(name, field, data[name], str(error))


def _field_error(name: str, field: Field, value: Any, error: str) -> FieldError:
    complaint, _, path = error.partition(" - at `$")
    steps = re.findall(r"\[(\d+)\]|\.(\w+)", path)
    place: Place = (name, *(int(index) if index else key for index, key in steps))
    if "`object`" not in complaint and complaint.startswith("Object "):
        return FieldError(place, f"In `{name}`: {complaint}.")
    if len(place) == 2 and isinstance(place[1], int) and isinstance(value, list):
        found = f"but item {place[1] + 1} is {shown(value[place[1]])}"
    elif path:
        found = f"but at `{name}{path.rstrip('`')}`: {complaint}"
    elif value is None or value == "":
        found = "but it is blank"
    elif isinstance(value, list | dict) and isinstance(field.options[0], inspect.StrType):
        found = f"not {shown(value)}. Put text that begins with `[` or `{{` in quotes"
    else:
        found = f"not {shown(value)}"
    return FieldError(place, f"`{name}` must be {expected(field.options)}, {found}.")


def expected(options: Iterable[inspect.Type]) -> str:
    phrases = [_phrase(option) for option in options if not isinstance(option, inspect.NoneType)]
    return " or ".join(dict.fromkeys(phrases))


def _phrase(shape: inspect.Type) -> str:
    if isinstance(shape, inspect.LiteralType):
        return " or ".join(f"`{value}`" for value in shape.values)
    if isinstance(shape, inspect.StrType):
        if shape.pattern:
            return f"text that matches {shape.pattern}"
        return "text that is not empty" if shape.min_length else "text"
    if isinstance(shape, inspect.IntType | inspect.FloatType):
        bounds = {"above": shape.gt, "at least": shape.ge, "below": shape.lt, "at most": shape.le}
        limits = [f"{words} {bound:,.10g}" for words, bound in bounds.items() if bound is not None]
        noun = "a whole number" if isinstance(shape, inspect.IntType) else "a number"
        return f"{noun} ({' and '.join(limits)})" if limits else noun
    if isinstance(shape, inspect.BoolType):
        return "`true` or `false`"
    if isinstance(shape, SEQUENCES):
        return f"a list of {'one or more ' if shape.min_length else ''}{_plural(shape.item_type)}"
    if isinstance(shape, inspect.DictType):
        return f"a mapping of names to {_plural(shape.value_type)}"
    return "a mapping" if isinstance(shape, inspect.StructType) else "a value"


def _plural(shape: inspect.Type) -> str:
    phrase = expected(options_of(shape))
    plurals = {
        "text": "strings",
        "text that is not empty": "non-empty strings",
        "a value": "values",
    }
    return plurals.get(phrase, f"values, each {phrase}")


def shown(value: object) -> str:
    """A short name for a value that was not what its field wanted."""
    if value is None or value == "":
        return "empty"
    if isinstance(value, list):
        return "a list" if value else "an empty list"
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, int) and value.bit_length() > 128:
        return "a number that large"
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 60 else f"{text[:57]}..."


def suggestion(name: str, known: Iterable[str], otherwise: str | None = None) -> str:
    """A sentence to follow "Unknown ...": the nearest known name, else `otherwise` or them all."""
    names = list(known)
    otherwise = f"Choose from: {', '.join(names)}." if otherwise is None else otherwise
    return did_you_mean(name, names, "`") or otherwise
