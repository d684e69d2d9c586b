"""Which verdicts do not hold for a client whose environment is not the daemon's.

Only variables that a check names count. Every shell differs from the next in some that nothing
reads, so a check that merely passes them all on to a program is not held to those.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from functools import cache

from msgspec.structs import replace

from eb_daemon.engine.publisher import with_stale
from eb_daemon.engine.state.check import CheckState
from eb_daemon.engine.state.table import EngineState
from eb_daemon.inputs.environment import differing, is_of_the_session, matches
from eb_daemon.inputs.git_hook import as_outside_hooks
from eb_daemon.model.cause import Cause
from eb_daemon.model.project import Project
from eb_daemon.model.record import Input, Record
from eb_daemon.paths import display_path
from eb_daemon.protocol.responses import Status


def status_for_client(
    status: Status, state: EngineState, ours: Mapping[str, str], theirs: Mapping[str, str]
) -> Status:
    selected = {verdict.check_id for verdict in status.checks}
    relevant = selected.union(state.dependencies.above(selected)).intersection(state.checks)
    found = _differences((state.checks[name] for name in relevant), state.project, ours, theirs)
    shown = {name: [display_path(each, "") for each in names] for name, names in found.items()}
    causes = {
        name: Cause("environment", tuple(f"${each}" for each in names))
        for name, names in shown.items()
    }
    reached = {*found, *state.dependencies.below(found)}
    for name in reached - found.keys():
        upstream = state.dependencies.upstream[name]
        causes[name] = Cause("needs", tuple(sorted(reached.intersection(upstream))))
    names = sorted(set[str]().union(*shown.values()))
    return replace(with_stale(status, causes) if causes else status, environment_differs=names)


def _differences(
    checks: Iterable[CheckState],
    project: Project,
    ours: Mapping[str, str],
    theirs: Mapping[str, str],
) -> dict[str, list[str]]:
    """For each check that has any: the variables that matter to it, and have another value."""
    ours, theirs = (as_outside_hooks(str(project.root), side) for side in (ours, theirs))
    names = differing(ours, theirs)
    by_kind: dict[str, list[str]] = {}
    paths = _SearchPaths(ours.get("PATH", ""), theirs.get("PATH", ""))
    found = {}
    for check in checks if names else ():
        if check.root.record is None:
            continue
        if (kind := check.check.definition.type) not in by_kind:
            by_kind[kind] = [n for n in names if _alters_settings(check, project, ours, theirs, n)]
        matter = set(by_kind[kind])
        for record in check.records:
            read = _read_among([name for name in names if name not in matter], record)
            if "PATH" in read or ("PATH" in names and record.programs):
                (read.discard if paths.lead_to_the_same(record) else read.add)("PATH")
            matter |= read
        if matter:
            found[check.check.id] = sorted(matter)
    return found


def _read_among(names: Collection[str], record: Record) -> set[str]:
    def is_read(name: str) -> bool:
        is_asked_for = Input("environment", name) in record.inputs
        if is_of_the_session(name):  # Every tool asks about colours, and a shell knows its `PWD`.
            return is_asked_for and name in record.mentioned
        return is_asked_for or any(matches(name, pattern) for pattern in patterns)

    patterns = [*record.mentioned] if Input("environment", "*") in record.inputs else []
    patterns += ["PYTHON*"] if Input("environment", "PYTHON*") in record.inputs else []
    return set(filter(is_read, names))


def _alters_settings(
    check: CheckState,
    project: Project,
    ours: Mapping[str, str],
    theirs: Mapping[str, str],
    name: str,
) -> bool:
    """As `VIRTUAL_ENV` does, by choosing the interpreter."""
    swapped = {**ours, name: theirs.get(name, "")}
    settings = check.root.spec.kind.settings
    return settings(check.check, project, swapped) != settings(check.check, project, ours)


class _SearchPaths:
    """Editors and shells each add folders to `PATH`, mostly with no program that a check wants."""

    def __init__(self, ours: str, theirs: str) -> None:
        self._ours, self._theirs = ours, theirs
        self._finds_the_same = cache(self._compare)

    def lead_to_the_same(self, record: Record) -> bool:
        """False for a run that looked no program up, and so wanted the value itself."""
        folders = set(map(os.path.realpath, self._ours.split(os.pathsep)))
        places = (os.path.split(input_.path) for input_ in record.inputs)
        names = {name for folder, name in places if folder in folders}
        names.update(map(os.path.basename, record.programs))
        return bool(names) and all(map(self._finds_the_same, names))

    def _compare(self, name: str) -> bool:
        ours, theirs = (shutil.which(name, path=path) for path in (self._ours, self._theirs))
        return _real_place(ours) == _real_place(theirs)


def _real_place(program: str | None) -> str | None:
    """Of its folder alone: two virtual environments' `python` are links to one file."""
    return program and os.path.realpath(os.path.dirname(program))
