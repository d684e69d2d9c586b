"""One check file's bytes to a check, or to all of its problems with their positions."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from eb_daemon.model.check import Check, Definition, FieldError
from eb_daemon.model.patterns import glob_fault
from eb_daemon.model.problem import Problem
from eb_daemon.project import yaml_tree, yaml_values
from eb_daemon.project.shapes import field_errors, fields_of, shown, suggestion
from eb_daemon.project.source import Unreadable, decode
from eb_daemon.project.yaml_tree import Node

Definitions = Mapping[str, type[Definition]]

MAX_PROBLEMS = 50
_STRIPPED = ("id", "description", "instructions")
# An empty script would pass, whatever the project holds.
_ABSENT_IF_EMPTY = ("script", "script_path")
_REMOVED = {
    "target_paths": "`target_paths` was removed. Delete it and name the files in the script or the "
    "instructions. The closest replacement is `inputs`, which lists files that the check needs."
}


class Reading(msgspec.Struct, frozen=True):
    """What one file turned out to hold."""

    check: Check | None = None
    problems: tuple[Problem, ...] = ()
    claimed_id: str | None = None
    """The id that the file gives itself, also when it is not a valid check."""
    references: tuple[str, ...] = ()
    """Other files that went into this reading."""


def read_check(content: bytes, path: Path, source_path: str, definitions: Definitions) -> Reading:
    try:
        top, repeats = yaml_tree.parse(decode(content))
        if not isinstance(top.value, dict):
            message = "A check file must be a mapping of fields, such as `id: my_check`."
            raise Unreadable(message, top.line, top.column)
    except Unreadable as fault:
        return Reading(problems=(_fault_problem(fault, source_path),))

    nodes = top.value
    definition, faults = _define(nodes, definitions)
    references: tuple[str, ...] = ()
    if definition is not None:
        try:
            references = tuple(map(str, definition.referenced_files(path)))
            faults += _review_common(definition, nodes)
            faults += definition.review(path)
        except Exception as error:  # One file must never take the other checks down with it.
            faults.append(FieldError((), f"The check could not be validated: {error!r}."))

    problems = [_fault_problem(fault, source_path) for fault in repeats]
    problems += [_position(fault, top, source_path) for fault in faults]
    check = None
    if definition is not None and all(problem.severity != "error" for problem in problems):
        lines = {name: node.first_line for name, node in nodes.items()}
        check = Check(definition, path, source_path, content, lines)
    kept = sorted(problems, key=lambda problem: problem.severity)[:MAX_PROBLEMS]
    kept.sort(key=lambda problem: problem.line or 0)
    claimed = nodes["id"].value if "id" in nodes else None
    claimed_id = claimed.strip() if isinstance(claimed, str) else None
    return Reading(check, tuple(kept), claimed_id, references)


def _define(
    nodes: dict[str, Node], definitions: Definitions
) -> tuple[Definition | None, list[FieldError]]:
    name = yaml_values.read(nodes["type"]) if "type" in nodes else None
    known = isinstance(name, str) and name in list(definitions)
    struct = definitions[str(name)] if known else Definition
    fields = fields_of(struct)
    data: dict[str, Any] = {
        key: yaml_values.read(node, fields[key].options)
        for key, node in nodes.items()
        if key in fields
    }
    for key in _STRIPPED:
        if isinstance(data.get(key), str):
            data[key] = data[key].strip()
    for key in _ABSENT_IF_EMPTY:
        if data.get(key) == "":
            del data[key]
    if not known:
        return None, [_bad_type(name, definitions), *field_errors(data, struct)]

    strangers = [key for key in nodes if key not in fields and key != "type"][:MAX_PROBLEMS]
    unknown = [_unknown_field(key, struct) for key in strangers]
    try:
        return msgspec.convert(data, struct), unknown
    except msgspec.ValidationError as error:
        faults = list(field_errors(data, struct)) or [FieldError((), f"{error}.")]
    # A misspelt field is one mistake, not an unknown field and a missing one.
    meant = {f"`{key}` is missing" for key in fields for u in unknown if f"`{key}`?" in u.message}
    return None, unknown + [f for f in faults if f.message.partition(".")[0] not in meant]


def _bad_type(name: object, definitions: Definitions) -> FieldError:
    if name is None:
        message = f"`type` is missing. Choose from: {', '.join(definitions)}."
    elif name == "llm_judge":
        message = "The type `llm_judge` is now called `harness_judge`. Write that instead."
    else:
        message = f"Unknown type {shown(name)}. {suggestion(str(name), definitions)}"
    return FieldError(("type",), message)


def _unknown_field(key: str, struct: type[Definition]) -> FieldError:
    message = _REMOVED.get(key) or (
        f"Unknown field `{key[:60]}`. {suggestion(key, fields_of(struct))}"
    )
    return FieldError((key,), message)


def _review_common(definition: Definition, nodes: dict[str, Node]) -> Iterator[FieldError]:
    for name, patterns in (("inputs", definition.inputs or ()), ("ignore", definition.ignore)):
        for index, pattern in enumerate(patterns):
            if fault := glob_fault(pattern):
                message = f"Each of `{name}` must be a glob, such as `src/**`, and {fault}."
                yield FieldError((name, index), message)
    tags = nodes.get("tags")
    if tags and tags.plain and "," in tags.value:
        message = f"This is one tag with a comma in it. For several, write `[{tags.value}]`."
        yield FieldError(("tags",), message)


def _position(fault: FieldError, top: Node, source_path: str) -> Problem:
    node = anchor = top
    for step in fault.field:
        if isinstance(node.value, dict) and node.keys and step in node.value:
            anchor, node = node.keys[str(step)], node.value[str(step)]
        elif isinstance(node.value, list) and isinstance(step, int) and step < len(node.value):
            anchor = node = node.value[step]
        else:
            break
    line, column = anchor.line, anchor.column
    message = fault.message.encode("utf-8", "backslashreplace").decode()
    # Only a literal block has one line in the file for each line of its text.
    if node.style == "|" and (fault.line_offset or fault.severity == "warning"):
        return Problem(fault.severity, message, source_path, node.first_line + fault.line_offset)
    return Problem(fault.severity, message, source_path, line, column)


def _fault_problem(fault: Unreadable, source_path: str) -> Problem:
    return Problem("error", fault.message, source_path, fault.line, fault.column)
