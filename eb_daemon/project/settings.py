"""Flags, environment variables and `config.toml` to a config, or to positioned problems."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import Any

import msgspec
from msgspec import inspect

from eb_daemon.extras import THEN_RESTART, how_to_get
from eb_daemon.model.check import FieldError
from eb_daemon.model.config import Agent, Alerts, Cache, Config, Core, Daemon, Harness
from eb_daemon.model.problem import Problem, Severity
from eb_daemon.paths import CONFIG
from eb_daemon.project.shapes import Place, expected, field_errors, fields_of, shown, suggestion
from eb_daemon.project.source import Unreadable, decode, pasting_fault
from eb_daemon.text import did_you_mean

Overrides = Mapping[tuple[str, str], object]
"""Values from flags, by table and key."""

_VARIABLE_PREFIXES = (
    ("core", Core, "EVAL_BANANA_"),
    ("harness", Harness, "EVAL_BANANA_HARNESS_"),
    ("cache", Cache, "EVAL_BANANA_CACHE_"),
)
# eval-banana overlooks unknown keys here, so refusing them would break configs that work.
# A slip of one of our own keys is still refused, since its setting would be lost.
_LENIENT: set[Place] = {(), ("core",), ("discovery",)}
_REMOVED: dict[Place, str] = {
    ("llm",): "The [llm] table was removed. Delete it, and set up judges under [harness] and "
    "[agents.*].",
    ("harness", "skip"): "`skip` was removed from [harness]. Delete it.",
}
# A message about one of these never quotes its value.
_SERVER_URL = re.compile(r"https?://[^/@\s?#]+(?:/[^\s?#]*)?")
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")
_SECRET_KEYS = {(Harness, "env"), (Agent, "provider_env"), (Alerts, "urls"), (Alerts, "command")}
# Empty, these would stand for the project's root, or for no program.
_PATH_KEYS = {(Core, "output_dir"), (Daemon, "python"), (Agent, "command"), (Alerts, "command")}
_STORE_URL = re.compile(r"file:///.*|(?:s3|gs|az)://[\w.@-]+(?:/[^?#]*)?")
_HEADER = re.compile(r"\s*\[\[?([^\[\]=,]+)\]\]?\s*(#.*)?")
_ASSIGNMENT = re.compile(r"""([\w\s."'-]+)=""")


def read_config(
    content: bytes, environment: Mapping[str, str], overrides: Overrides
) -> tuple[Config | None, tuple[Problem, ...]]:
    """The config, unless one of the problems is an error."""
    try:
        text = re.sub(r"\r\n?", "\n", decode(content))
        data = _parse(text)
    except Unreadable as fault:
        return None, (Problem("error", fault.message, CONFIG, fault.line, fault.column),)

    problems: list[Problem] = []
    for (table, key), (origin, value) in _outside_values(environment, overrides).items():
        struct = fields_of(Config)[table].annotation
        field = fields_of(struct)[key]
        try:
            msgspec.convert(value, field.annotation)
            str(value).encode()
        except (msgspec.ValidationError, UnicodeEncodeError):
            message = f"{origin} must be {expected(field.options)}, not {shown(value)}."
            problems.append(Problem("error", message.encode(errors="backslashreplace").decode()))
            continue
        if (table, key) == ("cache", "url") and (why := _url_fault(value)):
            problems.append(Problem("error", f"{origin} {why}"))
        elif _names_nothing(struct, key, value):
            problems.append(Problem("error", f"{origin} must not be empty."))
        elif isinstance(data.setdefault(table, {}), dict):
            data[table][key] = value

    if isinstance(harness := data.get("harness"), dict):
        harness.pop("skills_dir", None)
        for key in ("agent", "model", "reasoning_effort"):
            if harness.get(key) == "":
                del harness[key]

    faults = list(_review(data))
    lines = _key_lines(text) if faults else {}
    located = [
        Problem(fault.severity, fault.message, CONFIG, _line_of(fault.field, lines))
        for fault in faults
    ]
    problems += sorted(located, key=lambda problem: problem.line or 0)
    if any(problem.severity == "error" for problem in problems):
        return None, tuple(problems)
    return msgspec.convert(data, Config), tuple(problems)


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise Unreadable("Values are nested too deeply.") from None
    except ValueError as error:
        complaint, _, place = str(error).rpartition(" (at ")
        numbers = [int(number) for number in re.findall(r"(?:line|column) (\d+)", place)]
        line, column = numbers or (text.rstrip().count("\n") + 1, None)
        fault = Unreadable(f"Not valid TOML: {complaint or error}.", line, column)
        raise pasting_fault(text, line) or fault from None


def _outside_values(
    environment: Mapping[str, str], overrides: Overrides
) -> dict[tuple[str, str], tuple[str, object]]:
    """What beats the file, each with the name of the variable or flag that it came from."""
    values: dict[tuple[str, str], tuple[str, object]] = {}
    for table, struct, prefix in _VARIABLE_PREFIXES:
        for key, field in fields_of(struct).items():
            name, shape = prefix + key.upper(), field.options[0]
            text = environment.get(name)
            # CI systems turn unset variables into empty ones. Only optional keys can be cleared.
            optional = len(field.options) > 1
            if text is not None and (text or optional) and not isinstance(shape, inspect.DictType):
                values[table, key] = name, _from_text(text, shape)
    for (table, key), value in overrides.items():
        flag = key if table == "core" else f"{table}_{key}"
        values[table, key] = f"--{flag.replace('_', '-')}", value
    return values


def _from_text(text: str, shape: inspect.Type) -> object:
    if isinstance(shape, inspect.BoolType):
        return {"true": True, "1": True, "false": False, "0": False}.get(text.lower(), text)
    try:
        choices = shape.values if isinstance(shape, inspect.LiteralType) else ()
        if isinstance(shape, inspect.IntType) or any(isinstance(c, int) for c in choices):
            return int(text)
        return float(text) if isinstance(shape, inspect.FloatType) else text
    except ValueError:
        return text


def _review(data: dict[str, Any]) -> Iterator[FieldError]:
    tables = fields_of(Config)
    for name, table in data.items():
        if name not in tables:
            yield _unknown((), name, Config)
        elif name == "agents" and isinstance(table, dict):
            for agent, keys in table.items():
                yield from _review_table((name, agent), keys, Agent)
        else:
            yield from _review_table((name,), table, tables[name].annotation)
    alerts = data.get("alerts")
    if isinstance(alerts, dict) and alerts.get("urls") and find_spec("apprise") is None:
        message = f"Alerts to URLs need {how_to_get('alerts')}. {THEN_RESTART}"
        yield FieldError(("alerts", "urls"), message, "warning")
    cache = data.get("cache")
    if isinstance(cache, dict) and (why := _url_fault(cache.get("url"))):
        yield FieldError(("cache", "url"), f"[cache] `url` {why}")
    grader = data["grader"] if isinstance(data.get("grader"), dict) else {}
    if isinstance(url := grader.get("base_url"), str) and not _SERVER_URL.fullmatch(url):
        message = (
            "must be like http://127.0.0.1:8080/v1, with no password. A key goes in a variable."
        )
        yield FieldError(("grader", "base_url"), f"[grader] `base_url` {message}")
    if isinstance(key := grader.get("api_key_env"), str) and not _VARIABLE.fullmatch(key):
        message = (
            "is the name of a variable in capitals, such as OPENAI_API_KEY, and never the key."
        )
        yield FieldError(("grader", "api_key_env"), f"[grader] `api_key_env` {message}")


def _url_fault(url: object) -> str | None:
    """An empty one means that there is no store."""
    if not isinstance(url, str) or not url or _STORE_URL.fullmatch(url):
        return None
    return (
        "must be file:///an/absolute/path, or s3://, gs:// or az:// with a bucket and perhaps a "
        "path. Credentials and endpoints go in the environment."
    )


def _review_table(
    place: Place, table: object, struct: type[msgspec.Struct]
) -> Iterator[FieldError]:
    title = f"[{'.'.join(map(str, place))}]"
    if not isinstance(table, dict):
        given = "" if struct is Alerts else f", not {shown(table)}"
        yield FieldError(place, f"{title} must be a table{given}.")
        return
    for key, value in table.items():
        if key not in fields_of(struct):
            yield _unknown(place, key, struct)
        elif fault := _unusable_text(value):
            yield FieldError((*place, key), f"{title} `{key}` must not hold {fault}.")
        elif _names_nothing(struct, key, value):
            message = f"{title} `{key}` must not be empty. Name a path, or delete the key."
            yield FieldError((*place, key), message)
    for found in field_errors(table, struct):
        message = found.message
        if (struct, name := str(found.field[0])) in _SECRET_KEYS:
            message = f"`{name}` must be {expected(fields_of(struct)[name].options)}."
        yield FieldError((*place, *found.field), f"{title} {message}")


def _names_nothing(struct: type[msgspec.Struct], key: str, value: object) -> bool:
    path = value[0] if isinstance(value, list) and value else value
    return (struct, key) in _PATH_KEYS and isinstance(path, str) and not path.strip()


def _unusable_text(value: object) -> str | None:
    """What in `value` could not become a path, an argument or an environment variable."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    items = value if isinstance(value, list) else [value]
    text = "".join(item for item in items if isinstance(item, str))
    try:
        return "a zero character" if b"\0" in os.fsencode(text) else None
    except UnicodeEncodeError:
        return "characters that this locale lacks. Use a UTF-8 locale, or set PYTHONUTF8=1"


def _unknown(place: Place, key: str, struct: type[msgspec.Struct]) -> FieldError:
    if removed := _REMOVED.get((*place, key)):
        return FieldError((*place, key), removed)
    homes = [
        name
        for name, field in fields_of(Config).items()
        if name != "agents" and key in fields_of(field.annotation)
    ]
    is_slip = homes or did_you_mean(key, fields_of(struct), cutoff=0.8)
    severity: Severity = "warning" if place in _LENIENT and not is_slip else "error"
    advice = f"It belongs under [{homes[0]}]." if homes else suggestion(key, fields_of(struct))
    where = f" in [{'.'.join(map(str, place))}]" if place else ""
    ignored = " is ignored" if severity == "warning" else ""
    return FieldError(
        (*place, key), f"Unknown key `{key[:60]}`{where}{ignored}. {advice}", severity
    )


def _key_lines(text: str) -> dict[Place, int]:
    """Where tables and keys first stand, since tomllib keeps no positions."""
    lines: dict[Place, int] = {}
    table: Place = ()
    for number, line in enumerate(text.split("\n"), 1):
        if header := _HEADER.fullmatch(line.rstrip()):
            place = table = _dotted(header[1])
        elif assignment := _ASSIGNMENT.match(line):
            place = table + _dotted(assignment[1])
        else:
            continue
        for length in range(1, min(len(place), 4) + 1):
            lines.setdefault(place[:length], number)
    return lines


def _dotted(key: str) -> Place:
    parts = re.findall(r""""[^"]*"|'[^']*'|[\w-]+""", key)
    return tuple(part.strip("\"'") for part in parts)


def _line_of(place: Place, lines: dict[Place, int]) -> int:
    while place and place not in lines:
        place = place[:-1]
    return lines.get(place, 1)
