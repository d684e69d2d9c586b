"""What the system knows of who started whom."""

from __future__ import annotations

import os
import sys

IS_LINUX = os.environ.get("EB_DAEMON_PLATFORM", sys.platform) == "linux"
"""With `EB_DAEMON_PLATFORM=darwin`, tests do without `/proc`, `prctl` and strace, as macOS must."""

_PR_SET_CHILD_SUBREAPER = 36
_INT_AND_QUIT = 0b110
_posix_spawn = os.posix_spawn


def descendants(pid: int) -> list[int]:
    parents = None if IS_LINUX else {int(row[0]): int(row[1]) for row in _rows_from_ps()}
    family = [pid]
    for member in family:
        if parents is None:
            family += _children_from_proc(member)
        else:
            family += (child for child, parent in parents.items() if parent == member != child)
    return family[1:]


def members_of(groups: set[int]) -> list[bool]:
    """For each living one, whether it is known to ignore INT and QUIT, as after a shell's `&`.

    Zombies do not count: in a container, nobody may ever reap them.
    """
    if not any(map(_has_members, groups)):
        return []
    rows = _rows_from_proc() if IS_LINUX else [[*row[2:], b"0"] for row in _rows_from_ps()]
    return [
        int(ignored) & _INT_AND_QUIT == _INT_AND_QUIT
        for group, state, ignored in rows
        if int(group) in groups and not state.startswith(b"Z")
    ]


def _has_members(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    return True


def _rows_from_proc() -> list[list[bytes]]:
    """Each process's group, state and ignored signals."""
    rows = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
            rows.append([fields[2], fields[0], fields[30]])
        except (OSError, IndexError):
            continue  # It has just ended.
    return rows


def _children_from_proc(pid: int) -> list[int]:
    children: list[int] = []
    try:
        for thread in os.listdir(f"/proc/{pid}/task"):
            with open(f"/proc/{pid}/task/{thread}/children", "rb") as file:
                children += map(int, file.read().split())
    except OSError:
        pass  # It has just ended.
    return children


def _rows_from_ps() -> list[list[bytes]]:
    """Each process's id, parent, group and state."""
    reader, writer = os.pipe()
    with open(reader, "rb") as output:
        try:
            argv = ["/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "state="]
            ps = _posix_spawn(argv[0], argv, {}, file_actions=[(os.POSIX_SPAWN_DUP2, writer, 1)])
        except OSError:
            return []
        finally:
            os.close(writer)
        rows = [line.split() for line in output]
    os.waitpid(ps, 0)
    return [row for row in rows if len(row) == 4 and int(row[0]) != ps]


def adopt_orphans() -> None:
    """Become the parent of descendants whose own parent has ended. Only Linux can."""
    if not IS_LINUX:
        return
    loaded = set(sys.modules)
    try:
        ffi = __import__("_ctypes")
        ffi.call_function(ffi.dlsym(ffi.dlopen(None), "prctl"), (_PR_SET_CHILD_SUBREAPER, 1))
    except (ImportError, AttributeError, OSError):
        pass  # An interpreter that was built without ctypes.
    for name in set(sys.modules) - loaded:
        del sys.modules[name]
