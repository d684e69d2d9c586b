"""Tasks whose every line starts with their name, as under Turborepo, `pnpm -r` and concurrently."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from eb_daemon.kinds.tool_output.tasks.base import Task

_TASK = r"[A-Za-z][\w.-]*+(?::[\w.-]++)*+"
PREFIX = re.compile(
    rf"(?:(?P<turbo>(?P<package>[@\w/][\w./-]*+):{_TASK}):"
    rf"|(?P<pnpm>(?P<folder>[\w.][@\w./-]*+) {_TASK})[:$]"
    r"|\[(?P<bracketed>[@\w][\w./:-]*+)\]"
    r"|(?P<service>[A-Za-z][\w.-]*+) ++\|)(?: |$)"
)
_CACHE = re.compile(r"cache (miss|hit|bypass)\b")
_TURBO_FAILED = re.compile(r"Failed: +(\S+#.+)")
_EXITED = re.compile(r".* exited with code (\w+)$")
_KILLED = re.compile(r"\W*ELIFECYCLE\W+Command failed with signal SIGTERM")
_MOST_TASKS = 2000


def split(lines: Sequence[str]) -> Iterator[Task]:
    groups: dict[str, list[tuple[int, re.Match[str]]]] = defaultdict(list)
    for index, line in enumerate(lines):
        if prefix := PREFIX.match(line):
            name = prefix["turbo"] or prefix["pnpm"] or prefix["bracketed"] or prefix["service"]
            groups[name].append((index, prefix))
    totals = [found[1] for found in map(_TURBO_FAILED.match, lines) if found]
    failed = {name.replace("#", ":", 1) for total in totals for name in total.split(", ")}
    for name, group in islice(groups.items(), _MOST_TASKS):
        indexes, first = [index for index, _ in group], group[0][1]
        output = [prefix.string[prefix.end() :] for _, prefix in group]
        task = Task(name, indexes, output, None)
        if first["turbo"]:
            package = "./." if first["package"] == "//" else first["package"]
            yield _turbo(task._replace(package=package), failed)
        elif first["pnpm"]:
            following = "".join(lines[indexes[-1] + 1 : indexes[-1] + 2])
            yield _pnpm(task._replace(package=f"./{first['folder']}"), first, following)
        elif exited := _EXITED.match(output[-1]):
            yield Task(name, indexes, output[:-1], exited[1] not in ("0", "SIGTERM"), name)
        else:
            yield task._replace(package=name)


def _turbo(task: Task, failed: set[str]) -> Task:
    if not _CACHE.match(task.lines[0]):
        return task
    return task._replace(lines=task.lines[1:], failed=task.name in failed if failed else None)


def _pnpm(task: Task, first: re.Match[str], following: str) -> Task:
    """After one task fails, pnpm stops the others, and says of them nothing or that they failed."""
    if not first[0].rstrip().endswith("$"):
        return task
    if task.lines[-1] == "Failed":
        return task._replace(lines=task.lines[1:-1], failed=not _KILLED.match(following))
    is_done = task.lines[-1] == "Done" or len(task.lines) == 1
    return task._replace(lines=task.lines[1:], failed=False if is_done else None)
