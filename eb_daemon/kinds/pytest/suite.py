"""What one process has collected: its cases, and the scopes that they build on. No I/O."""

import os
import stat
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from eb_daemon.execution.guest.scopes import WALK
from eb_daemon.execution.pytest.messages import Uncollected
from eb_daemon.execution.pytest.process import PytestProcess
from eb_daemon.execution.tracing.events import lineage
from eb_daemon.fs import globs
from eb_daemon.fs.read import digest
from eb_daemon.model.case import Case
from eb_daemon.model.trace import Access, Scope, Trace
from eb_daemon.text import encodable

_START = frozenset(("", WALK))


class Suite:
    def __init__(self, process: PytestProcess, surroundings: Trace) -> None:
        assert process.collected is not None
        self._tracer, self._collected = process.tracer, process.collected
        self._surroundings = Scope((surroundings,))
        self.files = dict(self._collected.files)
        # A `conftest.py` has a say in all tests, so one that is new anywhere must run them all.
        self.digest = digest(os.fsencode("\0".join(sorted(self._collected.conftests))))
        groups, times = list(map(os.fsencode, self.files)), Counter[str]()

        def case(node_id: str, group: bytes) -> Case:
            times[name := encodable(node_id) or "."] += 1
            unique = name if times[name] == 1 else f"{name} ({times[name]})"
            return Case(unique, digest=self.digest, group=group)

        self.tests = [case(node_id, groups[file]) for node_id, file in self._collected.tests]
        # With `--doctest-modules`, a file has two collectors.
        problems = {each.id: each for each in reversed(self._collected.problems)}
        self.problems: dict[Case, Uncollected] = {
            case(each.id, os.fsencode(each.file)): each for each in reversed(problems.values())
        }
        self.collection = Scope((surroundings, self.walk, *self._tracer.everything().traces))

    def scopes(self, file: str | None = None, needs: set[str] | None = None) -> list[Scope]:
        """The process's start, then the file's collection, then what else a test `needs`."""
        start, scope = self._tracer.scope(_START)
        scopes = [self._surroundings, scope]
        if file is not None:
            of_file, scope = self._tracer.scope([f"file {file}"], start)
            scopes.append(scope)
            if more := (needs or set()) - start - of_file:
                scopes.append(self._tracer.scope(more, start, of_file)[1])
        return scopes

    def beyond_the_start(self, names: Iterable[str]) -> Scope:
        return self._tracer.scope(names, self._tracer.scope(_START)[0])[1]

    @cached_property
    def walk(self) -> Trace:
        """A new file counts only if it could hold tests, unless a plugin has a say in that."""
        walked, patterns = self._tracer.walked, self._collected.patterns
        if patterns is None:
            return Trace(walked)
        folders = {os.path.realpath(each.path) for each in walked if each.kind == "listing"}
        tops = sorted(each for each in folders if folders.isdisjoint(lineage(each)[1:]))
        accesses = [Access("names", f"{globs.escape(t)}/**/{p}") for t in tops for p in patterns]
        looked_at = (each for each in walked if each.kind == "presence")
        accesses += (each for each in looked_at if each.path in self.files or _is_folder(each))
        return Trace(accesses)


def _is_folder(access: Access) -> bool:
    return stat.S_ISDIR(access.mode or 0) and not os.path.basename(access.path).startswith(".")
