"""How to run tsc on projects that refer to each other.

`tsconfig.json` may have comments and trailing commas, so it is searched and not parsed.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from eb_daemon.fs.git import tracked_matching
from eb_daemon.fs.read import read_text
from eb_daemon.setup.detection.found import Candidate, Found, PassedOver
from eb_daemon.setup.detection.package import Package

_CONFIG = "tsconfig.json"
_MOST_BASES = 10
_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_REFERENCE = re.compile(r'"path"\s*:\s*"([^"]+)"')
_BASE = re.compile(r'"extends"\s*:\s*\[?\s*"(\.[^"]+)"')
_NAMES_FILES = re.compile(r'"(?:files|include)"')
_EMITS_NOTHING = re.compile(r'"noEmit"\s*:\s*true|"(?:files|include)"\s*:\s*\[\s*\]')
_OUTPUT = re.compile(r'"(outDir|declarationDir)"\s*:\s*"([^"]*)"')


def compiler_words(package: Package, packages: Sequence[Package]) -> list[str]:
    """For a package with no script. Empty if its config is only what those below extend."""
    text = _text_of(package.path(_CONFIG))
    if _REFERENCE.search(text):
        return ["tsc", "--build"]
    below = (each for each in packages if each.path().startswith(package.path() + "/"))
    is_base = not _NAMES_FILES.search(text) and any(each.first(_CONFIG) for each in below)
    return [] if is_base else ["tsc"]


def with_references(found: Candidate, root: str) -> Found:
    """Each project is checked against what those that it refers to have emitted.

    With `--noEmit` that would be missing, or left over from an earlier build.
    """
    if {"-b", "--build"}.isdisjoint(found.argv):
        return found
    named = [word for word in found.argv[1:] if not word.startswith("-")] or ["."]
    configs = [_config_at(os.path.join(root, found.cwd), path) for path in named]
    for config in configs:
        referred = (
            _config_at(os.path.dirname(config), p) for p in _REFERENCE.findall(_text_of(config))
        )
        configs += [each for each in dict.fromkeys(referred) if each not in configs]
    if len(configs) == 1:
        return found
    if not all(map(_spares_sources, configs)):
        why = "its projects refer to each other, and to check them it would write among your files"
        return PassedOver(found.tool, found.source, why)
    return replace(
        found,
        argv=tuple(word for word in found.argv if word != "--noEmit"),
        references=tuple(os.path.relpath(os.path.dirname(each), root) for each in configs),
    )


def _config_at(folder: str, path: str) -> str:
    return os.path.normpath(os.path.join(folder, path, "" if path.endswith(".json") else _CONFIG))


def _spares_sources(config: str) -> bool:
    """Whether all that it emits goes to folders in which git tracks nothing."""
    outputs: dict[str, str] = {}
    for each in _with_bases(config):
        if _EMITS_NOTHING.search(text := _text_of(each)):
            return True
        for option, path in _OUTPUT.findall(text):
            path = path.replace("${configDir}", os.path.dirname(config))
            outputs.setdefault(option, os.path.join(os.path.dirname(each), path))
    return "outDir" in outputs and not any(tracked_matching(at, ["*"]) for at in outputs.values())


def _with_bases(config: str) -> Iterator[str]:
    for _ in range(_MOST_BASES):
        yield config
        if not (base := _BASE.search(_text_of(config))):
            return
        config = os.path.join(os.path.dirname(config), base[1].removesuffix(".json") + ".json")


def _text_of(config: str) -> str:
    return _COMMENT.sub(lambda match: match[1] or "", read_text(config))
