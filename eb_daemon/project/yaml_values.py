"""YAML nodes to values, read the way their field's type asks.

`id: 007` is text and `schema_version: '1'` is a number, because those fields can be nothing else.
Where a field takes anything, scalars follow the YAML 1.2 core schema, so `no` and dates are text.
A value that cannot fit is passed on as it reads, for validation to refuse.
"""

import re
from typing import Any

from msgspec import inspect

from eb_daemon.project.shapes import SEQUENCES, options_of
from eb_daemon.project.yaml_tree import Node

Options = tuple[inspect.Type, ...]

_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# The lengths keep conversion quick, and within what `int` and `str` accept.
_DECIMAL = re.compile(r"[-+]?[0-9]{1,4000}")
_OTHER_BASE = re.compile(r"0o[0-7]{1,3000}|0x[0-9a-fA-F]{1,3000}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")


def read(node: Node, options: Options = ()) -> Any:
    """The value of `node` for a field of one of the types in `options`, or of any type."""
    value = node.value
    if isinstance(value, dict):
        return {name: read(child, _member_options(options, name)) for name, child in value.items()}
    if isinstance(value, list):
        items = _item_options(options)
        return [read(child, items) for child in value]
    kinds = {type(option) for option in options}
    if not kinds or inspect.AnyType in kinds:
        return _core(value) if node.plain else value
    if node.plain and _WORDS.get(value, ...) is None:
        return [] if inspect.NoneType not in kinds and _item_options(options) else None
    if kinds - {inspect.NoneType} <= set(SEQUENCES):
        return [read(node, _item_options(options))]
    return _scalar(value, node.plain, options)


def _scalar(text: str, plain: bool, options: Options) -> Any:
    takes = set[type]()
    for option in options:
        if isinstance(option, inspect.LiteralType):
            takes.update(map(type, option.values))
        elif kind := _PYTHON_TYPES.get(type(option)):
            takes.add(kind)
    if str in takes and (len(takes) == 1 or not plain):
        return text
    value = _core(text)
    if type(value) in takes or (type(value) is int and float in takes):
        return value
    if str in takes:
        return text
    if int in takes and isinstance(value, float) and value.is_integer():
        return int(value)
    if bool in takes and text.lower() in _SWITCHES:
        return _SWITCHES[text.lower()]
    return value if plain else text


_PYTHON_TYPES: dict[type, type] = {
    inspect.StrType: str,
    inspect.IntType: int,
    inspect.FloatType: float,
    inspect.BoolType: bool,
}


def _core(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if _DECIMAL.fullmatch(text):
        return int(text)
    if _OTHER_BASE.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text):
        return float(text)
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    return text


def _item_options(options: Options) -> Options:
    for option in options:
        if isinstance(option, SEQUENCES):
            return options_of(option.item_type)
    return ()


def _member_options(options: Options, name: str) -> Options:
    for option in options:
        if isinstance(option, inspect.DictType):
            return options_of(option.value_type)
        if isinstance(option, inspect.StructType):
            for field in option.fields:
                if field.encode_name == name:
                    return options_of(field.type)
    return ()
