"""Turns a finished run's trace into inputs, and finds those that changed under it."""

import os
import stat
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from eb_daemon.inputs import git
from eb_daemon.inputs.clock import latest_change
from eb_daemon.inputs.folders import LINK, list_folder
from eb_daemon.inputs.ledger import Changes, Ledger
from eb_daemon.inputs.links import Route, Router
from eb_daemon.inputs.noise import is_noise
from eb_daemon.model.record import Input
from eb_daemon.model.trace import Access, Trace


@dataclass(frozen=True)
class Baseline:
    """What was known when a run began."""

    moment: int
    """Whatever changed after the run began has a later ctime than this."""
    fingerprints: Mapping[Input, str]
    globs: tuple[str, ...]
    """Declared by the check or by its kind."""
    fallback: tuple[str, ...]
    """What stands in for unseen inputs: any of `files`, `tools`. Empty with declared `inputs`."""
    scratch: str
    """Our own temporary files are below this."""
    repeated: frozenset[str] = frozenset()
    """Paths that caused this run as well as the one before, or that disturbed the one before."""
    outputs: frozenset[str] = frozenset()
    overlooked: frozenset[str] = frozenset()
    written_by_checks: frozenset[str] = frozenset()


@dataclass
class Assessment:
    inputs: dict[Input, str] = field(default_factory=dict)
    disturbed: set[str] = field(default_factory=set)
    """Inputs that someone else may have changed during the run."""
    self_changed: set[str] = field(default_factory=set)
    """Inputs that the run changed itself."""
    writes: set[str] = field(default_factory=set)
    outputs: set[str] = field(default_factory=set)
    """Those of its known outputs that changed again."""
    overlooked: set[str] = field(default_factory=set)


def assess(
    ledger: Ledger, owner: str, trace: Trace, baseline: Baseline, changes: Changes
) -> Assessment:
    """From now on `ledger` tracks the run's inputs for `owner`.

    An inexact run may have written anywhere, so the ledger must have looked at everything since.
    """
    return _Assessor(ledger, trace, baseline, changes).assess(owner)


def tracked_by_git(ledger: Ledger, paths: Collection[str]) -> set[str]:
    trees = {*git.work_trees_around(ledger.ignore.root), *ledger.tree.work_trees}
    return git.tracked_among(paths, trees)


