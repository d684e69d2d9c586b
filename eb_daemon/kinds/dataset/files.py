"""Reads a file of rows: a dataset, or a rubric's labels."""

import os
from collections.abc import Collection, Iterator
from typing import Any

from eb_daemon.agent_runs.jsontext import ReadError, decode_text, quoted
from eb_daemon.agent_runs.logs.documents import document_values
from eb_daemon.fs.read import read_bytes
from eb_daemon.kinds.dataset.tables import table_rows
from eb_daemon.model.outcome import Location, Outcome
from eb_daemon.project import yaml_tree, yaml_values
from eb_daemon.project.source import Unreadable
from eb_daemon.text import encodable

MAX_FILE_BYTES = 128 * 1024 * 1024
TABLES = (".csv", ".tsv")
_JSON, _YAML = (".jsonl", ".ndjson", ".json"), (".yaml", ".yml")

Fields = dict[str, Any]


def path_fault(path: str) -> str | None:
    """It completes the name of the field."""
    if os.path.isabs(path) or "\0" in path:
        return "is a path from the root, such as `data/tickets.csv`."
    if not path.lower().endswith((*TABLES, *_JSON, *_YAML)):
        return "must be a .csv, .tsv, .jsonl, .json or .yaml file. Save a spreadsheet as CSV."
    return None


def read_fields(path: str, known: Collection[str]) -> Iterator[tuple[int, Fields]]:
    """Each row with its line. Raises `Unreadable`. Blocks."""
    text = _text_of(path)
    if not text.strip():
        return iter(())
    if text.lstrip().startswith("```"):
        raise Unreadable("This is a Markdown fence. Keep only what is inside it.")
    if path.lower().endswith(TABLES):
        return table_rows(text, known)
    values = _json_values(text) if path.lower().endswith(_JSON) else _yaml_values(text)
    return ((line, _fields(value, known, line)) for line, value in values)


def unreadable(path: str, fault: Unreadable) -> Outcome:
    message = encodable(fault.message)
    reason = f"{path}:{fault.line}: {message}" if fault.line else f"{path}: {message}"
    at = (Location(path, fault.line, fault.column, message),) if fault.line else ()
    return Outcome(status="error", reason=reason, error_detail=reason, locations=at)


def _text_of(path: str) -> str:
    try:
        content = read_bytes(path, MAX_FILE_BYTES)
        if len(content) > MAX_FILE_BYTES:
            raise Unreadable(f"The file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB.", 0)
        if content.startswith(b"PK\3\4"):
            raise Unreadable("The file is a workbook or an archive. Save it as CSV.", 0)
        return decode_text(content)
    except OSError as error:
        why = f"The file cannot be read: {error.strerror}. Its path starts at the project root."
        raise Unreadable(why, 0) from None
    except ReadError as error:
        advice = 'Save it as UTF-8, which in Excel is "CSV UTF-8".'
        raise Unreadable(f"The file {error.message}. {advice}", error.line) from None


def _json_values(text: str) -> Iterator[tuple[int, Any]]:
    for value, line, _ in document_values(text):
        if isinstance(value, ReadError):
            raise Unreadable(f"The row {value.message}.", line)
        yield line, value


def _yaml_values(text: str) -> Iterator[tuple[int, Any]]:
    if all(line.lstrip().startswith("#") for line in text.splitlines() if line.strip()):
        return
    top, repeats = yaml_tree.parse(text)
    if repeats:
        raise repeats[0]
    if not isinstance(top.value, list):
        raise Unreadable("The file must be a list of rows, such as `- input: Hello`.", top.line)
    for node in top.value:
        value = yaml_values.read(node)
        name = node.value.get("id") if isinstance(node.value, dict) else None
        if name and isinstance(name.value, str):
            value["id"] = name.value  # `007` is not `7`.
        yield node.line, value


def _fields(value: Any, known: Collection[str], line: int) -> Fields:
    if type(value) is not dict:
        example = " and ".join(f"`{name}`" for name in list(known)[:2])
        raise Unreadable(f"A row must be an object with {example}, not {quoted(value)}.", line)
    if len(value) == 1 and (name := next(iter(value))) in ("rows", "data", "examples", "tests"):
        items = value[name]
        if type(items) is list and items and all(type(item) is dict for item in items):
            raise Unreadable(f"The rows are inside `{name}`. Keep only that list.", line)
    return {key.lower() if key.lower() in known else key: each for key, each in value.items()}
