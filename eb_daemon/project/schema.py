"""The JSON Schema of check files, from the structs that validate them."""

import json
from typing import Any

import msgspec

from eb_daemon.model.check import Definition
from eb_daemon.project.check_file import Definitions


def schema_text(definitions: Definitions) -> str:
    """Draft 7, which is what editors know best, with one branch for each `type`."""
    references, structs = msgspec.json.schema_components(
        [Definition, *definitions.values()], ref_template="#/definitions/{name}"
    )
    for struct in structs.values():
        for field in struct.get("properties", {}).values():
            _allow_lone_item(field)
    common = structs.pop(Definition.__name__)
    common["properties"]["type"] = {"description": "The kind of check.", "enum": list(definitions)}
    # With `anyOf`, an editor would list the complaints of every type for one mistake.
    branches = [
        {"if": {"properties": {"type": {"const": name}}, "required": ["type"]}, "then": reference}
        for name, reference in zip(definitions, references[1:], strict=True)
    ]
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A check file",
        "type": "object",
        "required": common["required"],
        "properties": common["properties"],
        "allOf": branches,
        "definitions": structs,
    }
    return json.dumps(schema, indent=2) + "\n"


def _allow_lone_item(field: dict[str, Any]) -> None:
    """The loader reads `tags: fast` as a list of one."""
    for option in field.get("anyOf", [field]):
        if option.get("type") == "array" and option.get("items", {}).get("type") == "string":
            option["type"] = ["array", "string"]
