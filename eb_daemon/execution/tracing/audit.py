"""Reads the report that a run's Python processes write (see `guest/journal.py`)."""

import os
from pathlib import Path

from eb_daemon.execution.tracing.events import TraceEvent

_FIELDS = len(TraceEvent._fields)
_FOUND = {"1": True, "0": False, "": None}


class Report:
    """Beside events on paths, it has these entries.

    | `call` | Meaning |
    | --- | --- |
    | `variable` | The environment variable `path` was read; `*` stands for all |
    | `code` | It executed the Python file `path`, which is no part of a library |
    | `bytecode` | It keeps compiled modules under the prefix `path` |
    | `lookup` | It asked for the address of the host `path` |
    | `blind` | The process did what only strace could follow; `path` says what, |
    | | and `other` through what: see `Journal.blind` |
    | `node` | A Node.js process began, or started the command in `path`: see `node_preload.cjs` |
    | `watch` | For that, the open sockets of the process group `flags` are worth a look |
    | `backup` | It has copied `path` to `other`, and is about to overwrite it |
    | `gave up` | It has ended itself for that, before it had any effect |
    | `connect`, `listen` | It did so at the host or socket `path`, on the port `flags`; |
    | | a `connect` that is not `ok` is for datagrams |
    | `command` | It waits for permission to start what the file `path` holds, in `other`; |
    | | the first `flags` words there are its arguments, and the rest its environment; |
    | | `ok` if it is a Python that will report for itself |
    | `interpreter` | A followed child began; `other` has what steers its start-up |
    | `strace` | A child's log is about to come through the pipe `path`; `other` is its folder, |
    | | and `ok` says that nobody but the daemon waits for the end of its standard error |
    | `ran` | Which functions of `path` ran: see `guest/functions.py` |
    | `scope`, `needs` | Whose the next entries are, and what it builds on: see `guest/scopes.py` |
    | `walked`, `passed` | pytest listed `path`, or asked about it, on its search for tests |
    | `restamp` | A test is about to set the times of `path`, whose ctime is `flags` |
    | `message` | Of our pytest plugin or `guest/calls.py`: its type is `path`, its JSON `other` |
    | `paused` | An early start holds `flags` bytes; `ok` if it imported an installed package |
    """

    def __init__(self, folder: Path, offset: int = 0) -> None:
        self.is_lost = False
        """A process could not write an entry, and removed the report to say so."""
        self._path = folder / "report"
        self.offset = offset

    def create(self) -> int:
        """Returns the time, by the clock that stamps files."""
        with self._path.open("xb", buffering=0) as file:
            return os.fstat(file.fileno()).st_ctime_ns

    def read(self) -> list[TraceEvent]:
        """The entries that have come since the last call."""
        try:
            with self._path.open("rb", buffering=0) as file:
                file.seek(self.offset)
                data = file.read()
            fields = os.fsdecode(data).split("\0")
            whole = (len(fields) - 1) // _FIELDS * _FIELDS
            self.offset += len(data) - len(os.fsencode("\0".join(fields[whole:])))
            return list(map(_event, *(fields[n:whole:_FIELDS] for n in range(_FIELDS))))
        except (OSError, ValueError, KeyError):
            self.is_lost = True
            return []


def _event(
    at: str,
    call: str,
    path: str,
    found: str,
    ok: str,
    flags: str,
    other: str,
    inode: str,
    mode: str,
) -> TraceEvent:
    seen = (int(inode), int(mode)) if inode else (None, None)
    return TraceEvent(int(at), call, path, _FOUND[found], ok == "1", int(flags), other, *seen)
