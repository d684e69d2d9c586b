"""Digests of the checks' definitions and of the config, as they are on disk now. Blocks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from operator import is_
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict

from eb_daemon.fs.read import digest, read_bytes
from eb_daemon.kinds.judge.agent_files import named_files, with_imports
from eb_daemon.model.check import Check
from eb_daemon.model.interned import InternedMap
from eb_daemon.model.project import Project
from eb_daemon.model.record import Input, Record
from eb_daemon.paths import CONFIG, display_path
from eb_daemon.project.discovery import CHECKS_FOLDER

_LARGEST_FILE = 16 * 1024 * 1024


class _Parsed(NamedTuple):
    check: Check
    digest: str
    files: Sequence[Path]


class DefinitionDigests:
    """A definition counts as parsed, so comments, layout and the file's place do not."""

    def __init__(self) -> None:
        self._parsed: dict[str, _Parsed] = {}
        self._read: dict[str, tuple[Sequence[Record], list[str]]] = {}

    def of_checks(self, project: Project) -> dict[str, str]:
        parsed = self._parsed = {check.id: self._parse(check) for check in project.checks}
        return {
            check_id: each.digest + "".join(map(_file_digest, each.files))
            for check_id, each in parsed.items()
        }

    def of_helpers(
        self,
        project: Project,
        records: Mapping[str, Sequence[Record]],
        commands: Mapping[str, Sequence[str]],
    ) -> dict[str, dict[str, str]]:
        """For each check, the files that its last runs read among the checks, by their paths.

        A module that it imports there, or a file of expected values, is as much a part of it.
        So is the script of a judge's agent, which its command names.
        """
        root, digest_of = str(project.root), cache(lambda path: _file_digest(Path(path)))
        agent_files = cache(lambda command: with_imports(named_files(command, root), root))
        definitions = {str(check.path) for check in project.checks}
        return {
            check_id: {
                display_path(path, root): digest_of(path)
                for path in (
                    *self._read_by(check_id, own, root),
                    *agent_files(tuple(commands[check_id])),
                )
                if path not in definitions
            }
            for check_id, own in records.items()
        }

    def release(self, check_id: str) -> None:
        """For when its cases change, so that their old records do not stay in memory."""
        self._read.pop(check_id, None)

    def _read_by(self, check_id: str, records: Sequence[Record], root: str) -> list[str]:
        known, paths = self._read.get(check_id, ((), []))
        if len(known) != len(records) or not all(map(is_, known, records)):
            paths = _read_among_checks(records, root)
            self._read[check_id] = records, paths
        return paths

    def _parse(self, check: Check) -> _Parsed:
        if (known := self._parsed.get(check.id)) and known.check is check:
            return known
        definition = check.definition
        # Without the fields that are unset, so that a release with more fields agrees.
        fields = sorted((k, v) for k, v in asdict(definition).items() if v not in (None, ()))
        text = repr((definition.type, fields)).encode(errors="backslashreplace")
        return _Parsed(check, digest(text), definition.referenced_files(check.path))


def _read_among_checks(records: Sequence[Record], root: str) -> list[str]:
    folder, inside = f"/{CHECKS_FOLDER}/", f"{root}/"
    written = {path for record in records for path in record.written}
    read = (
        each.path
        for each in inputs_of(records)
        if each.path.find(folder, len(root)) >= 0
        and each.kind == "content"
        and each.path.startswith(inside)
    )
    return [path for path in dict.fromkeys(read) if path not in written]


def inputs_of(records: Iterable[Record]) -> Iterator[Input]:
    """What many cases share comes once, though some inputs may come again."""
    parts = (part for record in records for part in InternedMap.of(record.inputs).parts)
    return chain.from_iterable(dict.fromkeys(parts))


def config_digest(project: Project) -> str:
    return _file_digest(project.root / CONFIG)


def _file_digest(path: Path) -> str:
    try:
        return digest(read_bytes(str(path), _LARGEST_FILE))
    except (OSError, ValueError):
        return ""
