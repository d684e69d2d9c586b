"""Turns a finished run's trace into its inputs."""

import os
import stat
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import cast

from eb_daemon.fs import git, globs
from eb_daemon.fs.exclusions import is_noise
from eb_daemon.fs.listing import LINK, list_folder
from eb_daemon.fs.symlinks import PathResolver, ResolvedPath
from eb_daemon.inputs.baseline import InputBaseline
from eb_daemon.inputs.beyond_the_tree import coverage_reports, linked_sources, settings_above
from eb_daemon.inputs.call_inputs import call_inputs
from eb_daemon.inputs.index import Changes, InputIndex
from eb_daemon.inputs.kinds import KINDS
from eb_daemon.inputs.named import NAMED_KINDS, NamedInputs
from eb_daemon.inputs.node_modules import installation_inputs, linked_packages, packages_around
from eb_daemon.model.record import HOLDS, Input, InputKind
from eb_daemon.model.trace import Access, Trace

Source = tuple[Access, ResolvedPath]
"""The access that made something an input, and where its path led."""


@dataclass(frozen=True)
class Resolution:
    fingerprints: dict[Input, str]
    sources: dict[Input, Source | None]
    """`None` for an input that was declared, or that belongs to the fallback."""
    writes: frozenset[str]
    """Free of links, and without noise and our own files."""
    written_folders: frozenset[str]
    """The folders in which the run wrote anything at all."""
    fallback: frozenset[Input]
    """The inputs that only stand in for what its trace leaves out."""
    named: NamedInputs
    unread: frozenset[Input]
    """Declared files that the run saw only through its calls, so that no save can race with it."""
    listed: frozenset[Input]
    """Globs of which only the matches' names count."""
    only_lints: bool


def resolve(
    index: InputIndex,
    owner: str,
    trace: Trace,
    baseline: InputBaseline,
    scratch: str,
    changes: Changes,
) -> Resolution:
    """From now on `index` tracks the run's inputs for `owner`, beside those of the baseline.

    An inexact run may have written anywhere, so all of the index must have been refreshed since.
    """
    if index.stand_in:
        trace.accesses = index.stand_in.redirect(trace.accesses)
    return _Resolver(index, trace, baseline, scratch, changes).resolve(owner)


