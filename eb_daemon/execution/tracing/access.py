"""What each event means: the paths that a run depends on, and those that it made itself.

Both tracers' events pass through here, so a script has the same inputs under either.
"""

import glob
import os
import re
from collections.abc import Callable, Iterable
from copy import copy
from functools import cache

from eb_daemon.execution.guest.journal import is_installed
from eb_daemon.execution.tracing.bytecode import BytecodeCaches
from eb_daemon.execution.tracing.events import TraceEvent, lineage
from eb_daemon.execution.tracing.spelling import Spelling
from eb_daemon.fs import globs
from eb_daemon.model.trace import Access, AccessKind, NamedKind, Program

_LINK_LIMIT = 40
_PYTEST_FOLDER = re.compile(r"(.*/pytest-of-[^/]+)/pytest-\d+", re.DOTALL)
_READS: dict[str, AccessKind | NamedKind] = {
    "exists": "presence",
    "stat": "stat",
    "glance": "glance",
    "list": "listing",
    "import": "module",
    "named": "named",
    "searched": "searched",
    "matched": "matched",
}


class AccessSet:
    def __init__(self, project: str, scratch: str, started_ns: int) -> None:
        self._bytecode = BytecodeCaches()
        self._project = project.rstrip("/") + "/"
        self._scratch = scratch
        self._started_ns = started_ns
        self._absent: set[str] = set()
        self._own: set[str] = set()
        self._own_folders: set[str] = set()
        self._shared_folders: set[str] = set()
        """To number its folder for `tmp_path`, pytest lists those of other runs and prunes them."""
        self._aliases: dict[str, str] = {}
        self._written_by_any: set[str] = set()
        self._spelling = Spelling(self._written_by_any)
        self._name = self._spelling.of
        self._begin()

    def branch(self) -> "AccessSet":
        """An empty one for another part of the same process. All know what any has made."""
        other = copy(self)
        other._begin()
        return other

    def _begin(self) -> None:
        self.programs: dict[Program, None] = {}
        self.named_outputs: set[str] = set()
        self.imported: set[str] = set()
        """The modules for which it looked for a compiled copy."""
        self._accesses: dict[tuple[str, str, bool], Access] = {}
        self._written: set[str] = set()
        self._writable: set[str] = set()
        self._overwritten: set[str] = set()
        """Written, replaced, moved away or removed, and not moved back."""
        self._updated: set[str] = set()
        self._appended: dict[str, bool] = {}
        self._claimed: set[str] = set()
        """Made by a call that would have failed had they been there."""

    def add(self, events: Iterable[TraceEvent]) -> None:
        """Events must come in their order: a read counts unless the run's own write came first."""
        meanings, bytecode = _MEANINGS, self._bytecode
        for event in events:
            if (source := bytecode.source_of(event.path)) and event.call == "open":
                self._load(source, event)
            if bytecode.prefixes and bytecode.is_under_a_prefix(event):
                continue
            if meaning := meanings.get(event.call):
                meaning(self, event)

    def writes(self) -> set[str]:
        changed = {path for path in self._writable - self._written if self._has_changed(path)}
        scratch = self._scratch + "/"
        return {path for path in self._written | changed if not path.startswith(scratch)}

    def appends(self) -> set[str]:
        return {path for path, only in self._appended.items() if only}

    def rewrites(self) -> set[str]:
        """The files that the run read, and then changed beyond doubt."""
        changed = self._overwritten | set(filter(self._has_changed, self._updated))
        reads = (a for a in self._accesses.values() if a.kind == "content" and a.found is not False)
        return changed and changed & {self._name(access.path) for access in reads}

    def accesses(self) -> list[Access]:
        # A folder that stays in the project can be filled by others, and the next run will see
        # that. Nobody else has business in one that is gone, or that lies among temporary files.
        own, shared, stays = self._own_folders, self._shared_folders, cache(self._stays)
        around_project = set(lineage(self._project[:-1]))

        def counts(access: Access) -> bool:
            below = ""
            for part in lineage(self._name(access.path)):
                if (part in own and not stays(part)) or (
                    part in shared and below not in around_project
                ):
                    return False
                below = part
            return True

        found = list(self._accesses.values())
        found += (
            Access("presence", p, False, follow=False) for p in self._claimed if self._stays(p)
        )
        if self._written:  # Through another link, a path would not have led to its own file.
            found += (Access("presence", link, follow=False) for link in self._spelling.links)
        return list(filter(counts, found)) if own else found

    def has_made(self, path: str) -> bool:
        """Whether whatever is there is the run's own work."""
        return bool(self._own or self._own_folders) and any(
            part in self._own or (part in self._own_folders and not self._stays(part))
            for part in lineage(self._name(path))
        )

    def _wrote(self, *names: str) -> None:
        self._written.update(names)
        self._written_by_any.update(names)

    def _stays(self, path: str) -> bool:
        return path.startswith(self._project) and os.path.lexists(path)

    def _open(self, event: TraceEvent) -> None:
        flags = event.flags
        access, creates = flags & os.O_ACCMODE, flags & os.O_CREAT
        exclusive = creates and flags & os.O_EXCL
        if flags & os.O_DIRECTORY:
            self._use("presence", event)
        elif access == os.O_RDONLY and not flags & (os.O_CREAT | os.O_TRUNC):
            self._use("content", event)
        elif self._may_write(event, creates=bool(creates), exclusive=bool(exclusive)):
            given = self._name(event.path)
            names = {given, event.other or given}
            is_appending = flags & (os.O_APPEND | os.O_TRUNC) == os.O_APPEND
            for name in names:  # One that the run has emptied or removed first is no log.
                was_log = self._appended.get(name, name not in self._own)
                self._appended[name] = is_appending and was_log
            if exclusive or flags & os.O_TRUNC or (creates and given in self._absent):
                for name in names:
                    self._replace(name)
            elif access == os.O_WRONLY:
                self._wrote(*names)
                self._overwritten |= names
            else:
                # SQLite opens a database so for any query. Only the file can tell if it wrote.
                self._use("content", event._replace(found=event.found or None))
                self._writable |= names

    def _load(self, source: str, compiled: TraceEvent) -> None:
        """Python reads a module's source only when the compiled copy looks out of date."""
        if compiled.flags & (os.O_ACCMODE | os.O_CREAT) == os.O_RDONLY:
            self.imported.add(source)
            if compiled.ok:
                self._use("content", TraceEvent(compiled.at, "open", source))

    def _may_write(self, event: TraceEvent, *, creates: bool, exclusive: bool = False) -> bool:
        """Note what a write needs to succeed. One that fails tells the run what is there."""
        if creates:
            self._use(
                "presence", TraceEvent(event.at, "exists", os.path.dirname(event.path.rstrip("/")))
            )
        if not (creates and event.ok):
            self._use("presence", event)
        elif exclusive:
            self._claimed.add(self._name(event.path))
        return event.ok

    def _output(self, event: TraceEvent) -> None:
        self.named_outputs.add(name := self._name(event.path))
        self._appended[name] = self._appended.get(name, True) and not event.flags & os.O_TRUNC
        if event.flags & os.O_TRUNC:
            self._own.add(name)

    def _distributions(self, event: TraceEvent) -> None:
        if is_installed(event.path + "/"):
            self._use("listing", event)
        else:  # Or each new file beside the project's code would count.
            pattern = f"{globs.escape(event.path)}/*-info/*"
            self._use("names", TraceEvent(event.at, event.call, pattern))

    def _site(self, event: TraceEvent) -> None:
        for suffix in ("pth", "start"):
            pattern = f"{glob.escape(event.path)}/*.{suffix}"
            self._use("glob", TraceEvent(event.at, "site", pattern))

    def _make_folder(self, event: TraceEvent) -> None:
        if self._may_write(_unfollowed(event), creates=True, exclusive=True):
            name = self._name(event.path)
            self._wrote(name)
            self._aliases.pop(name, None)
            self._own_folders.add(name)
            if numbered := _PYTEST_FOLDER.fullmatch(name):
                self._shared_folders.add(numbered[1])

    def _remove_folder(self, event: TraceEvent) -> None:
        self._use("listing", event)  # It has to be empty.
        self._alter(event)

    def _remove(self, event: TraceEvent) -> None:
        if self._may_write(_unfollowed(event), creates=False):
            self._replace(self._name(event.path))

    def _alter(self, event: TraceEvent) -> None:
        if self._may_write(event, creates=False):
            self._wrote(self._name(event.path))

    def _link(self, event: TraceEvent, *, exclusive: bool = True) -> None:
        self._use("content", TraceEvent(event.at, "open", event.other, flags=os.O_NOFOLLOW))
        if self._may_write(_unfollowed(event), creates=True, exclusive=exclusive):
            self._alias(event.path, event.other)

    def _rename(self, event: TraceEvent) -> None:
        # A folder cannot take the place of one that has anything in it.
        self._link(event, exclusive=self._name(event.other) in self._own_folders)
        if event.ok:
            self._wrote(self._name(event.other))
            self._overwritten.add(self._name(event.other))

    def _symlink(self, event: TraceEvent) -> None:
        if self._may_write(_unfollowed(event), creates=True, exclusive=True):
            self._alias(event.path, os.path.join(os.path.dirname(event.path), event.other))

    def _program(self, event: TraceEvent) -> None:
        self.programs[Program(os.path.normpath(event.path), event.other)] = None

    def _use(self, kind: AccessKind | NamedKind, event: TraceEvent) -> None:
        _, _, path, found, _, flags, other, inode, mode = event
        follow = not flags & os.O_NOFOLLOW
        name = self._name(path)
        if self._aliases and (origin := self._origin(name)) != name:
            path, name, inode, mode = origin, origin, None, None
        if (kind, path, follow) in self._accesses or name in self._own:
            return
        if (name in self._own_folders and kind != "listing") or (name + "/").startswith(
            self._scratch + "/"
        ):
            return
        if found is False:
            self._absent.add(name)
        names = other if kind == "listing" and other else None
        modified_at = int(other) if kind == "content" and other.isdigit() else None
        access = Access(kind, path, found, inode, mode, follow, names, modified_at)
        self._accesses[kind, path, follow] = access

    def _replace(self, name: str) -> None:
        """The run created, emptied or removed a file: it shows nothing of what was there before."""
        self._wrote(name)
        self._overwritten.add(name)
        self._aliases.pop(name, None)
        self._own.add(name)

    def _alias(self, path: str, origin: str) -> None:
        """The run linked or moved `origin` to `path`, so using one is using the other."""
        name, origin = self._name(path), self._origin(self._name(origin))
        if origin in self._own:
            self._replace(name)
            return
        self._wrote(name)
        self._spelling.forget(name)
        self._own.discard(name)
        self._overwritten.add(name)
        self._aliases[name] = origin
        if name == origin:
            self._overwritten.remove(name)
            del self._aliases[name]

    def _origin(self, name: str) -> str:
        for _ in range(_LINK_LIMIT):
            alias = next((part for part in lineage(name) if part in self._aliases), None)
            if alias is None:
                break
            name = self._aliases[alias] + name[len(alias) :]
        return name

    def _has_changed(self, path: str) -> bool:
        try:
            return os.stat(path).st_ctime_ns >= self._started_ns
        except OSError:
            return True


_MEANINGS: dict[str, Callable[[AccessSet, TraceEvent], None]] = {
    **dict.fromkeys(_READS, lambda self, event: self._use(_READS[event.call], event)),
    "open": AccessSet._open,
    "update": lambda self, event: self._updated.add(self._name(event.path)),
    "output": AccessSet._output,
    "site": AccessSet._site,
    "distributions": AccessSet._distributions,
    "bytecode": lambda self, event: self._bytecode.prefixes.add(event.path.rstrip("/")),
    "mkdir": AccessSet._make_folder,
    "rmdir": AccessSet._remove_folder,
    "remove": AccessSet._remove,
    "alter": AccessSet._alter,
    "link": AccessSet._link,
    "rename": AccessSet._rename,
    "symlink": AccessSet._symlink,
    "program": AccessSet._program,
}


def _unfollowed(event: TraceEvent) -> TraceEvent:
    return event._replace(flags=os.O_NOFOLLOW)
