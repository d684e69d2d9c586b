"""A folder that may have tools of its own, and its config files as users save them."""

import configparser
import json
import os
import tomllib
from collections.abc import Callable
from typing import Any

from eb_daemon.fs import globs
from eb_daemon.fs.read import read_bytes
from eb_daemon.model.problem import Problem
from eb_daemon.paths import display_path
from eb_daemon.project import yaml_tree, yaml_values
from eb_daemon.project.source import Unreadable, decode
from eb_daemon.setup.detection.found import Candidate


class Package:
    def __init__(self, root: str, folder: str, problems: list[Problem]) -> None:
        """`folder` is from the root. A file that does not parse adds to `problems`."""
        self.root, self.folder = root, folder
        self._problems = problems
        self._parsed: dict[str, dict[str, Any]] = {}

    def path(self, name: str = ".") -> str:
        return os.path.normpath(os.path.join(self.root, self.folder, name))

    def shown(self, name: str) -> str:
        return display_path(self.path(name), self.root)

    def files(self, *patterns: str) -> list[str]:
        """Their paths from this folder."""
        found = (path for each in patterns for path in globs.expand(self.path(), each))
        return [os.path.relpath(path, self.path()) for path in found]

    def first(self, *patterns: str) -> str | None:
        return next(iter(self.files(*patterns)), None)

    def candidate(self, tool: str, source: str, *argv: str) -> Candidate:
        return Candidate(tool, self.folder, self.shown(source), argv)

    def settings(self, name: str) -> dict[str, Any]:
        """Empty for a file that is missing, or does not parse."""
        if name not in self._parsed:
            self._parsed[name] = {}
            try:
                self._parsed[name] = self._parse(name)
            except (FileNotFoundError, NotADirectoryError):
                pass
            except OSError as error:
                self._complain(name, f"Cannot read it: {error.strerror}.")
            except Unreadable as fault:
                self._complain(name, fault.message, fault.line)
        return self._parsed[name]

    def _parse(self, name: str) -> dict[str, Any]:
        text = decode(read_bytes(self.path(name)))
        language, parse = _PARSERS.get(os.path.splitext(name)[1], ("INI", _ini))
        try:
            value = parse(text)
        except (ValueError, RecursionError, configparser.Error) as error:
            cause = " ".join(str(error).split())
            raise Unreadable(f"It is not valid {language}: {cause}.", 0) from None
        if not isinstance(value, dict):
            raise Unreadable("It must hold a mapping of names to settings.")
        return value

    def _complain(self, name: str, message: str, line: int = 0) -> None:
        message = f"{message} The tools that it sets up were not looked at."
        self._problems.append(Problem("error", message, self.shown(name), line or None))


def _ini(text: str) -> dict[str, Any]:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text, "the file")
    return {name: dict(parser[name]) for name in parser.sections()}


def _yaml(text: str) -> object:
    is_empty = all(line.strip()[:1] in ("", "#") for line in text.splitlines())
    return {} if is_empty else yaml_values.read(yaml_tree.parse(text)[0])


def listed(value: object) -> list[Any]:
    """Empty for a setting that should have been a list."""
    return value if isinstance(value, list) else []


_PARSERS: dict[str, tuple[str, Callable[[str], object]]] = {
    ".toml": ("TOML", tomllib.loads),
    ".json": ("JSON", json.loads),
    ".yaml": ("YAML", _yaml),
}
