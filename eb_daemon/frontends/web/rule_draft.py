"""Turns the text typed into the rule form into a check file's YAML.

Only the types and fields listed here can be written, so the form cannot produce a script or a
judge. Whether the values make a sound rule is for the daemon's own loader to say.
"""

import json
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
import yaml

FOLDER = "eval_checks"
JSON_FIELDS = ("schema", "arguments")
_ID = re.compile(r"[a-zA-Z0-9_-]{1,100}")
# PyYAML quotes most of what YAML 1.1 reads as another type. These are the rest, and YAML 1.2's.
_NOT_TEXT = re.compile(
    r"[yYnN]|[-+]?([0-9.][0-9_.]*([eE][-+]?[0-9]+)?|0o[0-7_]+|0x[0-9a-fA-F_]+|\.(?i:inf|nan))"
)


class Fault(msgspec.Struct, frozen=True):
    message: str
    field: str | None = None
    line: int | None = None
    """Within the text of the field."""


BAD_ID = Fault("Use 1 to 100 letters, digits, _ and -.", "id")


class BadRule(Exception):
    def __init__(self, *faults: Fault) -> None:
        super().__init__(" ".join(fault.message for fault in faults))
        self.faults = faults


class Draft(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The form as it stands. A field left empty is left out of the file."""

    type: str
    fields: dict[str, str]

    @property
    def file_name(self) -> str | None:
        """None until the id is one that is safe as a name."""
        check_id = self.fields.get("id", "").strip()
        return f"{check_id}.yaml" if _ID.fullmatch(check_id) else None

    def to_yaml(self) -> str:
        if self.type not in _OWN_FIELDS:
            types = ", ".join(_OWN_FIELDS)
            raise BadRule(Fault(f"{self.type!r} is not a type of rule. Choose from: {types}."))
        readers = {**_SHARED_FIELDS, **_OWN_FIELDS[self.type]}
        faults = [
            Fault(f"A {self.type} rule has no field {name!r}.", name)
            for name in self.fields
            if name not in readers
        ]
        # `id` is here only to keep its usual place, above the type.
        document: dict[str, Any] = {"schema_version": 1, "id": "", "type": self.type}
        for name, read in readers.items():
            if text := self.text(name):
                try:
                    document[name] = read(text)
                except json.JSONDecodeError as error:
                    faults.append(_json_fault(error, name))
                except ValueError as error:
                    faults.append(Fault(str(error), name))
        if faults:
            raise BadRule(*faults)
        try:
            return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
        except RecursionError:
            raise BadRule(Fault("The JSON is nested too deeply.")) from None

    def require_complete(self) -> str:
        """The file's name, once the rule has every field that it needs, and each can be read."""
        needed = ("description", *_NEEDED.get(self.type, ()))
        faults = [Fault("Fill this in.", name) for name in needed if not self.text(name)]
        try:
            self.to_yaml()
        except BadRule as unreadable:
            faults += unreadable.faults
        if self.file_name is None:
            raise BadRule(BAD_ID, *faults)
        if faults:
            raise BadRule(*faults)
        return self.file_name

    def text(self, name: str) -> str:
        text = self.fields.get(name, "")
        if name in JSON_FIELDS:
            return text.rstrip()  # Blank lines at its start count in a fault's line.
        return text if name in ("pattern", "agent") else text.strip()


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _whole(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a whole number.") from None


def _number(text: str) -> float:
    for read in (int, float):
        try:
            if math.isfinite(number := read(text)):
                return number
        except (ValueError, OverflowError):
            continue
    raise ValueError(f"{text!r} is not a number.")


def _flag(text: str) -> bool:
    if text not in ("true", "false"):
        raise ValueError(f"{text!r} is neither true nor false.")
    return text == "true"


def _json(text: str) -> object:
    try:
        # The standard library says where a fault is. msgspec refuses NaN and half characters.
        if json.loads(text) is None:
            raise ValueError("`null` says nothing. Write a JSON object.")
        return msgspec.json.decode(text)
    except RecursionError:
        raise ValueError("The JSON is nested too deeply.") from None
    except msgspec.DecodeError:
        raise ValueError("JSON has no NaN, no infinity and no half of a character.") from None


def _json_fault(error: json.JSONDecodeError, field: str) -> Fault:
    before = error.doc[: error.pos].rstrip()
    line, cause = error.lineno, error.msg.removesuffix(" at").removesuffix(" starting")
    if before.endswith(",") and error.doc.startswith(("}", "]"), error.pos):
        line, cause = before.count("\n") + 1, "no comma may follow the last item"
    elif "trailing comma" in cause:  # As Python 3.13 words the same.
        cause = "no comma may follow the last item"
    elif "',' delimiter" in cause:
        line, cause = before.count("\n") + 1, "a comma or a closing bracket is missing"
    elif "control character" in cause and error.doc[error.pos] == "\n":
        cause = "a closing quote is missing"
    return Fault(f"Line {line}: Not JSON: {cause[0].lower()}{cause[1:]}.", field, line)


_Readers = Mapping[str, Callable[[str], object]]
_SHARED_FIELDS: _Readers = {
    "id": str,
    "description": str,
    "agent": str,
    "runs": _lines,
    "run_at": str,
    "extract": str,
    "select": str,
    "last": _whole,
    "min_pass_rate": _number,
    "allow_empty": _flag,
}
_OWN_FIELDS: Mapping[str, _Readers] = {
    "json_schema": {"schema": _json, "check_formats": _flag},
    "regex": {"pattern": str, "must_match": _flag, "ignore_case": _flag},
    "length": {"min": _whole, "max": _whole, "unit": str},
    "required_fields": {"fields": _lines},
    "tool_call": {"tool": str, "called": _flag, "arguments": _json},
    "numeric_range": {"min": _number, "max": _number},
}
_NEEDED = {
    "json_schema": ("schema",),
    "regex": ("pattern",),
    "required_fields": ("fields",),
    "tool_call": ("tool",),
}


class _Dumper(yaml.SafeDumper):
    """Writes YAML as people do, with lists indented under their key."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    # In any other style PyYAML writes U+0085 as it is, and reads it back as a space.
    style = '"' if not text.isprintable() else "'" if _NOT_TEXT.fullmatch(text) else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)