class _Resolver:
    def __init__(
        self,
        index: InputIndex,
        trace: Trace,
        baseline: InputBaseline,
        scratch: str,
        changes: Changes,
    ) -> None:
        self._index, self._trace, self._baseline, self._changes = index, trace, baseline, changes
        self._declared = baseline.declared
        self._root = index.ignore.root
        # Most inputs are those of the last run. One look at each serves for all that follows.
        self._known = baseline.fingerprints if baseline.process_writes is None else {}
        index.refresh_inputs(self._known, changes)
        states = (state for known in self._known for state in index.path_states(known))
        no_links = {state.path for state in states if not stat.S_ISLNK(state.mode)}
        self._paths = PathResolver(time.time_ns(), lambda path: path not in no_links)
        self._private = (scratch + "/", index.ignore.results + "/")
        self._ignore = (*self._declared.ignore, *trace.ignored)
        self._is_ignored = globs.matcher(self._root, self._ignore)
        self._sources: dict[Input, Source | None] = {}
        self._written = {
            self._paths.resolve(path, follow).path
            for path in trace.writes
            for follow in (True, False)
        }
        written = self._written.union(trace.named_outputs, baseline.process_writes or ())
        self._written_folders = frozenset(map(os.path.dirname, written))
        self._listed = {Input("glob", pattern) for pattern in self._declared.listed}
        listed = {self._paths.resolve(a.path).path for a in trace.accesses if a.kind == "listing"}
        self._tool_scratch = {
            folder
            for folder in listed & self._written_folders
            if not (folder + "/").startswith(self._root + "/")
        }
        """Folders outside the project that the run lists and writes in, as npm does its logs."""

    def resolve(self, owner: str) -> Resolution:
        index, trace = self._index, self._trace
        writes = frozenset(filter(self._can_be_input, self._written))
        index.refresh(writes, self._changes)

        named = NamedInputs(index, self._baseline, trace)
        self._add_accesses(access for access in trace.accesses if access.kind not in NAMED_KINDS)
        self._add_accesses(named.accesses(self._counts))
        self._add_accesses(Access("glob", pattern) for pattern in self._declared.globs)
        self._sources.update(dict.fromkeys(Input("environment", name) for name in trace.variables))
        self._sources |= dict.fromkeys(call_inputs(trace.calls, self._root, self._declared.ignore))
        files = set(self._add_files(self._declared.files))
        traced = set(self._sources)
        if trace.inexact_because and self._declared.fallback:
            self._add_fallback(named)
        elif trace.inexact_because and named.has_any:
            folders = {self._root, *(os.path.realpath(each.cwd) for each in trace.programs)}
            self._add_unless_ignored(installation_inputs(packages_around(*folders)))
        fallback = self._sources.keys() - traced
        only_named = (named.globs | self._listed) - traced
        self._sources.update(dict.fromkeys(only_named))
        self._track(owner)
        patterns = (i for i in self._sources if i.kind == "glob" and i not in only_named)
        matches = [path for pattern in patterns for path in index.names(pattern)]
        matches += (path for path in named.matches() if path not in self._written)
        kept = {path for i in fallback if i.kind == "tracked" for path in index.names(i)}
        matches += filter(index.ignore.covers_by_default, kept)
        if matches:
            known = set(self._sources)
            self._add_accesses(Access("content", path) for path in matches)
            kept |= {path for i in fallback if i.kind == "glob" for path in index.names(i)}
            fallback |= {input_ for input_ in self._sources.keys() - known if input_.path in kept}
            self._track(owner)
        # An answer that has changed since it was given makes the record out of date at once.
        known_as = {input_: input_ for input_ in self._known}  # No second copies.
        inputs = map(known_as.get, self._sources, self._sources)
        fingerprints = {i: HOLDS if i.call else index.fingerprint(i) for i in inputs}
        unread = frozenset(input_ for input_ in files if self._sources[input_] is None)
        fingerprints |= {input_: self._baseline.fingerprints[input_] for input_ in unread}
        return Resolution(
            fingerprints,
            self._sources,
            writes,
            self._written_folders,
            frozenset(fallback),
            named,
            unread,
            frozenset(self._listed),
            trace.only_lints,
        )

    def _track(self, owner: str) -> None:
        new = self._sources.keys() - self._known.keys()
        self._index.refresh_inputs(new, self._changes)
        self._index.track(owner, {*self._sources, *self._known})

    def _can_be_input(self, path: str) -> bool:
        return not (is_noise(path) or (path + "/").startswith(self._private))

    def _counts(self, path: str) -> bool:
        return self._can_be_input(path) and not self._is_ignored(path)

    def _with_ignore(self, input_: Input) -> Input:
        ignore = self._ignore if input_.kind == "listing" else self._declared.ignore
        return input_._replace(ignore=input_.ignore + ignore)

    def _add(self, input_: Input, source: Source | None = None) -> None:
        if KINDS[input_.kind].takes_ignore:
            input_ = self._with_ignore(input_)
        elif self._declared.uses_tools and git.is_index(input_.path):
            input_ = Input("stat", input_.path)
        if self._sources.get(input_) is None:
            self._sources[input_] = source

    def _add_accesses(self, accesses: Iterable[Access]) -> None:
        for access in accesses:
            if access.kind == "glob":
                self._add(Input("glob", access.path))
                continue
            if access.kind == "names":
                self._listed.add(Input("glob", access.path, self._declared.ignore))
                continue
            if not self._counts(access.path) and "/../" not in access.path:
                continue
            resolved = self._paths.resolve(access.path, access.follow and access.kind != "module")
            path = resolved.path
            for link in filter(self._counts, resolved.links):
                self._add(Input("presence", link))
            if (path != access.path and not self._counts(path)) or self._was_pruned(access, path):
                continue
            if git.is_index(path):
                self._add(Input("content", path))
            elif access.kind == "glance":
                self._add(Input("stat", path), (access, resolved))
            elif access.kind != "listing":
                self._add(Input(cast(InputKind, access.kind), path), (access, resolved))
            elif path not in self._tool_scratch:
                self._add(Input("listing", path), (access, resolved))
                # A walk asks each link whether it leads to a folder, which no tracer here sees.
                links = (name for name, kind in self._entries(path).items() if kind == LINK)
                self._add_accesses([Access("presence", f"{path}/{name}") for name in links])

    def _add_files(self, paths: Iterable[str]) -> Iterator[Input]:
        only_calls = self._trace.calls and not self._trace.inexact_because
        for path in paths:
            resolved = self._paths.resolve(path)
            for link in resolved.links:
                self._add(Input("presence", link))
            input_ = Input("content", resolved.path)
            if only_calls and input_ in self._baseline.fingerprints:
                self._sources.setdefault(input_)
                yield input_
            else:
                self._add(input_, (Access("content", path), resolved))

    def _entries(self, folder: str) -> Mapping[str, str]:
        listing = Input("listing", folder, self._ignore)
        is_known = listing in self._baseline.fingerprints
        return self._index.names(listing) if is_known else list_folder(folder)

    def _was_pruned(self, access: Access, path: str) -> bool:
        """Found in a tool's scratch folder, never read, and gone by the end of the run."""
        return (
            os.path.dirname(path) in self._tool_scratch
            and access.kind in ("glance", "presence", "stat")
            and access.found is True
            and not os.path.lexists(path)
        )

    def _add_fallback(self, named: NamedInputs) -> None:
        root = self._root
        if self._trace.only_native:
            self._sources[Input("project", root, (*self._declared.ignore, "**/*.py"))] = None
            return
        self._add(Input("project", root))
        if self._trace.only_for_servers:
            return
        # Two checks with outputs would set each other off for ever, so those get a warning instead.
        if not self._baseline.outputs:
            for path in self._index.outputs:
                if not (self._is_ignored(path) or self._index.ignore.covers(path)):
                    self._add(Input("content", path))
        if not self._declared.uses_tools:
            return
        self._add(Input("environment", "*"))
        tree, around = self._index.tree, git.work_trees_around(root)
        self._add_unless_ignored([Input("presence", f"{root}/.git")])
        for work_tree in {*around, *tree.work_trees}:
            self._add_unless_ignored(
                git.repository_inputs(work_tree, whole=self._trace.may_read_git)
            )
        in_git = {root, *tree.work_trees} if around else tree.work_trees
        self._add_unless_ignored(Input("tracked", folder) for folder in in_git)
        packages = {root, *packages_around(root), *tree.packages}
        linked = linked_packages(root, packages)
        packages |= packages_around(*linked)
        self._add_unless_ignored([*installation_inputs(packages), *settings_above(root)])
        reports = coverage_reports({root, *tree.packages}) if self._trace.reads_reports else ()
        sources = linked_sources(root, linked, tree.manifests, self._trace.editables)
        for folder, glob in (*sources, *reports):
            if not self._is_ignored(folder) and named.can_follow(self._with_ignore(glob), folder):
                self._add(glob)

    def _add_unless_ignored(self, inputs: Iterable[Input]) -> None:
        for input_ in inputs:
            if not self._is_ignored(input_.path):
                self._add(input_)
