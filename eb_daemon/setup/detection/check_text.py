"""The check file for a tool or a command."""

import math
import re
import shlex

import yaml

from eb_daemon.setup.detection.found import Candidate

_DESCRIPTIONS = {
    "pytest vitest jest mocha cargo-test go-test": "The tests pass.",
    "ruff-format black prettier oxfmt biome-format cargo-fmt gofmt": "The files are formatted.",
    "isort": "The imports are sorted.",
    "mypy pyright ty tsc svelte-check": "The types are right.",
}


def id_of(found: Candidate) -> str:
    # A check's report is named after it, and Biome would take `biome.json` for its config.
    name = "biome-check" if found.tool == "biome" else found.tool
    if found.cwd != ".":
        name = f"{found.cwd.removeprefix('packages/')}-{found.tool}"
    return re.sub(r"[^a-zA-Z0-9_]+", "-", name).strip("-")[-100:]


def command_of(found: Candidate) -> str:
    pairs = (variable.partition("=") for variable in found.variables)
    settings = [f"{name}={shlex.quote(value)}" for name, _, value in pairs]
    return found.shell_text or " ".join([*settings, shlex.join(found.argv)])


def fields_of(found: Candidate) -> dict[str, object]:
    known = (text for tools, text in _DESCRIPTIONS.items() if found.tool in tools.split())
    description = next(known, f"{found.tool} finds nothing.")
    if found.tool == "pytest":
        return {"type": "pytest", "description": description, "cwd": found.cwd}
    fields = command_fields(command_of(found), found.cwd, description)
    return {**fields, "ignore": list(found.ignore)}


def command_fields(command: str, cwd: str, description: str) -> dict[str, object]:
    return {"type": "command", "description": description, "command": command, "cwd": cwd}


def check_text(check_id: str, fields: dict[str, object]) -> str:
    given = {
        name: value for name, value in fields.items() if value not in (".", []) or name == "command"
    }
    definition = {"schema_version": 1, "id": check_id, **given}
    return yaml.safe_dump(definition, sort_keys=False, allow_unicode=True, width=math.inf)
