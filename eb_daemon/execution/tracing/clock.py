"""Finds a reading of the calendar clock in source code. Each function names one, or returns ""."""

import ast
import re
import warnings
from collections.abc import Iterable, Sequence

_READ_IT = {"time.time", "time.time_ns", "time.CLOCK_REALTIME"}
_WITHOUT_A_TIME = {"localtime": 0, "gmtime": 0, "ctime": 0, "asctime": 0, "strftime": 1}
"""Functions of `time`, and with how many arguments they take the present one."""
_PRESENT = ("now", "utcnow", "today")
_PARSE_DATES = ("Timestamp", "to_datetime", "datetime64")
_WORTH_PARSING = re.compile(r"\b(?:time|now|utcnow|today|since|until|CURRENT_(?:DATE|TIMESTAMP))\b")
_IN_STRINGS = re.compile(r"\w+\('now'|CURRENT_(?:DATE|TIMESTAMP)|^--(?:since|until)\b")
"""SQL, and an argument for git."""
_IN_WORDS = re.compile(rf"{_IN_STRINGS.pattern}|\bEPOCH(?:SECONDS|REALTIME)\b|\bsystime\(")
_IN_PERL = re.compile(r"(?<![$@%\w-])(?:local|gm)?time\b")
_IN_ANY_LANGUAGE = re.compile(
    r"\b(?:Date|Time|DateTime|datetime|date)\.(?:now|utcnow|today)\b|\btime\.time\b|new Date\(\)"
)
_SUBSTITUTION = re.compile(r"(?:\$\((?:shell )?|`)g?date\b")
_AGES = ("-mtime", "-mmin", "-ctime", "-cmin", "-atime", "-amin")
_OPTIONS = {"openssl": ("-checkend", "verify"), "find": _AGES}


def clock_in_command(name: str, arguments: Sequence[str]) -> str:
    if name in ("date", "gdate") or any(map(_SUBSTITUTION.search, (name, *arguments))):
        return "date"
    words = _IN_PERL if name == "perl" else _IN_WORDS
    if match := next(filter(None, map(words.search, arguments)), None):
        return match[0]
    return next((f"{name} {each}" for each in _OPTIONS.get(name, ()) if each in arguments), "")


def clock_in_text(source: str) -> str:
    return match[0] if (match := _IN_ANY_LANGUAGE.search(source)) else ""


def clock_in_python(source: str) -> str:
    if not _WORTH_PARSING.search(source):
        return ""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return clock_in_text(source)  # The project's Python may be newer than ours.
    return clock_among(nodes, imported_names(nodes))


def clock_among(nodes: Iterable[ast.AST], imported: dict[str, str]) -> str:
    return next(filter(None, (_reading(node, imported) for node in nodes)), "")


def may_name_a_clock(text: str, imported: dict[str, str]) -> bool:
    aliases = (alias for alias, name in imported.items() if name.startswith("time"))
    return bool(_WORTH_PARSING.search(text)) or any(repr(alias) in text for alias in aliases)


def imported_names(nodes: Iterable[ast.AST]) -> dict[str, str]:
    """What each of them stands for, such as `{"dt": "datetime.datetime"}`."""
    names: dict[str, str] = {}
    for node in nodes:
        match node:
            case ast.Import(aliases):
                names |= {alias.asname or alias.name: alias.name for alias in aliases}
            case ast.ImportFrom("time", [ast.alias("*")]):
                names |= {name: f"time.{name}" for name in ("time", "time_ns", *_WITHOUT_A_TIME)}
            case ast.ImportFrom(module, aliases):
                names |= {a.asname or a.name: f"{module or ''}.{a.name}" for a in aliases}
    return names


def _reading(node: ast.AST, imported: dict[str, str]) -> str:
    match node:
        case ast.Call(function, arguments):
            owner, _, name = _dotted(function, imported).rpartition(".")
            if owner == "time" and len(arguments) == _WITHOUT_A_TIME.get(name):
                return f"time.{name}"
            first = getattr(arguments[0], "value", None) if arguments else None
            if name in _PARSE_DATES and first in _PRESENT:
                return f"{name}({first!r})"
        case ast.Name() | ast.Attribute():
            owner, _, name = (dotted := _dotted(node, imported)).rpartition(".")
            is_of_dates = not owner.startswith("?") or owner.endswith((".datetime", ".date"))
            if dotted in _READ_IT or (name in _PRESENT and owner and is_of_dates):
                return dotted.removeprefix("?.")
        case ast.Constant(str(text)) if match := _IN_STRINGS.search(text):
            return match[0]
    return ""


def _dotted(node: ast.AST, imported: dict[str, str]) -> str:
    """It starts with `?` unless it starts with something imported."""
    parts: list[str] = []
    while isinstance(node, ast.Attribute):
        parts.insert(0, node.attr)
        node = node.value
    match node:
        case ast.Name(name):
            return ".".join([imported.get(name, f"?.{name}"), *parts])
        case ast.Call(ast.Name("__import__"), [ast.Constant(str(module))]):
            return ".".join([module, *parts])
    return ".".join(["?", *parts])