class _Assessor:
    def __init__(self, ledger: Ledger, trace: Trace, baseline: Baseline, changes: Changes) -> None:
        self._ledger, self._trace, self._baseline, self._changes = ledger, trace, baseline, changes
        self._router = Router(time.time_ns())
        self._private = (baseline.scratch + "/", ledger.ignore.results + "/")
        self._found: dict[Input, tuple[Access, Route] | None] = {}
        self._result = Assessment()
        self._written = {
            self._router.route(path, follow).path
            for path in trace.writes
            for follow in (True, False)
        }
        self._written_in = set(map(os.path.dirname, self._written))

    def assess(self, owner: str) -> Assessment:
        ledger, trace, result = self._ledger, self._trace, self._result
        result.writes = set(filter(self._counts, self._written))
        ledger.look(result.writes, self._changes)

        self._collect(trace.accesses)
        self._add(Input("environment", name) for name in trace.variables)
        self._add(Input("glob", pattern) for pattern in self._baseline.globs)
        if trace.inexact_because:
            self._add_fallback()
        self._track(owner)
        for glob in [input_ for input_ in self._found if input_.kind == "glob"]:
            self._collect(Access("content", path) for path in ledger.matches(glob))
        self._track(owner)

        result.inputs = {input_: ledger.fingerprint(input_) for input_ in self._found}
        for input_ in self._found:
            for path in self._changed_during_run(input_):
                self._blame(input_, path)
        if trace.inexact_because:
            result.outputs = set(filter(self._written_during_run, self._baseline.outputs))
        return result

    def _track(self, owner: str) -> None:
        inputs = {*self._found, *self._baseline.fingerprints}
        self._ledger.look_at(self._ledger.anchors(self._found), self._changes)
        self._ledger.track(owner, inputs)

    def _counts(self, path: str) -> bool:
        return not (is_noise(path) or (path + "/").startswith(self._private))

    def _add(self, inputs: Iterable[Input]) -> None:
        for input_ in inputs:
            self._found.setdefault(input_, None)

    def _collect(self, accesses: Iterable[Access]) -> None:
        glances = []
        for access in accesses:
            if not self._counts(access.path) and "/../" not in access.path:
                continue
            if access.kind == "glob":
                self._add([Input("glob", access.path)])
                continue
            route = self._router.route(access.path, access.follow and access.kind != "module")
            self._add(Input("presence", link) for link in route.links if self._counts(link))
            if not self._counts(route.path):
                continue
            if git.is_index(route.path):
                self._found.setdefault(Input("content", route.path), None)
            elif access.kind == "glance":
                glances.append((access, route))
            else:
                self._note(Input(access.kind, route.path), access, route)
            if access.kind == "listing":
                # A walk asks each link whether it leads to a folder, which no tracer here sees.
                links = (name for name, kind in list_folder(route.path).items() if kind == LINK)
                self._collect([Access("presence", f"{route.path}/{name}") for name in links])
        for access, route in glances:
            overlooked = self._is_restless(route.path)
            self._note(Input("presence" if overlooked else "stat", route.path), access, route)
            if overlooked:
                self._result.overlooked.add(route.path)

    def _note(self, input_: Input, access: Access, route: Route) -> None:
        if self._found.get(input_) is None:
            self._found[input_] = access, route

    def _is_restless(self, path: str) -> bool:
        """A log or a report that a child only passed while it walked a folder, as pytest does."""
        baseline = self._baseline
        if path not in baseline.overlooked and path not in baseline.repeated:
            return False
        if Input("content", path) in self._found:
            return False
        if Input("listing", os.path.dirname(path)) not in self._found:
            return False
        if path in baseline.overlooked:
            return True
        ignore = self._ledger.ignore
        report = path in self._written or path in baseline.written_by_checks
        busy_log = ignore.covers(path) and self._written_during_run(path)
        if not (report or busy_log):
            return False
        return not git.tracked_among([path], git.work_trees_around(ignore.root))

    def _add_fallback(self) -> None:
        ledger, root = self._ledger, self._ledger.ignore.root
        if "files" in self._baseline.fallback:
            self._add([ledger.project])
        if "tools" in self._baseline.fallback:
            self._add([Input("environment", "*"), Input("presence", f"{root}/.git")])
            self._add([Input("content", f"{root}/node_modules/.package-lock.json")])
            for work_tree in {*git.work_trees_around(root), *ledger.tree.work_trees}:
                self._add(git.repository_inputs(work_tree))

    def _changed_during_run(self, input_: Input) -> Collection[str]:
        ledger, moment = self._ledger, self._baseline.moment
        before = self._baseline.fingerprints.get(input_)
        differs = before is not None and before != self._result.inputs[input_]
        if input_.kind == "environment":
            return ()
        if input_.kind == "project":
            return ledger.tree.touched_since(moment) - ledger.outputs
        if input_.kind == "glob":
            stirred = [s.path for s in ledger.sightings(input_) if s.changed_at > moment]
            return stirred or [input_.path] if differs else ()

        (sighting,) = ledger.sightings(input_)
        touched = sighting.changed_at > moment
        misled = False
        if origin := self._found[input_]:
            access, route = origin
            misled = route.moved_at > moment or (
                (touched or route.stirred_at > moment) and _contradicts(access, sighting.info)
            )
        if input_.kind == "module":
            files = sighting.module_files(os.path.basename(input_.path)) if before is None else ()
            changed = differs or any(
                self._written_during_run(f"{sighting.path}/{f}") for f in files
            )
        elif git.is_index(input_.path):
            changed = differs if before is not None else touched
        elif input_.kind == "listing" and before is not None and not differs:
            # An entry came and went. That is worth one more run, but not a run without end.
            changed = touched and input_.path not in self._baseline.repeated
        elif input_.kind == "listing" or stat.S_ISLNK(sighting.mode):
            changed = touched
        elif input_.kind == "presence" or not stat.S_ISREG(sighting.mode):
            unknown = origin is None or origin[0].found is None
            changed = differs or (
                touched and unknown and before is None and not self._is_dir(input_)
            )
        elif before is not None and not differs and input_.path in self._baseline.repeated:
            # A new hard link stamps a file's ctime, and `git clone` makes them in every run.
            changed = touched and sighting.info is not None and sighting.info.st_mtime_ns > moment
        else:
            changed = touched
        return [input_.path] if changed or misled else ()

    def _is_dir(self, input_: Input) -> bool:
        return stat.S_ISDIR(self._ledger.sightings(input_)[0].mode)

    def _written_during_run(self, path: str) -> bool:
        try:
            return latest_change(os.lstat(path), time.time_ns()) > self._baseline.moment
        except OSError:
            return False

    def _blame(self, input_: Input, path: str) -> None:
        of_entries = input_.kind in ("listing", "glob")
        own = (
            path in self._written
            or path in self._baseline.outputs
            or (of_entries and path in self._written_in)
            or (input_.kind == "module" and f"{path}.py" in self._written)
        )
        restored = self._baseline.fingerprints.get(input_) == self._result.inputs[input_]
        if not own:
            # Rewritten with the same bytes by every run, as by an unseen formatter.
            unseen = bool(self._trace.inexact_because) and path in self._baseline.repeated
            if not (unseen and restored and not self._found[input_]):
                self._result.disturbed.add(path)
        elif not restored:
            self._result.self_changed.add(path)


def _contradicts(access: Access, info: os.stat_result | None) -> bool:
    """Whether the run saw something other than what is there now."""
    if access.found is None:
        return False
    if info is None or not access.found:
        return access.found != (info is not None)
    replaced = access.kind != "presence" and access.inode not in (None, info.st_ino)
    return replaced or access.mode not in (None, info.st_mode)
