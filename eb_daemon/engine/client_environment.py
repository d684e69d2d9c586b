"""Which verdicts do not hold for a client whose environment is not the daemon's.

Only variables that a check names count. Every shell differs from the next in some that nothing
reads, so a check that merely passes them all on to a program is not held to those.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from functools import cache, partial

from msgspec.structs import replace

from eb_daemon.engine.publisher import with_stale
from eb_daemon.engine.state.check import CheckState
from eb_daemon.engine.state.table import EngineState
from eb_daemon.inputs.environment import differing, is_of_the_session, matches
from eb_daemon.inputs.git_hook import as_outside_hooks
from eb_daemon.model.cause import Cause
from eb_daemon.model.interned import InternedMap, Part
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
    alike: dict[tuple[str, str], tuple[list[str], _SearchPaths]] = {}
    # A suite's tests are thousands, and mostly alike.
    variables, read_among = cache(_variables_in), cache(partial(_read_among, names))
    found = {}
    for check in checks if names else ():
        if check.root.record is None:
            continue
        kind = check.root.spec.kind
        if (key := (check.check.definition.type, kind.working_folder(check.check))) not in alike:
            sides = (kind.environment(check.check, project, side) for side in (ours, theirs))
            alike[key] = (
                [n for n in names if _alters_settings(check, project, ours, theirs, n)],
                _SearchPaths(*(side.get("PATH", "") for side in sides)),
            )
        matter, paths = set(alike[key][0]), alike[key][1]
        for record in check.records:
            asked = frozenset[str]().union(*map(variables, InternedMap.of(record.inputs).parts))
            read = set(read_among(asked, record.mentioned)) - matter
            if "PATH" in read or ("PATH" in names and record.programs):
                (read.discard if paths.lead_to_the_same(record) else read.add)("PATH")
            matter |= read
        if matter:
            found[check.check.id] = sorted(matter)
    return found


def _variables_in(part: Part[Input]) -> frozenset[str]:
    return frozenset(input_.path for input_ in part if input_.kind == "environment")


def _read_among(
    names: Collection[str], asked: frozenset[str], mentioned: frozenset[str]
) -> list[str]:
    def is_read(name: str) -> bool:
        if is_of_the_session(name):  # Every tool asks about colours, and a shell knows its `PWD`.
            return name in asked and name in mentioned
        return name in asked or any(matches(name, pattern) for pattern in patterns)

    patterns = [*(mentioned if "*" in asked else ()), *asked & {"PYTHON*"}]
    return list(filter(is_read, names))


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
