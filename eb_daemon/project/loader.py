"""Loading a project, and loading it again at the cost of what changed."""

import errno
import os
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from eb_daemon.fs.read import read_bytes
from eb_daemon.fs.stat import UNTRUSTED, Signature, signature_at, trusted_signature_at
from eb_daemon.model.check import Check
from eb_daemon.model.config import Config
from eb_daemon.model.problem import Problem, Severity
from eb_daemon.model.project import Project
from eb_daemon.model.secrets import Secrets
from eb_daemon.paths import CONFIG, HOME, display_path
from eb_daemon.project.check_file import Definitions, Reading, read_check
from eb_daemon.project.discovery import CHECKS_FOLDER, CheckFinder, is_utf8
from eb_daemon.project.needs import faults_in_needs
from eb_daemon.project.settings import Overrides, read_config


@dataclass(slots=True)
class _LoadedFile:
    signature: Signature
    content: bytes | None
    real_path: str
    reading: Reading
    references: dict[str, Signature]
    triggers: frozenset[str]
    """Other paths whose change can alter the reading, and the folders above them."""


class Loader:
    """Not safe for two threads at once. `root` is absolute, with no links in it."""

    def __init__(
        self,
        root: Path,
        definitions: Definitions,
        *,
        environment: Mapping[str, str],
        overrides: Overrides | None = None,
        check_dir: str | None = None,
        project_config: bool = True,
    ) -> None:
        self.folders_version = 0
        """Rises when `folders()` changes."""
        self.config_problems: tuple[Problem, ...] = ()
        self._root = str(root)
        self._definitions = definitions
        self._environment = environment
        self._overrides = overrides or {}
        self._check_dir = None if check_dir is None else os.path.realpath(root / check_dir)
        self._home = os.path.join(root, HOME)
        self._config_path = os.path.join(root, CONFIG) if project_config else None
        self._config_signature = UNTRUSTED
        self._config = read_config(b"", environment, self._overrides)[0] or Config()
        self._finder: CheckFinder | None = None
        self._finder_terms: object = None
        self._layout: object = None
        self._folders: frozenset[str] = frozenset()
        self._files: dict[str, _LoadedFile] = {}
        self._dependents: dict[str, set[str]] = {}
        self._project = Project(root, self._config)

    def folders(self) -> Collection[str]:
        """The folders to watch, as of the last `load`."""
        return self._folders

    def load(self, hints: Collection[str] | None = None) -> Project:
        """The project as it is now: the very same object as last time if nothing has changed.

        With `hints`, the absolute paths that are known to have changed, only what those can affect
        is looked at.
        """
        changed = self._look_at_config()
        previous = self._finder
        finder = self._finder = self._finder_for_config()
        if hints is None or finder is not previous:
            finder.look_everywhere()
            suspects = finder.files | self._files.keys()
        else:
            suspects = set()
            for hint in hints:
                finder.look_at(hint)
                suspects.update(self._dependents.get(hint, ()))
            suspects |= finder.touched
        finder.touched.clear()
        for path in suspects:
            changed |= self._look_at_file(path) if path in finder.files else self._forget(path)

        layout = finder, finder.version, os.path.isdir(self._home), self._hidden_checks(finder)
        if layout != self._layout:
            self._layout, changed = layout, True
            self._note_folders({*finder.folders(), *([self._home] if layout[2] else [])})
        if changed:
            self._assemble(finder)
        return self._project

    def problems_of(self, check_ids: Collection[str]) -> list[Problem]:
        """The problems of just those files that give themselves one of these ids."""
        return [
            problem
            for reading in self._readings()
            if reading.claimed_id in check_ids
            for problem in reading.problems
        ]

    def _look_at_config(self) -> bool:
        path = self._config_path
        if (signature_at(path) if path else (0,)) == self._config_signature:
            return False
        self._config_signature = trusted_signature_at(path) if path else (0,)
        config: Config | None
        try:
            content = read_bytes(path) if path and os.path.lexists(path) else b""
            config, problems = read_config(content, self._environment, self._overrides)
        except OSError as error:
            self._config_signature = UNTRUSTED
            message = f"The config cannot be read: {error.strerror}."
            config, problems = None, (Problem("error", message, CONFIG),)
        changed = problems != self.config_problems
        self.config_problems = problems
        if config is not None and config != self._config:
            self._config, changed = config, True
        return changed

    def _finder_for_config(self) -> CheckFinder:
        excluded = self._config.discovery.exclude_dirs
        # A flag may name any folder for one run, and must not hide the checks that are in it.
        output_dir = None
        if ("core", "output_dir") not in self._overrides:
            output_dir = os.path.realpath(os.path.join(self._root, self._config.core.output_dir))
        if self._finder is not None and self._finder_terms == (excluded, output_dir):
            return self._finder
        self._finder_terms = excluded, output_dir
        return CheckFinder(
            self._check_dir or self._root,
            holds_checks=self._check_dir is not None,
            excluded=excluded,
            output_dir=output_dir,
        )

    def _note_folders(self, folders: set[str]) -> None:
        if folders != self._folders:
            self._folders = frozenset(folders)
            self.folders_version += 1

    def _look_at_file(self, path: str) -> bool:
        """Bring one check file up to date, and say whether its reading changed."""
        old = self._files.get(path)
        references_hold = old is not None and all(
            signature_at(other) == known for other, known in old.references.items()
        )
        if (
            old
            and references_hold
            and signature_at(path) == old.signature
            and old.real_path == path
        ):
            return False

        read_at = time.time_ns()
        file_signature = trusted_signature_at(path, read_at)
        # As in eval-banana, a linked file is its target: `script_path` starts from there.
        real_path = os.path.realpath(path) if os.path.islink(path) else path
        content, reading = self._content(path, real_path)
        if content is not None:
            same = old is not None and (old.content, old.real_path) == (content, real_path)
            if old and same and references_hold:
                old.signature = file_signature
                return False
            source_path = display_path(real_path, self._root)
            reading = read_check(content, Path(real_path), source_path, self._definitions)
            if old and same and old.reading.check and reading.check:
                reading = msgspec.structs.replace(reading, check=old.reading.check)

        references = {other: trusted_signature_at(other, read_at) for other in reading.references}
        triggers = frozenset(self._triggers([*references, *({real_path} - {path})]))
        self._forget(path)
        if content is None:
            file_signature = UNTRUSTED
        self._files[path] = _LoadedFile(
            file_signature, content, real_path, reading, references, triggers
        )
        for trigger in triggers:
            self._dependents.setdefault(trigger, set()).add(path)
        return old is None or old.reading != reading

    def _content(self, path: str, real_path: str) -> tuple[bytes | None, Reading]:
        """The file's bytes, or else a reading that says why there are none."""
        try:
            if is_utf8(os.path.basename(path)):
                return read_bytes(real_path), Reading()
            why = "its name is not UTF-8"
        except OSError as error:
            if not os.path.lexists(path) and error.errno != errno.EACCES:
                return None, Reading()  # Deleted since its folder was listed.
            is_dangling = error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
            why = "it is a link that leads to no file" if is_dangling else str(error.strerror)
        message = f"This file cannot be read: {why}."
        return None, Reading(problems=(Problem("error", message, display_path(path, self._root)),))

    def _triggers(self, paths: list[str]) -> Iterator[str]:
        for path in paths:
            try:
                forms = {os.path.normpath(path), os.path.realpath(path)}
            except ValueError:  # No file can have such a name.
                continue
            for form in forms:
                while form != self._root and form != os.path.dirname(form):
                    yield form
                    form = os.path.dirname(form)

    def _forget(self, path: str) -> bool:
        old = self._files.pop(path, None)
        for trigger in old.triggers if old else ():
            self._dependents[trigger].remove(path)
            if not self._dependents[trigger]:
                del self._dependents[trigger]
        return old is not None

    def _readings(self) -> Iterator[Reading]:
        """In path order. A check whose `needs` cannot be met is turned into a problem."""
        readings = list(self._unique_readings())
        checks = [reading.check for reading in readings if reading.check]
        faults = faults_in_needs(checks, {reading.claimed_id or "" for reading in readings} - {""})
        for reading in readings:
            if reading.check and (problems := faults.get(reading.check.id)):
                yield Reading(None, (*reading.problems, *problems), reading.check.id)
            else:
                yield reading

    def _unique_readings(self) -> Iterator[Reading]:
        """A check whose id is already taken is turned into a problem."""
        files = sorted(self._files.items(), key=lambda i: (i[1].real_path, i[0]))
        claims: dict[str, list[str]] = {}
        for path, file in files:
            if file.reading.check is not None:
                claims.setdefault(file.reading.check.id, []).append(path)
        for path, file in files:
            reading, check = file.reading, file.reading.check
            if check is not None and (owner := _original(check.id, claims[check.id])) != path:
                first, second = (display_path(p, self._root) for p in (owner, path))
                message = (
                    f"The id `{check.id}` is used by both {first} and {second}. Rename one of them."
                )
                problem = Problem("error", message, second, check.lines.get("id"))
                reading = Reading(None, (*reading.problems, problem), check.id)
            yield reading

    def _assemble(self, finder: CheckFinder) -> None:
        checks: list[Check] = []
        problems = [*self.config_problems, *self._hidden_checks(finder)]
        for path, warning in sorted(finder.warnings.items()):
            severity: Severity = "error" if finder.holds_checks(path) else "warning"
            problems.append(Problem(severity, warning, display_path(path, self._root)))
        for reading in self._readings():
            problems += reading.problems
            if reading.check is not None:
                checks.append(reading.check)
        project = Project(self._project.root, self._config, tuple(checks))
        mask = Secrets.of(project, self._environment).mask
        masked = (msgspec.structs.replace(p, message=mask(p.message)) for p in problems)
        project = msgspec.structs.replace(project, problems=tuple(masked))
        if project != self._project:
            self._project = project

    def _hidden_checks(self, finder: CheckFinder) -> tuple[Problem, ...]:
        if finder.output_dir in (None, self._root) or self._check_dir is not None:
            return ()
        hidden = f"{finder.output_dir}/{CHECKS_FOLDER}"
        if not os.path.isdir(hidden):
            return ()
        message = "These checks are not loaded: they are inside `output_dir`. Move one of the two."
        return (Problem("error", message, display_path(hidden, self._root)),)


def _original(check_id: str, paths: list[str]) -> str:
    """Of the files with one id: one that is named after it, and then the shortest path.

    A copy's name mostly adds to the original's. Their ages would differ from one clone to the next.
    """
    if len(paths) == 1:
        return paths[0]
    return min(paths, key=lambda path: (Path(path).stem != check_id, len(path)))
